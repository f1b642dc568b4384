"""Which of a job's runs count. docs/extractors/openlineage.md states the rules.

Producers leave out what they failed to collect, so a run that says less than an earlier one may only be partial.
"""

import operator
from collections import defaultdict
from collections.abc import Iterable, Sequence

from pydantic_core import from_json, to_json

from headwater.extractors.openlineage.facts import DELETED, Facts, fact_key, facts_of, merge_facts, removes
from headwater.model.declaration import ANY_COLUMN
from headwater.model.job_runs import JobRun

MAX_RUNS = 32
"""How many runs of a job are kept although they no longer count, and the most that count without having completed."""
CONFIRMATIONS = 3
"""How many runs must leave something out before it is taken to be gone."""
MISDATED = fact_key("misdated")

_ROLES = ("input ", "output ", "dataset ")
_NOT_FACETS = (*_ROLES, "job ", "note ", "lifecycleStateChange ", MISDATED)
_SQL = fact_key("sql")

recency = operator.attrgetter("last_at", "id")


class _Run:
    def __init__(self, stored: JobRun) -> None:
        self.stored = stored
        self.facts = facts_of(stored)
        self.datasets = {name for name in self.facts if name.startswith(_ROLES)}
        self._roles = {name.partition(" ")[0] for name in self.datasets}
        self._omissions = 0

    def gives_way_to(self, newer: "_Run") -> bool:
        """Call it once for each newer run, since it counts them."""
        if not self._roles <= newer._roles:
            return False  # To name no output at all says nothing of outputs.
        self._omissions += 1
        # A job event is written down and not collected, so what it leaves out is meant.
        only_omits = newer.datasets < self.datasets and not newer.stored.is_static
        is_doubtful = only_omits or len(newer.datasets) * 2 < len(self.datasets) or MISDATED in newer.facts
        return not is_doubtful or self._omissions >= CONFIRMATIONS

    def outlasts(self, others: Iterable["_Run"]) -> bool:
        return not any(self.gives_way_to(other) for other in others if other.stored.first_at > self.stored.last_at)

    def value(self, name: str) -> bytes:
        return self.facts.get(name, (0, DELETED))[1]

    @property
    def is_stream(self) -> bool:
        job_type = from_json(self.value(fact_key("jobType"))) or {}
        return bool(job_type.get("properties", {}).get("processingType") == "STREAMING")


class Current:
    """What a job's runs say of it now. Runs whose facts were not loaded are superseded, and play no part."""

    def __init__(self, stored: Iterable[JobRun]) -> None:
        self.needed: set[str] = set()
        """The ids of the runs that this rests on."""
        self.certain: list[Facts] = []
        self.possible: list[Facts] = []
        """Those of failed runs, which may have stopped before or after they wrote."""

        runs = [_Run(run) for run in sorted((run for run in stored if run.facts is not None), key=recency)]
        completed = [run for run in runs if run.stored.completed_at is not None]
        completed.sort(key=lambda run: (run.stored.completed_at, run.stored.id))
        declared = self._follow([run for run in runs if run.stored.is_static])
        ran = self._follow(completed)

        unfinished = [run for run in runs if run.stored.completed_at is None and not run.stored.is_static]
        newest = {*unfinished[-MAX_RUNS:], *[run for run in unfinished if run.datasets][-MAX_RUNS:]}
        unfinished = [run for run in unfinished if run in newest and run.outlasts(completed)]
        self.needed.update(run.stored.id for run in unfinished)
        ran += (run for run in unfinished if not run.stored.failed)

        # A stream has no other way to end than to fail, so its next run takes its place without completing.
        streams = [run for run in unfinished if run.is_stream and run.datasets]
        failed = [run for run in unfinished if run.stored.failed and (run not in streams or run.outlasts(streams))]
        if streams and streams[-1] in failed and not any(run.datasets for run in ran):
            failed.remove(streams[-1])
            ran.append(streams[-1])

        self.certain += _without_undone_drops([*declared, *ran])
        self.possible = [
            {name: fact for name, fact in run.facts.items() if not removes(name, fact[1])} for run in failed
        ]

    def total(self) -> Facts:
        """All facts, merged. Those of failed runs only fill gaps."""
        certain = merge_facts(self.certain)
        gaps = [{name: fact for name, fact in facts.items() if name not in certain} for facts in self.possible]
        return merge_facts([certain, *gaps]) if gaps else certain

    def _follow(self, series: Sequence[_Run]) -> list[_Run]:
        """Returns the runs that no later one has replaced, and takes over the facets that only replaced ones had."""
        standing: list[_Run] = []
        facets: dict[str, dict[str, _Run]] = defaultdict(dict)  # The latest run to have each, by subject and name.
        of_job = facets[""]
        for run in series:
            replaced = [older for older in standing if older.gives_way_to(run)]
            standing = [*(older for older in standing if older not in replaced), run]
            for subject in {_subject(name) for older in replaced for name in older.datasets - run.datasets}:
                if not any(f"{role}{subject}" in kept.datasets for kept in standing for role in _ROLES):
                    facets.pop(subject, None)
            if _SQL in of_job and not run.datasets <= of_job[_SQL].datasets:
                del of_job[_SQL]  # It cannot be the query of a run with other datasets.
            for name in run.facts:
                if not name.startswith(_NOT_FACETS):
                    facets[_subject(name)][name] = run

        inherited = {name: owner for own in facets.values() for name, owner in own.items() if owner not in standing}
        if inherited:
            datasets = set().union(*(run.datasets for run in standing))
            sql = of_job[_SQL].value(_SQL) if _SQL in of_job else DELETED
            self.certain.append({name: _inherit(name, owner, datasets, sql) for name, owner in inherited.items()})
        self.needed.update(run.stored.id for run in {*standing, *inherited.values()})
        return standing


def _inherit(name: str, owner: _Run, datasets: set[str], sql: bytes) -> tuple[int, bytes]:
    """A facet of a replaced run, as far as it fits the job's datasets and query of today."""
    when, value = owner.facts[name]
    if value == DELETED or not name.startswith("columnLineage "):
        return when, value

    def is_gone(role: str, uri: str) -> bool:
        return fact_key(role, uri) in owner.datasets and fact_key(role, uri) not in datasets

    if is_gone("output", _subject(name)):
        return when, DELETED
    lineage = from_json(value)
    lineage["inputs"] = {uri: mappings for uri, mappings in lineage["inputs"].items() if not is_gone("input", uri)}
    if sql != DELETED and owner.value(_SQL) not in (DELETED, sql):
        lineage["lost"].append(ANY_COLUMN)
    return when, to_json(lineage)


def _without_undone_drops(runs: Iterable[_Run]) -> list[Facts]:
    """A run that writes a dataset shows that it exists again, whatever an earlier one did to it."""
    written: set[str] = set()
    found = []
    for run in sorted(runs, key=lambda run: recency(run.stored), reverse=True):
        drops = (name for name in run.facts if name.startswith("lifecycleStateChange "))
        undone = {name for name in drops if fact_key("output", _subject(name)) in written}
        found.append({name: fact for name, fact in run.facts.items() if name not in undone} if undone else run.facts)
        written |= run.datasets
    return found


def _subject(name: str) -> str:
    return name.partition(" ")[2]
