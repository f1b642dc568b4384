"""Records what a release promises. In a checkout of the release, run this and commit the new folder in releases/:

    python -m tests.integration.promises.record

It needs a machine on which `make demo` runs pods, since a real operator writes part of the catalog.

The tests hold today's code to every folder there. None is recorded a second time: where a promise is broken on
purpose, edit its line, and give the upgrade step in CHANGELOG.md.
"""

import contextlib
import json
import os
import sqlite3
import tempfile
from functools import partial
from pathlib import Path

import httpx

import headwater
from dev import images
from dev.cluster.cluster import LocalCluster
from dev.local_operator import LocalOperator
from dev.servers.postgres import Postgres
from dev.shell import wait_for
from tests.integration.promises import behaviour, snapshot, surface
from tests.integration.promises.running import INPUTS, answer, served, users_checkout
from tests.integration.promises.stored import ask

ORDERS = "postgres://db.acme.io:5432/shop.public.orders"
CUSTOMERS = "postgres://db.acme.io:5432/shop.public.customers"
SHELVES = "postgres://stock.acme.io:5432/stock.public.shelves"
PARCEL = "protobuf://github.com/acme/shop/schemas/parcel.proto:acme.Parcel"

WRITES = [
    "apply -f objects/every-field.yaml",
    "register avro --files schemas",
    "register protobuf --files schemas",
    "register json-schema --files schemas/review.json --workspace reviews --name reviews",
    "register spark-schema --files schemas/clicks.json --uri s3://lake/clicks",
    "register dbt --manifest dbt/manifest.json --catalog-file dbt/catalog.json --target prod"
    " --warehouse postgres://db.acme.io",
    f"register pandera --files schemas/orders.yaml --uri {ORDERS}",
    "register dagster --object acme_assets:defs",
    "register python --project-root app --emitter-file-path events.py --emitter-function emit"
    " --emitter-payload-parameter event --event-name-key name",
    "register flink --files streams",
    "register kafka-connect --files streams/sink.json --kafka kafka://broker.acme.io",
    "register openlineage --files requests/run.json",
]
REQUESTS = [
    "POST /assets/sync requests/sync.json",
    "POST /lineages/_create?workspace=Sales%20Team requests/link.json",
    "POST /lineage?workspace=default requests/failed-run.json",
]
QUESTIONS = [
    "export --format json --detail full",
    "list --workspace depot/depot -o json",
    "list --placeholders -o json",
    f"show {ORDERS} -o json",
    "show postgres://pooler.acme.io:6432/stock.public.racks -o json",
    "show kafka://broker.acme.io:9092/parcels -o json",
    "show salesforce://acme/Account -o json",
    "show postgres://db.acme.io/billing.public.debtors -o json",
    "search recip -o json",
    "search --tag weekly -o json",
    "lineage looker://acme/takings --depth 2 -o json",
    "lineage kafka://broker.acme.io:9092/notices --column recipient -o json",
    f"impact {CUSTOMERS} --column email -o json",
    f"impact {PARCEL} -o json",
    f"access {CUSTOMERS} --column email --write -o json",
    f"access {SHELVES} -o json",
    "access postgres://db.acme.io/billing.public.invoices --downstream -o json",
    f"history {SHELVES} -o json",
    f"history {ORDERS} -o json",
    "history s3://lake/old-clicks -o json",
    "plan -f cluster --cluster prod -o json",
    "check avro --files schemas -o json",
    "retract --workspace reviews --dry-run -o json",
    "GET /workspaces",
    "GET /sources",
    "GET /attention",
    "GET /attention/not-ready",
    "GET /attention/conflicts",
    "GET /attention/drift",
    "GET /registrations?workspace=default&type=protobuf",
    "POST /assets/sync?dryRun=true requests/sync.json",
    "POST /lineage?workspace=default&dryRun=true requests/failed-run.json",
]


def main():
    folder = snapshot.RELEASES / headwater.__version__
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        record_surface(folder, f"sqlite:///{scratch}/empty.db")
        record_catalogs(folder, Path(scratch))


def record_surface(folder, catalog):
    for part in (surface.commands, surface.crds, surface.chart, surface.python, behaviour.outputs):
        snapshot.write(folder / f"{part.__name__}.txt", part())
    with served(catalog) as server:
        snapshot.write(folder / "routes.txt", surface.routes(server))
        snapshot.write(folder / "declarers.txt", behaviour.declarers(server, catalog))


def record_catalogs(folder, scratch):
    with contextlib.ExitStack() as stack:
        postgres = Postgres(scratch / "postgres")
        stack.callback(postgres.stop)
        postgres.start()
        postgres.client("createdb", "catalog")
        postgres.client("createdb", "billing")
        postgres.client("psql", "--dbname=billing", "--set=ON_ERROR_STOP=1", "--file", INPUTS / "billing.sql")
        catalogs = {"sqlite": f"sqlite:///{scratch}/catalog.db", "postgres": postgres.url("catalog")}
        operate(scratch / "cluster", catalogs)
        for engine, catalog in catalogs.items():
            with users_checkout(), served(catalog) as server:
                os.environ["HEADWATER_CATALOG"] = catalog
                stored = fill(server, postgres)
                answers = {question: ask(question, server, stored["token"]) for question in QUESTIONS}
            (folder / f"{engine}.json").write_text(as_lines(stored | {"answers": answers}))
        (folder / "sqlite.sql").write_text("".join(f"{line};\n" for line in dump_sqlite(scratch / "catalog.db")))
        (folder / "postgres.sql").write_text(dump_postgres(postgres))


def operate(folder, catalogs):
    archives = [images.headwater(), images.postgres()]
    cluster = LocalCluster(folder, with_node=True)
    try:
        cluster.start()
        cluster.node.load(archives)
        cluster.kubectl("apply", "-f", INPUTS / "cluster")
        for engine, catalog in catalogs.items():
            flags = ("--cluster=prod", "--lease-namespace=default", "--anonymous-read")
            operator = LocalOperator(cluster, catalog, *flags, name=engine)
            operator.start()
            wait_for("the operator", partial(has_settled, operator), 300)
            operator.stop()
            cluster.kubectl("delete", "jobs", "--all", "--all-namespaces")
    finally:
        cluster.destroy()


def has_settled(operator):
    """The migrations have run, and only the Source without its Secret is not Ready."""
    products = httpx.get(f"{operator.url}/api/v1/asset", params={"uri": ORDERS.replace("orders", "products")})
    not_ready = httpx.get(f"{operator.url}/api/v1/attention/not-ready").text
    return products.is_success and "returns-db" in not_ready and not_ready.count('"reason"') == 1


def fill(server, postgres):
    token = answer("token create --write default --write 'Sales Team' --name ci -o json")["token"]
    scan = f"register postgres --uri postgres://db.acme.io/billing --address 127.0.0.1:{postgres.port} -o json"
    answer(scan, HEADWATER_SCAN_USERNAME="postgres")
    answer("register spark-schema --files schemas/clicks.json --uri s3://lake/old-clicks --workspace old -o json")
    answer("retract --workspace old -o json")
    writes = {command: answer(f"{command} -o json")["outcomes"] for command in WRITES}
    for request in REQUESTS:
        ask(request, server, token)
    return {"token": token, "tokens": answer("token list -o json"), "writes": writes}


def as_lines(value, depth=2):
    """JSON with one line for each write and each answer."""
    if not (depth and isinstance(value, dict)):
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    members = (f"{as_lines(key)}: {as_lines(inner, depth - 1)}" for key, inner in value.items())
    return "{\n" + ",\n".join(members) + "\n}"


def dump_sqlite(file):
    """The FTS table keeps its index in blobs. The catalog's own triggers fill it again as the rows are loaded."""
    with contextlib.closing(sqlite3.connect(file)) as database:
        tables = database.execute("SELECT name, type FROM pragma_table_list WHERE name NOT LIKE 'sqlite%'").fetchall()
        for name, sql in database.execute("SELECT name, sql FROM sqlite_master WHERE sql NOT NULL ORDER BY rowid"):
            if (name, "shadow") not in tables:
                yield sql
        for table in sorted(name for name, kind in tables if kind == "table"):
            columns = database.execute("SELECT name FROM pragma_table_info(?)", [table])
            values = " || ',' || ".join(f'quote("{column}")' for (column,) in columns)
            yield from (
                f"INSERT INTO {table} VALUES({row})" for (row,) in database.execute(f"SELECT {values} FROM {table}")
            )


def dump_postgres(postgres):
    """Without comments, and without the settings and commands that only some versions of psql know."""
    dump = postgres.client("pg_dump", "--inserts", "--no-owner", "--no-privileges", "catalog")
    return "".join(f"{line}\n" for line in dump.splitlines() if line and not line.startswith(("--", "\\", "SET ")))


if __name__ == "__main__":
    main()
