"""The catalog's one write: replace a declarer's declaration.

It reads and merges only the subjects that the declarer speaks of, and stores only the rows that differ. As it
compares with the rows themselves, repeating it also repairs a catalog that was edited or restored.

Stores a scan, which never retracts what it could not see, and not most of what it had unless that is confirmed.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from sqlalchemy import Connection

from headwater.catalog.aliases import AliasIndex, AliasResolver
from headwater.catalog.declarers import get_declarers
from headwater.catalog.write.propagate import Name, borrowers, declarers_to_move
from headwater.catalog.write.unit_of_work import UnitOfWork, stored_bodies
from headwater.model.declaration import Asset, Declaration, Edge, RoleSet
from headwater.model.declarer import Declarer, DeletionPolicy, GitPlace
from headwater.model.entries import EdgeEntry, Entry, RolesEntry
from headwater.model.responses.assets import Change
from headwater.model.scans import ShrinkGuard, Unseen, keep_unseen
from headwater.model.statement import Subject, split_by_subject

_MAX_ROUNDS = 8


@dataclass(frozen=True)
class Write:
    declarer: Declarer
    declaration: Declaration | None
    """None repeats the stored declaration, under what `declarer` now says of itself."""
    input_hash: str | None = None
    """Names the inputs of the run that produced the declaration."""
    git: GitPlace = field(default_factory=GitPlace)


@dataclass
class WriteResult:
    declarer: Declarer
    input_hash: str | None = None
    changes: list[Change] = field(default_factory=list)
    moves: list[Change] = field(default_factory=list)
    """What followed from it through aliases and borrowed schemas, once all the writes were done."""
    entries: dict[Subject, Entry] = field(default_factory=dict)
    """What the catalog now holds on each subject of the declaration."""

    @property
    def conflict(self) -> str | None:
        """Says who holds the claim, if the declarer lost one."""
        for subject, entry in self.entries.items():
            if (
                self.declarer.claims
                and not isinstance(entry, EdgeEntry | RolesEntry)
                and entry.claimant != self.declarer.identity
            ):
                return f"{subject.key} is claimed by {entry.claimant}"
        return None


def changes_in_order(results: Sequence[WriteResult]) -> list[Change]:
    return [change for each in results for change in each.changes] + [move for each in results for move in each.moves]


def retraction(declarer: Declarer) -> Write:
    return Write(declarer.model_copy(update={"orphaned": False}), Declaration())


def release(declarer: Declarer, policy: DeletionPolicy | None = None) -> Write:
    """The write for an object that was deleted. `policy` overrides the stored one."""
    if (policy or declarer.deletion_policy) == "Orphan":
        return Write(declarer.model_copy(update={"orphaned": True, "deletion_policy": "Orphan"}), None)
    return retraction(declarer)


def replace_declarations(connection: Connection, writes: Sequence[Write]) -> list[WriteResult]:
    """Do the writes in order. But for aliases and lenders, in a number of queries that does not grow with them."""
    results, unsettled = _write(connection, writes)
    for result, write in zip(results, writes, strict=True):
        if names := unsettled.pop(write.declarer.key, None):
            _move_statements(connection, names, write, result)
    _update_borrowers(connection, writes, results)
    return results


def _update_borrowers(connection: Connection, writes: Sequence[Write], results: Sequence[WriteResult]) -> None:
    """Merge anew what takes its schema from an asset that has changed."""
    causes = {
        change.subject: (write, result)
        for write, result in zip(writes, results, strict=True)
        for change in (*result.changes, *result.moves)
        if change.kind == "asset"
    }
    if not (outdated := borrowers(connection, causes)):
        return
    batch = UnitOfWork(connection, (), set().union(*outdated.values()), AliasIndex(connection))
    for lender, subjects in sorted(outdated.items()):
        write, result = causes[lender]
        result.moves += batch.merge(subjects, write.declarer.key, write.declarer.workspace, write.git)
    batch.save()
    for result in results:
        result.entries |= batch.entries(result.entries)


def _move_statements(connection: Connection, names: set[Name], cause: Write, result: WriteResult) -> None:
    """Repeating a declaration follows the aliases anew. What moves can change hands, and so move more."""
    for _ in range(_MAX_ROUNDS):
        moving = dict(declarers_to_move(connection, names)) if names else {}
        if not moving:
            return
        moving |= get_declarers(connection, [cause.declarer.key])
        # In the same order everywhere, and those first that could make a home.
        repeats = [
            Write(moving[key], None) for key in sorted(moving, key=lambda key: (not moving[key].makes_home, key))
        ]
        moved, further = _write(connection, repeats, cause)
        result.moves += (change for each in moved for change in each.changes)
        result.entries = next((each.entries for each in moved if each.declarer.key == cause.declarer.key), {})
        names = further.get(cause.declarer.key, set())


def _write(
    connection: Connection, writes: Sequence[Write], cause: Write | None = None
) -> tuple[list[WriteResult], dict[str, set[Name]]]:
    """History names `cause`, if there is one, in place of each write's declarer."""
    names = AliasResolver(connection)
    repeating = [write.declarer.key for write in writes if not write.declaration]
    stored = stored_bodies(connection, repeating) if cause or not names.index.is_empty else {}
    bodies = [
        split_by_subject(write.declaration) if write.declaration else stored.get(write.declarer.key) for write in writes
    ]
    placed = [
        None if each is None else names.place(write.declarer, each) for write, each in zip(writes, bodies, strict=True)
    ]
    stated = {subject for each in placed for subject in each or ()}
    batch = UnitOfWork(connection, {write.declarer.key for write in writes}, stated, names.index)

    results = []
    for write, new_bodies in zip(writes, placed, strict=True):
        key, author = write.declarer.key, cause or write
        touched = batch.statements.subjects_of(key)
        if new_bodies is not None:
            batch.statements.replace(key, new_bodies)
            touched.update(new_bodies)
        if write.declaration is None:
            input_hash = batch.keep_declarer(write.declarer)
        else:
            input_hash = batch.put_declarer(write.declarer, write.input_hash, write.git.file)
        changes = batch.merge(touched, author.declarer.key, author.declarer.workspace, author.git)
        results.append(WriteResult(write.declarer, input_hash, changes))

    batch.save()
    for result in results:
        result.entries = batch.entries_of(result.declarer.key)
    return results, batch.aliases.unsettled


def store_scan(
    connection: Connection, write: Write, unseen: Collection[Unseen], *, confirmed: int | None = None
) -> WriteResult | ShrinkGuard:
    """`confirmed` is a number of assets that somebody has accepted."""
    assert write.declaration
    bodies = stored_bodies(connection, [write.declarer.key])[write.declarer.key].values()
    before = Declaration.model_construct(
        assets=[each for each in bodies if isinstance(each, Asset)],
        edges=[each for each in bodies if isinstance(each, Edge)],
        role_sets=[each for each in bodies if isinstance(each, RoleSet)],
    )
    after = keep_unseen(before, write.declaration, unseen) if unseen else write.declaration
    expected = len(before.assets) if confirmed is None else min(confirmed, len(before.assets))
    if len(after.assets) * 2 < expected:
        return ShrinkGuard(found=len(after.assets), before=len(before.assets))
    return replace_declarations(connection, [replace(write, declaration=after)])[0]
