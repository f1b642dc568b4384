"""Reads a model's stream from its config, as each version of dbt-decodable writes it."""

from pathlib import Path
from typing import Any

from sqlglot import exp

from headwater.extractors.dbt.manifest import BuiltColumn, BuiltRelation, Manifest, Node, as_dict, as_strings
from headwater.extractors.dbt.project import project_name
from headwater.extractors.dbt.seeds import seed_headers
from headwater.extractors.sql.dialects import rules_of
from headwater.extractors.sql.parse import parse, tokenize_query
from headwater.model.schema import Column


def primary_key(node: Node) -> list[str]:
    given = as_dict(_schema(node).get("constraints")).get("primary_key") or node.config.get("primary_key")
    return [name.strip(" `") for names in as_strings(given) for name in names.split(",")]


def watermarks(node: Node) -> list[str]:
    """The stream's watermarks, as Flink's DDL writes them."""
    listed = _mappings(_schema(node).get("watermarks") or node.config.get("watermarks"))
    texts = [f"`{str(watermark.get('name')).strip('`')}` AS {watermark.get('expression')}" for watermark in listed]
    return [f"WATERMARK FOR {text}" for text in texts or as_strings(node.config.get("watermark"))]


def with_fields(columns: list[Column], node: Node) -> list[Column]:
    """A model may spell out its stream's fields, and add some that the stream computes."""
    found = {column.name: column for column in columns}
    for field in _mappings(_schema(node).get("fields")):
        for name in as_strings(field.get("name")):
            declared = {"type": field.get("type"), "generated": field.get("expression")}
            kept = found.get(name, Column(name=name)).model_dump()
            found[name] = Column.model_validate(kept | {key: str(value) for key, value in declared.items() if value})
    return list(found.values())


def with_cast_types(columns: list[Column], sql: str) -> list[Column]:
    """Decodable writes no catalog file, so a CAST in the outermost select list is all that tells a type."""
    rules = rules_of("flink")
    query = parse(tokenize_query(sql, rules), sql, rules)
    types = {
        item.alias: item.this.to.sql(rules.dialect)
        for item in (query.expressions if isinstance(query, exp.Select) else ())
        if isinstance(item, exp.Alias) and isinstance(item.this, exp.Cast) and not item.this.to.args.get("nested")
    }
    return [column.model_copy(update={"type": column.type or types.get(column.name)}) for column in columns]


def built_seeds(manifest: Manifest, folder: Path) -> dict[str, BuiltRelation]:
    """In place of a catalog file: a seed's stream has the fields that its file's first line names."""
    headers = seed_headers(manifest.nodes.values(), project_name(manifest), folder)
    return {key: BuiltRelation(columns={one: BuiltColumn(name=one) for one in names}) for key, names in headers.items()}


def _schema(node: Node) -> dict[str, Any]:
    return as_dict(as_dict(node.config.get("output_stream")).get("schema_v2"))


def _mappings(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
