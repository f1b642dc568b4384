"""Reads JSON Schemas from values, with no files."""

import json
from pathlib import Path

from headwater.extractors.json_schema.documents import parse
from headwater.extractors.json_schema.extract import read_schemas
from headwater.extractors.json_schema.references import Resolver
from headwater.extractors.sdk.git import Repository

STRING, INTEGER, NUMBER, NULL = ({"type": name} for name in ("string", "integer", "number", "null"))
DRAFT4, DRAFT7 = (f"http://json-schema.org/draft-0{number}/schema#" for number in (4, 7))
DRAFT2019, DRAFT2020 = (f"https://json-schema.org/draft/{name}/schema" for name in ("2019-09", "2020-12"))


def record(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def ref(name):
    return {"$ref": f"#/$defs/{name}"}


def read(schema, others=None, name="main.json"):
    texts = {name: schema} | (others or {})
    documents = [parse(key, value if isinstance(value, str) else json.dumps(value)) for key, value in texts.items()]
    [found], _ = read_schemas(Resolver(documents), name, Repository("github.com/acme/shop", Path("/shop")))
    return found.schema_


def columns(*arguments, **options):
    return {column.name: column for column in read(*arguments, **options).columns}
