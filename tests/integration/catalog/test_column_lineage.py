import msgspec
import pytest

from headwater import NotFoundError
from tests.support.catalog import ORDERS, declarer, edge, link, proxy, schema


@pytest.fixture
def trace(catalog):
    return catalog.column_lineage


def mark(part):
    return "" if part.certain else "?"


def assets(graph):
    """Such as b(q,r?), with a ? for what is only possible."""
    return [
        f"{asset.uri[2:]}{mark(asset)}({','.join(column.name + mark(column) for column in asset.path_columns)})"
        for asset in graph.assets
    ]


def edges(graph):
    return [
        f"{found.from_[2:]}-{found.to[2:]}{mark(found)}"
        + "".join(f" {mapping.from_}>{mapping.to}" for mapping in found.columns)
        + "".join(f" ~{mapping.from_}" for mapping in found.indirect_columns)
        for found in graph.edges
    ]


def test_only_what_is_on_the_columns_paths_is_in_the_graph(catalog, trace):
    stated = [
        edge("x:a", "x:b", "p>q", "o>q", "r>s", "p>sibling"),
        edge("x:b", "x:c", "q>t", "s>u"),
        edge("x:b", "x:elsewhere", "s>s"),
        edge("x:first", "x:a", "n>p"),
        edge("x:job", "x:b", type="Trigger"),
    ]
    catalog.declare(link(), edges=stated)
    assert assets(trace("x:b", "q")) == ["a(o,p)", "b(q)", "c(t)", "first(n)"]
    assert edges(trace("x:b", "q")) == ["a-b o>q p>q", "b-c q>t", "first-a n>p"]
    assert edges(trace("x:b", "q", "upstream", depth=1)) == ["a-b o>q p>q"]
    cut = trace("x:b", "q", "upstream", limit=1)
    assert edges(cut) == ["a-b o>q"]
    assert cut.truncated
    assert not trace("x:b", "q", limit=3).truncated


def test_joins_and_filters_are_shown_and_not_walked_through(catalog, trace):
    indirect = [{"from": "where"}, {"from": "rank", "to": "q"}, {"from": "other", "to": "s"}]
    stated = [
        edge("x:first", "x:a", "w>where"),
        edge("x:a", "x:b", "p>q", indirectColumns=indirect),
        edge("x:b", "x:c", "q>t"),
    ]
    catalog.declare(link(), edges=stated)
    graph = trace("x:b", "q", "upstream")
    assert edges(graph) == ["a-b p>q ~rank ~where"]
    assert [column.how for column in graph.assets[0].path_columns] == ["flows", "joins-or-filters", "joins-or-filters"]
    assert edges(trace("x:a", "rank", "downstream")) == ["a-b ~rank"]


def test_past_unknown_columns_the_path_is_possible_in_both_directions(catalog, trace):
    stated = [edge("x:a", "x:b", "p>q"), edge("x:b", "x:c"), edge("x:c", "x:d", "r>s", untracedColumns=["u"])]
    catalog.declare(link(), edges=stated)
    assert assets(trace("x:a", "p")) == ["a(p)", "b(q)", "c?()", "d?(s?,u?)"]
    assert edges(trace("x:d", "s")) == ["a-b? p>q", "b-c?", "c-d r>s"]
    assert assets(trace("x:d", "u")) == ["a?(p?)", "b?()", "c?()", "d(u)"]
    assert [found.untraced_columns for column in "su" for found in trace("x:d", column, depth=1).edges] == [[], ["u"]]


def test_a_direct_mapping_answers_for_a_pipeline_in_both_directions(catalog, trace):
    catalog.describe(declarer("job"), "x:job", type="Pipeline")
    catalog.declare(link(), edges=[edge("x:a", "x:job"), edge("x:job", "x:b"), edge("x:a", "x:b", "p>q", "r>s")])
    for graph in (trace("x:a", "p"), trace("x:b", "q"), trace("x:b", "q", depth=1)):
        assert (assets(graph), edges(graph)) == (["a(p)", "b(q)", "job()"], ["a-b p>q", "a-job", "job-b"])
        assert [step.through for step in graph.steps if step.far.column] == [["x:job"]]
    assert assets(trace("x:b", "constant")) == ["b(constant)"]

    catalog.connect(link("more"), ("x:other", "x:job"))
    assert edges(trace("x:b", "q")) == ["a-b p>q", "a-job", "job-b", "other-job?"]


def test_upstream_follows_cycles_patterns_case_and_nested_fields(catalog, trace):
    catalog.describe(proxy(), schema=schema("total", "address", complete=True))
    catalog.describe(declarer("one"), "x:raw.one")
    stated = [edge("x:raw.*", ORDERS, "t>TOTAL", "c>Address.city"), edge(ORDERS, "x:raw.one", "total>t")]
    catalog.declare(link(), edges=stated)
    steps = [(str(step.near), str(step.far)) for step in trace(ORDERS, "Total", "upstream").steps]
    assert steps == [(f"{ORDERS}.total", "x:raw.one.t"), ("x:raw.one.t", f"{ORDERS}.total")]
    assert assets(trace(ORDERS, "address", "upstream"))[1:] == ["raw.one(c)"]
    assert trace(ORDERS, "address.zip", "upstream").edges == []


def test_only_a_complete_schema_refuses_a_column_and_only_if_no_mapping_names_it(catalog, trace):
    catalog.describe(proxy(), schema=schema("email", complete=True))
    catalog.describe(declarer("partial"), "x:partial", schema=schema("email"))
    catalog.declare(link(), edges=[edge(ORDERS, "x:b", "dropped>q"), edge(ORDERS, "x:c")])
    with pytest.raises(NotFoundError, match=r"has no column emial\. Did you mean email\?"):
        trace(ORDERS, "emial")
    with pytest.raises(NotFoundError, match=r"has no column zzz\.$"):
        catalog.impact(ORDERS, "zzz")
    assert trace(ORDERS, "dropped", "upstream").edges == trace("x:partial", "emial").edges == []


def test_no_document_is_parsed_twice_and_width_costs_no_queries(catalog, trace, monkeypatch):
    def ask_everything():
        with catalog.recording() as sent:
            for ask in (
                lambda: trace("x:a", "p"),
                lambda: catalog.impact("x:a", "p"),
                lambda: catalog.lineage("x:a"),
                lambda: catalog.show("x:a"),
            ):
                parsed.clear()
                ask()
                assert len(parsed) == len(set(parsed)) > 0
        return len(sent)

    def declare_ring(width):
        middle = [f"x:m{n}" for n in range(width)]
        ring = [edge(*ends, "p>p") for uri in middle for ends in (("x:a", uri), (uri, "x:a"))]
        catalog.declare(proxy(), assets=[{"uri": uri} for uri in ("x:a", *middle)], edges=ring)

    parsed = []
    parse = msgspec.json.decode
    monkeypatch.setattr(msgspec.json, "decode", lambda text, type: parsed.append(text) or parse(text, type=type))
    declare_ring(1)
    narrow = ask_everything()
    declare_ring(30)
    assert ask_everything() == narrow
