"""Changes that drop no name, and yet break a routine. The server confirms each verdict."""

import contextlib
import json

import psycopg2
import pytest

from tests.support.manifests import lineage_link, workspace

pytestmark = pytest.mark.servers

BOARD = "metabase://bi/revenue"
SHOP = "postgres://db:5432/shop.public"
TABLES = """
create table t (id int primary key, a text, n int); create table u (t_id int, c text);
create table log (id int, x text, at date not null default now()); insert into t values (1, 'a', 1);
"""


def function(body, name="f()", returns="void", declare="", first=""):
    return f"""create or replace function {name} returns {returns} language plpgsql set search_path from current
    as $$ {first} declare {declare} begin {body}; end $$;"""


def helper(name="g(k int)", returns="int", query="select n from t"):
    return f"create function {name} returns {returns} language sql set search_path from current as $$ {query} $$;"


JOINS = function("perform a from t join u on t_id = id")
LOGS = function("insert into log (id) select n from t")
UPSERTS = function("insert into t values (1) on conflict (id) do nothing")
RETURNS = function("return query select n from t", returns="table (k int)")
CALLS = helper() + function("perform g(k => n) from t")
STAMP = function("new.a := 'x'; return new", "stamp()", "trigger")
WIDEN = "alter table t alter n type bigint;"
REQUIRE = "alter table log add who text not null;"

# The routines, the change, and a part of what the report says.
BREAKING = [
    (JOINS, "alter table u add a text", "names a, which more than one of its tables has"),
    (JOINS, "alter table u rename c to a", "names a, which more than one of its tables has"),
    (function("perform s from t", declare="s text;"), "alter table t add s text", "both a variable and a column"),
    (
        helper("g(k int)", "bigint", "select count(*) from t where id = k") + function("perform 1 / g(1)"),
        "alter table t add k int",
        "names k, which now means this column",
    ),
    (LOGS, REQUIRE, "inserts no who, which is NOT NULL"),
    (LOGS, "alter table log alter x set not null", "inserts no x, which is NOT NULL"),
    (LOGS, "alter table log alter at drop default", "inserts no at, which is NOT NULL"),
    (UPSERTS, "alter table t drop constraint t_pkey, add primary key (id, n)", "needs the key (id)"),
    (
        function("insert into t values (1) on conflict on constraint t_pkey do nothing"),
        "alter table t rename constraint t_pkey to other",
        "needs the key t_pkey",
    ),
    (RETURNS, WIDEN, "returns n, which is bigint, as integer"),
    (CALLS, WIDEN, "passes n, which is bigint, to g, which takes integer"),
    (
        "create table h (like t);" + function("insert into h select * from t"),
        "alter table t alter n type text",
        "puts n, which is text, into n, which is integer",
    ),
    (CALLS, helper("g(k int, more int default 0)"), "calls g with arguments that fit more than one"),
    (CALLS, "drop function g;" + helper("g(j int)"), "calls g with arguments that it does not take"),
    (
        helper() + function("perform g(1)"),
        "drop function g;" + helper("g(k uuid)"),
        "has other types or another schema now",
    ),
    (
        helper("g()", "table (k int)") + function("select * into r from g(); perform r.k", declare="r record;"),
        "drop function g;" + helper("g()", "table (j int)"),
        "names k, which its row does not have",
    ),
    ("create sequence s;" + function("perform nextval('s') from t"), "drop sequence s", "the sequence s, which does"),
    (
        "create type mood as enum ('ok');" + function("perform 'ok'::mood from t"),
        "alter type mood rename to temper",
        "the type mood, which does",
    ),
    (function("truncate u"), "alter table u rename to w; create view u as select * from w", "truncates u, which is a"),
    (
        "create materialized view m as select id from t; create unique index i on m (id);"
        + function("refresh materialized view concurrently m"),
        "drop index i",
        "needs a unique index",
    ),
    (
        function("update log set x = a from t"),
        "alter table log drop x, add x text generated always as (id::text) stored",
        "writes x, which is generated",
    ),
    (function("perform x.a from unnest(r) x", "f(r t[] default '{}')"), "alter table t drop a", "Column dropped"),
    (function("perform (r[1]).a", "f(r t[] default '{}')"), "alter table t rename a to z", "Renamed to z"),
    (
        "create table p (id int) partition by list (id); create table first partition of p default;"
        + function("perform 1 from first, t"),
        "drop table first",
        "the table first, which does not exist",
    ),
    (LOGS, function("insert into logg (id) select n from t"), "the table logg, which does not exist"),
    (helper("newest()") + LOGS, function("perform neweest() from t"), "calls neweest, which does not exist"),
    (function("perform 1 / count(to_jsonb(t) ->> 'a') from t"), "alter table t drop a", "Column dropped"),
    (
        STAMP
        + "create trigger s before insert on t for each row execute function stamp();"
        + function("insert into u values (1)"),
        "create trigger s before insert on u for each row execute function stamp()",
        "names a, which",
    ),
]
HARMLESS = [
    (JOINS, "alter table u add a text;" + function("perform t.a from t join u on t_id = id")),
    (function("perform a from t join t other using (a)"), "alter table t add b text"),
    (
        function("perform s from t", declare="s text;", first="#variable_conflict use_variable"),
        "alter table t add s int",
    ),
    (function("insert into log (x) values (s)", declare="s text;"), "alter table log add s text"),
    (LOGS, "alter table log add who text not null default '', add k int generated always as identity"),
    (LOGS, REQUIRE + function("insert into log (who) values ('me')")),
    (
        LOGS,
        REQUIRE
        + function("new.who := 'me'; return new", "fill()", "trigger")
        + "create trigger s before insert on log for each row execute function fill()",
    ),
    (UPSERTS, "create unique index on t (n)"),
    (LOGS, WIDEN),
    (LOGS, function("perform normalize(a, nfc), text(n), xmlelement(name b, xmlattributes(a as c)) from t")),
    (RETURNS, WIDEN + "drop function f;" + RETURNS.replace("k int", "k bigint")),
    (function("select n into v from t; return query select v", "f()", "setof int", "v int;"), WIDEN),
    (CALLS, WIDEN + "drop function g;" + helper("g(k bigint, more int default 0)", "bigint")),
    (
        LOGS + function("insert into log (at) select a from t; perform id from t, log", "faulty()"),
        "alter table t add b int",
    ),
    (LOGS, function("insert into jobs.queue select n from t; perform jobs.add(1); perform unheard_of()", "g()")),
    (LOGS, function("create temp table w (id int) on commit drop; alter table w add z int; perform z from w, t")),
]


def in_schemas(scripts):
    return "".join(
        f"create schema if not exists c{at}; set search_path = c{at}; {one};" for at, one in enumerate(scripts)
    )


def judged(service, postgres, cases):
    """For each case, in a schema of its own: whether f() now fails, and the changes that fail the check."""
    before, change = in_schemas(TABLES + case[0] for case in cases), in_schemas(case[1] for case in cases)
    service.merge(before)
    failing = [one for one in service.report(change)["changes"].values() if one["consumed"]]
    failing = [one for one in failing if one["breaking"] or one["unverified"]]
    url = postgres.url(postgres.create_database())

    def fails(sql, *, keep=False):
        """In a new session, which has no plans of the functions."""
        with contextlib.closing(psycopg2.connect(url)) as connection:
            connection.autocommit = keep
            try:
                connection.cursor().execute(sql)
            except psycopg2.Error:
                return True
            return False

    calls = [f"select c{at}.f()" for at in range(len(cases))]
    assert not fails(before, keep=True)
    assert not any(map(fails, calls))
    assert not fails(change, keep=True)
    return [
        (fails(call), " ".join(one["message"] for one in failing if f".c{at}." in one["asset"]))
        for at, call in enumerate(calls)
    ]


def test_what_the_server_refuses_fails_the_check(service, postgres):
    found = judged(service, postgres, BREAKING)
    assert [(fails, said in text or text) for (*_, said), (fails, text) in zip(BREAKING, found, strict=True)] == [
        (True, True)
    ] * len(BREAKING)


def test_what_still_runs_passes(service, postgres):
    assert judged(service, postgres, HARMLESS) == [(False, "")] * len(HARMLESS)


def test_the_readers_of_a_view_are_hit_with_the_routine_that_it_calls(service, apply):
    first = function("return (select upper(a) from t join u on t_id = id)", "first()", "text")
    service.merge(TABLES + first + function("return first()", returns="text") + "create view v as select f() as x;")
    assert apply(workspace(), lineage_link(f"{SHOP}.v", BOARD)).code == 0
    for change, passes in [
        ("alter table u add a text", False),
        ("alter table t alter a type int using 1", False),
        ("drop function first", False),
        (first.replace("upper", "lower"), True),
    ]:
        report = service.report(change)
        assert report["passed"] == passes
        assert BOARD in {hit["uri"] for one in report["changes"].values() for hit in one["hits"]}, change


def test_the_readers_of_a_table_that_a_trigger_fills(service, apply):
    def logging(column):
        return function(f"insert into log (x) values (new.{column}); return new", "logs()", "trigger")

    service.merge(f"""{TABLES} {logging("a")} create table audit (doc jsonb); alter table t add b text;
        {function("insert into audit values (to_jsonb(new)); return new", "audits()", "trigger")}
        {function("new.b := coalesce(new.b, new.n::text); return new", "syncs()", "trigger")}
        create trigger logs after insert on t for each row execute function logs();
        create trigger syncs before insert on t for each row execute function syncs();
        create trigger audits after insert on u for each row execute function audits();
        create view v as select x, doc ->> 'c' as c from log, audit;
    """)
    of_b = lineage_link(f"{SHOP}.t", BOARD, "b", columns=[{"from": "b", "to": "b"}])
    of_x = lineage_link(f"{SHOP}.log", BOARD, "x", columns=[{"from": "x", "to": "x"}])
    assert apply(workspace(), lineage_link(f"{SHOP}.v", f"{BOARD}0"), of_b, of_x).code == 0
    for change, passes, boards in [
        ("alter table t rename a to z", False, {BOARD, f"{BOARD}0"}),
        ("alter table t rename a to z;" + logging("z"), True, set()),
        ("alter table t drop a;" + function("return new", "logs()", "trigger"), False, {BOARD, f"{BOARD}0"}),
        ("alter table u rename c to z", False, {f"{BOARD}0"}),
        ("drop function syncs cascade; alter table t drop n", True, {BOARD}),
    ]:
        report = service.report(change)
        hits = {hit["uri"] for one in report["changes"].values() for hit in one["hits"]}
        assert (report["passed"], {uri for uri in hits if uri.startswith(BOARD)}) == (passes, boards), change


def test_in_mysql(cli, mysql):
    database = mysql.create_database()
    where = ["mysql", "--host", "db", "--db", "shop", "--proxy-host", "127.0.0.1", "--proxy-port", mysql.port]
    where += ["--proxy-db", database]
    mysql.sql(
        """create table t (id int, a text); create table u (t_id int); create table log (id int);
        create trigger logs after insert on t for each row insert into log (id) values (new.id);
        create procedure joins() select a from t join u on t_id = id;
        create function uno() returns int deterministic return 1; create view v as select uno() as x;""",
        database,
    )
    cli.ok("register", *where)
    mysql.sql(
        """alter table log add who int not null, add n serial, add kind enum('a') not null;
        alter table u add a text; drop function uno;""",
        database,
    )
    report = json.loads(cli("check", *where, "--fail-on", "consumed", "-o", "json").out)
    assert {one["id"]: one["dependents"] for one in report["changes"] if one["consumed"]} == {
        "column-added:log.who": ["trigger logs on t"],
        "column-added:u.a": ["procedure joins"],
        "columns-unknown:v": [],
    }
