"""The Avro extractor: one asset for each top-level record, with its nested fields as columns."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from headwater.extractors.avro.parser import Definition, SchemaFile, TypeResolver
from headwater.extractors.avro.spec import AvroOptions
from headwater.extractors.sdk.files import file_error
from headwater.extractors.sdk.git import Repository
from headwater.extractors.sdk.inputs import plan_files
from headwater.extractors.sdk.nested_fields import Field, Nested, fitted, flatten
from headwater.extractors.sdk.plan import Extraction, Plan, Remark, by_file
from headwater.extractors.sdk.progress import with_progress
from headwater.model.base import abridged
from headwater.model.compatibility.avro import AvroFacts, AvroField, Complex, Types, branches, leaves, type_text
from headwater.model.declaration import Asset
from headwater.model.errors import InvalidInputError
from headwater.model.schema import Column, Schema
from headwater.model.uri import normalise_uri


def prepare(options: AvroOptions) -> Plan:
    return plan_files(options, (".avsc", ".avpr"), extract_avro)


def extract_avro(files: Sequence[Path], repository: Repository) -> Extraction:
    schema_files = [SchemaFile(file) for file in with_progress(sorted(files, key=repository.path_of), "Reading files")]
    resolver = TypeResolver(schema_files)
    assets = {
        repository.path_of(parsed.file): [
            _asset(definition, resolver.types_of(definition), repository)
            for definition in parsed.definitions.values()
            if definition.is_top_level and definition.type.type == "record"
        ]
        for parsed in with_progress(schema_files, "Listing the fields of files")
    }
    notes = [*(note for parsed in schema_files for note in parsed.notes), *resolver.notes]
    if without := [path for path, found in assets.items() if not found]:
        note = f"No top-level record, and so no asset, in {abridged(without)}."
        # A type is compared as a part of the records that use it.
        types = [one for file in schema_files if not assets[repository.path_of(file.file)] for one in file.definitions]
        notes.append(Remark(note) if resolver.used.issuperset(types) else note)
    return by_file(assets, notes)


def _asset(definition: Definition, types: dict[str, Complex], repository: Repository) -> Asset:
    record = definition.type
    try:
        uri = normalise_uri(repository.uri("avro", definition.file, record.name))
    except InvalidInputError as error:
        raise file_error(definition.file, str(error), definition.line) from None
    facts = AvroFacts(record=record.name, types=types).compact_dict()
    return Asset(
        uri=uri,
        type="Dataset",
        sub_type="Avro record",
        display_name=record.name,
        description=record.doc and fitted(record.doc),
        links=[repository.link(definition.file, definition.line)],
        properties={"aliases": [*record.aliases]} if record.aliases else {},
        schema_=Schema(complete=True, columns=flatten(_nested(record, types)), facts=facts),
    )


def _nested(record: Complex, types: Types, step: str = "") -> Nested:
    return Nested(partial(_fields, record, types), record.name, step)


def _fields(record: Complex, types: Types) -> Iterator[Field]:
    for field in record.fields:
        found = list(leaves(field.type, types))
        nested = [_nested(leaf, types, step) for step, leaf in found if leaf.type == "record"]
        yield Field(_column(field, [leaf for _, leaf in found if leaf.type != "null"], types), nested)


def _column(field: AvroField, values: list[Complex], types: Types) -> Column:
    symbols = [symbol for leaf in values for symbol in leaf.symbols]
    only_symbols = all(leaf.type == "enum" for leaf in values)
    return Column(
        name=field.name,
        type=type_text(field.type, types, with_null=False),
        nullable=any(branch.type == "null" for branch in branches(field.type, types)),
        default=field.default,
        description=field.doc or (values[0].doc if len(values) == 1 else None),
        checks=[f"{'one of' if only_symbols else 'if a symbol, one of'} {', '.join(symbols)}"] if symbols else [],
        cut="unresolved" if any(leaf.type == "unresolved" for leaf in values) else None,
    )
