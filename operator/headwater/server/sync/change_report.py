"""The response to a sync, in Sifflet's format. It compares the sync's old and new statements, not merged entries."""

import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

from headwater.model.base import Record
from headwater.model.declaration import Edge
from headwater.model.declarer import Declarer
from headwater.model.merge.summary import Summary
from headwater.model.statement import Body, Subject
from headwater.model.uri import normalise_endpoint

# Changing it would change every id.
_ID_NAMESPACE = uuid.uuid5(uuid.NAMESPACE_DNS, "sync.headwater.dev")
_KINDS = {"source": "Source", "asset": "Asset", "edge": "Lineage"}

ChangeType = Literal["Create", "Update", "Delete", "None"]


class SyncLog(Record):
    level: Literal["Info", "Warning", "Error"]
    message: str


class SyncChange(Record):
    type: ChangeType
    from_: dict[str, Any] | None
    to: dict[str, Any] | None
    from_workspace_id: uuid.UUID | None
    to_workspace_id: uuid.UUID | None


class SyncedObject(Record):
    id: uuid.UUID
    kind: str
    status: Literal["OK", "Error"]
    sub_status: Literal["Success", "Skipped", "ValidationError"]
    change: SyncChange
    logs: list[SyncLog]


class SyncReport(Record):
    changes: list[SyncedObject]
    errors: list[str]
    """The messages of all items whose status is Error. Sifflet has no such field."""


def sync_changes(
    declarer: Declarer,
    before: Mapping[Subject, Body],
    after: Mapping[Subject, Body],
    entries: Mapping[Subject, Summary | None],
    own_logs: Mapping[Subject, Sequence[SyncLog]],
) -> Iterator[SyncedObject]:
    """The mappings are keyed by the subject as it was written, before any alias."""
    workspace_id = uuid.uuid5(_ID_NAMESPACE, declarer.workspace)
    for subject in [*after, *sorted(before.keys() - after.keys())]:
        old, new = _fields(before.get(subject)), _fields(after.get(subject))
        logs = list(own_logs.get(subject, ()))
        is_invalid = any(log.level == "Error" for log in logs)
        if new:
            logs += _merge_logs(declarer, subject, entries[subject])
        failed = any(log.level == "Error" for log in logs)
        is_skipped = failed or (new and not entries[subject])
        change = SyncChange(
            type=_change_type(old, new),
            from_=old,
            to=new,
            from_workspace_id=workspace_id if old else None,
            to_workspace_id=workspace_id if new else None,
        )
        yield SyncedObject(
            id=uuid.uuid5(workspace_id, f"{subject.kind} {subject.key}"),
            kind=_KINDS[subject.kind],
            status="Error" if failed else "OK",
            sub_status="ValidationError" if is_invalid else "Skipped" if is_skipped else "Success",
            change=change,
            logs=logs,
        )


def noting_errors(changes: Iterable[SyncedObject], errors: list[str]) -> Iterator[SyncedObject]:
    for synced in changes:
        errors += (log.message for log in synced.logs if log.level == "Error")
        yield synced


def _change_type(old: dict[str, Any] | None, new: dict[str, Any] | None) -> ChangeType:
    if old and new:
        return "None" if old == new else "Update"
    return "Create" if new else "Delete"


def _fields(body: Body | None) -> dict[str, Any] | None:
    """URIs are normalised, so that another spelling is no change."""
    if body is None:
        return None
    fields = body.compact_dict()
    uri_fields = ("from", "to") if isinstance(body, Edge) else ("uri",)
    return fields | {name: normalise_endpoint(fields[name]) for name in uri_fields}


def _merge_logs(declarer: Declarer, subject: Subject, entry: Summary | None) -> Iterator[SyncLog]:
    """Tells where the catalog's merged entry is not simply what the sync stated."""
    if entry is None:
        yield SyncLog(level="Warning", message="Both ends are the same asset, so there is no edge.")
    if entry is None or subject.kind == "edge":
        return
    if entry.uri != subject.key:
        yield SyncLog(level="Info", message=f"{subject.key} is another name of {entry.uri}.")
    if source := entry.source_refusing(declarer.key):
        message = f"{subject.key} lies under the Source {source}, which does not allow this workspace to claim it."
        yield SyncLog(level="Error", message=message)
    elif entry.claimant != declarer.identity:
        message = f"{subject.key} is claimed by {entry.claimant}; this description takes over when that one goes."
        yield SyncLog(level="Error", message=message)
    elif entry.workspace != declarer.workspace:
        message = f"Its home is the workspace {entry.workspace}; this description only adds tags and fills gaps."
        yield SyncLog(level="Warning", message=message)
