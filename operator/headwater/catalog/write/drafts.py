"""Drafts: what each declarer has stated so far, and what it will state. They are made before any subject is read."""

import contextlib
import functools
import hashlib
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Connection, select

from headwater.catalog.aliases import AliasResolver
from headwater.catalog.db.sql import AnyRow, Lookup, load_rows
from headwater.catalog.db.tables import EDGE_ENDS, declarers, edges, statements
from headwater.catalog.write.seals import rules_version
from headwater.catalog.write.statements import in_batches, parse_body, written_bodies
from headwater.model.declaration import Asset, Declaration, Edge
from headwater.model.declarer import Declarer
from headwater.model.errors import InvalidInputError
from headwater.model.merge.held_names import Use, uses_in
from headwater.model.redaction.records import redact_record
from headwater.model.statement import Body, ResolvedStatement, Subject, split_by_subject, subject_of
from headwater.model.uri import normalise_endpoint, normalise_uri

_STATED = Lookup(
    select(*statements.c["declarer", "id", "kind", "subject", "arrival"], *EDGE_ENDS).outerjoin(
        edges, edges.c.key == statements.c.subject
    ),
    statements.c.declarer,
)


class Held(NamedTuple):
    id: int
    arrival: int


class Stated(NamedTuple):
    """A statement, as its row will have it."""

    body: str
    written: str | None
    parsed: Body | None
    """If it is in memory anyway."""
    schema_source: str | None


@dataclass
class Draft:
    declarer: Declarer
    is_repeat: bool
    input_hash: str | None
    file: str | None
    held_since: int | None
    old: dict[Subject, Held] = field(default_factory=dict)
    new: dict[Subject, Stated | None] = field(default_factory=dict)
    """None where the stored statement stays, unread."""
    ends: set[str] = field(default_factory=set)
    """Of its edges, old and new."""
    stored: dict[str, Any] | None = None
    """The declarer's row."""

    @property
    def subjects(self) -> set[Subject]:
        return self.old.keys() | self.new.keys()

    @functools.cached_property
    def is_same_declarer(self) -> bool:
        return vars(self.declarer).items() <= (self.stored or {}).items()

    def state(self, subject: Subject, statement: ResolvedStatement, text: str | None = None) -> None:
        """`text` is the JSON of what was written, if that is at hand."""
        body, source = statement.body, None
        if isinstance(body, Edge):
            self.ends.update(map(normalise_endpoint, (body.from_, body.to)))
            source = normalise_endpoint(body.from_) if body.copies_schema else None
        elif isinstance(body, Asset) and body.schema_from:
            source = normalise_uri(body.schema_from)
        written = "\n".join(one.compact_json() for one in statement.written) or None
        text = text if text and not written else body.compact_json()
        self.new[subject] = Stated(text, written, None if self.is_repeat else body, source)


def fill_drafts(
    connection: Connection,
    declarations: Sequence[tuple[Draft, Declaration | None]],
    resolver: AliasResolver,
    *,
    aliases_changed: bool,
) -> None:
    """The drafts' declarers differ, and their locks are held."""
    drafts = {draft.declarer.key: draft for draft, _ in declarations}
    for key, row in load_rows(connection, declarers, drafts).items():
        drafts[key].stored = row
    for key, number, kind, subject, arrival, *ends in _STATED.rows(connection, drafts):
        drafts[key].old[Subject(kind, subject)] = Held(number, arrival)
        drafts[key].ends.update(filter(None, ends))
    for draft, declaration in declarations:
        if declaration is None:
            draft.new = dict.fromkeys(draft.old)
            continue
        bodies, texts = _masked_statements(declaration, draft.stored or {})
        for subject, statement in resolver.resolve_statements(draft.declarer, bodies).items():
            draft.state(subject, statement, texts.get(subject))
    # Only an alias can move a stored statement, also by being the last to go.
    if aliases_changed or not resolver.index.is_empty:
        for key, movable in _near_aliases(connection, drafts, resolver).items():
            _follow_aliases(connection, drafts[key], movable, resolver)


def _masked_statements(
    declaration: Declaration, stored: Mapping[str, Any]
) -> tuple[dict[Subject, Body], dict[Subject, str]]:
    """Every new declaration passes here, so this is where its credentials are masked. Returns the JSON too."""

    def split(whole: Declaration) -> tuple[dict[Subject, Body], dict[Subject, str]]:
        bodies = split_by_subject(whole)
        return bodies, {subject: body.compact_json() for subject, body in bodies.items()}

    if stored.get("masked_by") != rules_version():
        return split(redact_record(declaration))
    # If it equals what these rules have masked before, they would find nothing in it.
    bodies, texts = split(declaration)
    if digest_of(texts.values()) == stored["digest"] or (masked := redact_record(declaration)) is declaration:
        return bodies, texts
    texts.clear()
    return split(masked)


def digest_of(texts: Iterable[str]) -> str:
    """Of a declarer's statements as it wrote them, so that no alias changes it. `digest` would copy them all."""
    hashed = hashlib.sha256()
    for number, text in enumerate(sorted(texts)):
        hashed.update((f"\0{text}" if number else text).encode())
    return hashed.hexdigest()


class _Mentions(msgspec.Struct, rename={"from_": "from", "schema_from": "schemaFrom", "keys": "foreignKeys"}):
    """The URIs in a statement of any kind, or in a part of one."""

    uri: str | None = None
    from_: str | None = None
    to: str | None = None
    schema_from: str | None = None
    references: str | None = None
    schema: "_Mentions | None" = None
    keys: "tuple[_Mentions, ...]" = ()


def _mentioned(body: str) -> Iterator[str]:
    with contextlib.suppress(msgspec.DecodeError, InvalidInputError):  # Damaged by hand.
        found = msgspec.json.decode(body, type=_Mentions)
        references = (key.references for key in found.schema.keys) if found.schema else ()
        uris = (found.uri, found.from_, found.to, found.schema_from, *references)
        yield from map(normalise_endpoint, filter(None, uris))


def _near_aliases(
    connection: Connection, drafts: Mapping[str, Draft], resolver: AliasResolver
) -> dict[str, list[Subject]]:
    """By declarer, the repeated statements that an alias has moved, or that have a name which one leads on from."""
    ids = [held.id for draft in drafts.values() if draft.is_repeat for held in draft.old.values()]
    found = defaultdict(list)
    for rows in in_batches(connection, ids):
        mentioned = [list(_mentioned(row.body)) for row in rows]
        resolver.index.load(uri for uris in mentioned for uri in uris)
        for row, uris in zip(rows, mentioned, strict=True):
            if row.written or any(any(resolver.index.matching(uri)) for uri in uris):
                found[row.declarer].append(Subject(row.kind, row.subject))
    return found


def _outlines(rows: Sequence[AnyRow]) -> Iterator[tuple[Subject, Body]]:
    """Of the statements as they were written: each asset's URI alone, and anything else whole."""
    yield from written_bodies(row for row in rows if row.kind != "asset").items()
    for text in (text for row in rows if row.kind == "asset" for text in (row.written or row.body).split("\n")):
        for uri in itertools.islice(_mentioned(text), 1):
            yield Subject("asset", uri), Asset(uri=uri)


def _follow_aliases(connection: Connection, draft: Draft, movable: list[Subject], resolver: AliasResolver) -> None:
    """Resolve some of a repeat's statements again, a batch at a time."""
    ids = [draft.old[subject].id for subject in movable]
    uses: dict[str, list[Use]] = defaultdict(list)
    for rows in in_batches(connection, ids):
        for uri, own in uses_in(draft.declarer, dict(_outlines(rows))).items():
            uses[uri] += own
    for subject in movable:
        draft.new.pop(subject, None)

    def stated_already(subject: Subject) -> dict[Subject, Body]:
        if stated := draft.new[subject]:
            bodies = (parse_body(subject.kind, text) for text in (stated.written or stated.body).split("\n"))
            return {subject_of(body): body for body in bodies if body}
        return written_bodies(next(in_batches(connection, [draft.old[subject].id])))

    for rows in in_batches(connection, ids):
        for subject, statement in resolver.resolve_statements(draft.declarer, written_bodies(rows), uses).items():
            if subject in draft.new:  # An alias joins it with another of the declarer's statements.
                joined = {subject_of(body): body for body in statement.written or [statement.body]}
                statement = resolver.resolve_statements(draft.declarer, stated_already(subject) | joined, uses)[subject]
            draft.state(subject, statement)
