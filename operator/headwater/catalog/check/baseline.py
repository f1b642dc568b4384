"""Finds what the catalog holds now for the assets that a new declaration would speak of.

Compares what migrations make with what a scan found in the database that they are written for.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, or_, select

from headwater.catalog.aliases import AliasResolver
from headwater.catalog.db.sql import rows_with, starts_with
from headwater.catalog.db.tables import declarers, statements
from headwater.catalog.declarers import DECLARER_COLUMNS, declarer_from
from headwater.model.base import few
from headwater.model.declaration import Asset
from headwater.model.declarer import REGISTRATION, SCAN
from headwater.model.entries import in_words
from headwater.model.merge.drift import disagreeing_fields
from headwater.model.merge.precedence import resolve_precedence
from headwater.model.scans import Selection
from headwater.model.schema import Schema, is_expectation
from headwater.model.statement import Statement
from headwater.model.uri import Uri, parse_uri

_ASSET_STATEMENTS = (
    select(statements.c.subject, statements.c.body, *DECLARER_COLUMNS)
    .join(declarers, declarers.c.key == statements.c.declarer)
    .where(statements.c.kind == "asset")
)

Stated = dict[str, Statement[Asset]]
"""What one declarer states, by URI."""

# A migration tool keeps these, and the built-in runner does not.
_BOOKKEEPING = (
    *("schema_migrations", "goose_db_version", "flyway_schema_history"),
    *("_prisma_migrations", "__diesel_schema_migrations", "ar_internal_metadata"),
)


@dataclass
class Baseline:
    assets: dict[str, Asset] = dataclasses.field(default_factory=dict)
    declarers: list[str] = dataclasses.field(default_factory=list)
    elsewhere: dict[str, Asset] = dataclasses.field(default_factory=dict)
    """What only other extractors have read, such as another service's tables in the same database."""
    documented: list[tuple[str, Statement[Asset]]] = dataclasses.field(default_factory=list)
    """Hand-written statements and expectations about these assets or others in the selection, each with its URI."""
    notes: list[str] = dataclasses.field(default_factory=list)


def find_baseline(
    connection: Connection, new_uris: Collection[str], selection: Selection | None, replaces: Collection[str]
) -> Baseline:
    def selected(stated: Stated) -> Stated:
        return {uri: each for uri, each in stated.items() if not selection or selection.covers(parse_uri(uri))}

    baseline = Baseline()
    own = _stated_by(connection, replaces)
    replaced = {uri: each for stated in own.values() for uri, each in stated.items()}
    if outside := replaced.keys() - selected(replaced).keys():
        baseline.notes.append(
            f"Not compared, as outside what was read, though {few(sorted(own))} states them: {few(sorted(outside))}."
        )
    nearby = {who: selected(stated) for who, stated in _nearby(connection, {*new_uris, *replaced}, selection).items()}
    read = {who: complete for who, stated in nearby.items() if (complete := _extracted(stated))}

    if selected(replaced):
        chosen = {who: selected(stated) for who, stated in own.items()}
    elif sharing := _sharing_tables(read, set(new_uris)):
        whole = _stated_by(connection, sharing)
        chosen = {who: selected(whole[who]) for who in sharing}
    elif chosen := read:
        baseline.notes.append(
            "No table is in common with what the catalog holds for this database, so all of that was compared. "
            "If it is another service's, select only this service's schemas or tables."
        )
    baseline.declarers = sorted(chosen)
    baseline.assets = {uri: each.body for stated in reversed(chosen.values()) for uri, each in stated.items()}
    baseline.elsewhere = {
        uri: each.body for stated in read.values() for uri, each in stated.items() if uri not in baseline.assets
    }
    if not selected(replaced) and (others := baseline.elsewhere.keys() - new_uris):
        baseline.notes.append(f"Not compared, as other declarers state them: {few(sorted(others))}.")

    # Without a selection, only now is it known which assets would be dropped.
    unseen = () if selection else baseline.assets.keys() - new_uris - replaced.keys()
    for who, stated in (*nearby.items(), *_nearby(connection, unseen, None).items()):
        baseline.documented += (
            (uri, each)
            for uri, each in stated.items()
            if each.declarer.origin == "declared" or (is_expectation(each.body.schema_) and who not in own)
        )
    return baseline


def _sharing_tables(read: dict[str, Stated], new_uris: set[str]) -> list[str]:
    """The closest first, and another only for tables that those before it lack: services share bookkeeping tables.

    A scan sees every service's tables, so it serves only where nothing was derived.
    """
    sharing = {who: stated for who, stated in read.items() if not new_uris.isdisjoint(stated)}
    derived = [who for who, stated in sharing.items() if any(s.declarer.origin == "derived" for s in stated.values())]
    chosen, uncovered = [], set(new_uris)
    for who in sorted(derived or sharing, key=lambda who: (-len(new_uris & read[who].keys()), len(read[who]), who)):
        if not uncovered.isdisjoint(read[who]):
            chosen.append(who)
            uncovered -= read[who].keys()
    return chosen


def _extracted(stated: Stated) -> Stated:
    """A declarer that only mentions a table, with some of its columns or none, has not read it."""
    return {
        uri: each
        for uri, each in stated.items()
        if each.declarer.origin != "declared" and each.body.schema_ and each.body.schema_.complete
    }


def _stated_by(connection: Connection, identities: Collection[str]) -> dict[str, Stated]:
    """In any cluster."""
    keys = {identity for identity in identities if identity.startswith(f"{REGISTRATION}/")}  # These have no cluster.
    for identity in set(identities) - keys:
        ending = declarers.c.key.endswith(identity, autoescape=True)
        keys.update(connection.scalars(select(declarers.c.key).where(ending)))
    found = _by_identity(rows_with(connection, _ASSET_STATEMENTS, statements.c.declarer, keys))
    return {identity: found[identity] for identity in sorted(found.keys() & identities)}


def _nearby(connection: Connection, uris: Collection[str], selection: Selection | None) -> dict[str, Stated]:
    """What anybody states in the selection's database or, without one, about these assets."""
    if not selection:
        return _by_identity(rows_with(connection, _ASSET_STATEMENTS, statements.c.subject, uris))
    inside = [starts_with(statements.c.subject, stem) for stem in selection.database.stems_below()]
    return _by_identity(connection.execute(_ASSET_STATEMENTS.where(or_(*inside))))


def _by_identity(rows: Iterable[Row[*tuple[Any, ...]]]) -> dict[str, Stated]:
    replicas: dict[tuple[str, str], list[Statement[Asset]]] = defaultdict(list)
    for row in rows:
        declarer = declarer_from(row._mapping)
        replicas[declarer.identity, row.subject].append(Statement(declarer, Asset.model_validate_json(row.body)))
    found: dict[str, Stated] = defaultdict(dict)
    for identity, uri in sorted(replicas):
        found[identity][uri] = resolve_precedence(replicas[identity, uri], None).ranked[0]
    return dict(found)


def production_drift(connection: Connection, selection: Selection, proxy: str | None = None) -> list[str] | None:
    """Each difference in words, or None if there are not both. Without `proxy`'s key, all migrations count."""
    selection = selection.model_copy(update={"production": AliasResolver(connection).resolve(selection.production)})
    inside = or_(*(starts_with(statements.c.subject, stem) for stem in selection.database.stems_below()))
    has_scan = select(statements.c.id).join(declarers, declarers.c.key == statements.c.declarer)
    if not connection.scalar(has_scan.where(declarers.c.kind == SCAN, inside).limit(1)):
        return None
    query = (
        select(statements.c.subject, statements.c.body, *declarers.c["key", "kind", "name", "origin"])
        .join(declarers, declarers.c.key == statements.c.declarer)
        .where(statements.c.kind == "asset", declarers.c.origin != "declared", inside)
        .order_by(declarers.c.key.desc())
    )
    live, migrated, of_others = {}, {}, set()
    for row in connection.execute(query):
        uri = parse_uri(row.subject)
        is_migrated = row.kind == "DatabaseProxy" or (row.kind == REGISTRATION and row.name.startswith(uri.scheme))
        if not selection.covers(uri):
            continue
        schema = Asset.model_validate_json(row.body).schema_
        if row.kind == SCAN and row.origin == "observed" and not is_expectation(schema):
            live[uri] = schema
        elif is_migrated and proxy in (None, row.key):
            migrated[uri] = schema
        else:
            of_others.add(uri)
    if not (live and migrated):
        return None

    found = []
    schemas = {tuple(uri.parts[:-1]) for uri in migrated}
    for uri in sorted(live.keys() | migrated.keys(), key=str):
        if uri not in live:
            found.append(f"{uri.name} is in the migrations, and no scan found it")
        elif uri in migrated:
            found += _differences(uri, migrated[uri], live[uri])
        elif tuple(uri.parts[:-1]) in schemas and uri not in of_others and uri.parts[-1] not in _BOOKKEEPING:
            found.append(f"{uri.name} is only in production")
    return found


def _differences(uri: Uri, migrated: Schema | None, live: Schema | None) -> Iterator[str]:
    if not (migrated and live):
        return
    made, present = ({column.name: column for column in schema.columns} for schema in (migrated, live))
    yield from (f"{uri.name}.{name} is only in production" for name in present if name not in made)
    for name, column in made.items():
        if name in present:
            for field in disagreeing_fields(column, present[name], uri):
                ours, theirs = (in_words(getattr(each, field)) for each in (column, present[name]))
                yield f"{uri.name}.{name} has {field} {theirs} in production, and {ours} in the migrations"
        elif live.complete:
            yield f"{uri.name}.{name} is only in the migrations"
    if live.complete and set(migrated.primary_key) != set(live.primary_key):
        yield f"{uri.name} has another primary key in production"
