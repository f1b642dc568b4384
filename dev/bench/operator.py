"""The operator on a real API server: catching up, restarting, idling, and taking edits."""

import asyncio
import re
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from dev.bench import objects
from dev.bench.figures import RUNS, Figure, percentile, seconds
from dev.bench.rig import CatchUp, Rig, running_rig
from dev.local_operator import LocalOperator
from dev.shell import wait_for
from headwater.catalog.db.tables import metadata
from headwater.kube import Kube

SMALL, TEXTBOOK, LARGE = 1_000, 2_000, 10_000
_DEFAULT_RESYNC = 600
_SHORT_RESYNC = 10


def run(folder: Path) -> Iterator[Figure]:
    with running_rig(folder / "small") as rig:
        small = _catch_ups(rig, SMALL)
        yield from _beside_the_floor(SMALL, small)
        yield from _shards(rig, SMALL, small[-1][1].database)
        yield from _beside_the_textbook(rig)
    with running_rig(folder / "large") as rig:
        large = _catch_ups(rig, LARGE)
        yield from _beside_the_floor(LARGE, large)
        for what, field in (("time", "seconds"), ("peak memory", "megabytes")):
            low, high = (median(getattr(ours, field) for _, ours in runs) for runs in (small, large))
            yield Figure(f"From {SMALL:,} to {LARGE:,} objects, {what} grows", high / low, "times", at_most=10)
        yield from _at_rest(rig, large[-1][1].database)


def _catch_ups(rig: Rig, count: int) -> list[tuple[float, CatchUp]]:
    """Each after the floor, which makes all objects unready again."""
    rig.ask(objects.fill, "shop", count)
    return [
        (seconds(lambda: rig.ask(objects.patch_statuses, "shop", count)), rig.catch_up("shop", count))
        for _ in range(RUNS)
    ]


def _beside_the_floor(count: int, runs: list[tuple[float, CatchUp]]) -> Iterator[Figure]:
    name, has_target = f"{count:,} DataAssets", count == LARGE
    yield Figure(f"{name}: only the status patches (the floor)", median(floor for floor, _ in runs), "s")
    yield Figure(f"{name}: start to all Ready", median(ours.seconds for _, ours in runs), "s")
    ratio = median(ours.seconds / floor for floor, ours in runs)
    yield Figure(f"{name}: that, over the floor", ratio, "times", at_most=1.6 if has_target else None)
    yield Figure(f"{name}: peak memory", median(ours.megabytes for _, ours in runs), "MB", at_most=300)


def _beside_the_textbook(rig: Rig) -> Iterator[Figure]:
    runs = []
    for namespace in (f"textbook-{number}" for number in range(RUNS)):  # kopf marks what it has handled.
        rig.ask(objects.fill, namespace, TEXTBOOK)
        ours = rig.catch_up(namespace, TEXTBOOK)
        rig.ask(objects.patch_statuses, namespace, TEXTBOOK)
        runs.append((ours, rig.catch_up(namespace, TEXTBOOK, textbook=True)))
    name = f"{TEXTBOOK:,} DataAssets"
    yield Figure(f"{name}: start to all Ready", median(ours.seconds for ours, _ in runs), "s")
    yield Figure(f"{name}: the same with textbook kopf", median(theirs.seconds for _, theirs in runs), "s")
    yield Figure(f"{name}: its peak memory", median(theirs.megabytes for _, theirs in runs), "MB")
    ratio = median(theirs.seconds / ours.seconds for ours, theirs in runs)
    yield Figure(f"{name}: faster than textbook kopf", ratio, "times", at_least=4)


def _shards(rig: Rig, count: int, of_one_operator: str) -> Iterator[Figure]:
    rig.ask(objects.patch_statuses, "shop", count)
    database, since = rig.postgres.create_database(), rig.ask(Kube.current_version, objects.DATA_ASSETS, "shop")
    with (
        rig.operator(database, "--selector=shard=a", "--resync=1", name="a"),
        rig.operator(database, "--selector=shard=b", "--resync=1", name="b") as second,
    ):
        rig.ask(objects.until_ready, "shop", count, since)
        _await_sweeps(second, 2)
    query = "SELECT document FROM assets UNION ALL SELECT subject || action FROM history"
    shared, alone = (rig.sql(name, query).splitlines() for name in (database, of_one_operator))
    differing = len(set(shared) ^ set(alone)) + abs(len(shared) - len(alone))
    yield Figure("Two shards: assets and history entries that differ from one operator's", differing, at_most=0)


def _at_rest(rig: Rig, database: str) -> Iterator[Figure]:
    name = f"With {LARGE:,}"
    _settle_counts(rig, database)
    before = _writes(rig, database)
    with rig.operator(database, f"--resync={_SHORT_RESYNC}") as operator:
        # A resync's cost is that from its sweep to the next. The one at the start has nothing to look at.
        start = _cpu_seconds(rig)
        _await_sweeps(operator, 1)
        wait_for("the restart", lambda: _metric(operator, "reconciles_total") > LARGE, 300)
        _await_sweeps(operator, 3)
        yield Figure(f"{name}: CPU for a restart and its first resyncs", _cpu_seconds(rig) - start, "s")
        resyncs = []
        for _ in range(RUNS):
            start = _cpu_seconds(rig)
            _await_sweeps(operator, 1)
            resyncs.append(_cpu_seconds(rig) - start)
        yield Figure(f"{name}: writes by all that", len(_writes(rig, database) - before), at_most=0)
        yield Figure(f"{name}: CPU for each later resync", median(resyncs), "s")

        deadline = time.monotonic() + 30
        times = rig.ask(objects.edit_times, "shop", goes_on=lambda: time.monotonic() < deadline)
        yield from _edits(f"{name}, resyncing every {_SHORT_RESYNC} s", times, at_most=250)

    with rig.operator(database) as operator:
        wait_for("the restart", lambda: _metric(operator, "reconciles_total") > LARGE, 300)
        time.sleep(5)
        start = _cpu_seconds(rig)
        quiet = seconds(lambda: time.sleep(15))
        share = (_cpu_seconds(rig) - start) / quiet + median(resyncs) / _DEFAULT_RESYNC
        yield Figure(f"{name}: idle, and a resync every {_DEFAULT_RESYNC} s", 100 * share, "% core", at_most=2)

        with ThreadPoolExecutor() as pool:
            flood = pool.submit(rig.ask, _apply_and_await, "flood")
            times = rig.ask(objects.edit_times, "shop", goes_on=lambda: not flood.done())
            flood.result()
        yield from _edits(f"While another namespace applies {LARGE:,}", times, at_most=2000)


def _settle_counts(rig: Rig, database: str) -> None:
    """The last run was stopped before the Workspace had counted its assets."""
    with rig.operator(database):
        rig.cluster.kubectl("wait", "-n", "shop", "hwws/team", f"--for=jsonpath={{.status.assets}}={LARGE}")


async def _apply_and_await(kube: Kube, namespace: str) -> None:
    since = await kube.current_version(objects.DATA_ASSETS, namespace)
    await asyncio.gather(objects.fill(kube, namespace, LARGE), objects.until_ready(kube, namespace, LARGE, since))


def _edits(name: str, times: list[float], *, at_most: float) -> Iterator[Figure]:
    yield Figure(f"{name}: edit to Ready, median of {len(times)}", 1000 * median(times), "ms")
    yield Figure(f"{name}: edit to Ready, p99", 1000 * percentile(times, 99), "ms", at_most=at_most)


def _writes(rig: Rig, database: str) -> set[str]:
    """The API server's own counts, which have even a patch that changed nothing; and each row's version."""
    requests = rig.cluster.kubectl("get", "--raw=/metrics")
    counts = re.findall(
        r'^apiserver_request_total.*(?:headwater\.dev|"events").*"(?:PATCH|PUT|POST)".*', requests, re.M
    )
    tables = metadata.tables.keys() - {"sweeps"}  # There an operator shows that it still runs.
    rows = " UNION ALL ".join(f"SELECT '{name}', xmin::text, ctid FROM {name}" for name in tables)
    return {*counts, *rig.sql(database, rows).splitlines()}


def _await_sweeps(operator: LocalOperator, count: int) -> None:
    seen = {0.0, _metric(operator, "last_sweep_timestamp_seconds")}
    wanted = len(seen) + count
    while len(seen) < wanted:
        time.sleep(2)  # Being asked costs the operator too.
        seen.add(_metric(operator, "last_sweep_timestamp_seconds"))


def _metric(operator: LocalOperator, name: str) -> float:
    time.sleep(0.5)
    return sum(map(float, re.findall(rf"^headwater_{name}\S* (\S+)$", operator.metrics(), re.M)))


def _cpu_seconds(rig: Rig) -> float:
    return sum(rig.process().cpu_times()[:2])
