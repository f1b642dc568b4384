"""Holds back a replacement that would lose most of what its declarer stated before."""

import dataclasses
from collections.abc import Collection

from sqlalchemy import Connection

from headwater.catalog.write.replace import Write, WriteResult, replace_declarations
from headwater.catalog.write.unit_of_work import stored_bodies
from headwater.model.declaration import Asset, Declaration, Edge, RoleSet
from headwater.model.scans import ShrinkGuard, Unseen, keep_unseen


def store_scan(
    connection: Connection, write: Write, unseen: Collection[Unseen], *, confirmed: int | None = None
) -> WriteResult | ShrinkGuard:
    """Replace a scan's declaration, but keep what it could not see, and refuse to lose more than half of its assets.

    `confirmed` is a lower number of assets that somebody has accepted.
    """
    assert write.declaration
    bodies = stored_bodies(connection, [write.declarer.key])[write.declarer.key].values()
    before = Declaration.model_construct(
        assets=[body for body in bodies if isinstance(body, Asset)],
        edges=[body for body in bodies if isinstance(body, Edge)],
        role_sets=[body for body in bodies if isinstance(body, RoleSet)],
    )
    after = keep_unseen(before, write.declaration, unseen) if unseen else write.declaration
    expected = len(before.assets) if confirmed is None else min(confirmed, len(before.assets))
    if len(after.assets) * 2 < expected:
        return ShrinkGuard(found=len(after.assets), before=len(before.assets))
    return replace_declarations(connection, [dataclasses.replace(write, declaration=after)])[0]
