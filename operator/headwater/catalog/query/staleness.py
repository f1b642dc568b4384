"""Whether what a Job once read may be out of date, because its DatabaseProxy or Source is not Ready."""

from collections.abc import Iterable

from sqlalchemy import Connection

from headwater.catalog.state.operator import Trouble, not_ready_objects
from headwater.model.declarer import SCAN

_RESULTS = {"DatabaseProxy": ("DatabaseProxy", "migrations"), "Source": (SCAN, "scan")}
"""For each kind that runs Jobs: the kind of the declarer of what they find, and a word for it."""
_MAX_CAUSE_LENGTH = 300


def stale_notes(connection: Connection, declarers: Iterable[str]) -> list[str]:
    """A sentence for each of these declarers whose newest run has not succeeded.

    A declarer is named by its key, or by its identity, which stands for it in every cluster.
    """
    names = {name for name in declarers if any(kind in name.split("/")[:2] for kind, _ in _RESULTS.values())}
    notes = (_note(trouble, names) for trouble in not_ready_objects(connection)) if names else ()
    return list(filter(None, notes))


def _note(trouble: Trouble, names: set[str]) -> str | None:
    if trouble.kind == "Cluster" and any(name.startswith(f"{trouble.cluster}/") for name in names):
        return f"What the cluster {trouble.cluster} read may be stale: its operator no longer runs."
    # A check that finds a breaking change has run well.
    if trouble.kind not in _RESULTS or trouble.reason == "BreakingChange":
        return None
    kind, result = _RESULTS[trouble.kind]
    identity = f"{kind}/{trouble.namespace}/{trouble.name}"
    if names.isdisjoint([identity, f"{trouble.cluster}/{identity}"]):
        return None
    cause = trouble.message.partition("\n")[0][:_MAX_CAUSE_LENGTH].rstrip(". ")
    return (
        f"What is known from the {result} of {trouble.kind} {trouble.namespace}/{trouble.name} may be stale: in the "
        f"cluster {trouble.cluster}, it has not been Ready since {trouble.since} ({trouble.reason}: {cause})."
    )
