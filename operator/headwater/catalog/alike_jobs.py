"""Keeps the cost of a write apart from the number of jobs that read or write the same table.

Jobs are alike if they are of one workspace and say the very same about an asset or an edge. A merge depends on only two
of them: the first by name, and the oldest. So the stored document lists those and a few more, and a write loads only
the listed ones. The statements of the others are marked `unlisted`, and readers add those jobs to the document.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pydantic_core import from_json, to_json
from sqlalchemy import Connection, select

from headwater.catalog.db.sql import Lookup
from headwater.catalog.db.tables import statements
from headwater.model.declarer import OPENLINEAGE

LISTED = 5
"""A document with fewer jobs than this lacks none. Stored catalogs rely on that, so it must never be raised."""

_JOB = f"{OPENLINEAGE}/"
_ALIKE = Lookup(
    select(*statements.c["subject", "declarer", "likeness"]).where(statements.c.likeness.is_not(None)),
    statements.c.subject,
)


def with_all_jobs(connection: Connection, rows: Iterable[Sequence[Any]]) -> Iterator[tuple[str, Any]]:
    """The keys and documents of assets or edges, with the jobs that the stored ones leave out. Those come last."""
    crowded = {}
    for key, document in rows:
        if document and document.count(_JOB) >= LISTED:
            crowded[key] = document
        else:
            yield key, document
    likenesses: dict[str, dict[str, str]] = defaultdict(dict)
    for subject, job, likeness in _ALIKE.rows(connection, crowded):
        likenesses[subject][job] = likeness
    for key, document in crowded.items():
        yield key, with_jobs(document, likenesses[key]) if key in likenesses else document


def with_jobs(document: str, likenesses: dict[str, str]) -> str:
    """Adds each of these jobs that is missing, with the standing and the drift of a listed one that is like it."""
    try:
        return to_json(_add_jobs(from_json(document), likenesses)).decode()
    except (ValueError, LookupError, TypeError):  # Damaged by hand, which must not keep a write from repairing it.
        return document


def _add_jobs(entry: dict[str, Any], likenesses: dict[str, str]) -> dict[str, Any]:
    listed = {one["name"]: one for one in entry["declarers"]}
    models = {likenesses[name]: name for name in listed if name in likenesses}
    drift_of = defaultdict(list)
    for drift in entry.get("drift", ()):
        drift_of[drift["declarer"]].append(drift)
    added: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for job, likeness in likenesses.items():
        if job not in listed and (model := models.get(likeness)):
            listed[job] = listed[model] | {"name": job}
            added[model] += (drift | {"declarer": job} for drift in drift_of[model])
    entry["declarers"] = [listed[name] for name in sorted(listed)]

    def rank(drift: dict[str, Any]) -> tuple[bool, bool]:
        """Drift is in the order of precedence, where the home's jobs stand together, and so do the others."""
        return drift["declarer"].startswith(_JOB), listed[drift["declarer"]]["workspace"] == entry.get("workspace")

    if any(added.values()):
        ordered = []
        for (are_jobs, _), run in itertools.groupby(entry["drift"], rank):
            drifts = [one for drift in run for one in (drift, *added.pop(drift["declarer"], ()))]
            ordered += sorted(drifts, key=lambda drift: drift["declarer"]) if are_jobs else drifts
        entry["drift"] = ordered
    return entry
