"""The catalog's one write: replace a declarer's declaration.

A reconciler or a route builds a `Write`, and `replace_declarations` stores it in the caller's transaction:

1. Mask the declaration, split it into statements, one for each subject, and follow the aliases of their URIs.
2. Lock those subjects, and the ones that the declarer stated before.
3. A chunk at a time, swap the declarer's old statements for the new ones, merge each subject's statements into its
   entry, and save the rows that differ. A subject whose seal shows that nothing has changed is not merged.
4. Propagate the change to others, if it moved a Source's rule, an alias, or a schema that `schemaFrom` takes.
5. Look again at the manifests that name what has changed.

A seal covers the stored rows themselves, so repeating a write also repairs a catalog that was edited or restored.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection

from headwater.catalog.aliases import AliasIndex, AliasResolver
from headwater.catalog.db.locks import Level, lock
from headwater.catalog.declarers import get_declarers
from headwater.catalog.drift.stored import update_drift
from headwater.catalog.write.changes import StoredChange
from headwater.catalog.write.chunks import Author, Step
from headwater.catalog.write.drafts import Draft, fill_drafts
from headwater.catalog.write.isolation import lock_replacements, lock_subjects
from headwater.catalog.write.propagate import Name, declarers_using, schema_dependents, subjects_under
from headwater.catalog.write.standing import Contests, drift_of
from headwater.catalog.write.unit_of_work import Progress, UnitOfWork
from headwater.model.base import abridged
from headwater.model.declaration import Declaration
from headwater.model.declarer import Declarer, DeletionPolicy, GitLocation
from headwater.model.entries import Drift
from headwater.model.merge.source_rules import Right
from headwater.model.merge.summary import Summary
from headwater.model.redaction import redact
from headwater.model.redaction.records import redact_record
from headwater.model.responses.assets import Change
from headwater.model.statement import Subject

MAX_ALIAS_ROUNDS = 32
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

    @property
    def author(self) -> Author:
        return Author(self.declarer.key, self.declarer.workspace, self.git)


@dataclass
class WriteResult:
    declarer: Declarer
    input_hash: str | None = None
    changes: list[StoredChange] = field(default_factory=list)
    propagated: list[StoredChange] = field(default_factory=list)
    """The changes that followed through Sources, aliases and `schemaFrom`, once all the writes were done."""
    entries: dict[Subject, Summary] = field(default_factory=dict)
    """Of what the catalog now holds on each subject of the declaration."""
    held_since: int | None = None
    """What an object gives as `Write.held_since`, to get the same place in a catalog that was emptied."""
    overruled_by: Declarer | None = None
    """The same object in another cluster, if that says something else and counts in its place."""
    drift: list[str] = field(default_factory=list)
    """A clause on each thing that is not as a manifest has it, to follow its name."""
    asset_drift: list[Drift] = field(default_factory=list)
    """That of a DataAsset's asset, whoever's it is."""
    unsettled: list[str] = field(default_factory=list)
    """The names that aliases were still moving after the last round."""

    @property
    def conflict(self) -> str | None:
        """A sentence that names the claimant, if the declarer lost a claim."""
        if self.declarer.claims:
            for subject, entry in self.entries.items():
                if subject.kind == "source" and (source := entry.source_refusing(self.declarer.key)):
                    return f"{subject.key} lies under {_refusal(source, self.declarer, 'claim')}"
                if subject.kind not in ("edge", "roles") and entry.claimant != self.declarer.identity:
                    return f"{subject.key} is claimed by {entry.claimant}"
        return None

    @property
    def warning(self) -> str | None:
        """Sentences on what is stored, but is not so, or counts for less than the declarer would expect."""
        if other := self.overruled_by:
            sentences = [f"The cluster {other.cluster} declares this differently, and its version counts"]
        else:
            drift = abridged([f"It {clause}" for clause in self.drift], _MAX_CLAUSES, ". ").replace("?. ", "? ")
            sentences = [self._as_guest or "", drift]
        return ". ".join(filter(None, [self.alias_warning, *sentences])) or None

    @property
    def alias_warning(self) -> str:
        if not self.unsettled:
            return ""
        return (
            f"The aliases of {abridged(self.unsettled)} have not settled after {MAX_ALIAS_ROUNDS} rounds, so some "
            "assets may be listed under another of their names; shorten the chain of aliases"
        )

    @property
    def _as_guest(self) -> str | None:
        key = self.declarer.key
        for subject, entry in self.entries.items():
            if subject.kind == "asset" and (source := entry.source_refusing(key)):
                if self.declarer.scans:
                    return f"Its grants and roles do not count under {_refusal(source, self.declarer, 'scan')}"
                if all(declarer.workspace != entry.workspace for declarer in entry.declarers):
                    return f"It is not the home of what lies under {_refusal(source, self.declarer, 'claim')}"
        return None


def _refusal(source: str, declarer: Declarer, right: Right) -> str:
    return f"the Source {source}, whose allow.{right} does not list the workspace {declarer.workspace}"


def replace_declarations(connection: Connection, writes: Sequence[Write]) -> list[WriteResult]:
    """Apply the writes in order. Apart from propagation, the number of queries grows only with the chunks."""
    lock(connection, Level.DECLARER, [write.declarer.key for write in writes])
    progress, results = Progress(), list[WriteResult]()
    for run in _with_distinct_declarers(writes):
        own, unit = _apply(connection, run, progress)
        results += own
        progress.repeated.clear()
        for write, result in zip(run, own, strict=True):
            names = unit.aliases.stale_names.pop(write.declarer.key, set())
            if names := names | _propagate_rules(connection, unit, write, result, progress):
                _propagate_aliases(connection, names, write, result, progress)
    _propagate_schemas(connection, writes, results, progress)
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
        result.drift = [str(one.message) for one in missing.get(result.declarer.key, ())]
    _describe(connection, results, progress)
    return results


def _with_distinct_declarers(writes: Sequence[Write]) -> Iterator[list[Write]]:
    """A draft starts from the stored statements, so a declarer's second write waits until its first is saved."""
    run: dict[str, Write] = {}
    for write in writes:
        if write.declarer.key in run:
            yield list(run.values())
            run = {}
        run[write.declarer.key] = write
    yield list(run.values())


def _apply(
    connection: Connection, writes: Sequence[Write], progress: Progress, cause: Write | None = None
) -> tuple[list[WriteResult], UnitOfWork]:
    """Steps 1 to 3. The unit tells what is left to propagate.

    If these writes only propagate another, that one is the `cause`, and history names its declarer.
    """
    drafts = [
        Draft(one.declarer, one.declaration is None, one.input_hash, one.git.file, one.held_since) for one in writes
    ]
    declarations = [(draft, write.declaration) for draft, write in zip(drafts, writes, strict=True)]
    resolver = AliasResolver(connection)
    fill_drafts(connection, declarations, resolver, aliases_changed=bool(cause))
    lock_replacements(connection, drafts)
    steps = [Step((cause or write).author, draft.subjects, draft) for write, draft in zip(writes, drafts, strict=True)]
    unit = UnitOfWork(connection, steps, resolver.index, progress)
    unit.run()
    results = [
        WriteResult(write.declarer, unit.declarer_rows.get(write.declarer.key, {}).get("input_hash"), step.changes)
        for write, step in zip(writes, steps, strict=True)
    ]
    return results, unit


def _propagate_rules(
    connection: Connection, first: UnitOfWork, cause: Write, result: WriteResult, progress: Progress
) -> set[Name]:
    """Merge again what lies under Sources whose rules came or went. Returns the names whose aliases that disturbs."""
    key, names = cause.declarer.key, set[Name]()
    rules = first.changed_rules.pop(key, [])
    while subjects := {subject for rule in rules for subject in subjects_under(connection, rule)}:
        lock_subjects(connection, subjects)
        step = Step(cause.author, subjects)
        unit = UnitOfWork(connection, [step], AliasIndex(connection), progress)
        unit.returning = first.returning
        unit.run()
        progress.repeated.clear()
        result.propagated += step.changes
        names |= unit.aliases.stale_names[key]
        rules = unit.changed_rules[key]  # Those of the Sources inside.
    return names


def _propagate_aliases(
    connection: Connection, names: set[Name], cause: Write, result: WriteResult, progress: Progress
) -> None:
    """Repeat the declarations that use these names, so that they follow the aliases again.

    An asset that moves can get another home or claimant, and that can move more. So this takes several rounds.
    """
    for number in range(MAX_ALIAS_ROUNDS):
        if not (names and (declarers := declarers_using(connection, names))):
            return
        declarers |= get_declarers(connection, [cause.declarer.key])
        if number == 0:
            declarers = {key: declarer for key, declarer in declarers.items() if key not in progress.repeated}
        progress.repeated.update(declarers)
        # In the same order everywhere, and those first that could make a home.
        ordered = sorted(declarers.values(), key=lambda declarer: (not declarer.makes_home, declarer.key))
        repeats, unit = _apply(connection, [Write(declarer, None) for declarer in ordered], progress, cause)
        result.propagated += (change for repeat in repeats for change in repeat.changes)
        names = unit.aliases.stale_names[cause.declarer.key]
    result.unsettled = sorted({uri for uri, _ in names})


def _propagate_schemas(
    connection: Connection, writes: Sequence[Write], results: Sequence[WriteResult], progress: Progress
) -> None:
    """Merge again whatever takes its schema from an asset whose own has changed."""
    causes = {
        change.subject: (write, result)
        for write, result in zip(writes, results, strict=True)
        for change in (*result.changes, *result.propagated)
        if change.kind == "asset" and not change.fields.isdisjoint(["schema", "schemaFrom"])
    }
    if not (dependents := schema_dependents(connection, causes)):
        return
    lock_subjects(connection, set().union(*dependents.values()))
    steps = {uri: Step(causes[uri][0].author, dependents[uri], schema_source=uri) for uri in sorted(dependents)}
    UnitOfWork(connection, list(steps.values()), AliasIndex(connection), progress).run()
    for uri, step in steps.items():
        causes[uri][1].propagated += step.changes


def _describe(connection: Connection, results: Sequence[WriteResult], progress: Progress) -> None:
    """Tell each declarer how it stands, now that everything is written."""
    by_key: dict[str, list[WriteResult]] = defaultdict(list)
    drifting: dict[str, set[str]] = defaultdict(set)
    for result in results:
        key = result.declarer.key
        by_key[key].append(result)
        result.entries = {one: entry for one in progress.arrivals[key] if (entry := progress.summaries[one])}
        for subject, entry in result.entries.items() if result.declarer.kind == "DataAsset" else ():
            if subject.kind == "asset" and entry.drift:
                drifting[subject.key].add(key)
    for key, drift, clauses in drift_of(connection, drifting):
        for result in by_key[key]:
            result.asset_drift = drift
            result.drift += clauses
    objects = [result for result in results if result.declarer.cluster]
    contests = Contests(connection, [(result.declarer, result.entries) for result in objects])
    for result in objects:
        result.held_since = contests.held_since(result.declarer.key, progress.arrivals[result.declarer.key].values())
        result.overruled_by = contests.overruling_replica(result.declarer)


def retraction(declarer: Declarer) -> Write:
    """The write that removes all that a declarer has stated: an empty declaration."""
    return Write(declarer.model_copy(update={"orphaned": False}), Declaration())


def release(declarer: Declarer, policy: DeletionPolicy | None = None) -> Write:
    """The write for an object that was deleted: it is retracted or orphaned. `policy` overrides the stored one."""
    if (policy or declarer.deletion_policy) == "Orphan":
        return Write(declarer.model_copy(update={"orphaned": True, "deletion_policy": "Orphan"}), None)
    return retraction(declarer)


def changes_in_order(results: Sequence[WriteResult], *, preview: bool = False) -> list[Change]:
    """As history has them: the writes' own changes, and then what those propagated."""
    own = [change for result in results for change in result.changes]
    propagated = [change for result in results for change in result.propagated]
    return [change.answer(preview=preview) for change in own + propagated]
