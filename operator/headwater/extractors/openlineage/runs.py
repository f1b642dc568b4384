"""What events say, in a form that adds up to the same in any order and however often each is repeated.

Adds events to a job's runs, and decides which runs count.

A declaration as plain data. Most events change nothing, and this shows it before any record is built.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from pydantic_core import from_json, to_json

from headwater.extractors.openlineage.facets import Fields
from headwater.model.base import digest
from headwater.model.declaration import Asset, Declaration, Edge, EdgeType
from headwater.model.merge.edges import unite_columns
from headwater.model.scans import JobRun

MAX_FACTS = 50_000

Facts = dict[str, tuple[int, Any]]
"""By aspect and subject, such as `schema s3://lake/orders`: when it was said, and what. None takes it back.

Stored as it is, so a later release must still read it.
"""

MAX_RUNS = 32
"""Of each job, beside its newest completed one."""


def key(aspect: str, subject: str = "") -> str:
    """The job itself is the empty subject."""
    return f"{aspect} {subject}"


def add_up(many: Iterable[Facts]) -> Facts:
    """A newer facet replaces an older one of its name, as OpenLineage specifies."""
    total: Facts = {}
    for facts in many:
        for name, fact in facts.items():
            keep_newer(total, name, fact)
    if len(total) > MAX_FACTS:
        newest = sorted(total, key=lambda name: (name.endswith(" "), total[name][0], name))[-MAX_FACTS:]
        return {name: total[name] for name in newest}
    return total


def keep_newer(facts: Facts, name: str, fact: tuple[int, Any]) -> None:
    held = facts.setdefault(name, fact)
    if fact[0] > held[0] or (fact[0] == held[0] and fact[1] != held[1] and _canonical(fact[1]) > _canonical(held[1])):
        facts[name] = fact


def by_aspect(facts: Facts) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for name, (_, value) in sorted(facts.items()):
        if value is not None:
            aspect, _, subject = name.partition(" ")
            found.setdefault(aspect, {})[subject] = value
    return found


def dumps(facts: Facts) -> str:
    return to_json(dict(sorted(facts.items()))).decode()


def _canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def with_events(stored: Mapping[str, JobRun], events: Iterable[JobRun]) -> dict[str, JobRun]:
    """Runs that do not count are kept for a while too, so that a late START does not bring them back."""
    runs = dict(stored)
    for event in events:
        runs[event.id] = _joined(runs[event.id], event) if event.id in runs else event
    latest = sorted((run for run in runs.values() if run.id), key=_recency)[-MAX_RUNS:]
    kept = [*latest, _newest_completed(runs.values()), runs.get("")]
    return {run.id: run for run in kept if run}


def counting(runs: Collection[JobRun]) -> list[Facts]:
    """What job events said, the newest completed run, and each newer one that is still going."""
    completed = _newest_completed(runs)
    going = [run for run in runs if run.id and run.completed_at is None and not run.failed]
    counted = [completed, *(run for run in going if run.last_at >= completed.first_at)] if completed else going
    standing = [_facts(run) for run in runs if not run.id]
    if counted:
        return standing + [_facts(run) for run in counted]
    failed = [_facts(run) for run in sorted(runs, key=_recency, reverse=True) if run.failed]
    if stream := next(filter(_was_streaming, failed), None):
        return [*standing, stream]  # A stream has no other way to end.
    return standing or [{name: fact for name, fact in failed[0].items() if name.endswith(" ")}]


def _joined(held: JobRun, event: JobRun) -> JobRun:
    if not held.id and held.last_at != event.last_at and key("job") in _facts(event):
        return max(held, event, key=_recency)  # A job event is whole.
    completions = [at for at in (held.completed_at, event.completed_at) if at is not None]
    return JobRun(
        id=held.id,
        first_at=min(held.first_at, event.first_at),
        last_at=max(held.last_at, event.last_at),
        completed_at=max(completions, default=None),
        failed=held.failed or event.failed,
        facts=dumps(add_up([_facts(held), _facts(event)])),
    )


def _newest_completed(runs: Iterable[JobRun]) -> JobRun | None:
    completed = (run for run in runs if run.completed_at is not None)
    return max(completed, key=lambda run: (run.completed_at or 0, run.id), default=None)


def _was_streaming(facts: Facts) -> bool:
    said = by_aspect(facts)
    properties = said.get("jobType", {}).get("", {}).get("properties", {})
    return properties.get("processingType") == "STREAMING" and ("input" in said or "output" in said)


def _recency(run: JobRun) -> tuple[int, str]:
    return run.last_at, run.id


def _facts(run: JobRun) -> Facts:
    assert run.facts is not None
    facts: Facts = from_json(run.facts)
    return facts


class Draft:
    def __init__(self) -> None:
        self._assets: dict[str, Fields] = {}
        self._edges: dict[tuple[str, str, EdgeType], list[Fields]] = defaultdict(list)

    def add_asset(self, fields: Fields) -> None:
        self._assets[fields["uri"]] = fields

    def add_edge(self, from_: str, to: str, type_: EdgeType = "Data", **columns: Any) -> None:
        """An account that repeats another, as a new run's mostly does, leaves the draft as it is."""
        if from_ != to and columns not in (accounts := self._edges[from_, to, type_]):
            accounts.append(columns)

    def digest(self) -> str:
        return digest([to_json([sorted(self._assets.items()), sorted(self._edges.items())]).decode()])

    def declaration(self) -> Declaration:
        edges = []
        for (from_, to, type_), accounts in sorted(self._edges.items()):
            alike = [Edge(from_=from_, to=to, type=type_, **columns) for columns in accounts]
            edges.append(alike[0].model_copy(update=unite_columns(alike)))
        return Declaration(assets=[Asset(**self._assets[uri]) for uri in sorted(self._assets)], edges=edges)
