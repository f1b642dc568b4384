"""The baseline of a check: what the catalog holds now for the assets that a new declaration would replace."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from sqlalchemy import Connection, or_, select

from headwater.catalog.db.sql import AnyRow, Lookup, starts_with
from headwater.catalog.db.tables import declarers, statements
from headwater.catalog.declarers import DECLARER_COLUMNS, declarer_from, declarers_named
from headwater.model.base import abridged
from headwater.model.declaration import Asset, RoleSet, was_read_whole
from headwater.model.merge.precedence import resolve_precedence
from headwater.model.redaction.records import redact_record
from headwater.model.schema import is_expectation
from headwater.model.selection import Selection
from headwater.model.statement import Statement
from headwater.model.uri import parse_uri

_ASSET_STATEMENTS = (
    select(statements.c.subject, statements.c.body, statements.c.arrival, *DECLARER_COLUMNS)
    .join(declarers, declarers.c.key == statements.c.declarer)
    .where(statements.c.kind == "asset")
)
_BY_DECLARER = Lookup(_ASSET_STATEMENTS, statements.c.declarer)
_ROLES_BY_DECLARER = Lookup(select(statements.c.body).where(statements.c.kind == "roles"), statements.c.declarer)
_BY_SUBJECT = Lookup(_ASSET_STATEMENTS, statements.c.subject)

_StatementsByUri = dict[str, Statement[Asset]]
"""What one declarer states, by URI."""


@dataclass
class Baseline:
    assets: dict[str, Asset] = field(default_factory=dict)
    declarers: list[str] = field(default_factory=list)
    elsewhere: dict[str, Asset] = field(default_factory=dict)
    """What only other extractors have read, such as another service's tables in the same database."""
    documented: list[tuple[str, Statement[Asset]]] = field(default_factory=list)
    """Hand-written statements and expectations about these assets or others in the selection, each with its URI."""
    role_sets: list[RoleSet] = field(default_factory=list)
    scanned: set[str] = field(default_factory=set)
    """The assets that were read from a running system."""
    outside: list[str] = field(default_factory=list)
    """The assets that would be replaced too, but lie outside what was read."""
    notes: list[str] = field(default_factory=list)


def find_baseline(
    connection: Connection, new_uris: Collection[str], selection: Selection | None, replaces: Collection[str]
) -> Baseline:
    """What the declarers in `replaces` state; else those that share tables; else all in the selection."""

    def selected(by_uri: _StatementsByUri) -> _StatementsByUri:
        return {uri: by_uri[uri] for uri in by_uri if not selection or selection.covers(parse_uri(uri))}

    baseline = Baseline()
    own = _statements_of(connection, replaces)
    replaced = {uri: statement for by_uri in own.values() for uri, statement in by_uri.items()}
    baseline.outside = sorted(replaced.keys() - selected(replaced).keys())
    nearby = _nearby(connection, {*new_uris, *replaced}, selection)
    read = {identity: complete for identity, by_uri in nearby.items() if (complete := _extracted(by_uri))}

    if selected(replaced):
        chosen = {identity: selected(by_uri) for identity, by_uri in own.items()}
    elif sharing := _sharing_tables(read, set(new_uris)):
        whole = _statements_of(connection, sharing)
        chosen = {identity: selected(whole[identity]) for identity in sharing}
    elif chosen := read:
        baseline.notes.append(
            "No table is in common with what the catalog holds for this database, so all of that was compared. "
            "If it is another service's, select only this service's schemas or tables."
        )
    baseline.declarers = sorted(chosen)
    baseline.assets = _bodies(reversed(chosen.values()))
    baseline.elsewhere = {uri: asset for uri, asset in _bodies(read.values()).items() if uri not in baseline.assets}
    used = {uri: one for by_uri in (*read.values(), *reversed(chosen.values())) for uri, one in by_uri.items()}
    baseline.scanned = {uri for uri, statement in used.items() if statement.declarer.origin == "observed"}
    keys = {statement.declarer.key for by_uri in chosen.values() for statement in by_uri.values()}
    baseline.role_sets = [RoleSet.model_validate_json(row.body) for row in _ROLES_BY_DECLARER.rows(connection, keys)]
    if not selected(replaced) and (others := baseline.elsewhere.keys() - new_uris):
        baseline.notes.append(f"Not compared, as other declarers state them: {abridged(sorted(others))}.")

    # Without a selection, only now is it known which assets would be dropped.
    dropped = () if selection else baseline.assets.keys() - new_uris - replaced.keys()
    for identity, by_uri in (*nearby.items(), *_nearby(connection, dropped, None).items()):
        baseline.documented += (
            (uri, statement)
            for uri, statement in by_uri.items()
            if statement.declarer.origin == "declared"
            or (is_expectation(statement.body.schema_) and identity not in own)
        )
    return baseline


def _bodies(declarations: Iterable[_StatementsByUri]) -> dict[str, Asset]:
    """Where several state an asset, the last one wins."""
    return {uri: statement.body for by_uri in declarations for uri, statement in by_uri.items()}


def _sharing_tables(read: dict[str, _StatementsByUri], new_uris: set[str]) -> list[str]:
    """The declarers that share tables with the new declaration, the closest first.

    Each further one must add a table that those before it lack, since services share bookkeeping tables.
    A scan sees every service's tables, so it serves only where nothing was derived.
    """
    sharing = {identity: by_uri for identity, by_uri in read.items() if not new_uris.isdisjoint(by_uri)}
    derived = [
        identity
        for identity, by_uri in sharing.items()
        if any(statement.declarer.origin == "derived" for statement in by_uri.values())
    ]
    distance = {name: (-len(new_uris & by_uri.keys()), len(by_uri), name) for name, by_uri in sharing.items()}
    chosen, uncovered = [], set(new_uris)
    for identity in sorted(derived or sharing, key=distance.__getitem__):
        if not uncovered.isdisjoint(read[identity]):
            chosen.append(identity)
            uncovered -= read[identity].keys()
    return chosen


def _extracted(by_uri: _StatementsByUri) -> _StatementsByUri:
    """The tables that an extractor read whole. A mention with some columns or none does not count."""
    return {
        uri: statement
        for uri, statement in by_uri.items()
        if statement.declarer.origin != "declared" and was_read_whole(statement.body)
    }


def _statements_of(connection: Connection, identities: Collection[str]) -> dict[str, _StatementsByUri]:
    """The statements of these declarers, in any cluster."""
    found = _by_identity(_BY_DECLARER.rows(connection, declarers_named(connection, identities)))
    return dict(sorted(found.items()))


def _nearby(connection: Connection, uris: Collection[str], selection: Selection | None) -> dict[str, _StatementsByUri]:
    """What anybody states in the selection or, without one, about these assets."""
    if not selection:
        return _by_identity(_BY_SUBJECT.rows(connection, uris))
    inside = [starts_with(statements.c.subject, stem) for stem in selection.database.stems_below()]
    rows = connection.execute(_ASSET_STATEMENTS.where(or_(*inside)).execution_options(yield_per=100))
    return _by_identity(row for row in rows if selection.covers(parse_uri(row.subject)))


def _by_identity(rows: Iterable[AnyRow]) -> dict[str, _StatementsByUri]:
    replicas: dict[tuple[str, str], list[Statement[Asset]]] = defaultdict(list)
    for row in rows:
        declarer = declarer_from(row._mapping)
        statement = Statement(declarer, redact_record(Asset.model_validate_json(row.body)), row.arrival)
        replicas[declarer.identity, row.subject].append(statement)
    found: dict[str, _StatementsByUri] = defaultdict(dict)
    for identity, uri in sorted(replicas):
        found[identity][uri] = resolve_precedence(replicas[identity, uri], None).ranked[0]
    return dict(found)
