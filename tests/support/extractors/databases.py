"""Reads a test server's database, and gives short forms of what was found."""

from headwater import extract
from headwater.extractors.databases.adapter import Session
from headwater.extractors.databases.table_facts import FactBuilder
from tests.support.extractors.running import run

_ROWS = Session.rows


def read_as_production(engine, server, database, production="shop", **options):
    """Reads `database` as the proxy of `production`, on the host db."""
    proxy = {"proxy_host": "127.0.0.1", "proxy_port": server.port, "proxy_db": database}
    return run(getattr(extract, engine)(host="db", db=production, **proxy, **options))


def tables_read(extraction, database):
    edges = extraction.declaration.edges
    return {(edge.from_.removeprefix(f"{database}."), edge.to.removeprefix(f"{database}.")) for edge in edges}


def flows(extraction, database):
    return {
        f"{edge.from_}.{column.from_} -> {edge.to}.{column.to}".replace(f"{database}.", "")
        for edge in extraction.declaration.edges
        for column in edge.columns
    }


def record_no_table_facts(monkeypatch):
    """As release 0.1.0 did."""
    monkeypatch.setattr(FactBuilder, "added_to", lambda self, schema, *more: schema)


def count_queries(monkeypatch):
    """A list that gets each query from now on."""
    sent = []
    monkeypatch.setattr(Session, "rows", lambda self, shape, query: sent.append(query) or _ROWS(self, shape, query))
    return sent


def assert_views_are_traced(export):
    """Each view has its definition and column lineage, and lineage names only columns that exist."""
    columns = {asset["uri"]: {column["name"] for column in asset["schema"]["columns"]} for asset in export["assets"]}
    views = {asset["uri"] for asset in export["assets"] if asset["subType"].endswith("View") and asset["definition"]}
    assert views == {asset["uri"] for asset in export["assets"] if asset["subType"].endswith("View")}
    assert {edge["to"] for edge in export["edges"] if edge["columns"]} >= views != set()
    for edge in export["edges"]:  # Triggers give edges into tables too.
        assert not (edge["to"] in views and edge.get("untracedColumns"))
        assert {link["from"] for link in edge["columns"] + edge.get("indirectColumns", [])} <= columns[edge["from"]]
        assert {link["to"] for link in edge["columns"]} <= columns[edge["to"]]
