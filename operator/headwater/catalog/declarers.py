"""Queries of the `declarers` table: who has written to the catalog, and for which workspace."""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Select, func, select

from headwater.catalog.db.sql import Lookup, load_rows
from headwater.catalog.db.tables import declarers
from headwater.model.declarer import LOCAL_CLUSTER, REGISTRATION, SCAN, Declarer

DECLARER_COLUMNS = [declarers.c[field] for field in Declarer.model_fields]
_INPUT_HASHES = Lookup(select(declarers.c.key, declarers.c.input_hash), declarers.c.key)
_CONFIRMATION_TIMES = Lookup(
    select(declarers.c.key, declarers.c.confirmed_at).where(declarers.c.confirmed_at.is_not(None)), declarers.c.key
)


def _clusters() -> Select[str]:
    """The names of the clusters, by one step along the index for each. DISTINCT would read every declarer."""
    first = select(func.min(declarers.c.cluster).label("name"))
    found = first.cte("clusters", recursive=True)
    following = first.where(declarers.c.cluster > found.c.name).scalar_subquery()
    found = found.union_all(select(following).where(found.c.name.is_not(None)))
    return select(found.c.name).where(found.c.name.is_not(None))


_CLUSTERS = _clusters()


def declarer_from(row: Mapping[Any, Any]) -> Declarer:
    """Not validated, since masking its name would give it another key than its row has."""
    return Declarer.model_construct(**{field: row[field] for field in Declarer.model_fields})


def get_declarer(connection: Connection, key: str) -> Declarer | None:
    return get_declarers(connection, [key]).get(key)


def get_declarers(connection: Connection, keys: Collection[str]) -> dict[str, Declarer]:
    return {key: declarer_from(row) for key, row in load_rows(connection, declarers, keys).items()}


def declarers_named(connection: Connection, identities: Collection[str]) -> dict[str, Declarer]:
    """The declarers of these identities, in any cluster, by key."""
    of_objects = [identity for identity in identities if not identity.startswith(f"{REGISTRATION}/")]
    clusters = connection.scalars(_CLUSTERS).all() if of_objects else ()
    keys = {*identities, *(f"{cluster}/{identity}" for cluster in clusters for identity in of_objects)}
    found = get_declarers(connection, keys)
    return {key: found[key] for key in sorted(found) if found[key].identity in identities}


def find_declarers(connection: Connection, /, **equal: str | bool) -> list[Declarer]:
    """The declarers whose columns have the given values, such as `cluster="prod"`."""
    rows = connection.execute(select(*DECLARER_COLUMNS).filter_by(**equal).order_by(declarers.c.key))
    return [declarer_from(row) for row in rows.mappings()]


def has_declarer(connection: Connection, **equal: str) -> bool:
    return connection.scalar(select(declarers.c.key).filter_by(**equal).limit(1)) is not None


def input_hashes(connection: Connection, declarer_keys: Collection[str]) -> dict[str, str | None]:
    return {row.key: row.input_hash for row in _INPUT_HASHES.rows(connection, declarer_keys)}


def confirmation_times(connection: Connection, keys: Collection[str]) -> dict[str, datetime]:
    return {row.key: row.confirmed_at for row in _CONFIRMATION_TIMES.rows(connection, keys)}


def cluster_declarer_of(connection: Connection, workspace: str) -> Declarer | None:
    """An object of this workspace in a real cluster, not in `local`. The Workspace itself is preferred."""
    query = (
        select(*DECLARER_COLUMNS)
        .where(declarers.c.workspace == workspace, declarers.c.cluster != LOCAL_CLUSTER, ~declarers.c.orphaned)
        .order_by(declarers.c.kind != "Workspace", declarers.c.key)
    )
    row = connection.execute(query.limit(1)).mappings().first()
    return declarer_from(row) if row else None


def managing_manifest(connection: Connection, workspace: str) -> str | None:
    """Describe the manifest to edit instead of writing to this workspace: the Workspace, or else one of its members."""
    column = declarers.c
    query = (
        select(column.kind, column.namespace, column.name, column.cluster, column.file)
        .where(column.workspace == workspace, column.cluster.is_not(None), column.kind != SCAN)
        .order_by(column.orphaned, column.cluster == LOCAL_CLUSTER, column.kind != "Workspace", column.key)
    )
    row = connection.execute(query.limit(1)).first()
    if row is None:
        return None
    file = f", in the file {row.file}" if row.file else ""
    return f"the {row.kind} {row.namespace}/{row.name} of the cluster {row.cluster}{file}"
