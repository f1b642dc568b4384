"""A job's runs, and which of them count.

A run holds its events as facts, which merge to the same result in any order and however often an event is repeated.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from pydantic_core import from_json, to_json

from headwater.model.job_runs import JobRun

Facts = dict[str, tuple[int, Any]]
"""By aspect and subject, such as `schema s3://lake/orders`: the event's time, and the value. None deletes.

Stored as it is, so a later release must still read it.
"""

MAX_FACTS = 50_000
MAX_RUNS = 32
"""How many runs of a job are kept, beside its newest completed one."""


def add_events(stored: Mapping[str, JobRun], events: Iterable[JobRun]) -> dict[str, JobRun]:
    """Adds events to a job's runs. Old runs are kept for a while, so that a late START does not revive them."""
    runs = dict(stored)
    for event in events:
        runs[event.id] = _merge_run(runs[event.id], event) if event.id in runs else event
    latest = sorted((run for run in runs.values() if run.id), key=_recency)[-MAX_RUNS:]
    kept = [*latest, _newest_completed(runs.values()), runs.get("")]
    return {run.id: run for run in kept if run}


def current_facts(runs: Collection[JobRun]) -> list[Facts]:
    """The facts that count: those of job events, the newest completed run, and each newer run still going."""
    completed = _newest_completed(runs)
    running = [run for run in runs if run.id and run.completed_at is None and not run.failed]
    current = [completed, *(run for run in running if run.last_at >= completed.first_at)] if completed else running
    of_job_events = [_facts(run) for run in runs if not run.id]
    if current:
        return of_job_events + [_facts(run) for run in current]
    failed = [_facts(run) for run in sorted(runs, key=_recency, reverse=True) if run.failed]
    if stream := next(filter(_was_streaming, failed), None):
        return [*of_job_events, stream]  # A stream has no other way to end.
    return of_job_events or [{name: fact for name, fact in failed[0].items() if name.endswith(" ")}]


def fact_key(aspect: str, subject: str = "") -> str:
    """A fact's key. The job itself is the empty subject."""
    return f"{aspect} {subject}"


def merge_facts(all_facts: Iterable[Facts]) -> Facts:
    """Merges facts. A newer facet replaces an older one of its name, as OpenLineage specifies."""
    total: Facts = {}
    for facts in all_facts:
        for name, fact in facts.items():
            keep_newer(total, name, fact)
    if len(total) > MAX_FACTS:
        newest = sorted(total, key=lambda name: (name.endswith(" "), total[name][0], name))[-MAX_FACTS:]
        return {name: total[name] for name in newest}
    return total


def keep_newer(facts: Facts, name: str, fact: tuple[int, Any]) -> None:
    stored = facts.setdefault(name, fact)
    is_tied = fact[0] == stored[0] and fact[1] != stored[1]
    if fact[0] > stored[0] or (is_tied and _canonical(fact[1]) > _canonical(stored[1])):
        facts[name] = fact


def by_aspect(facts: Facts) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = defaultdict(dict)
    for name, (_, value) in sorted(facts.items()):
        if value is not None:
            aspect, _, subject = name.partition(" ")
            found[aspect][subject] = value
    return found


def facts_json(facts: Facts) -> str:
    return to_json(dict(sorted(facts.items()))).decode()


def _canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))


def _merge_run(stored: JobRun, event: JobRun) -> JobRun:
    if not stored.id and stored.last_at != event.last_at and fact_key("job") in _facts(event):
        return max(stored, event, key=_recency)  # A job event is whole.
    completions = [at for at in (stored.completed_at, event.completed_at) if at is not None]
    return JobRun(
        id=stored.id,
        first_at=min(stored.first_at, event.first_at),
        last_at=max(stored.last_at, event.last_at),
        completed_at=max(completions, default=None),
        failed=stored.failed or event.failed,
        facts=facts_json(merge_facts([_facts(stored), _facts(event)])),
    )


def _newest_completed(runs: Iterable[JobRun]) -> JobRun | None:
    completed = (run for run in runs if run.completed_at is not None)
    return max(completed, key=lambda run: (run.completed_at or 0, run.id), default=None)


def _was_streaming(facts: Facts) -> bool:
    aspects = by_aspect(facts)
    properties = aspects["jobType"].get("", {}).get("properties", {})
    return properties.get("processingType") == "STREAMING" and ("input" in aspects or "output" in aspects)


def _recency(run: JobRun) -> tuple[int, str]:
    return run.last_at, run.id


def _facts(run: JobRun) -> Facts:
    assert run.facts is not None
    facts: Facts = from_json(run.facts)
    return facts
