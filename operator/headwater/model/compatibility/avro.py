"""Avro compatibility: a change breaks if either version cannot read what the other writes.

An asset's facts keep its types: each named one stands alone, and others refer to it by its full name.
"""

from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from pydantic import Field, ValidationError

from headwater.model.base import Record, abridged
from headwater.model.compatibility.base import Finding, default_and_comment_changes
from headwater.model.responses.check import ChangeKind
from headwater.model.schema import Schema

PRIMITIVES = frozenset({"null", "boolean", "int", "long", "float", "double", "bytes", "string"})

_PROMOTIONS = {
    "int": ("long", "float", "double"),
    "long": ("float", "double"),
    "float": ("double",),
    "string": ("bytes",),
    "bytes": ("string",),
}

_CONSEQUENCES = {
    (False, False): "",
    (True, False): ", so new readers cannot read old data",
    (False, True): ", so old readers cannot read new data",
    (True, True): ", so neither version can read the other's data",
}


class AvroField(Record):
    name: str
    type: "AvroType"
    aliases: list[str] = []
    has_default: bool = False
    # The columns hold these two.
    default: str | None = Field(None, exclude=True)
    doc: str | None = Field(None, exclude=True)


class Complex(Record):
    """Whatever Avro writes as an object."""

    type: str
    name: str = ""
    aliases: list[str] = []
    fields: list[AvroField] = []
    symbols: list[str] = []
    default: str | None = None
    """The symbol that stands in for one that the reader does not know."""
    size: int | None = None
    items: "AvroType" = "null"
    values: "AvroType" = "null"
    logical_type: str | None = None
    precision: int | None = None
    scale: int = 0
    doc: str | None = Field(None, exclude=True)

    @property
    def inner(self) -> "AvroType | None":
        return {"array": self.items, "map": self.values}.get(self.type)

    @property
    def logical(self) -> str | None:
        is_decimal = self.logical_type == "decimal" and self.precision
        return f"decimal({self.precision},{self.scale})" if is_decimal else self.logical_type


AvroType: TypeAlias = str | Complex | list[str | Complex]
Types: TypeAlias = Mapping[str, Complex]
"""The named ones, by full name."""


class AvroFacts(Record):
    record: str
    types: dict[str, Complex]


_PLAIN = {name: Complex(type=name) for name in PRIMITIVES}


def branches(written: AvroType, types: Types) -> list[Complex]:
    """The members of a union, or the type itself. A name that `types` lacks has the type `unresolved`."""

    def defined(name: str) -> Complex:
        return _PLAIN.get(name) or types.get(name) or Complex(type="unresolved", name=name)

    members = written if isinstance(written, list) else [written]
    return [defined(member) if isinstance(member, str) else member for member in members]


def leaves(written: AvroType, types: Types, step: str = "") -> Iterator[tuple[str, Complex]]:
    """The types inside a type's unions, arrays and maps, each with the steps to it as a column's path spells them."""
    found = branches(written, types)
    records = [branch.name.rpartition(".")[2] for branch in found if branch.type == "record"]
    for branch in found:
        if branch.inner is not None:
            yield from leaves(branch.inner, types, step + ("[]" if branch.type == "array" else "{}"))
        elif branch.type == "record" and len(records) > 1:
            short = branch.name.rpartition(".")[2]
            yield f"{step}.{short if records.count(short) == 1 else branch.name}", branch
        else:
            yield step, branch


def type_text(written: AvroType, types: Types, *, with_null: bool = True) -> str:
    """A type as a column shows it.

    >>> type_text(["null", Complex(type="array", items=["int", "null"])], {}, with_null=False)
    'array<int | null>'
    """
    found = [branch for branch in branches(written, types) if with_null or branch.type != "null"]
    return " | ".join(_branch_text(branch, types) for branch in found) or "null"


def _branch_text(branch: Complex, types: Types) -> str:
    if branch.inner is not None:
        return f"{branch.type}<{'string, ' if branch.type == 'map' else ''}{type_text(branch.inner, types)}>"
    if branch.type == "enum":
        return f"enum {branch.name}"
    if branch.type == "fixed":
        return branch.logical or f"fixed({branch.size})"
    return branch.name or branch.logical or branch.type


def avro_changes(before: Schema, after: Schema) -> Iterator[Finding]:
    try:
        old, new = (AvroFacts.model_validate(schema.facts, extra="ignore") for schema in (before, after))
        queue = deque([("", old.types[old.record], new.types[new.record])])
    except (ValidationError, KeyError):
        if before != after:
            yield Finding("columns-unknown", None, "Changed, but `register avro` did not state its types", True)
        return
    listed, compared = {column.name for column in before.columns}, set()
    while queue:
        within, earlier, later = queue.popleft()
        # Past the listed columns each pair of records is compared once, which ends every cycle.
        is_listed = any(within + member.name in listed for member in earlier.fields[:1])
        if (earlier.name, later.name) in compared and not is_listed:
            continue
        compared.add((earlier.name, later.name))
        for was, now in _paired(earlier, later):
            yield from _presence_changes(within, was, now)
            if was and now:
                path = within + was.name
                backward = _Resolution(old.types, new.types).resolve(was.type, now.type)
                forward = _Resolution(new.types, old.types).resolve(now.type, was.type)
                yield from _type_changes(path, was, now, backward, forward)
                queue += _nested_records(path, was, old.types, backward, forward)
    yield from default_and_comment_changes(before, after)


@dataclass
class _Resolution:
    """Avro's schema resolution for one field: whether the reader's type can read all that the writer's can write."""

    writer_types: Types
    reader_types: Types
    faults: set[Literal["null", "symbol", "type"]] = field(default_factory=set)
    unknown_symbols: list[str] = field(default_factory=list)
    """The writer's that the reader lacks, also where its default stands in."""
    records: list[tuple[Complex, Complex]] = field(default_factory=list)
    """The writer's and the reader's that meet. Their fields are still to be compared."""

    def resolve(self, writer: AvroType, reader: AvroType, *, is_outermost: bool = True) -> "_Resolution":
        offered = branches(reader, self.reader_types)
        for written in branches(writer, self.writer_types):
            matching = [branch for branch in offered if _matches(written, branch)]
            same = (branch for branch in matching if (branch.type, branch.name) == (written.type, written.name))
            read = next(same, matching[0] if matching else None)
            if read is None:
                self.faults.add("null" if written.type == "null" and is_outermost else "type")
            elif written.inner is not None and read.inner is not None:
                self.resolve(written.inner, read.inner, is_outermost=False)
            elif written.type == read.type == "enum":
                self._resolve_symbols(written, read)
            elif written.type in ("record", "unresolved") or read.type == "unresolved":
                self.records.append((written, read))
        return self

    def _resolve_symbols(self, written: Complex, read: Complex) -> None:
        known = set(read.symbols)
        unknown = [symbol for symbol in written.symbols if symbol not in known]
        self.unknown_symbols += unknown
        if unknown and read.default is None:
            self.faults.add("symbol")


def _matches(written: Complex, read: Complex) -> bool:
    if "unresolved" in (written.type, read.type):
        return written.name == read.name
    # Libraries read milliseconds as microseconds without complaint, and give the wrong time.
    if written.logical and read.logical and written.logical != read.logical:
        return False
    if written.type != read.type:
        return read.type in _PROMOTIONS.get(written.type, ())
    namespace, dot, short = read.name.rpartition(".")
    aliases = (alias if "." in alias else namespace + dot + alias for alias in read.aliases)
    is_named_so = short == written.name.rpartition(".")[2] or written.name in aliases
    return is_named_so and written.size == read.size


def _paired(earlier: Complex, later: Complex) -> Iterator[tuple[AvroField | None, AvroField | None]]:
    """Pairs the fields of two records, by name or else by alias."""
    kept = {member.name for member in earlier.fields}
    unpaired = {member.name: member for member in later.fields}
    for was in earlier.fields:
        renamed = (
            now.name
            for now in unpaired.values()
            if now.name not in kept and (was.name in now.aliases or now.name in was.aliases)
        )
        yield was, unpaired.pop(was.name if was.name in unpaired else next(renamed, was.name), None)
    yield from ((None, now) for now in unpaired.values())


def _presence_changes(within: str, was: AvroField | None, now: AvroField | None) -> Iterator[Finding]:
    if was and now and was.name != now.name:
        backward = not (now.has_default or was.name in now.aliases)
        forward = not (was.has_default or now.name in was.aliases)
        renamed = _finding("column-renamed", within + was.name, f"Renamed to {now.name}", backward, forward)
        yield renamed._replace(renamed_to=within + now.name)
    elif was and not now:
        what = "Dropped; old readers get its default" if was.has_default else "Dropped, and it had no default"
        yield _finding("column-dropped", within + was.name, what, False, not was.has_default)
    elif now and not was and now.has_default:
        yield Finding("column-added", within + now.name, "Added with a default")
    elif now and not was:
        yield _finding("required-added", within + now.name, "Added without a default", True, False)


def _type_changes(
    path: str, was: AvroField, now: AvroField, backward: _Resolution, forward: _Resolution
) -> Iterator[Finding]:
    old = type_text(was.type, backward.writer_types, with_null=False)
    new = type_text(now.type, forward.writer_types, with_null=False)
    fails = "type" in backward.faults, "type" in forward.faults
    if any(fails) or old != new:
        kinds: dict[tuple[bool, bool], ChangeKind] = {(True, False): "type-narrowed", (False, True): "type-widened"}
        what = f"Type changed from {old} to {new}" if old != new else f"The name or size behind {old} changed"
        yield _finding(kinds.get(fails, "type-changed"), path, what, *fails)
    if "null" in backward.faults:
        yield _finding("not-null-added", path, "No longer nullable", True, False)
    if "null" in forward.faults:
        yield _finding("not-null-lifted", path, "Now nullable", False, True)
    if removed := backward.unknown_symbols:
        what = f"Symbols removed: {abridged(removed)}"
        yield _finding("values-removed", path, what, "symbol" in backward.faults, False)
    if added := forward.unknown_symbols:
        yield _finding("values-added", path, f"Symbols added: {abridged(added)}", False, "symbol" in forward.faults)
    if lost := [later.name for earlier, later in backward.records if earlier.type != later.type == "unresolved"]:
        yield Finding("columns-unknown", path, f"{abridged(lost)} can no longer be resolved", True)
    elif new_to_us := [later.name for earlier, later in backward.records if "unresolved" == earlier.type != later.type]:
        message = f"Not compared, since {abridged(new_to_us)} could not be resolved before"
        yield Finding("not-compared", path, message, unverified=True)


def _nested_records(
    path: str, was: AvroField, types: Types, backward: _Resolution, forward: _Resolution
) -> list[tuple[str, Complex, Complex]]:
    """The pairs of records inside a field that are still to be compared."""
    met = [*backward.records, *((earlier, later) for later, earlier in forward.records)]
    pairs = {(earlier.name, later.name): later for earlier, later in met if earlier.type == later.type == "record"}
    return [
        (f"{path}{step}.", earlier, later)
        for step, earlier in leaves(was.type, types)
        for (name, _), later in pairs.items()
        if name == earlier.name
    ]


def _finding(kind: ChangeKind, path: str, what: str, fails_backward: bool, fails_forward: bool) -> Finding:
    return Finding(kind, path, what + _CONSEQUENCES[fails_backward, fails_forward], fails_backward or fails_forward)
