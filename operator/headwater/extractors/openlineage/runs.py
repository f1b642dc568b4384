"""Adds events to a job's runs, and picks the runs to keep."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime

from headwater.extractors.openlineage.current import MAX_RUNS, MISDATED, Current, recency
from headwater.extractors.openlineage.facts import TICKS, facts_json, facts_of, merge_facts, removes
from headwater.model.job_runs import JobRun

_MICROSECONDS = 1_000_000
_EARLIEST = int(datetime(2000, 1, 1, tzinfo=UTC).timestamp()) * _MICROSECONDS
_MAX_SECONDS_AHEAD = 15 * 60


def is_misdated(at: int) -> bool:
    """Whether a time comes from a clock that is unset or wrong."""
    return not _EARLIEST <= at <= _horizon()


def add_events(stored: Mapping[str, JobRun], events: Iterable[JobRun]) -> dict[str, JobRun]:
    """Adds events to a job's runs. Old runs are kept for a while, so that a late START does not revive them."""
    runs = dict(stored)
    misdated = [runs.pop(run.id) for run in sorted(_with_wrong_time(stored.values()), key=recency)]
    latest = max([run.last_at for run in runs.values()], default=_EARLIEST)
    later_events: dict[str, list[JobRun]] = defaultdict(list)
    for event in [*misdated, *events]:
        if _with_wrong_time([event]):
            # In its run's place, if that has one, so that sending it again does not make it newer.
            run_id = event.id or f"@{event.last_at}"
            at = runs[run_id].last_at if run_id in runs else latest + 1
            event = _redated(event._replace(id=run_id), at)
        if event.id in runs:
            later_events[event.id].append(event)
        runs[event.id] = _with_times_of(runs.get(event.id, event), event)
        latest = max(latest, event.last_at)
    for run_id, later in later_events.items():  # Once for each run, however many events it has.
        runs[run_id] = runs[run_id]._replace(facts=facts_json(merge_facts(map(facts_of, [runs[run_id], *later]))))

    needed = Current(runs.values()).needed
    newer = {False: 0, True: 0}
    kept = {}
    for run in sorted(runs.values(), key=recency, reverse=True):
        superseded, is_static = run.id not in needed, run.is_static
        if not superseded or newer[is_static] < MAX_RUNS:
            kept[run.id] = run if run.superseded == superseded else run._replace(superseded=superseded)
        newer[is_static] += 1
    return kept


def needs_superseded(stored: Collection[JobRun], events: Collection[JobRun]) -> bool:
    """Whether these events can only be added with the facts of the superseded runs at hand.

    Mostly one completed run stands alone and the events are newer, and then older runs cannot matter again.
    """
    if not any(run.superseded for run in stored):
        return False
    standing = [run for run in stored if not run.superseded]
    closed = {run.id for run in stored if run.superseded or run.completed_at is not None}
    completed_at = max(run.completed_at or 0 for run in stored)
    return (
        sum(run.is_static for run in standing) > 1
        or sum(run.completed_at is not None for run in standing) > 1
        or any(run.last_at <= completed_at for run in standing if run.id not in closed and not run.is_static)
        or any(event.is_static or event.id in closed or event.last_at <= completed_at for event in events)
        or bool(_with_wrong_time([*stored, *events]))
    )


def _horizon() -> int:
    return int((time.time() + _MAX_SECONDS_AHEAD) * _MICROSECONDS)


def _with_wrong_time(runs: Iterable[JobRun]) -> list[JobRun]:
    horizon = _horizon()
    return [run for run in runs if run.first_at < _EARLIEST or run.last_at > horizon]


def _redated(run: JobRun, fallback: int) -> JobRun:
    """Puts another time in place of the wrong ones. Since that is a guess, what they date may remove nothing."""
    at = next((own for own in (run.last_at, run.first_at) if not is_misdated(own)), fallback)
    facts = {MISDATED: (at * TICKS, b"true")}
    for name, (when, value) in facts_of(run).items():
        if not is_misdated(when // TICKS):
            facts[name] = when, value
        elif not removes(name, value):
            facts[name] = at * TICKS + when % TICKS, value
    completed_at = None if run.completed_at is None else at
    return run._replace(first_at=at, last_at=at, completed_at=completed_at, facts=facts_json(facts))


def _with_times_of(stored: JobRun, event: JobRun) -> JobRun:
    completions = [at for at in (stored.completed_at, event.completed_at) if at is not None]
    return JobRun(
        id=stored.id,
        first_at=min(stored.first_at, event.first_at),
        last_at=max(stored.last_at, event.last_at),
        completed_at=max(completions, default=None),
        failed=stored.failed or event.failed,
        facts=stored.facts,
    )
