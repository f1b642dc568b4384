"""Looks up declarers.

Finds the manifest to send somebody to, when they try to write to a workspace that manifests keep.
"""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, select

from headwater.catalog.db.sql import load_rows, rows_with
from headwater.catalog.db.tables import declarers
from headwater.model.declarer import LOCAL_CLUSTER, SCAN, Declarer

DECLARER_COLUMNS = [declarers.c[field] for field in Declarer.model_fields]


def declarer_from(row: Mapping[Any, Any]) -> Declarer:
    return Declarer(**{field: row[field] for field in Declarer.model_fields})


def get_declarer(connection: Connection, key: str) -> Declarer | None:
    return get_declarers(connection, [key]).get(key)


def get_declarers(connection: Connection, keys: Collection[str]) -> dict[str, Declarer]:
    return {key: declarer_from(row) for key, row in load_rows(connection, declarers, keys).items()}


def find_declarers(connection: Connection, /, **equal: str | bool) -> list[Declarer]:
    """Those whose columns have the given values, such as `cluster="prod"`."""
    rows = connection.execute(select(*DECLARER_COLUMNS).filter_by(**equal).order_by(declarers.c.key))
    return [declarer_from(row) for row in rows.mappings()]


def has_declarer(connection: Connection, **equal: str) -> bool:
    return connection.scalar(select(declarers.c.key).filter_by(**equal).limit(1)) is not None


def confirmation_times(connection: Connection, keys: Collection[str]) -> dict[str, datetime]:
    query = select(declarers.c.key, declarers.c.confirmed_at).where(declarers.c.confirmed_at.is_not(None))
    return {row.key: row.confirmed_at for row in rows_with(connection, query, declarers.c.key, keys)}


def real_declarer_of(connection: Connection, workspace: str) -> Declarer | None:
    """An object in a real cluster that keeps this workspace, the Workspace itself if it is there."""
    query = (
        select(*DECLARER_COLUMNS)
        .where(declarers.c.workspace == workspace, declarers.c.cluster != LOCAL_CLUSTER, ~declarers.c.orphaned)
        .order_by(declarers.c.kind != "Workspace", declarers.c.key)
    )
    row = connection.execute(query.limit(1)).mappings().first()
    return declarer_from(row) if row else None


def managing_manifest(connection: Connection, workspace: str) -> str | None:
    """In words: the Workspace itself if it is there, else one of its members."""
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
