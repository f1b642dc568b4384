"""Small manifests and catalog files in dbt's shapes, and short forms of what was found in them."""

import json
import os
import re

from headwater import api, extract
from headwater.client import ApiClient
from headwater.model.column_types import type_change
from tests.support.extractors.running import run

DB = "postgres://db:5432/dw.s."


def node(kind, name, *, sql=None, after=(), materialized="table", columns=(), config=None, package="shop", **more):
    """`after` names models, or gives whole ids. `columns` are names or documented columns."""
    documented = [{"name": column} if isinstance(column, str) else column for column in columns]
    return {
        "unique_id": f"{kind}.{package}.{name}",
        "resource_type": kind,
        "package_name": package,
        "original_file_path": f"models/{name}.sql",
        "name": name,
        "alias": name,
        "database": "dw",
        "schema": "s",
        "compiled_code": sql,
        "config": {"materialized": materialized} | (config or {}),
        "columns": {column["name"]: column for column in documented},
        "depends_on": {"nodes": [parent if "." in parent else f"model.shop.{parent}" for parent in after]},
    } | more


def model(name, sql=None, **more):
    return node("model", name, sql=sql, **more)


def source(name, **more):
    return node("source", name, materialized=None, source_name="raw", **more)


def generic_test(kind, subject, column=None, *, config=None, **arguments):
    metadata = {"name": kind, "kwargs": {"model": f"{{{{ get_where_subquery(ref('{subject}')) }}}}"} | arguments}
    name = f"{kind}_{subject}_{column}"
    return node("test", name, after=[subject], config=config, test_metadata=metadata, column_name=column)


def write_project(folder, *nodes, built=None, adapter="postgres", warehouse="postgres://db", version=12, **metadata):
    """The flags of `register dbt`. `built` gives the catalog file's columns by node name, as `name type, …`."""
    address = "https://schemas.getdbt.com/dbt/{}.json".format
    manifest = {"nodes": {}, "sources": {}, "exposures": {}, "metrics": {}}
    for entry in nodes:
        manifest.get(f"{entry['resource_type']}s", manifest["nodes"])[entry["unique_id"]] = entry
    metadata = {"dbt_schema_version": address(f"manifest/v{version}"), "adapter_type": adapter} | metadata
    (folder / "manifest.json").write_text(json.dumps(manifest | {"metadata": {"project_name": "shop"} | metadata}))
    flags = ["dbt", "--manifest", folder / "manifest.json", "--target", "prod", "--warehouse", warehouse]
    if built is None:
        return flags
    relations = {
        entry["unique_id"]: {"columns": _built_columns(built[entry["name"]])}
        for entry in nodes
        if entry["name"] in built
    }
    catalog = {"metadata": {"dbt_schema_version": address("catalog/v1")}, "nodes": relations}
    (folder / "catalog.json").write_text(json.dumps(catalog))
    return [*flags, "--catalog-file", folder / "catalog.json"]


def extracted(folder, *nodes, **settings):
    _, *flags = write_project(folder, *nodes, **settings)
    options = {
        flag.removeprefix("--").replace("-", "_"): value for flag, value in zip(flags[::2], flags[1::2], strict=True)
    }
    return run(extract.dbt(options.pop("manifest"), **options))


def store(declaration):
    """As the project's registration, and exactly as given."""
    with ApiClient(os.environ["HEADWATER_CATALOG"], None) as client:
        client.register(api.Registration(workspace="default", type="dbt", name="shop.prod", declaration=declaration))


def breaks_readers(old_type, new_type):
    return type_change(old_type, new_type, "postgres") in ("changed", "narrowed")


def _built_columns(text):
    pairs = [column.strip().partition(" ") for column in re.split(r",(?!\d)", text)]
    return {name: {"name": name, "type": kind or "int", "index": at} for at, (name, _, kind) in enumerate(pairs)}


def short(uri):
    return uri.rpartition("/")[2].split(".", 2)[-1] + "()" * uri.startswith("dbt")


def flows(export):
    return {
        f"{short(edge['from'])}.{mapping['from']} > {short(edge['to'])}.{mapping['to']}"
        for edge in export["edges"]
        for mapping in edge["columns"]
    }


def hits(cli, uri, column):
    """Pipelines and exposures end in (), and what is only possible in ?."""
    found = cli.json("impact", uri, "--column", column)["hits"]
    return {
        ".".join(filter(None, [short(hit["uri"]), hit.get("column")])) + "?" * (not hit["certain"]) for hit in found
    }


def columns_of(cli, uri):
    return {column["name"]: column for column in cli.json("show", uri)["schema"]["columns"]}


def changes_of(report):
    """Each as `kind model.column`."""
    return {
        f"{change['kind']} " + ".".join(filter(None, [short(change["asset"]), change.get("column")]))
        for change in report["changes"]
        if change["kind"] != "definition-changed"
    }
