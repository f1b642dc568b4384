"""Odd but well-formed input, made from the models so that a new field gets it too, and every way to read it back."""

import re
from types import NoneType, UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

from pydantic import BaseModel, JsonValue, ValidationError

from headwater.catalog.db.migrations import REVISIONS
from headwater.model.declaration import Asset, Declaration, Edge, RoleSet
from headwater.model.limits import MAX_DIGITS, MAX_PROPERTY_DEPTH
from headwater.model.responses.access import AccessReport
from headwater.model.responses.assets import AssetDetail, AssetPage, Graph, HistoryPage
from headwater.model.responses.check import CheckReport
from headwater.model.responses.lineage import ImpactReport
from headwater.model.responses.search import SearchPage
from headwater.model.statement import BODY_TYPES
from headwater.model.uri import MAX_URI_BYTES
from headwater.resources.data_asset import DataAssetSpec
from headwater.resources.lineage_link import LineageLinkSpec
from headwater.resources.source import SourceSpec
from tests.support.manifests import manifest, with_metadata, workspace

LATEST_REVISION = REVISIONS[-1]
CONTROL = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")

_PIECES = [
    *"aA \0\x9b\n\u2028\\\"'`%*/.:@=?;éİß\ufdfa🙂\U0010ffff\ud7ff\uffff",
    *("", "id", "a.b", "[]", "\x1b[2J", "注文", "***", "redacted", '{"a":1}'),
    *("password=x", "pwd=y;", "token=9f8e7d6c5b", "://u", "u/x@//db", "Bearer 1abcdefgh", "AKIA" + "A" * 16),
]
_PREFIXES = [
    "postgres://db/shop.public.",
    'postgres://db/shop.public."',
    "s3://lake/",
    "x:",
    "kafka://b/",
    "file:/",
    "x://",
]
_FORMATS = ["avro", "protobuf", "json-schema", "event"]
_KEYS = [
    *("codeOwners", "schemaFormat", "dbt.source", "dbt.fullyTraced", "calls", "password", "name", "value", "principal"),
    *("profile", "table", "stored", "sites", "missingAt", "expected", "tested", "shapes", "types", "record", "number"),
    *("kind", "values", "reserved", "unusedTypes", "expression", "typeBefore", "declarer", "uri", "columns"),
]
_URI_FIELDS = {"uri", "schema_from", "previous_uris", "symlinks", "aliases", "references"}
_NOT_DRAWN = {"discovery", "suspend", "workspace"}


def nested(depth, innermost=1):
    for _ in range(depth):
        innermost = [innermost]
    return innermost


class OddInput:
    """A few URIs and texts recur, so that statements meet and are merged."""

    def __init__(self, random):
        self._random = random
        self._texts = [self._new_text() for _ in range(12)]
        self.uris = [
            "postgres://db/shop.public.t",
            "avro://h/a.avsc:R",
            "protobuf://h/a.proto:M",
            "json-schema://h/a:b",
        ]
        self.uris += [self._new_uri() for _ in range(4)]

    def registration(self):
        assets = {asset["uri"]: asset for asset in (self._valid(Asset) for _ in range(3))}
        declaration = {"assets": [*assets.values()], "edges": [self._valid(Edge)], "roleSets": [self._valid(RoleSet)]}
        body = {"workspace": self._random.choice(["shop", "bi", "é" * 158]), "type": "own", "force": True}
        name = self._random.choice(["a", "b", self._noise(0x10000, 600)])
        return body | {"name": name, "declaration": declaration, "scan": self._random.choice([None, {}])}

    def manifests(self):
        kinds = {"DataAsset": DataAssetSpec, "Source": SourceSpec, "LineageLink": LineageLinkSpec}
        kind = self._random.choice([*kinds])
        made = manifest(kind, self._random.choice("ab"), self._valid(kinds[kind], workspace="shop"))
        annotations = {f"headwater.dev/git-{name}": self._text() for name in ("file", "revision")}
        return {"manifests": [workspace(), with_metadata(made, annotations=annotations if self._chance(0.3) else {})]}

    def event(self):
        def dataset():
            fields = [{"name": self._text(), "type": self._text(), "description": self._text()}]
            facets = {"schema": {"fields": fields}, "storage": {"storageLayer": self._text()}, "own": self._json()}
            return {"namespace": "s3://lake", "name": self._text(), "facets": facets}

        run = {"eventType": "COMPLETE", "eventTime": "2025-01-01T00:00:00Z", "run": {"runId": self._text()}}
        return run | {"job": {"namespace": "a", "name": self._text()}, "inputs": [dataset()], "outputs": [dataset()]}

    def _valid(self, model, **fixed):
        while True:
            try:
                model.model_validate(fields := self._fields(model) | fixed)
                return fields
            except ValidationError:
                continue

    def _fields(self, model):
        is_edge = model in (Edge, LineageLinkSpec)
        return {
            field.alias: self._value(field.annotation, name in _URI_FIELDS or (is_edge and name in ("from_", "to")))
            for name, field in model.model_fields.items()
            if name not in _NOT_DRAWN and (field.is_required() or self._chance(0.8 if name == "schema_" else 0.35))
        }

    def _value(self, kind, is_uri):
        origin, arguments = get_origin(kind), [argument for argument in get_args(kind) if argument is not NoneType]
        if origin in (Annotated, Union, UnionType) and kind is not JsonValue:
            return self._value(arguments[0], is_uri)
        if origin is Literal:
            return self._random.choice(arguments)
        if origin is list:
            return [self._value(arguments[0], is_uri) for _ in range(self._random.randint(1, 2))]
        if origin is dict:
            return self._mapping(0)
        if issubclass(kind, BaseModel):
            return self._fields(kind)
        if kind is bool:
            return self._chance(0.5)
        return self._random.choice(self.uris) if is_uri else self._text()

    def _mapping(self, depth):
        keys = (self._random.choice(_KEYS) if self._chance(0.8) else self._text() for _ in range(3))
        return {key: self._random.choice(_FORMATS) if key == "schemaFormat" else self._json(depth) for key in keys}

    def _json(self, depth=0):
        if depth < 2 and self._chance(0.3):
            return self._mapping(depth + 1) if self._chance(0.5) else [self._json(depth + 1), self._json(depth + 1)]
        deepest = nested(MAX_PROPERTY_DEPTH - 1 - depth)
        return self._random.choice([None, True, 1, 1e308, 2**64, 1 - 10**MAX_DIGITS, deepest, [], {}, self._text()])

    def _text(self):
        return self._random.choice(self._texts) if self._chance(0.7) else self._new_text()

    def _new_text(self):
        if self._chance(0.03):
            return self._noise(0x4E00, 1000)
        return "".join(self._random.choices(_PIECES, k=self._random.randint(1, 4)))

    def _new_uri(self):
        while True:
            prefix = self._random.choice(_PREFIXES)
            uri = prefix + self._new_text() + '"' * prefix.endswith('"')
            if self._chance(0.3):  # As long as a URI may be, so that a mask or an alias makes it longer than that.
                room = MAX_URI_BYTES - len(uri.encode()) - len(":5432") * ("//db" in uri)
                uri = uri.replace(prefix, prefix + self._noise(0x4E00, room // 3 - 1) + "-" * (3 + room % 3))
            try:
                return Asset(uri=uri).uri
            except ValidationError:
                continue

    def _noise(self, first, length):
        """No database can compress it."""
        return "".join(chr(first + self._random.randrange(20_000)) for _ in range(length))

    def _chance(self, probability):
        return self._random.random() < probability


def read_everything(client):
    """Asks every question, and parses the answers as the command line does. Returns the assets."""

    def get(path, model=None, **query):
        response = client.get(path, params=query)
        assert response.status_code == 200, (path, query, response.text)
        return model.model_validate_json(response.content) if model else response.text

    assets = get("/api/v1/assets", AssetPage).assets
    get("/api/v1/search", SearchPage)
    get("/api/v1/export", Graph)
    for file_format in ("dot", "gml"):
        assert not CONTROL.search(get("/api/v1/export", format=file_format, detail="full"))
    for path in ("/workspaces", "/sources", "/attention", "/attention/conflicts", "/attention/drift"):
        get(f"/api/v1{path}")
    for path in ("/", "/search", "/sources", "/attention"):
        get(path)
    answers = {"asset": AssetDetail, "history": HistoryPage, "lineage": Graph, "impact": ImpactReport}
    for asset in assets:
        for path, model in (answers | {"access": AccessReport}).items():
            get(f"/api/v1/{path}", model, uri=asset.uri)
        assert not CONTROL.search(get("/api/v1/access", uri=asset.uri, format="csv"))
        for path in ("/asset", "/asset/history", "/asset/access"):
            get(path, uri=asset.uri)
        for declarer in asset.declarers:
            get("/api/v1/registrations/declaration", Declaration, declarer=declarer.name)
    return assets


def checked(client, declaration, declarer):
    """The report, or None if the declaration is refused."""
    response = client.post("/api/v1/checks", json={"declaration": declaration, "replaces": declarer})
    return None if response.status_code == 422 else CheckReport.model_validate_json(response.content)


def unreadable_statements(catalog):
    """A merge passes over these without a word."""
    found = []
    for row in catalog.rows()["statements"]:
        try:
            BODY_TYPES[row.kind].model_validate_json(row.body)
        except ValidationError as error:
            found.append(error.errors()[0]["loc"])
    return found
