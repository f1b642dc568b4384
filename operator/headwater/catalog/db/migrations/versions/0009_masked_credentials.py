"""Masks the credentials that were stored before every field was masked, in history too. No table changes.

URIs and the names of columns and declarers stay, since rows are found by them.

As it reads every document, it also mends those that a release stored and could not read back: a property or fact that
nests too deep, or holds too long a number, becomes its JSON text.
"""

import contextlib
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sa
from alembic import op
from pydantic_core import to_json

from headwater.catalog.search.index import index_row
from headwater.model.entries import AssetEntry
from headwater.model.limits import fault_in
from headwater.model.redaction import redact
from headwater.model.redaction.literals import mask_literals
from headwater.model.redaction.records import redact_default, redact_facts, redact_json, redact_property

revision = "0009"
down_revision = "0008"

_DOCUMENTS = {
    **dict.fromkeys(("workspaces", "sources", "assets", "edges", "role_sets"), ("key", "document")),
    "statements": ("id", "body", "written"),
    "history": ("id", "differences"),
    "job_runs": ("key", "facts"),
    "results": ("declarer", "document"),
    "troubles": ("scope", "document"),
}
"""Each table's primary key, and its columns of JSON."""
_NAMES = {"name", "from", "to", "declarer", "claimant", "workspace", "path", "column", "columns", "untracedColumns"}
_NAMES |= {"uri", "schemaFrom", "previousUris", "symlinks", "aliases", "references", "primaryKey", "uniqueKeys"}
_SQL = ("definition", "transformation", "type", "default", "generated", "checks")
_SIDES = ("before", "after", "stated", "shown")
_READABLE_DEPTH = 180  # pydantic reads 200 levels, and an answer puts some around a value.
_PATH_STEP = re.compile(r"\[(.*?)\](?=\.|$)|([^.\[]+)")


def upgrade() -> None:
    for name, (key, *columns) in _DOCUMENTS.items():
        table = sa.table(name, *map(sa.column, (key, *columns)))
        for at, *texts in _rows(table):
            masked = [text and "\n".join(_masked_text(name, line) for line in text.split("\n")) for text in texts]
            if masked != texts:
                op.execute(table.update().where(table.c[key] == at).values(dict(zip(columns, masked, strict=True))))
                if name == "assets":
                    _index_again(masked[0])


def _rows(table: sa.TableClause) -> Iterator[Sequence[Any]]:
    query = page = sa.select(table).order_by(table.c[0]).limit(500)
    while rows := op.get_bind().execute(page).all():
        yield from rows
        page = query.where(table.c[0] > rows[-1][0])


def _masked_text(table: str, text: str) -> str:
    try:
        document = json.loads(text)
        masked = [_masked_sides(one, "path") for one in document] if table == "history" else _masked(document, "")
        masked = _without_literals(masked, "") if table == "job_runs" else masked
    except (ValueError, TypeError, KeyError, RecursionError):  # Damaged by hand.
        return text
    return text if masked == document else to_json(masked).decode()


def _without_literals(value: Any, field: str) -> Any:
    """An old run can count again, or lend its facets to a later one."""
    if isinstance(value, list):
        return [_without_literals(item, field) for item in value]
    if isinstance(value, dict):
        return {name: _without_literals(item, name) for name, item in value.items()}
    return mask_literals(value) if isinstance(value, str) and field in ("definition", "transformation") else value


def _masked_sides(difference: dict[str, Any], path_key: str) -> dict[str, Any]:
    """In history and in drift, only the path says what the two values are."""
    steps = _PATH_STEP.findall(difference[path_key])
    fields = [field for _, field in steps if field]

    def masked(value: Any) -> Any:
        if fields in (["properties"], ["schema", "facts"], ["schema", "columns", "facts"]):
            return _masked(value, fields[-1])
        if fields[:1] == ["properties"]:
            return _readable(_masked_property(value, fields[1:]))
        if "facts" in fields:
            return _readable(redact_facts(value, fields[-1]))
        field = fields[-1] if fields else ""
        return _masked({"name": steps[-2][0] if len(steps) > 1 else "", field: value}, "")[field]

    return difference | {side: masked(difference[side]) for side in _SIDES if side in difference}


def _masked_property(value: Any, keys: list[str]) -> Any:
    for key in reversed(keys):
        value = {key: value}
    value = redact_json(value)
    for _ in keys:
        (value,) = value.values()
    return value


def _masked(value: Any, field: str) -> Any:
    if field in ("properties", "facts"):
        values = redact_json(value) if field == "properties" else redact_facts(value)
        return {name: _readable(item) for name, item in values.items()} if isinstance(values, dict) else values
    if isinstance(value, list):
        return [_masked(item, field) for item in value]
    if isinstance(value, dict) and field == "drift":
        return _masked_sides(value, "field")
    if isinstance(value, dict):
        masked = {name: _masked(item, name) for name, item in value.items()}
        if isinstance(default := masked.get("default"), str):
            masked["default"] = redact_default(masked.get("name", ""), default)
        return masked
    return redact(value, is_sql=field in _SQL) if isinstance(value, str) and field not in _NAMES else value


def _readable(value: Any) -> Any:
    return redact_property(json.dumps(value, ensure_ascii=False)) if fault_in(value, _READABLE_DEPTH) else value


def _index_again(document: str) -> None:
    with contextlib.suppress(ValueError):
        row = index_row(AssetEntry.model_validate_json(document))
        update = sa.text("UPDATE search_index SET tokens = :tokens, facets = :facets WHERE key = :key")
        op.get_bind().execute(update, row)
