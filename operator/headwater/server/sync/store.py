"""Stores a sync. A list that it leaves out deletes nothing, and one that has lost most of its items is held back."""

import contextlib
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping

from sqlalchemy import Connection

from headwater.catalog.aliases import AliasResolver
from headwater.catalog.db.locks import Level, lock
from headwater.catalog.declarers import input_hashes
from headwater.catalog.query.bulk import stated_texts
from headwater.catalog.write.replace import Write, replace_declarations
from headwater.model.base import counted
from headwater.model.declaration import Declaration, Edge, Source
from headwater.model.declarer import SYNC, Declarer
from headwater.model.errors import InvalidInputError, RefusedError
from headwater.model.merge.summary import Summary
from headwater.model.redaction.records import redact_record
from headwater.model.scans import declaration_of, shrinkage
from headwater.model.statement import BODY_TYPES, Body, Subject, split_by_subject, subject_of
from headwater.model.uri import normalise_endpoint
from headwater.server.parsing import RecordBuilder
from headwater.server.sync.change_report import SyncedObject, SyncLog, sync_changes
from headwater.server.sync.payload import Translation

_OF_ASSETS = "lineage of assets"
"""The input hash of a sync whose edges all came with its assets, and none from the body's `lineages`."""


def declarer_of(workspace: str) -> Declarer:
    return Declarer(kind=SYNC, name="assets", workspace=workspace, origin="declared")


def store_sync(connection: Connection, translation: Translation, *, force: bool) -> Iterator[SyncedObject]:
    """The changes are made as they are read, which needs no connection."""
    declarer = declarer_of(translation.workspace)
    lock(connection, Level.DECLARER, [declarer.key])
    had_lineages = input_hashes(connection, [declarer.key]).get(declarer.key) != _OF_ASSETS
    stated = split_by_subject(redact_record(translation.declaration))
    before = _last_sync(connection, declarer, stated)
    kept = dict(_kept(translation, before, stated, had_lineages=had_lineages))
    after = stated | kept

    sources = [body for body in after.values() if isinstance(body, Source)]
    declaration = declaration_of(after.values()).model_copy(update={"sources": sources})
    if not force and (held_back := _shrinkage(translation, before, declaration, had_lineages=had_lineages)):
        raise RefusedError(f"{held_back}. If that is right, send it again with ?force=true.")
    has_lineages = translation.has_lineages or any(subject.kind == "edge" for subject in kept)
    write = Write(declarer, declaration, _OF_ASSETS if declaration.edges and not has_lineages else None)
    [written] = replace_declarations(connection, [write])

    logs = defaultdict(list, {subject: list(own) for subject, own in translation.logs.items()})
    for subject in after if written.unsettled else ():
        if subject.kind == "source":
            logs[subject].append(SyncLog(level="Warning", message=f"{written.alias_warning}."))
    for subject in kept:
        name = "lineages" if subject.kind == "edge" else "sources"
        logs[subject].append(SyncLog(level="Warning", message=f"It stays, since the body has no {name}; [] deletes."))
    aliases = AliasResolver(connection)
    entries: dict[Subject, Summary | None] = {}
    for subject, resolved in aliases.resolve_statements(declarer, after).items():
        for own in map(subject_of, resolved.written or [resolved.body]):
            entries[own] = written.entries.get(subject)
            for log in _alias_logs(aliases, own, entries[own]):
                logs[own].append(log)
    return sync_changes(declarer, before, after, entries, logs)


def _last_sync(connection: Connection, declarer: Declarer, stated: Mapping[Subject, Body]) -> dict[Subject, Body]:
    """What has not changed is not held twice."""
    builder, bodies = RecordBuilder(), {}
    for kind in ("source", "asset", "edge"):
        for text in stated_texts(connection, declarer.key, kind):
            with contextlib.suppress(ValueError):  # A row that was damaged by hand.
                body = builder.build(BODY_TYPES[kind], json.loads(text))
                subject = subject_of(body)
                bodies[subject] = stated[subject] if stated.get(subject) == body else body
    return bodies


def _kept(
    translation: Translation, before: Mapping[Subject, Body], stated: Mapping[Subject, Body], *, had_lineages: bool
) -> Iterator[tuple[Subject, Body]]:
    """What the last sync stated in the lists that this one leaves out."""
    given = translation.given
    gone = {subject: body for subject, body in before.items() if subject not in stated}
    deleted = {subject.key for subject in gone if subject.kind == "asset"}
    if deleted and "assets" not in given:
        raise InvalidInputError(
            f"assets: is missing or null, and the last sync had {counted(len(deleted), 'asset')}; send [] to delete all"
        )
    for subject, body in gone.items():
        if isinstance(body, Source) and "sources" not in given:
            yield subject, body
        is_left_out = had_lineages and "lineages" not in given
        if (
            isinstance(body, Edge)
            and is_left_out
            and deleted.isdisjoint(map(normalise_endpoint, (body.from_, body.to)))
        ):
            yield subject, body


def _shrinkage(
    translation: Translation, stored: Mapping[Subject, Body], after: Declaration, *, had_lineages: bool
) -> str | None:
    """Why to hold the sync back. A list that has become empty is meant so, since leaving it out would keep it."""
    before, sources = declaration_of(stored.values()), sum(subject.kind == "source" for subject in stored)
    if 0 < len(after.sources) * 2 < sources:
        return f"It has only {len(after.sources)} of the {sources} sources that it had before, so nothing was stored"
    confirmed = None
    if before.assets and not translation.has_assets:
        confirmed = 0
    elif had_lineages and "lineages" in translation.given and not translation.has_lineages:
        confirmed = len(before.assets)  # Of the edges, any number may go.
    held_back = shrinkage(stored, split_by_subject(after), confirmed)
    return str(held_back) if held_back else None


def _alias_logs(aliases: AliasResolver, subject: Subject, entry: Summary | None) -> Iterator[SyncLog]:
    if entry and entry.uri == subject.key:
        for alias in aliases.index.matching(subject.key):
            yield SyncLog(
                level="Warning",
                message=f"The workspace {alias.workspace} lists this as another name of "
                f"{alias.applied_to(subject.key)}. Syncing it holds the two apart, and splits their lineage.",
            )
