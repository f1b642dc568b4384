import json
import random
from collections import Counter
from xml.etree import ElementTree

import networkx
import pygraphviz
import pytest

from headwater.drawing import export, layout
from tests.support.graphs import (
    AWKWARD,
    CHURN,
    CUSTOMERS,
    MODEL,
    NIGHTLY,
    ORDERS,
    SHOP,
    TOPIC,
    asset,
    fan_out,
    graph_of,
    scanned_roles,
)


def from_json(text):
    found = json.loads(text)
    if "nodes" in found:
        return {node["id"] for node in found["nodes"]}, Counter((e["from"], e["to"], e["kind"]) for e in found["links"])
    edges = Counter((edge["from"], edge["to"], edge["type"].lower()) for edge in found["edges"])
    return {entry["uri"] for entry in found["assets"]}, edges


def read_dot(text):
    graph = pygraphviz.AGraph(string=text)
    names = {str(node): node.attr["name"] for node in graph.nodes()}
    return names, Counter((*map(str, edge), edge.attr["kind"]) for edge in graph.edges())


def read_gml(text):
    graph = networkx.parse_gml(text)
    return dict(graph.nodes(data="name")), Counter(graph.edges(data="kind"))


@pytest.mark.parametrize("detail", ["assets", "full"])
@pytest.mark.parametrize("fixture", ["company", "awkward_names"])
def test_every_format_holds_the_same_graph(request, fixture, detail):
    def exported(file_format):
        return request.getfixturevalue(fixture).client.export_as(file_format, detail=detail).decode()

    nodes, edges = from_json(exported("json"))
    assert edges
    spelt_out = {ord(character): ascii(character)[1:-1] for character in "\x01\x1b\x7f\u202e\uffff"}
    for (names, links), escapes in ((read_dot(exported("dot")), spelt_out), (read_gml(exported("gml")), {})):
        assert set(names) == {node.translate(escapes) for node in nodes}
        assert links == Counter(tuple(part.translate(escapes) for part in edge) for edge in edges.elements())
        if fixture == "awkward_names":
            counts = Counter(names.values())
            assert {counts[text.translate(escapes)] for text in AWKWARD} == {3 if detail == "full" else 1}

    svg = ElementTree.fromstring(exported("svg"))
    keys = {element.get("data-node"): element.get("data-key") for element in svg.iterfind(".//*[@data-node]")}
    drawn = Counter(
        (keys[element.get("data-from")], keys[element.get("data-to")]) for element in svg.iterfind(".//*[@data-from]")
    )
    assert (len(keys), drawn.total()) == (len(nodes), edges.total())
    assert {element.tag.rpartition("}")[2] for element in svg.iter()} == {
        "svg",
        "style",
        "g",
        "title",
        "rect",
        "path",
        "text",
    }
    if fixture == "company":
        assert drawn == Counter(link[:2] for link in edges.elements())


def test_any_mix_of_quotes_and_backslashes_comes_back():
    chance = random.Random(1)
    names = ["".join(chance.choices('\\\\"\n\r<>&#; a', k=chance.randint(1, 6))) for _ in range(500)]
    names += ["🙂" * 5000, "x" + "\\" * 5000]
    expected = {f"app://host/{number}": name for number, name in enumerate(names)}
    graph = graph_of([asset(uri, display_name=name) for uri, name in expected.items()], [])
    assert read_dot(export.serialize(graph, "dot"))[0] == expected
    assert read_gml(export.serialize(graph, "gml"))[0] == expected


def test_graphviz_shows_a_label_as_it_was_written():
    names = ["<b>&amp; \\N", 'say "hi" \\']
    graph = graph_of([asset(f"app://host/{number}", display_name=name) for number, name in enumerate(names)], [])
    drawn = pygraphviz.AGraph(string=export.serialize(graph, "dot")).draw(format="svg", prog="dot")
    assert [element.text for element in ElementTree.fromstring(drawn).iterfind(".//{*}text")] == names


def test_full_detail_adds_structure_columns_and_access(company, cli):
    plain, full = (
        json.loads(cli.ok("export", "--catalog", company.url, "--detail", detail)) for detail in ("assets", "full")
    )
    assert plain == company.export().model_dump(mode="json") == {key: full[key] for key in plain}

    def role(name):
        return f'principal "{name}" of postgres://db.acme.io:5432'

    total = f'column "total" of {ORDERS}'
    links = {(link["from"], link["kind"], link["to"]): link for link in full["links"]}
    assert links.keys() >= {
        (f"source {SHOP}", "contains", f"schema {SHOP}.public"),
        (f"schema {SHOP}.public", "contains", ORDERS),
        ("source kafka://broker:9092", "contains", TOPIC),
        (ORDERS, "contains", total),
        (total, "mapped", f'column "tax" of {MODEL}'),
        (f'column "status" of {ORDERS}', "indirect", MODEL),
        (MODEL, "possible", f'column "score" of {CHURN}'),
    }
    assert {key: (link["privileges"], link["scope"]) for key, link in links.items() if link["origin"]} == {
        (role("analysts"), "grant", total): (["read"], None),
        (role("etl"), "grant", ORDERS): (["read", "insert"], "schema public"),
        (role("etl"), "grant", CUSTOMERS): (["read", "insert"], "schema public"),
        (role("ana"), "member", role("analysts")): ([], None),
    }
    nodes = {node["id"]: node for node in full["nodes"]}
    assert [key for key in nodes if nodes[key]["superuser"]] == [role("admin")]
    assert [nodes[uri]["grantsUnknown"] for uri in (ORDERS, CUSTOMERS)] == [False, True]


@pytest.mark.parametrize(("server", "roles"), [("postgres://db:5432", 1), ("mssql://db:1433", 2)])
def test_roles_of_two_databases_are_one_only_where_the_server_has_it_so(server, roles):
    role_sets = [scanned_roles(f"{server}/{name}", "readers") for name in "ab"]
    graph = graph_of([asset(f"{server}/{name}.s.t") for name in "ab"], [])
    nodes = json.loads(export.serialize(graph, "json", "full", role_sets))["nodes"]
    assert [node["name"] for node in nodes].count("readers") == roles


def test_a_source_that_is_only_a_scheme_is_drawn():
    local = asset("file:///data/orders.csv", source="file://")
    assert ">file://</text>" in export.serialize(graph_of([local], []), "svg", "full")


def test_a_part_is_an_assets_lineage(company, cli):
    part = ("--catalog", company.url, MODEL, "--upstream", "--depth", 1)
    assert json.loads(cli.ok("export", *part)) == cli.json("lineage", *part)
    assert set(read_gml(cli.ok("export", *part, "--format", "gml"))[0]) == {MODEL, ORDERS, CUSTOMERS, NIGHTLY}
    assert cli("export", "--catalog", company.url, "--depth", 1).code == 2
    assert cli("export", "--catalog", company.url, "app://no/such").code == 1


@pytest.mark.parametrize("part", [(), (ORDERS,)])
def test_too_large_a_drawing_is_refused_and_other_formats_are_not(company, cli, monkeypatch, part):
    monkeypatch.setattr(layout, "MAX_NODES", 4)
    refused = cli("export", "--catalog", company.url, *part, "--format", "html")
    assert (refused.code, refused.out) == (1, "")
    assert "more than 4 nodes" in refused.err
    assert "smaller depth" in refused.err
    assert len(read_dot(cli.ok("export", "--catalog", company.url, *part, "--format", "dot"))[0]) > 4


def test_a_graph_that_was_cut_off_says_so():
    graph = fan_out(1).model_copy(update={"truncated": True})
    assert networkx.parse_gml(export.serialize(graph, "gml")).graph["truncated"] == 1
    read = pygraphviz.AGraph(string=export.serialize(graph, "dot"))
    assert read.graph_attr["truncated"] == "true"
