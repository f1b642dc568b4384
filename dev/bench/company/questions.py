"""Questions about the made-up company. Their right answers are worked out from its plan, apart from the catalog."""

import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import Random
from typing import Any

from dev.bench.company import words
from dev.bench.company.assets import Company, Flow, Node

DEPTH = 5
BANDS = [range(1, 100), range(100, 200), range(200, 300), range(300, 400), range(400, 501)]
"""Of the nodes in an answer. Left to chance, most answers would be tiny."""
LARGER = range(501, 2001)
MAX_NODES = 10_000
"""Where the catalog cuts an answer off."""

ColumnRef = tuple[Node, str | None]


@dataclass(frozen=True)
class Question:
    path: str
    parameters: dict[str, Any]
    is_right: Callable[[Any], bool]
    nodes: int = 1


class Questions:
    def __init__(self, company: Company) -> None:
        self._random = Random(0)
        self._nodes = [node for node in company.nodes.values() if node.fields]
        self.hub = max(self._nodes, key=lambda node: len(node.outputs))
        self.table = company.layers[company.teams[-1], "tables"][0]

    def shows(self) -> Iterator[Question]:
        return map(show, self._any_nodes())

    def lineages(self) -> Iterator[Question]:
        return map(lineage, self._any_nodes())

    def impacts(self) -> Iterator[Question]:
        return (impact(node, self._random.choice(node.fields).name, LARGER.stop) for node in self._any_nodes())

    def searches(self) -> Iterator[Question]:
        """Each kind in turn."""
        for node in self._any_nodes():
            name, column = re.split("[./]", node.uri)[-1], self._random.choice(node.fields).name
            word, common = self._random.choice(name.split("_")), words.zipf_choice(self._random, words.THINGS)
            yield _search(name, first=name)
            yield _search(node.uri, first=node.uri)
            yield _search(f"{name}.{column}")
            yield _search(column)
            yield _search(self._random.choice(["id", "name", "status", "created at", "amount", "email"]))
            yield _search(common)
            yield _search(word[:3])
            yield _search(f"{word} {column.split('_')[-1]}")
            yield _search(node.team.partition("-")[2])
            yield _search(word, workspace=f"{node.team}/data")
            yield _search(common, tag="pii", type="Dataset")
            yield Question("search", {"text": f"{common} zeppelin"}, lambda answer: answer["total"] == 0)

    def _any_nodes(self) -> Iterator[Node]:
        return (self._random.choice(self._nodes) for _ in itertools.count())


def in_bands(questions: Iterator[Question], bands: list[range], count: int) -> list[Question]:
    """As many from each band of sizes."""
    missing = dict.fromkeys(bands, count // len(bands))
    chosen = []
    while any(missing.values()):
        question = next(questions)
        for band in bands:
            if question.nodes in band and missing[band]:
                missing[band] -= 1
                chosen.append(question)
    Random(0).shuffle(chosen)
    return chosen


def show(node: Node) -> Question:
    def is_right(answer: Any) -> bool:
        names = [column["name"] for column in answer["schema"]["columns"]]
        has_columns = names == [field.name for field in node.fields]
        return has_columns and set(answer["lineage"]["downstream"]) == {flow.target.uri for flow in node.outputs}

    return Question("asset", {"uri": node.uri}, is_right)


def lineage(node: Node) -> Question:
    flows = _crossed(node, downstream=False) | _crossed(node, downstream=True)
    nodes = {node, *(end for flow in flows for end in (flow.source, flow.target))}

    def is_right(answer: Any) -> bool:
        widths = {asset["uri"]: len(asset["schema"]["columns"]) if asset["schema"] else 0 for asset in answer["assets"]}
        mappings = {(edge["from"], edge["to"]): len(edge["columns"]) for edge in answer["edges"]}
        if len(nodes) > MAX_NODES:
            return answer["truncated"] and len(widths) == MAX_NODES and widths.keys() < {member.uri for member in nodes}
        return widths == {member.uri: len(member.fields) for member in nodes} and mappings == {
            (flow.source.uri, flow.target.uri): len(flow.columns) for flow in flows
        }

    return Question("lineage", {"uri": node.uri, "depth": DEPTH}, is_right, min(len(nodes), MAX_NODES))


def impact(node: Node, column: str, most: int = MAX_NODES) -> Question:
    """To any depth. It stops counting once there are more than `most` hits."""
    hit: set[ColumnRef] = set()
    level: set[ColumnRef] = {(node, column)}
    while level and len(hit) <= most:
        level = {place for near, name in level for flow in near.outputs for place in _carried(flow, name)}
        level -= hit | {(node, column)}
        hit |= level

    def is_right(answer: Any) -> bool:
        # One hit for a whole asset stands for the columns that it lists, and maybe for the asset too.
        found = {(one["uri"], name) for one in answer["hits"] for name in one["columns"] or [one["column"]]}
        wholes = {(one["uri"], None) for one in answer["hits"] if one["columns"]}
        expected = {(asset.uri, name) for asset, name in hit}
        if len(hit) > MAX_NODES:
            return answer["truncated"] and len(found) <= MAX_NODES <= len(found | wholes) and found < expected
        return found <= expected <= found | wholes

    return Question("impact", {"uri": node.uri, "column": column}, is_right, min(len(hit), MAX_NODES))


def _crossed(node: Node, *, downstream: bool) -> set[Flow]:
    flows: set[Flow] = set()
    level = {node}
    for _ in range(DEPTH):
        further = {flow for near in level for flow in (near.outputs if downstream else near.inputs)} - flows
        level = {flow.target if downstream else flow.source for flow in further}
        flows |= further
    return flows


def _carried(flow: Flow, column: str | None) -> list[ColumnRef]:
    """None is the whole asset: what a join decides the rows of, or what an edge without mappings may touch."""
    mapped: list[ColumnRef] = [(flow.target, made) for read, made in flow.columns if column in (read, None)]
    hits_all = column in (flow.joined_on, None) if flow.joined_on else not flow.columns
    return [*mapped, (flow.target, None)] if hits_all else mapped


def _search(text: str, first: str = "", **filters: str) -> Question:
    def is_right(answer: Any) -> bool:
        hits = answer["hits"]
        return len(hits) == min(answer["total"], 20) > 0 and hits[0]["asset"]["uri"].endswith(first)

    return Question("search", {"text": text, **filters}, is_right)
