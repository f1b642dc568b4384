"""Lists a compiled schema's fields. The branches of a union share paths, since the data does not name its branch.

Reads the schemas of a document. It knows nothing of files, so the text may come from anywhere.

Makes assets of the JSON Schema files in a repository.
"""

import functools
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from headwater.extractors.json_schema.compile import Compiled, Part, Subschemas
from headwater.extractors.json_schema.load import Document, Library, is_schema, parse
from headwater.extractors.json_schema.spec import JsonSchemaOptions
from headwater.extractors.sdk.files import plan_files, read_text
from headwater.extractors.sdk.git import Repository
from headwater.extractors.sdk.nested_fields import ITEMS, MAX_COLUMNS, VALUES, Field, Nested, fitted, flatten
from headwater.extractors.sdk.plan import Extraction, Plan, by_file
from headwater.extractors.sdk.progress import with_progress
from headwater.model.base import few, united
from headwater.model.compatibility.json_schema.shape import (
    ANYTHING,
    FACT,
    Graph,
    Shape,
    as_fact,
    checks,
    map_values,
    spelt,
    type_text,
)
from headwater.model.declaration import Asset
from headwater.model.errors import InvalidInputError
from headwater.model.schema import Column, Cut, Schema

_MAX_STEPS = 4
_MAX_CHECKS = 50

_MAX_VARIANTS = 5000
_IN_FULL = 20
"""A document has room for so many schemas of full size. More definitions share that room."""

_SUFFIX = re.compile(r"(?<=.)([._-]schema)?\.(json|ya?ml|schema|jsonschema)$", re.IGNORECASE)
_MAX_TITLE = 200


def prepare(options: JsonSchemaOptions) -> Plan:
    return plan_files(options, (".json", ".yaml", ".yml"), extract_json_schemas)


class Columns:
    def __init__(self, compiled: Compiled, subschemas: Subschemas) -> None:
        self._graph = compiled.graph
        self._declarations = compiled.declarations
        self._subschemas = subschemas
        self._known: dict[tuple[frozenset[int], frozenset[int]], list[Field]] = {}

    def listed(self, max_columns: int) -> tuple[list[Column], Cut | None]:
        """With the reason, if there is one, why the top level may have more."""
        inside, cut = self._inside(self._graph.root, [])
        return [column for nested in inside for column in flatten(nested, max_columns=max_columns)], cut

    def checks(self, shape: Shape) -> list[str]:
        found = united([checks(self._graph, shape)])
        return found[:_MAX_CHECKS] + [f"and {len(found) - _MAX_CHECKS} more checks"] * (len(found) > _MAX_CHECKS)

    def _inside(self, shape: Shape, conditional: Shape) -> tuple[list[Nested], Cut | None]:
        """`conditional` are the variants that apply only sometimes, such as a `then`."""
        found: list[Nested] = []
        cuts: list[Cut] = []
        levels: list[tuple[str, Shape, Shape, frozenset[frozenset[int]]]] = [("", shape, conditional, frozenset())]
        for step, certain, possible, above in levels:
            possible = self._with_branches(certain, possible)
            identity, variants = frozenset(certain + possible), self._graph.of(certain + possible)
            cuts += ["size" if each.is_cut else "unresolved" for each in variants if each.is_cut or each.unresolved]
            if identity in above or len(above) > _MAX_STEPS:
                cuts.append("cycle" if identity in above else "depth")
                continue
            if records := frozenset(each for each in identity if self._graph.variants[each].properties):
                found.append(Nested(functools.partial(self._fields, certain, possible), records, step))
            for way in (ITEMS, VALUES):
                inner = [united(self._along(way, each)) for each in (certain, possible)]
                if {*inner[0], *inner[1]} - {*ANYTHING}:
                    levels.append((step + way, inner[0], inner[1], above | {identity}))
        return found, next((cut for cut in cuts if cut != "cycle"), "cycle" if cuts else None)

    def _along(self, way: str, shape: Shape) -> Iterator[Shape]:
        for variant in self._graph.of(shape):
            if way == VALUES:
                yield map_values(variant)
            elif "array" in variant.types:
                yield from variant.prefix
                yield [] if variant.prefix and variant.items == ANYTHING else variant.items

    def _with_branches(self, certain: Shape, possible: Shape) -> Shape:
        numbers = united([certain, possible])
        seen = {*numbers, *ANYTHING}
        for number in numbers:
            rules = [rule for rule in self._graph.variants[number].rules if rule.kind in ("if", "also")]
            more = [each for each in united(rule.then + rule.otherwise for rule in rules) if each not in seen]
            numbers += more
            seen.update(more)
        return numbers[len(certain) :]

    def _fields(self, certain: Shape, possible: Shape) -> list[Field]:
        key = frozenset(certain), frozenset(possible)
        if key not in self._known:
            names = united(each.properties for each in self._graph.of(certain + possible))
            self._known[key] = [self._field(name, certain, possible) for name in names]
        return self._known[key]

    def _field(self, name: str, certain: Shape, possible: Shape) -> Field:
        always, sometimes = (
            united(variant.properties.get(name, []) for variant in self._graph.of(each)) for each in (certain, possible)
        )
        # A branch that only requires the field says nothing of its type.
        shape = always if always not in ([], ANYTHING) else [each for each in sometimes if each not in ANYTHING]
        shape = shape or always or sometimes
        inside, cut = self._inside(shape, [each for each in sometimes if each not in ANYTHING])
        variants, objects = self._graph.of(shape), [each for each in self._graph.of(certain) if "object" in each.types]
        nullable = [each for each in variants if "null" in each.types]
        is_null_sure = not nullable or any(not (each.unresolved or each.is_cut) for each in nullable)
        declared = [each for number in certain + possible for each in self._declarations.get((number, name), ())]

        def note(keyword: str) -> tuple[Any, ...]:
            return self._subschemas.annotation(declared, keyword)

        column = Column(
            name=name,
            type=type_text(self._graph, shape),
            nullable=bool(nullable) if is_null_sure else None,
            required=bool(objects) and all(name in each.required for each in objects),
            default=next(map(spelt, note("default")), None),
            description=next((each for each in note("description") or note("title") if isinstance(each, str)), None)
            or None,
            tags=["deprecated"] if note("deprecated") == (True,) else [],
            checks=self.checks(shape),
            cut=cut,
        )
        return Field(column, inside)


@dataclass(frozen=True)
class JsonSchema:
    definition: str | None
    """Its name under $defs. The schema at the top has none."""
    title: str | None
    description: str | None
    is_deprecated: bool
    properties: dict[str, Any]
    schema: Schema
    graph: Graph


def read_schemas(library: Library, name: str) -> tuple[list[JsonSchema], list[str]]:
    """The document's own schema or, if it only holds definitions, each of those. Then notes on what was not read."""
    subschemas = Subschemas(library)
    contents = library.root(name).contents
    root = subschemas.at(contents)
    definitions = {}
    if isinstance(root, Part) and root.keywords in ({}, {"type": "object"}, {"type": "object", "properties": {}}):
        definitions = contents.get("definitions", {}) | contents.get("$defs", {})
    share = _IN_FULL / max(_IN_FULL, len(definitions))
    found = [_read(subschemas, key, each, share) for key, each in definitions.items() if isinstance(each, dict | bool)]
    found = found or [_read(subschemas, None, contents, 1)]
    return found, [f"{name}: {note}" for note in _notes(found, subschemas)]


def _read(subschemas: Subschemas, definition: str | None, contents: Any, share: float) -> JsonSchema:
    root = subschemas.at(contents)
    compiled = Compiled(subschemas, root, int(_MAX_VARIANTS * share))
    graph, columns = compiled.graph, Columns(compiled, subschemas)
    listed, cut = columns.listed(int(MAX_COLUMNS * share))

    def text(keyword: str) -> str | None:
        stated = subschemas.annotation([root], keyword)
        return next((fitted(each) for each in stated if isinstance(each, str) and each.strip()), None)

    properties = {"type": fitted(type_text(graph, graph.root))}
    if isinstance(root, Part):
        stated_id = contents.get("$id", contents.get("id"))
        properties |= {"id": fitted(stated_id)} if isinstance(stated_id, str) else {}
        properties |= {"draft": root.place.draft.name} if root.place.draft.name else {}
    return JsonSchema(
        definition=definition,
        title=text("title"),
        description=text("description"),
        is_deprecated=subschemas.annotation([root], "deprecated") == (True,),
        properties=properties,
        schema=Schema(
            complete=cut in (None, "cycle"),
            columns=listed,
            checks=[fitted(each) for each in columns.checks(graph.root)],
            facts={FACT: as_fact(graph)},
        ),
        graph=graph,
    )


def _notes(found: list[JsonSchema], subschemas: Subschemas) -> Iterator[str]:
    variants = [variant for each in found for variant in each.graph.variants]
    if hidden := list(map(fitted, subschemas.hidden_beside)):
        yield f"its draft ignores the properties and required that stand beside a $ref; use allOf: {few(hidden)}."
    if unresolved := united(each.unresolved for each in variants):
        yield f"unresolved, as no file given has it and nothing is fetched: {few(unresolved)}."
    if any(each.is_cut for each in variants):
        yield "so large that a check does not see changes to its deepest parts."


def extract_json_schemas(files: Sequence[Path], repository: Repository) -> Extraction:
    paths = sorted(map(repository.path_of, files))
    documents = [parse(path, read_text(repository.root / path)) for path in with_progress(paths, "Reading files")]
    others = [each.name for each in documents if not is_schema(each.contents)]
    schemas = [each for each in documents if each.name not in others]
    if not schemas:
        raise InvalidInputError(f"No JSON Schema is in {few(others)}: it has no $schema, type, properties or the like.")
    library = Library(schemas, lambda name: _beside(name, repository))
    notes = [f"Passed over, as it is no JSON Schema: {few(others)}."] if others else []
    assets: dict[str, list[Asset]] = {name: [] for name in others}  # It may have been one.
    for document in with_progress(schemas, "Reading schemas"):
        found, more_notes = read_schemas(library, document.name)
        assets[document.name] = [_asset(each, repository.root / document.name, repository) for each in found]
        notes += more_notes
    return by_file(assets, notes)


def _beside(name: str, repository: Repository) -> Document | None:
    """Neither `..` nor a symbolic link leads out of the repository, or into Git's own files."""
    if not name.isprintable():
        return None
    file = Path(os.path.realpath(repository.root / name))
    is_inside = file.is_relative_to(repository.root) and ".git" not in file.relative_to(repository.root).parts
    return parse(name, read_text(file)) if is_inside and os.path.isfile(file) else None  # noqa: PTH113  It never raises.


def _asset(found: JsonSchema, file: Path, repository: Repository) -> Asset:
    # A title is prose and an $id often holds a version, so an edit to either must not make another asset.
    name = found.definition or _SUFFIX.sub("", file.name)
    title = " ".join((found.title or "").split())
    return Asset(
        uri=repository.uri("json-schema", file, quote(name, safe="") if found.definition else name),
        type="Dataset",
        sub_type="JSON Schema",
        display_name=title if 0 < len(title) <= _MAX_TITLE else name,
        description=found.description,
        deprecated="Its schema is marked as deprecated." if found.is_deprecated else None,
        links=[repository.link(file)],
        properties=found.properties,
        schema_=found.schema,
    )
