"""A list of assets, and one asset."""

import json
from collections.abc import Iterator, Sequence

from headwater.cli.views.terminal import Piece, moment, print_lines, print_table, table_lines
from headwater.model.answers import AssetDetail, AssetView
from headwater.model.schema import Column, Schema


def kind_of(asset: AssetView) -> str:
    return "placeholder" if asset.placeholder else asset.sub_type or str(asset.type)


def print_assets(assets: Sequence[AssetView]) -> None:
    if not assets:
        print_lines(["No assets."])
        return
    rows = [(asset.uri, kind_of(asset), asset.workspace, ", ".join(asset.owners)) for asset in assets]
    print_table(("URI", "TYPE", "WORKSPACE", "OWNERS"), rows)


def print_asset(asset: AssetDetail) -> None:
    declarers = [
        f"{each.name} ({each.origin}, {each.standing}"
        + (f", confirmed {moment(asset.confirmed[each.name])})" if each.name in asset.confirmed else ")")
        for each in asset.declarers
    ]
    schema = asset.schema_
    sections: dict[str, Sequence[Piece]] = {
        "Description": (asset.description or "").splitlines(),
        "Links": [f"{link.name}: {link.url}" for link in asset.links],
        "Properties": [f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in asset.properties.items()],
        "Schema" if schema and schema.complete else "Schema (partial)": list(_schema_lines(schema)) if schema else [],
        "Drift": [(str(drift), "yellow") for drift in asset.drift],
        "Upstream": asset.lineage.upstream,
        "Downstream": asset.lineage.downstream,
        "Declared by": declarers,
    }
    lines: list[Piece | list[Piece]] = [(asset.uri, "bold"), *_summary_lines(asset)]
    for title, body in sections.items():
        if body:
            lines += ["", (title, "bold"), *(["  ", line] for line in body)]
    print_lines(lines)


def _summary_lines(asset: AssetDetail) -> list[Piece]:
    declared_type = " / ".join(filter(None, [asset.type, asset.sub_type]))
    facts = {
        "Name": asset.display_name,
        "Type": "placeholder: lineage names it, but nobody has declared it" if asset.placeholder else declared_type,
        "Workspace": asset.workspace,
        "Source": asset.source,
        "Owners": ", ".join(asset.owners),
        "Tags": ", ".join(asset.tags),
        "Terms": ", ".join(asset.terms),
    }
    return [f"  {label:<11}{value}" for label, value in facts.items() if value]


def _schema_lines(schema: Schema) -> Iterator[Piece]:
    if schema.columns:
        rows = [
            (
                column.name,
                column.type,
                _constraints(column),
                ", ".join(column.tags),
                " ".join((column.description or "").split()),
            )
            for column in schema.columns
        ]
        yield from table_lines(("COLUMN", "TYPE", "CONSTRAINTS", "TAGS", "DESCRIPTION"), rows)
    if schema.primary_key:
        yield f"primary key ({', '.join(schema.primary_key)})"
    yield from (f"unique ({', '.join(key)})" for key in schema.unique_keys if len(key) > 1)
    for key in schema.foreign_keys:
        yield f"foreign key ({', '.join(key.columns)}) to {key.references} ({', '.join(key.referenced_columns)})"
    yield from (f"check {check}" for check in schema.checks)


def _constraints(column: Column) -> str:
    stated = [
        "not null" if column.nullable is False else None,
        "unique" if column.unique else None,
        column.default and f"default {column.default}",
        column.generated and f"generated {column.generated}",
        *column.checks,
    ]
    return ", ".join(filter(None, stated))
