"""Short forms of what a database extractor found."""

from headwater.extractors.databases.adapter import Session

_ROWS = Session.rows


def tables_read(extraction, database):
    edges = extraction.declaration.edges
    return {(edge.from_.removeprefix(f"{database}."), edge.to.removeprefix(f"{database}.")) for edge in edges}


def flows(extraction, database):
    return {
        f"{edge.from_}.{column.from_} -> {edge.to}.{column.to}".replace(f"{database}.", "")
        for edge in extraction.declaration.edges
        for column in edge.columns
    }


def count_queries(monkeypatch):
    """A list that gets each query from now on."""
    sent = []
    monkeypatch.setattr(Session, "rows", lambda self, shape, query: sent.append(query) or _ROWS(self, shape, query))
    return sent


def assert_views_are_traced(export):
    """Each view has its definition and column lineage, and lineage names only columns that exist."""
    columns = {each["uri"]: {column["name"] for column in each["schema"]["columns"]} for each in export["assets"]}
    views = {each["uri"] for each in export["assets"] if each["subType"].endswith("View") and each["definition"]}
    assert views == {each["uri"] for each in export["assets"] if each["subType"].endswith("View")}
    assert views == {edge["to"] for edge in export["edges"] if edge["columns"]} != set()
    for edge in export["edges"]:
        assert not edge.get("untracedColumns")
        assert {each["from"] for each in edge["columns"] + edge.get("indirectColumns", [])} <= columns[edge["from"]]
        assert {each["to"] for each in edge["columns"]} <= columns[edge["to"]]
