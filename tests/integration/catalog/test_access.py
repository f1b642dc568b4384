import pytest

from headwater import NotFoundError
from tests.support.access import ask
from tests.support.catalog import ORDERS, declarer, link, proxy, scan, schema

SHOP = "postgres://db:5432/shop"


def grant(principal, *privileges, **more):
    return {"principal": principal, "privileges": privileges or ["read"], **more}


def roles(uri=SHOP, **members):
    listed = [{"name": name, "members": [{"name": member} for member in names]} for name, names in members.items()]
    return [{"uri": uri, "roles": listed}]


def paths(report):
    return [(row.principal, row.path) for row in report.access]


def test_no_statement_is_unknown_and_an_empty_list_is_nobody(catalog):
    catalog.describe(declarer("orders"))
    catalog.describe(declarer("note", "privacy", annotates=True), grants=[])
    assert ask(catalog).unknown == [ORDERS]
    assert not ask(catalog).complete
    catalog.describe(proxy(), grants=[])
    assert ask(catalog).unknown == []
    assert ask(catalog).from_migrations == [ORDERS]
    assert not ask(catalog).complete
    catalog.describe(declarer("orders"), grants=[])
    assert ask(catalog).access == []
    assert ask(catalog).complete


def test_roles_merge_follow_aliases_and_retract(catalog):
    catalog.describe(declarer("orders"), grants=[grant("analysts")])
    assert [unknown.principal for unknown in ask(catalog).unknown_members] == ["analysts"]
    catalog.declare(scan(), role_sets=roles("postgres://pooler/shop", analysts=["team"], team=[]))
    catalog.declare(proxy("hr", "hr"), role_sets=roles("postgres://db/hr", team=["ann", "analysts"]))
    catalog.declare(proxy("far"), role_sets=roles("postgres://db2/shop", analysts=["stranger"]))
    source = declarer("db", kind="Source")
    catalog.declare(source, sources=[{"uri": SHOP, "aliases": ["postgres://pooler/shop"]}])
    assert [(row.principal, row.path, row.origins) for row in ask(catalog).access] == [
        ("analysts", "grant", ["declared"]),
        ("ann", "member of team > member of analysts > grant", ["declared", "derived", "observed"]),
        ("team", "member of analysts > grant", ["declared", "observed"]),
    ]
    catalog.retract(proxy("hr", "hr"))
    assert len(ask(catalog).access) == 2
    assert ask(catalog).complete
    catalog.retract(source)
    assert paths(ask(catalog)) == [("analysts", "grant")]


def test_another_workspace_can_add_but_not_hide(catalog):
    view = f"{SHOP}.public.recent"
    assets = [{"uri": ORDERS, "grants": [grant("ann")]}, {"uri": view, "subType": "View", "grants": [grant("bob")]}]
    catalog.declare(proxy(), assets=assets, edges=[{"from": ORDERS, "to": view}])
    other = proxy("db", "other")
    theirs = [
        {"uri": ORDERS, "grants": [grant("ann", deny=True), grant("eve")]},
        {"uri": view, "subType": "Table", "grants": [], "security": {"invoker": True}},
    ]
    catalog.declare(other, assets=theirs)
    assert [(row.principal, row.declarers, row.notes) for row in ask(catalog).access] == [
        ("ann", [proxy().key], [f"{other.key} denies ann read"]),
        ("eve", [other.key], []),
        ("bob", [proxy().key], []),
    ]


def test_a_denial_takes_away_its_own_workspaces_grant(catalog):
    catalog.describe(declarer("orders"), grants=[grant("all"), grant("temps", deny=True, columns=["Email"])])
    catalog.declare(declarer("db", kind="Source"), role_sets=roles(all=["ann", "bob"], temps=["bob"]))
    catalog.declare(declarer("db", "other", kind="Source"), role_sets=roles(temps=["ann"]))
    assert [row.principal for row in ask(catalog, column="email").access] == ["all", "ann"]
    assert [row.principal for row in ask(catalog, column="id").access] == ["all", "ann", "bob"]


def test_downstream_follows_values_and_marks_what_is_only_possible(catalog):
    copy, filtered, vague, job = (f"dw://x/{name}" for name in ("copy", "filtered", "vague", "job"))
    assets = [{"uri": ORDERS, "grants": [], "schema": schema("email", "id", complete=True)}]
    assets += [{"uri": job, "type": "Pipeline"}]
    assets += [
        {"uri": uri, "grants": [grant("reader"), grant("narrow", columns=["id"]), grant("writer", "update")]}
        for uri in (copy, filtered, vague)
    ]
    edges = [
        {"from": ORDERS, "to": copy, "columns": [{"from": "email", "to": "mail"}]},
        {"from": ORDERS, "to": filtered, "indirectColumns": [{"from": "email"}]},
    ]
    catalog.declare(proxy(), assets=assets, edges=edges)
    catalog.connect(link(), (ORDERS, job), (job, copy), (copy, vague), (vague, "bi://x/board"), (vague, copy + "2"))

    assert ask(catalog, column="email").access == []
    report = ask(catalog, column="EMAIL", downstream=True)
    assert [(row.principal, row.uri, row.columns, row.certain) for row in report.access] == [
        ("reader", copy, ["mail"], True),
        ("narrow", vague, ["id"], False),
        ("reader", vague, [], False),
    ]
    assert report.unknown == ["bi://x/board", copy + "2"]
    changing = ask(catalog, column="email", downstream=True, write=True)
    assert [(row.principal, row.uri) for row in changing.access] == [("writer", copy), ("writer", vague)]
    cut = ask(catalog, downstream=True, limit=2)
    assert len(cut.access) == 2
    assert cut.truncated
    assert not cut.complete
    with pytest.raises(NotFoundError, match="no column mial"):
        ask(catalog, column="mial")


def test_an_untraced_column_is_possible_beside_a_certain_one(catalog):
    view = {"uri": f"{ORDERS}_view", "subType": "View", "grants": [grant("ann")]}
    edge = {"from": ORDERS, "to": view["uri"], "columns": [{"from": "id", "to": "id"}], "untracedColumns": ["blob"]}
    catalog.declare(proxy(), assets=[view], edges=[edge])
    assert [(row.columns, row.certain) for row in ask(catalog, column="id").access] == [
        (["id"], True),
        (["blob"], False),
    ]


def test_a_change_in_grants_is_history_and_not_drift(catalog):
    catalog.describe(declarer("orders"), grants=[grant("bob")])
    catalog.describe(proxy(), grants=[grant("ann")])
    catalog.describe(proxy(), grants=[grant("ann", "read", "update")])
    assert catalog.show().drift == []
    (difference,) = catalog.history()[0].differences
    assert (difference.path, difference.after) == (f"grants[ann, {proxy().key}].privileges", ["read", "update"])


def test_queries_do_not_grow_with_the_answer(catalog):
    def queries_for(count):
        views = [{"uri": f"{ORDERS}_{n}", "subType": "View", "grants": [grant("a")]} for n in range(count)]
        edges = [{"from": ORDERS, "to": view["uri"]} for view in views]
        catalog.declare(proxy(), assets=views, edges=edges, role_sets=roles(a=["b"]))
        with catalog.recording() as sent:
            assert len(ask(catalog).access) == 2 * count
        return len(sent)

    assert queries_for(1) == queries_for(40)


def test_a_declarers_gap_or_a_routine_with_unknown_callers_makes_it_incomplete(catalog):
    routine = {"name": "procedure mail", "columns": ["email"], "runsAs": "root"}
    catalog.describe(scan(), grants=[], schema=schema("email", "id", complete=True), dependents=[routine])
    assert ask(catalog, column="id").complete
    report = ask(catalog, column="email")
    assert not report.complete
    assert report.notes == [f"The procedure mail runs as root and uses {ORDERS}. Who may call it is not known."]
    catalog.describe(scan(), grants=[], gaps=["A migration was skipped."])
    assert (ask(catalog).complete, ask(catalog).notes) == (False, ["A migration was skipped."])
