"""The catalog's one write: replace a declarer's declaration.

A reconciler or a route builds a `Write`, and `replace_declarations` stores it in the caller's transaction:

1. Split the declaration into statements, one for each subject, and follow the aliases of their URIs.
2. Lock those subjects, and the ones that the declarer stated before, and load their rows into a `UnitOfWork`.
3. Swap the declarer's old statements for the new ones, and merge each subject's statements into its entry.
4. Save the rows that differ.
5. Propagate the change to others, if it moved a Source's rule, an alias, or a schema that `schemaFrom` takes.
6. Look again at the manifests that name what has changed.

It compares with the stored rows themselves, so repeating a write also repairs a catalog that was edited or restored.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection

from headwater.catalog.aliases import AliasIndex, AliasResolver
from headwater.catalog.db.locks import Level, lock
from headwater.catalog.declarers import get_declarers
from headwater.catalog.drift.stored import update_drift
from headwater.catalog.write.isolation import lock_replacements, lock_subjects
from headwater.catalog.write.propagate import Name, declarers_using, schema_dependents, subjects_under
from headwater.catalog.write.statements import stored_bodies
from headwater.catalog.write.unit_of_work import UnitOfWork
from headwater.model.base import abridged
from headwater.model.column_names import ColumnNames
from headwater.model.declaration import Declaration
from headwater.model.declarer import Declarer, DeletionPolicy, GitLocation
from headwater.model.entries import AssetEntry, Drift, EdgeEntry, Entry, RolesEntry, SourceEntry
from headwater.model.merge.source_rules import Right
from headwater.model.redaction import redact
from headwater.model.redaction.records import redact_record
from headwater.model.responses.assets import Change
from headwater.model.statement import ResolvedStatement, Subject, split_by_subject
from headwater.model.uri import parse_uri

_MAX_ALIAS_ROUNDS = 8
_MAX_CLAUSES = 3


@dataclass(frozen=True)
class Write:
    declarer: Declarer
    declaration: Declaration | None
    """None keeps the stored declaration, and updates only the declarer."""
    input_hash: str | None = None
    """Identifies the inputs of the run that produced the declaration."""
    git: GitLocation = field(default_factory=GitLocation)
    held_since: int | None = None
    """The arrival of an object's statements, if the catalog has lost them or never had them."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "git", GitLocation(*(part and redact(part) for part in self.git)))


@dataclass
class WriteResult:
    declarer: Declarer
    input_hash: str | None = None
    changes: list[Change] = field(default_factory=list)
    propagated: list[Change] = field(default_factory=list)
    """The changes that followed through Sources, aliases and `schemaFrom`, once all the writes were done."""
    entries: dict[Subject, Entry] = field(default_factory=dict)
    """What the catalog now holds on each subject of the declaration."""
    held_since: int | None = None
    """What an object gives as `Write.held_since`, to get the same place in a catalog that was emptied."""
    overruled_by: Declarer | None = None
    """The same object in another cluster, if that says something else and counts in its place."""
    missing: list[Drift] = field(default_factory=list)
    """The tables and columns that a manifest names, and that are not there."""

    @property
    def drift(self) -> list[str]:
        """A clause on each thing that is not as the declarer has it, to follow its name."""
        clauses = [str(one.message) for one in self.missing]
        for entry in self.entries.values():
            if isinstance(entry, AssetEntry) and self.declarer.kind == "DataAsset":
                clauses += (_clause(one, entry) for one in entry.drift if one.declarer == self.declarer.key)
        return clauses

    @property
    def conflict(self) -> str | None:
        """A sentence that names the claimant, if the declarer lost a claim."""
        if self.declarer.claims:
            for subject, entry in self.entries.items():
                if isinstance(entry, SourceEntry) and (source := entry.source_refusing(self.declarer.key)):
                    return f"{subject.key} lies under {_refusal(source, self.declarer, 'claim')}"
                if not isinstance(entry, EdgeEntry | RolesEntry) and entry.claimant != self.declarer.identity:
                    return f"{subject.key} is claimed by {entry.claimant}"
        return None

    @property
    def warning(self) -> str | None:
        """Sentences on what is stored, but is not so, or counts for less than the declarer would expect."""
        if self.overruled_by:
            return f"The cluster {self.overruled_by.cluster} declares this differently, and its version counts"
        drift = abridged([f"It {clause}" for clause in self.drift], _MAX_CLAUSES, ". ").replace("?. ", "? ")
        return ". ".join(filter(None, [self._as_guest, drift])) or None

    @property
    def _as_guest(self) -> str | None:
        for entry in self.entries.values():
            if isinstance(entry, AssetEntry) and (source := entry.source_refusing(self.declarer.key)):
                if self.declarer.scans:
                    return f"Its grants and roles do not count under {_refusal(source, self.declarer, 'scan')}"
                if all(declarer.workspace != entry.workspace for declarer in entry.declarers):
                    return f"It is not the home of what lies under {_refusal(source, self.declarer, 'claim')}"
        return None


def _clause(drift: Drift, entry: AssetEntry) -> str:
    is_absent = drift.field == "exists" and drift.stated
    meant = is_absent and ColumnNames(parse_uri(entry.uri), entry.schema_).near_miss(str(drift.column))
    return str(drift).removeprefix(f"{drift.declarer} ") + (f"; did you mean {meant}?" if meant else "")


def _refusal(source: str, declarer: Declarer, right: Right) -> str:
    return f"the Source {source}, whose allow.{right} does not list the workspace {declarer.workspace}"


def replace_declarations(connection: Connection, writes: Sequence[Write]) -> list[WriteResult]:
    """Apply the writes in order. Apart from propagation, the number of queries does not grow with the writes."""
    results, unit = _apply(connection, writes)
    for write, result in zip(writes, results, strict=True):
        names = unit.aliases.stale_names.pop(write.declarer.key, set())
        if names := names | _propagate_rules(connection, unit, write, result, results):
            _propagate_aliases(connection, names, write, result)
    _propagate_schemas(connection, writes, results)
    missing = update_drift(
        connection,
        [write.declarer for write in writes],
        {
            write.declarer.key: [redact_record(part) for part in write.declaration.selections]
            for write in writes
            if write.declaration and (write.declarer.origin == "derived" or write.declarer.scans)
        },
        [change for result in results for change in result.changes],
        [change for result in results for change in result.propagated],
    )
    for result in results:
        result.missing = missing.get(result.declarer.key, [])
    return results


def _apply(
    connection: Connection, writes: Sequence[Write], cause: Write | None = None
) -> tuple[list[WriteResult], UnitOfWork]:
    """Steps 1 to 4. The saved unit tells what is left to propagate.

    If these writes only propagate another, that one is the `cause`, and history names its declarer.
    """
    keys = [write.declarer.key for write in writes]
    lock(connection, Level.DECLARER, keys)
    resolver = AliasResolver(connection)
    new_statements = _resolve_statements(connection, writes, resolver, reload=bool(cause))
    lock_replacements(connection, zip(keys, (statements or {} for statements in new_statements), strict=True))
    subjects = {subject for statements in new_statements for subject in statements or ()}
    unit = UnitOfWork(connection, set(keys), subjects, resolver.index)

    results = []
    for write, statements in zip(writes, new_statements, strict=True):
        key, author = write.declarer.key, cause or write
        touched = unit.statements.subjects_of(key)
        if statements is not None:
            is_repeat = write.declaration is None
            unit.replace_statements(write.declarer, statements, is_repeat=is_repeat, held_since=write.held_since)
            touched.update(statements)
        if write.declaration is None:
            input_hash = unit.keep_declarer(write.declarer)
        else:
            input_hash = write.input_hash
            unit.put_declarer(write.declarer, input_hash, write.git.file)
        changes = unit.merge(touched, author.declarer.key, author.declarer.workspace, author.git)
        results.append(WriteResult(write.declarer, input_hash, changes))

    unit.save()
    for result in results:
        key = result.declarer.key
        result.entries = unit.merged_entries(unit.statements.subjects_of(key))
        if result.declarer.cluster:
            result.held_since, result.overruled_by = unit.held_since(key), unit.overruling_replica(key)
    return results, unit


def _resolve_statements(
    connection: Connection, writes: Sequence[Write], resolver: AliasResolver, *, reload: bool
) -> list[dict[Subject, ResolvedStatement] | None]:
    """Each write's statements under their current names, or None where the stored ones can stay as they are."""
    repeated = [write.declarer.key for write in writes if write.declaration is None]
    # Only an alias can move a stored statement. `reload` covers the write that has just removed the last alias.
    stored = stored_bodies(connection, repeated) if reload or not resolver.index.is_empty else {}
    resolved = []
    for write in writes:
        # Every new declaration passes here, so this is where its credentials are masked.
        declaration = write.declaration and redact_record(write.declaration)
        bodies = stored.get(write.declarer.key) if declaration is None else split_by_subject(declaration)
        resolved.append(None if bodies is None else resolver.resolve_statements(write.declarer, bodies))
    return resolved


def _propagate_rules(
    connection: Connection, first: UnitOfWork, cause: Write, result: WriteResult, results: Sequence[WriteResult]
) -> set[Name]:
    """Merge again what lies under Sources whose rules came or went. Returns the names whose aliases that disturbs."""
    key, names = cause.declarer.key, set[Name]()
    rules = first.changed_rules.pop(key, [])
    while subjects := {subject for rule in rules for subject in subjects_under(connection, rule)}:
        lock_subjects(connection, subjects)
        unit = UnitOfWork(connection, (), subjects, AliasIndex(connection))
        unit.returning = first.returning
        result.propagated += unit.merge(subjects, key, cause.declarer.workspace, cause.git)
        unit.save()
        for other in results:
            other.entries |= unit.merged_entries(other.entries)
        names |= unit.aliases.stale_names[key]
        rules = unit.changed_rules[key]  # Those of the Sources inside.
    return names


def _propagate_aliases(connection: Connection, names: set[Name], cause: Write, result: WriteResult) -> None:
    """Repeat the declarations that use these names, so that they follow the aliases again.

    An asset that moves can get another home or claimant, and that can move more. So this takes several rounds.
    """
    for _ in range(_MAX_ALIAS_ROUNDS):
        declarers = declarers_using(connection, names) if names else {}
        if not declarers:
            return
        declarers |= get_declarers(connection, [cause.declarer.key])
        # In the same order everywhere, and those first that could make a home.
        ordered = sorted(declarers.values(), key=lambda declarer: (not declarer.makes_home, declarer.key))
        repeats, unit = _apply(connection, [Write(declarer, None) for declarer in ordered], cause)
        result.propagated += (change for repeat in repeats for change in repeat.changes)
        result.entries = next((repeat.entries for repeat in repeats if repeat.declarer.key == cause.declarer.key), {})
        names = unit.aliases.stale_names.get(cause.declarer.key, set())


def _propagate_schemas(connection: Connection, writes: Sequence[Write], results: Sequence[WriteResult]) -> None:
    """Merge again whatever takes its schema from an asset that has changed."""
    causes = {
        change.subject: (write, result)
        for write, result in zip(writes, results, strict=True)
        for change in (*result.changes, *result.propagated)
        if change.kind == "asset"
    }
    if not (dependents := schema_dependents(connection, causes)):
        return
    affected = set().union(*dependents.values())
    lock_subjects(connection, affected)
    unit = UnitOfWork(connection, (), affected, AliasIndex(connection))
    for uri, subjects in sorted(dependents.items()):
        write, result = causes[uri]
        result.propagated += unit.merge(subjects, write.declarer.key, write.declarer.workspace, write.git)
    unit.save()
    for result in results:
        result.entries |= unit.merged_entries(result.entries)


def retraction(declarer: Declarer) -> Write:
    """The write that removes all that a declarer has stated: an empty declaration."""
    return Write(declarer.model_copy(update={"orphaned": False}), Declaration())


def release(declarer: Declarer, policy: DeletionPolicy | None = None) -> Write:
    """The write for an object that was deleted: it is retracted or orphaned. `policy` overrides the stored one."""
    if (policy or declarer.deletion_policy) == "Orphan":
        return Write(declarer.model_copy(update={"orphaned": True, "deletion_policy": "Orphan"}), None)
    return retraction(declarer)


def changes_in_order(results: Sequence[WriteResult]) -> list[Change]:
    """As history has them: the writes' own changes, and then what those propagated."""
    own = [change for result in results for change in result.changes]
    return own + [change for result in results for change in result.propagated]
