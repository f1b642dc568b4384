"""How long questions take over HTTP, in a large company's catalog and in one of a tenth of the size."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

import httpx

from dev.bench.company.assets import Company
from dev.bench.company.questions import BANDS, DEPTH, LARGER, Question, Questions, impact, in_bands, lineage, show
from dev.bench.company.server import milliseconds, planned, served, store
from dev.bench.figures import RUNS, Figure, percentile, seconds
from dev.servers.postgres import Postgres

SIZE = 100_000
ASKED = 100
"""Of each kind, in each run. Every run has new questions."""

_KINDS: dict[str, Callable[[Questions], list[Question]]] = {
    "show": lambda questions: list(itertools.islice(questions.shows(), ASKED)),
    "search": lambda questions: list(itertools.islice(questions.searches(), ASKED)),
    f"lineage to depth {DEPTH}": lambda questions: in_bands(questions.lineages(), BANDS, ASKED),
    "column impact": lambda questions: in_bands(questions.impacts(), BANDS, ASKED),
}


class Side(NamedTuple):
    assets: int
    questions: Questions
    client: httpx.Client


def run(folder: Path) -> Iterator[Figure]:
    return measure(folder, SIZE)


def measure(folder: Path, size: int, *settings: str) -> Iterator[Figure]:
    """`settings` are PostgreSQL's."""
    postgres = Postgres(folder / "postgres", *settings)
    with contextlib.ExitStack() as stack:
        postgres.start()
        stack.callback(postgres.stop)
        small, large = planned(size // 10), planned(size)
        names = {small: postgres.create_database(), large: postgres.create_database()}
        store(small, postgres, names[small])
        yield Figure("Storing a made-up company", seconds(lambda: store(large, postgres, names[large])), "s")
        yield from _contents(large, size, postgres, names[large])
        sides = [
            Side(len(company.nodes), Questions(company), stack.enter_context(served(postgres.url(name), folder / name)))
            for company, name in names.items()
        ]
        yield from ask(*sides)


def ask(small: Side, large: Side) -> Iterator[Figure]:
    for kind, choose in _KINDS.items():
        yield from _compared(kind, choose, small, large)
    _, questions, client = large
    for kind, stream in (("lineage", questions.lineages()), ("column impact", questions.impacts())):
        larger = in_bands(stream, [LARGER], 20)
        size = (
            f"{LARGER.start} to {LARGER.stop - 1:,} nodes (median {median(question.nodes for question in larger):,.0f})"
        )
        yield Figure(f"{kind} of {size}, median", median(milliseconds(client, question) for question in larger), "ms")
    for name, question in _others(questions).items():
        yield Figure(name, median(milliseconds(client, question) for _ in range(RUNS)), "ms")


def _contents(company: Company, size: int, postgres: Postgres, name: str) -> Iterator[Figure]:
    def stored(value: str) -> float:
        return float(postgres.client("psql", name, "--tuples-only", f"--command=SELECT {value}"))

    yield Figure("Assets", stored("count(*) FROM assets"), at_least=size)
    yield Figure("Columns", sum(len(node.fields) for node in company.nodes.values()), at_least=size * 20)
    yield Figure("Edges", stored("count(*) FROM edges"), at_least=size * 3)
    yield Figure("Size of the database, with its history", stored(f"pg_database_size('{name}')") / 1e6, "MB")


def _compared(kind: str, choose: Callable[[Questions], list[Question]], small: Side, large: Side) -> Iterator[Figure]:
    """The two catalogs take turns, question by question, so that whatever else the machine does slows both."""
    tails, small_tails, ratios = [], [], []
    times: list[float] = []
    sizes: list[int] = []
    for _ in range(RUNS):
        pairs = list(zip(choose(small.questions), choose(large.questions), strict=True))
        took = [(milliseconds(small.client, one), milliseconds(large.client, other)) for one, other in pairs]
        of_small, of_large = zip(*took, strict=True)
        tails.append(percentile(of_large, 95))
        small_tails.append(percentile(of_small, 95))
        ratios.append(tails[-1] / small_tails[-1])
        times += of_large
        sizes += (other.nodes for _, other in pairs)
    if max(sizes) > 1:
        spread = ", ".join(f"p{rank} {percentile(sizes, rank)}" for rank in (5, 25, 75, 95))
        yield Figure(f"{kind}: nodes in an answer ({spread}), median", median(sizes))
    yield Figure(f"{kind}: median", median(times), "ms")
    for side, own in ((small, small_tails), (large, tails)):
        target = 50 if side.assets <= SIZE else None
        yield Figure(f"{kind}: p95 at {side.assets:,} assets", median(own), "ms", at_most=target)
    yield Figure(f"{kind}: p95 beside that at a tenth of the size", median(ratios), "times", at_most=2)


def _others(questions: Questions) -> dict[str, Question]:
    hub = questions.hub
    around, below, uri = lineage(hub), impact(hub, "id"), {"uri": hub.uri}
    return {
        f"show the largest hub, which {len(hub.outputs):,} assets read": show(hub),
        f"Its lineage, {around.nodes:,} nodes": around,
        f"The impact of its id, {below.nodes:,} nodes": below,
        "Its history": Question("history", uri, lambda answer: len(answer["entries"]) == 100),
        "access to a table": Question(
            "access", {"uri": questions.table.uri}, lambda answer: len(answer["access"]) == 2
        ),
        "list": Question("assets", {}, lambda answer: len(answer["assets"]) == 100),
        "list --placeholders": Question(
            "attention/placeholders", {}, lambda answer: len(answer["placeholders"]) == 100
        ),
        "The home page": Question("/", {}, lambda page: "/data" in page),
    }
