"""Resolves $ref among documents, by $id and by relative name. Nothing is ever fetched."""

import functools
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, unquote, urljoin, urlsplit

from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DynamicAnchor

from headwater.extractors.json_schema import documents
from headwater.extractors.json_schema.documents import UNSTATED, Document, Draft

# The keywords that hold subschemas: alone or in a list, and by name.
_UNNAMED = frozenset(
    {"additionalProperties", "unevaluatedProperties", "additionalItems", "unevaluatedItems", "items", "prefixItems"}
    | {"not", "if", "then", "else", "contains", "propertyNames", "allOf", "anyOf", "oneOf"}
)
_NAMED = ("properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions")
_RECURSIVE = ""
"""Draft 2019-09's $recursiveAnchor is a dynamic anchor with no name."""


@dataclass(eq=False)
class Scope:
    """A document, or a part of one that has an $id of its own."""

    document: Document
    uri: str
    contents: Any
    anchors: dict[str, Any] = field(default_factory=dict)
    dynamic_anchors: set[str] = field(default_factory=set)


@dataclass(frozen=True, eq=False)
class SchemaLocation:
    """A subschema, with the scope and the draft that it stands in."""

    contents: dict[str, Any]
    scope: Scope
    draft: Draft

    @functools.cached_property
    def keywords(self) -> dict[str, Any]:
        """The keywords that can refuse a value in this draft."""
        if self.draft.ref_hides_siblings and "$ref" in self.contents:
            return {"$ref": self.contents["$ref"]}
        return {keyword: value for keyword, value in self.contents.items() if keyword in self.draft.keywords}


class Resolver:
    """The documents that references can lead to."""

    def __init__(self, given: Iterable[Document], load: Callable[[str], Document | None] | None = None) -> None:
        """`load` reads, by name, a document that was not given. It returns None if that may not be read."""
        self._load = load
        self._locations: dict[int, SchemaLocation] = {}
        self._by_name: dict[str, Scope | None] = {}
        self._by_id: dict[str, list[Scope]] = defaultdict(list)
        for document in given:
            self._add(document)
        self._given = set(self._by_name)

    def root(self, name: str) -> Scope:
        scope = self._by_name[name]
        assert scope
        return scope

    def locate(self, contents: dict[str, Any]) -> SchemaLocation:
        return self._locations[id(contents)]

    def follow(self, ref: str, scope: Scope, entered: Iterable[Scope] = ()) -> dict[str, Any] | bool | None:
        """The target of a reference, or None. For a dynamic one, `entered` are the scopes so far, outermost first."""
        address, _, fragment = ref.partition("#")
        try:
            target = self._scope_at(address, scope) if address else scope
        except ValueError:  # Not a URI.
            return None
        if not target:
            return None
        if fragment in target.dynamic_anchors:
            target = next((outer for outer in entered if fragment in outer.dynamic_anchors), target)
        if fragment and not fragment.startswith("/"):
            return target.anchors.get(fragment)
        try:
            found = Resource.opaque(target.contents).pointer(fragment, Registry().resolver()).contents
        except (Unresolvable, ValueError, TypeError):
            return None
        if isinstance(found, dict):  # It may stand under a keyword that no draft knows, as OpenAPI's components do.
            location = self._locations.get(id(target.contents))
            self._index(found, target, location.draft if location else UNSTATED)
        return found if isinstance(found, dict | bool) else None

    def _scope_at(self, address: str, start: Scope) -> Scope | None:
        name = start.document.name
        # Documents that were not given are loaded in the order of reading, so their $ids do not count.
        known = [
            scope
            for scope in self._by_id.get(urljoin(start.uri, address), ())
            if scope.document.name in self._given or scope.document is start.document
        ]
        if nearest := _nearest(known, name):
            return nearest
        # An $id moves the base away from the folder, yet authors mean the file beside this one.
        address = re.sub(r"^file:(//)?(?!/)", "", address)  # No URI, but some tools take it as a relative path.
        if urlsplit(address).scheme or urlsplit(address).netloc:
            return self._by_name.get(address) if address in self._given else None
        path = posixpath.normpath(posixpath.join(posixpath.dirname(name), unquote(urlsplit(address).path)))
        if path not in self._by_name:
            self._by_name[path] = None
            if self._load and (document := self._load(path)):
                self._add(document)
        return self._by_name[path]

    def _add(self, document: Document) -> None:
        scope = self._by_name[document.name] = Scope(document, f"file:///{quote(document.name)}", document.contents)
        if isinstance(document.contents, dict):
            self._index(document.contents, scope, UNSTATED)

    def _index(self, schema: dict[str, Any], scope: Scope, enclosing: Draft) -> None:
        if id(schema) in self._locations:
            return
        documents.check_keywords(scope.document, schema)
        draft = documents.draft_of(scope.document, schema, enclosing)
        resource = documents.specification_for(schema, draft).create_resource(schema)
        is_root = schema is scope.contents
        # Old drafts ignore an $id beside a $ref, but at the top of a file it is surely meant.
        own_id = resource.id() or (schema.get("$id", "") if is_root else "")
        if address := own_id.partition("#")[0]:
            scope = scope if is_root else Scope(scope.document, scope.uri, schema)
            try:
                scope.uri = urljoin(scope.uri, address)
            except ValueError:
                raise scope.document.error_at(schema, "$id", "`$id` must be a URI") from None
            self._by_id[scope.uri].append(scope)
        for anchor in resource.anchors():
            scope.anchors[anchor.name] = schema
            if isinstance(anchor, DynamicAnchor):
                scope.dynamic_anchors.add(anchor.name)
        if schema.get("$recursiveAnchor") is True and schema is scope.contents:
            scope.dynamic_anchors.add(_RECURSIVE)
        self._locations[id(schema)] = SchemaLocation(schema, scope, draft)
        for inner in _subschemas(schema):
            if isinstance(inner, dict):
                self._index(inner, scope, draft)


def _subschemas(schema: dict[str, Any]) -> Iterator[Any]:
    """The subschemas under any draft's keywords, since a file in draft 7 may well keep definitions in $defs."""
    for keyword, value in schema.items():
        if keyword in _NAMED:
            yield from value.values()
        elif keyword in _UNNAMED:
            yield from value if isinstance(value, list) else [value]


def _nearest(scopes: list[Scope], name: str) -> Scope | None:
    """Copies of a schema, as in v1/ and v2/, often share an $id. If none is nearest, none is chosen."""

    def nearness(scope: Scope) -> tuple[int, int]:
        parts = scope.document.name.split("/")
        return len(posixpath.commonprefix([parts, name.split("/")])), -len(parts)

    ranked = sorted(scopes, key=nearness, reverse=True)
    is_tied = len(ranked) > 1 and nearness(ranked[0]) == nearness(ranked[1])
    return ranked[0] if ranked and (not is_tied or ranked[0].contents == ranked[1].contents) else None
