"""The JSON Schema extractor: one asset for each schema, or for each definition of a file that only holds those."""

import functools
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from headwater.extractors.json_schema.compile import Compiled, Part, Subschemas
from headwater.extractors.json_schema.documents import Document, is_schema, parse
from headwater.extractors.json_schema.references import Resolver
from headwater.extractors.json_schema.spec import JsonSchemaOptions
from headwater.extractors.sdk.files import read_text
from headwater.extractors.sdk.git import Repository
from headwater.extractors.sdk.inputs import plan_files
from headwater.extractors.sdk.nested_fields import ITEMS, MAX_COLUMNS, VALUES, Field, Nested, fitted, flatten
from headwater.extractors.sdk.plan import Extraction, Plan, Remark, by_file
from headwater.extractors.sdk.progress import with_progress
from headwater.model.base import abridged, first_set, ordered_union, unique
from headwater.model.compatibility.json_schema import shape as shapes
from headwater.model.compatibility.json_schema.shape import ANYTHING, SHAPES_FACT, Shape, Variant
from headwater.model.declaration import Asset
from headwater.model.errors import InvalidInputError
from headwater.model.schema import Column, Cut, Schema

_MAX_STEPS = 4
_MAX_CHECKS = 50

_MAX_VARIANTS = 5000
_FULL_SIZE_SCHEMAS = 20
"""A document has room for so many schemas of full size. More definitions share that room."""

_SUFFIX = re.compile(r"(?<=.)([._-]schema)?\.(json|ya?ml|schema|jsonschema)$", re.IGNORECASE)
_MAX_TITLE = 200


def prepare(options: JsonSchemaOptions) -> Plan:
    return plan_files(options, (".json", ".yaml", ".yml"), extract_json_schemas)


def extract_json_schemas(files: Sequence[Path], repository: Repository) -> Extraction:
    paths = sorted(map(repository.path_of, files))
    documents = [parse(path, read_text(repository.root / path)) for path in with_progress(paths, "Reading files")]
    others = [document.name for document in documents if not is_schema(document.contents)]
    schemas = [document for document in documents if document.name not in others]
    if not schemas:
        cause = "it has no $schema, type, properties or the like"
        raise InvalidInputError(f"No JSON Schema is in {abridged(others)}: {cause}.")
    resolver = Resolver(schemas, lambda name: _load_referenced(name, repository))
    notes: list[str] = [Remark(f"Passed over, as it is no JSON Schema: {abridged(others)}.")] if others else []
    assets: dict[str, list[Asset]] = {name: [] for name in others}  # It may have been one.
    for document in with_progress(schemas, "Reading schemas"):
        assets[document.name], more_notes = read_schemas(resolver, document.name, repository)
        notes += more_notes
    return by_file(assets, notes)


def read_schemas(resolver: Resolver, name: str, repository: Repository) -> tuple[list[Asset], list[str]]:
    """Reads the document's own schema or, if it only holds definitions, each of those. Also returns notes."""
    subschemas = Subschemas(resolver)
    contents = resolver.root(name).contents
    root = subschemas.at(contents)
    definitions = {}
    if isinstance(root, Part) and root.keywords in ({}, {"type": "object"}, {"type": "object", "properties": {}}):
        definitions = contents.get("definitions", {}) | contents.get("$defs", {})
    roots = {key: subschema for key, subschema in definitions.items() if isinstance(subschema, dict | bool)}
    share = _FULL_SIZE_SCHEMAS / max(_FULL_SIZE_SCHEMAS, len(definitions)) if roots else 1
    assets, variants = [], list[Variant]()
    for definition, subschema in (roots or {None: contents}).items():
        compiled = Compiled(subschemas, subschemas.at(subschema), int(_MAX_VARIANTS * share))
        schema = _Columns(compiled).schema(int(MAX_COLUMNS * share))
        assets.append(_asset(compiled, schema, definition, repository.root / name, repository))
        variants += compiled.graph.variants
    return assets, [type(note)(f"{name}: {note}") for note in _notes(variants, subschemas)]


def _load_referenced(name: str, repository: Repository) -> Document | None:
    """Loads a referenced file. Neither `..` nor a symbolic link leads out of the repository, or into .git."""
    if not name.isprintable():
        return None
    file = Path(os.path.realpath(repository.root / name))
    is_inside = file.is_relative_to(repository.root) and ".git" not in file.relative_to(repository.root).parts
    return parse(name, read_text(file)) if is_inside and os.path.isfile(file) else None  # noqa: PTH113  It never raises.


def _notes(variants: list[Variant], subschemas: Subschemas) -> Iterator[str]:
    if hidden := list(map(fitted, subschemas.hidden_beside)):
        advice = "its draft ignores the properties and required that stand beside a $ref; use allOf"
        yield Remark(f"{advice}: {abridged(hidden)}.")
    if unresolved := ordered_union(variant.unresolved for variant in variants):
        yield f"unresolved, as no file given has it and nothing is fetched: {abridged(unresolved)}."
    if any(variant.is_cut for variant in variants):
        yield "so large that a check does not see changes to its deepest parts."


def _asset(compiled: Compiled, schema: Schema, definition: str | None, file: Path, repository: Repository) -> Asset:
    """`definition` is the schema's name under $defs. The one at the top has none."""
    root, annotation = compiled.root, compiled.subschemas.annotation

    def text(keyword: str) -> str | None:
        values = annotation([root], keyword)
        return next((fitted(value) for value in values if isinstance(value, str) and value.strip()), None)

    properties: dict[str, Any] = {"type": fitted(shapes.type_text(compiled.graph, compiled.graph.root))}
    if isinstance(root, Part):
        own_id = root.location.contents.get("$id", root.location.contents.get("id"))
        properties |= {"id": fitted(own_id)} if isinstance(own_id, str) else {}
        properties |= {"draft": root.location.draft.name} if root.location.draft.name else {}
    # A title is prose and an $id often holds a version, so an edit to either must not make another asset.
    name = definition or _SUFFIX.sub("", file.name)
    title = " ".join((text("title") or "").split())
    return Asset(
        uri=repository.uri("json-schema", file, quote(name, safe="") if definition else name),
        type="Dataset",
        sub_type="JSON Schema",
        display_name=title if 0 < len(title) <= _MAX_TITLE else name,
        description=text("description"),
        deprecated="Its schema is marked as deprecated." if annotation([root], "deprecated") == (True,) else None,
        links=[repository.link(file)],
        properties=properties,
        schema_=schema,
        gaps=["Its schema is too large to be compared in full."] * any(one.is_cut for one in compiled.graph.variants),
    )


class _Columns:
    """Lists a compiled schema's fields. The branches of a union share paths, since data does not name its branch."""

    def __init__(self, compiled: Compiled) -> None:
        self._graph = compiled.graph
        self._declarations = compiled.declarations
        self._subschemas = compiled.subschemas
        self._cache: dict[tuple[frozenset[int], frozenset[int]], list[Field]] = {}

    def schema(self, max_columns: int) -> Schema:
        inside, cut = self._inside(self._graph.root, [])
        return Schema(
            complete=cut in (None, "cycle"),
            columns=[column for nested in inside for column in flatten(nested, max_columns=max_columns)],
            checks=[fitted(check) for check in self._checks(self._graph.root)],
            facts={SHAPES_FACT: shapes.as_fact(self._graph)},
        )

    def _checks(self, shape: Shape) -> list[str]:
        found = unique(shapes.checks(self._graph, shape))
        return found[:_MAX_CHECKS] + [f"and {len(found) - _MAX_CHECKS} more checks"] * (len(found) > _MAX_CHECKS)

    def _inside(self, shape: Shape, conditional: Shape) -> tuple[list[Nested], Cut | None]:
        """The objects in a shape, through arrays and maps, and why any were cut off.

        `conditional` are the variants that apply only sometimes, such as a `then`.
        """
        found: list[Nested] = []
        cuts: list[Cut] = []
        levels: list[tuple[str, Shape, Shape, frozenset[frozenset[int]]]] = [("", shape, conditional, frozenset())]
        for step, certain, possible, above in levels:
            possible = self._with_branches(certain, possible)
            identity, variants = frozenset(certain + possible), self._graph.of(certain + possible)
            partial = [variant for variant in variants if variant.is_cut or variant.unresolved]
            cuts += ["size" if variant.is_cut else "unresolved" for variant in partial]
            if identity in above or len(above) > _MAX_STEPS:
                cuts.append("cycle" if identity in above else "depth")
                continue
            if records := frozenset(number for number in identity if self._graph.variants[number].properties):
                found.append(Nested(functools.partial(self._fields, certain, possible), records, step))
            for way in (ITEMS, VALUES):
                inner = [ordered_union(self._along(way, side)) for side in (certain, possible)]
                if {*inner[0], *inner[1]} - {*ANYTHING}:
                    levels.append((step + way, inner[0], inner[1], above | {identity}))
        return found, next((cut for cut in cuts if cut != "cycle"), "cycle" if cuts else None)

    def _along(self, way: str, shape: Shape) -> Iterator[Shape]:
        """The shapes of an array's items or a map's values."""
        for variant in self._graph.of(shape):
            if way == VALUES:
                yield shapes.map_values(variant)
            elif "array" in variant.types:
                yield from variant.prefix
                yield [] if variant.prefix and variant.items == ANYTHING else variant.items

    def _with_branches(self, certain: Shape, possible: Shape) -> Shape:
        """The possible variants, with those that conditional rules lead to."""
        numbers = ordered_union([certain, possible])
        seen = {*numbers, *ANYTHING}
        for number in numbers:
            rules = [rule for rule in self._graph.variants[number].rules if rule.kind in ("if", "also")]
            branches = ordered_union(rule.then + rule.otherwise for rule in rules)
            more = [branch for branch in branches if branch not in seen]
            numbers += more
            seen.update(more)
        return numbers[len(certain) :]

    def _fields(self, certain: Shape, possible: Shape) -> list[Field]:
        key = frozenset(certain), frozenset(possible)
        if key not in self._cache:
            names = ordered_union(variant.properties for variant in self._graph.of(certain + possible))
            self._cache[key] = [self._field(name, certain, possible) for name in names]
        return self._cache[key]

    def _field(self, name: str, certain: Shape, possible: Shape) -> Field:
        always, sometimes = (
            ordered_union(variant.properties.get(name, []) for variant in self._graph.of(side))
            for side in (certain, possible)
        )
        # A branch that only requires the field says nothing of its type.
        typed = [number for number in sometimes if number not in ANYTHING]
        shape = always if always not in ([], ANYTHING) else typed or always or sometimes
        inside, cut = self._inside(shape, typed)
        objects = [variant for variant in self._graph.of(certain) if "object" in variant.types]
        nullable = [variant for variant in self._graph.of(shape) if "null" in variant.types]
        is_null_sure = not nullable or any(not (variant.unresolved or variant.is_cut) for variant in nullable)
        declared = [part for number in certain + possible for part in self._declarations.get((number, name), ())]
        annotation = functools.partial(self._subschemas.annotation, declared)
        texts = annotation("description") or annotation("title")
        column = Column(
            name=name,
            type=shapes.type_text(self._graph, shape),
            nullable=bool(nullable) if is_null_sure else None,
            required=bool(objects) and all(name in variant.required for variant in objects),
            default=next(map(shapes.canonical_json, annotation("default")), None),
            description=first_set(text for text in texts if isinstance(text, str)),
            tags=["deprecated"] if annotation("deprecated") == (True,) else [],
            checks=self._checks(shape),
            cut=cut,
        )
        return Field(column, inside)
