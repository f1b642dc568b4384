"""Holds back a replacement that would lose most of what its declarer stated before."""

import dataclasses
from collections.abc import Collection

from sqlalchemy import Connection

from headwater.catalog.write.replace import Write, WriteResult, replace_declarations
from headwater.catalog.write.unit_of_work import stored_bodies
from headwater.model.declaration import Declaration
from headwater.model.scans import ShrinkGuard, Unseen, declaration_of, keep_unseen, shrinkage


def stored_declarations(connection: Connection, declarer_keys: Collection[str]) -> dict[str, Declaration]:
    """Each declarer's assets, edges and roles, as it wrote them."""
    return {key: declaration_of(bodies.values()) for key, bodies in stored_bodies(connection, declarer_keys).items()}


def replace_guarded(
    connection: Connection, write: Write, unseen: Collection[Unseen] = (), *, confirmed: int | None = None
) -> WriteResult | ShrinkGuard:
    """Replace a declaration, but keep what its run could not see, and store nothing if it shrinks to under half.

    `confirmed` is a lower number of assets that somebody has accepted. With 0, anything is stored.
    """
    assert write.declaration
    before = stored_declarations(connection, [write.declarer.key])[write.declarer.key]
    after = keep_unseen(before, write.declaration, unseen) if unseen else write.declaration
    held_back = shrinkage([before], [after], confirmed)
    return held_back or replace_declarations(connection, [dataclasses.replace(write, declaration=after)])[0]
