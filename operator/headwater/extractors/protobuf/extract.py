"""The Protobuf extractor: one asset for each top-level message, with its nested fields as columns.

A file without messages has one for each enum instead.
"""

import re
import textwrap
from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import cache, partial
from pathlib import Path

from google.protobuf import descriptor_pb2 as pb2
from google.protobuf.descriptor import Descriptor, EnumDescriptor, FieldDescriptor
from google.protobuf.descriptor_pool import DescriptorPool
from pydantic import JsonValue

from headwater.extractors.protobuf.compiler import compile_files
from headwater.extractors.protobuf.imports import ImportRoots, display_path, follow_imports
from headwater.extractors.protobuf.spec import ProtobufOptions
from headwater.extractors.sdk.environment import UserCodeOptions
from headwater.extractors.sdk.git import Repository
from headwater.extractors.sdk.inputs import plan_files
from headwater.extractors.sdk.nested_fields import ITEMS, VALUES, Field, Nested, fitted, flatten
from headwater.extractors.sdk.plan import Extraction, Plan, Remark, by_file
from headwater.extractors.sdk.progress import with_progress
from headwater.model.base import abridged, first_set
from headwater.model.compatibility.protobuf import value_type
from headwater.model.compatibility.protobuf_types import ENUM, UNUSED_TYPES
from headwater.model.declaration import Asset
from headwater.model.schema import Column, Schema

# What protoc leaves of the marks of /** and ///.
_MARKS = re.compile(r"\A\*+(?=\s)|^/(?=\s|$)", re.MULTILINE)

# Each stands for one value, so its fields are no columns.
_WRAPPED = ("Bool", "Bytes", "Double", "Float", "Int32", "Int64", "String", "UInt32", "UInt64")
_OPAQUE = ("Any", "Duration", "FieldMask", "ListValue", "Struct", "Timestamp", "Value")
_WELL_KNOWN = {f"google.protobuf.{name}" for name in (*_OPAQUE, *(f"{kind}Value" for kind in _WRAPPED))}
_SCALARS: dict[int, str] = {number: name for name, number in pb2.FieldDescriptorProto.Type.items()}
_MAX_SHOWN_VALUES = 50


def prepare(options: ProtobufOptions) -> Plan:
    extract = partial(extract_protobuf, import_roots=options.import_root, environment=options.environment())
    return plan_files(options, (".proto",), extract)


def extract_protobuf(
    files: Sequence[Path],
    repository: Repository,
    import_roots: Sequence[Path] = (),
    environment: dict[str, str] | None = None,
) -> Extraction:
    given = {file.resolve(): file for file in files}
    roots = ImportRoots(import_roots, list(given), repository)
    assets, extendable = {}, []
    compiled = _compile(list(given), roots, environment or UserCodeOptions().environment())
    for file, (messages, name) in zip(with_progress(given.values(), "Compiling files"), compiled, strict=True):
        top_level = messages.top_level(name)
        others = messages.other_types(name)
        own = [_asset(type, messages, file, repository) for type in top_level or others]
        assets[repository.path_of(file)] = _with_unused(own, others, messages) if top_level else own
        extendable += [message.full_name for message in top_level if message.extension_ranges]
    guessed = [str(display_path(root)) for root in roots.guessed]
    empty = [path for path in assets if not assets[path]]
    notes = {
        Remark("Imports were taken from {}; --import-root overrides that."): guessed,
        Remark("No message or enum is defined in {}."): empty,
        "The extensions of {} are not listed or checked.": extendable,
    }
    return by_file(assets, [type(note)(note.format(abridged(sorted(names)))) for note, names in notes.items() if names])


def _compile(files: list[Path], roots: ImportRoots, environment: dict[str, str]) -> Iterator[tuple["_Messages", str]]:
    """For each file in turn, the messages that it was compiled with, and its name among them."""
    for descriptors, names in compile_files(files, follow_imports(files, roots), environment):
        messages = _Messages(descriptors)
        yield from ((messages, name) for name in names)


def _with_unused(assets: list[Asset], types: list[Descriptor | EnumDescriptor], messages: "_Messages") -> list[Asset]:
    """Keeps with a file's first message those of its other types that no field lists, or nothing would compare them."""
    schemas, unused = [asset.schema_ or Schema() for asset in assets], dict[str, JsonValue]()
    listed = {value_type(column) for schema in schemas for column in schema.columns if not column.cut}
    for type in types:
        if type.full_name not in listed:
            schema = messages.schema(type)
            unused[type.full_name] = schema.compact_dict()
            listed.update(value_type(column) for column in schema.columns if not column.cut)
    first = schemas[0].model_copy(update={"facts": schemas[0].facts | {UNUSED_TYPES: unused}})
    return [assets[0].model_copy(update={"schema_": first}), *assets[1:]] if unused else assets


def _asset(message: Descriptor | EnumDescriptor, messages: "_Messages", file: Path, repository: Repository) -> Asset:
    line, comment = messages.lines[message.full_name], messages.comments[message.full_name]
    is_deprecated = message.GetOptions().deprecated or message.file.GetOptions().deprecated
    return Asset(
        uri=repository.uri("protobuf", file, message.full_name),
        type="Dataset",
        sub_type=ENUM if isinstance(message, EnumDescriptor) else "Protobuf message",
        display_name=message.full_name,
        description=comment and fitted(comment),
        links=[repository.link(file, line)],
        deprecated=f"Marked as deprecated in {file.name}." if is_deprecated else None,
        schema_=messages.schema(message),
    )


class _Messages:
    """The messages of one compiled batch, as schemas. model/compatibility/protobuf reads their facts."""

    def __init__(self, descriptors: pb2.FileDescriptorSet) -> None:
        self._pool = DescriptorPool()  # It works out what a file's syntax or edition means for each field.
        self._declared: dict[str, pb2.DescriptorProto] = {}
        self.lines: dict[str, int] = {}
        self.comments: dict[str, str | None] = {}
        for file in descriptors.file:
            self._add(file)
        self._fields = cache(self._read_fields)

    def _add(self, file: pb2.FileDescriptorProto) -> None:
        names: dict[tuple[int, ...], str] = {
            (file.ENUM_TYPE_FIELD_NUMBER, index): f"{file.package}.{enum.name}".lstrip(".")
            for index, enum in enumerate(file.enum_type)
        }
        for name, path, message in _messages_in(file, file.package):
            names[path], self._declared[name] = name, message
            for index, field in enumerate(message.field):
                names[*path, message.FIELD_FIELD_NUMBER, index] = f"{name}.{field.name}"
        for location in file.source_code_info.location:
            if full_name := names.get(tuple(location.path)):
                self.lines[full_name] = location.span[0] + 1
                self.comments[full_name] = _comment_text(location.leading_comments, location.trailing_comments)
        self._pool.Add(_for_pool(file))

    def top_level(self, file_name: str) -> list[Descriptor]:
        return list(self._pool.FindFileByName(file_name).message_types_by_name.values())

    def other_types(self, file_name: str) -> list[Descriptor | EnumDescriptor]:
        """The nested messages, outer ones first, and then all enums."""
        messages, enums = self.top_level(file_name), [*self._pool.FindFileByName(file_name).enum_types_by_name.values()]
        for message in messages:
            messages += (inner for inner in message.nested_types if not inner.GetOptions().map_entry)
            enums += message.enum_types
        return [*(message for message in messages if message.containing_type), *enums]

    def schema(self, message: Descriptor | EnumDescriptor) -> Schema:
        if isinstance(message, EnumDescriptor):
            return Schema(complete=True, checks=[_enum_check(message)], facts=_enum_facts(message))
        return Schema(complete=True, columns=flatten(self._nested(message)), facts=_reserved(message))

    def _nested(self, message: Descriptor, step: str = "") -> Nested:
        return Nested(lambda: self._fields(message), message.full_name, step)

    def _read_fields(self, message: Descriptor) -> list[Field]:
        declared = self._declared[message.full_name]
        return [self._field(message.fields_by_name[field.name], field) for field in declared.field]

    def _field(self, field: FieldDescriptor, declared: pb2.FieldDescriptorProto) -> Field:
        value, step, type = field, "", _type_name(field)
        if field.message_type and field.message_type.GetOptions().map_entry:
            key, value = field.message_type.fields
            step, type = VALUES, f"map<{_type_name(key)}, {_type_name(value)}>"
        elif field.is_repeated:
            step, type = ITEMS, f"repeated {type}"
        # proto3's `optional` is compiled to a oneof that nobody wrote.
        oneof = field.containing_oneof.name if field.containing_oneof and not declared.proto3_optional else None
        facts = {
            "number": field.number,
            "oneof": oneof,
            "jsonName": _text(_custom_json_name(declared)),
            **_value_facts(value),
        }
        checks = [f"oneof {oneof}"] if oneof else []
        if value.enum_type:
            checks.append(_enum_check(value.enum_type))
        column = Column(
            name=field.name,
            type=type,
            nullable=field.has_presence and not field.is_required,
            required=field.is_required,
            default=_text(declared.default_value) or _implied_default(field),
            description=self._comment(field),
            tags=["deprecated"] if declared.options.deprecated else [],
            checks=checks,
            facts={name: fact for name, fact in facts.items() if fact},
        )
        inner = value.message_type
        return Field(column, [self._nested(inner, step)] if inner and inner.full_name not in _WELL_KNOWN else [])

    def _comment(self, field: FieldDescriptor) -> str | None:
        # A group is a field and a message at once, and protoc gives its comment to the message.
        group = field.message_type if field.type == FieldDescriptor.TYPE_GROUP else None
        return first_set(self.comments.get(holder.full_name) for holder in (field, group) if holder)


def _text(value: str | bytes | None) -> str | None:
    r"""An escape such as \351 can make a string that is not UTF-8, which the library then gives as bytes."""
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else value


def _for_pool(file: pb2.FileDescriptorProto) -> pb2.FileDescriptorProto:
    """A copy without what protoc allows and the pool does not: JSON names that clash, and some extensions."""
    copy = deepcopy(file)
    copy.ClearField("source_code_info")
    copy.ClearField("extension")
    for _, _, message in _messages_in(copy, copy.package):
        message.ClearField("extension")
        for field in message.field:
            field.json_name = field.name
    return copy


def _type_name(field: FieldDescriptor) -> str:
    named = field.message_type or field.enum_type
    return named.full_name if named else _SCALARS[field.type].removeprefix("TYPE_").lower()


def _value_facts(value: FieldDescriptor) -> dict[str, JsonValue]:
    """The facts about an enum or a message that is a field's value."""
    if enum := value.enum_type:
        return _enum_facts(enum)
    if message := value.message_type:
        kind = "group" if value.type == FieldDescriptor.TYPE_GROUP else "message"
        return {"kind": kind, "wellKnown": message.full_name in _WELL_KNOWN, **_reserved(message)}
    return {}


def _enum_facts(enum: EnumDescriptor) -> dict[str, JsonValue]:
    values: JsonValue = {member.name: member.number for member in enum.values}
    return {"kind": "enum", "values": values, "closed": enum.is_closed, **_reserved(enum)}


def _enum_check(enum: EnumDescriptor) -> str:
    return f"one of {abridged([member.name for member in enum.values], _MAX_SHOWN_VALUES)}"


def _reserved(type: Descriptor | EnumDescriptor) -> dict[str, JsonValue]:
    """The first and last number of each range. A descriptor's end is exclusive in a message, but not in an enum."""
    ranges: list[JsonValue]
    if isinstance(type, Descriptor):
        type.CopyToProto(message := pb2.DescriptorProto())
        ranges = [[span.start, span.end - 1] for span in message.reserved_range]
    else:
        type.CopyToProto(enum := pb2.EnumDescriptorProto())
        ranges = [[span.start, span.end] for span in enum.reserved_range]
    return {"reserved": ranges} if ranges else {}


def _implied_default(field: FieldDescriptor) -> str | None:
    """An enum's default is its first value, which in proto2 need not be zero."""
    first = field.enum_type.values[0] if field.enum_type and not field.is_repeated else None
    return first.name if first and first.number else None


def _custom_json_name(field: pb2.FieldDescriptorProto) -> str | None:
    """The field's JSON name, if it is not the default one."""
    first, *others = field.name.split("_")
    usual = first + "".join(word[:1].upper() + word[1:] for word in others)
    return None if field.json_name == usual else field.json_name


def _messages_in(
    parent: pb2.FileDescriptorProto | pb2.DescriptorProto, scope: str, path: tuple[int, ...] = ()
) -> Iterator[tuple[str, tuple[int, ...], pb2.DescriptorProto]]:
    """The messages at any depth, each with its full name and its path in the file's descriptor."""
    if isinstance(parent, pb2.FileDescriptorProto):
        messages, number = parent.message_type, parent.MESSAGE_TYPE_FIELD_NUMBER
    else:
        messages, number = parent.nested_type, parent.NESTED_TYPE_FIELD_NUMBER
    for index, message in enumerate(messages):
        name = f"{scope}.{message.name}" if scope else message.name
        yield name, (*path, number, index), message
        yield from _messages_in(message, name, (*path, number, index))


def _comment_text(*comments: str) -> str | None:
    cleaned = [textwrap.dedent(_MARKS.sub("", comment)).strip() for comment in comments if comment]
    return "\n\n".join(filter(None, cleaned)) or None
