"""The memory that work on declarations needs beyond the request's body. The rates are measured by dev/bench/load.py."""

from collections.abc import Collection, Iterable

from sqlalchemy import Connection

from headwater import api
from headwater.catalog.db.engine import Database
from headwater.catalog.declarers import declarers_named
from headwater.catalog.query import bulk
from headwater.model.declaration import Declaration
from headwater.model.statement import Body
from headwater.model.uri import normalise_uri
from headwater.server.costs import json_cost
from headwater.server.turns import Turn

SUBJECTS = "its assets, sources and edges"
PER_SUBJECT = 2500
_PER_STORED_SUBJECT = 1000
_PER_LOADED_OBJECT = 1100
_PER_LOADED_CHARACTER = 3
# A write merges so much JSON at a time, and has that in several forms: stated, merged, compared and indexed.
_CHUNK_BYTES = 2 * 1024 * 1024
_FORMS = 4


def reserve_for_write(
    turn: Turn, catalog: Database, declarations: Iterable[Declaration], replaced: Collection[str]
) -> None:
    """`replaced` has the keys of the declarers."""
    if not turn.is_limited:
        return
    count = total = chunk_bytes = chunk_cost = dearest = 0
    for declaration in declarations:
        bodies = _bodies(declaration)
        count += len(bodies)
        turn.check(SUBJECTS, count * PER_SUBJECT)
        for text in (body.compact_json().encode() for body in bodies):
            if chunk_bytes >= _CHUNK_BYTES:
                turn.check("its text", total)
                chunk_bytes = chunk_cost = 0
            total, chunk_bytes, chunk_cost = total + len(text), chunk_bytes + len(text), chunk_cost + json_cost(text)
            dearest = max(dearest, chunk_cost)
    turn.check("its text", total)
    turn.check("its largest assets", dearest * _FORMS)
    with catalog.reading() as connection:
        turn.reserve("what it replaces", bulk.count_stated(connection, replaced) * _PER_STORED_SUBJECT)


def reserve_for_stored(turn: Turn, catalog: Database, declarer_keys: Collection[str]) -> None:
    """For work that loads all that these declarers state."""
    if turn.is_limited and declarer_keys:
        with catalog.reading() as connection:
            turn.reserve("what is stored now", _loaded(bulk.size_stated_by(connection, declarer_keys)))


def reserve_for_check(turn: Turn, connection: Connection, request: api.CheckRequest) -> None:
    if not turn.is_limited:
        return
    turn.check(SUBJECTS, len(_bodies(request.declaration)) * PER_SUBJECT)
    turn.check("its report", turn.body_cost)
    own = bulk.size_stated_by(connection, declarers_named(connection, [request.replaces, *request.also_replaces]))
    if request.selection:
        nearby = bulk.size_stated_below(connection, request.selection.database)
    else:
        nearby = bulk.size_stated_of(connection, [normalise_uri(asset.uri) for asset in request.declaration.assets])
    turn.reserve("what it is compared with", _loaded(own) + _loaded(nearby))


def _loaded(size: bulk.Size) -> int:
    return size.rows * _PER_STORED_SUBJECT + size.objects * _PER_LOADED_OBJECT + size.characters * _PER_LOADED_CHARACTER


def _bodies(declaration: Declaration) -> list[Body]:
    return [
        *declaration.workspaces,
        *declaration.sources,
        *declaration.assets,
        *declaration.edges,
        *declaration.role_sets,
    ]
