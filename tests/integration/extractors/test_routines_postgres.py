"""Values that PostgreSQL's routines move. Each case also runs, and what then arrives must be among what was traced."""

import pytest

from headwater import extract
from tests.support.extractors.databases import flows, read_as_production
from tests.support.extractors.running import run

pytestmark = pytest.mark.servers

SHOP = "postgres://db:5432/shop.public"
TABLES = """
create table src (id int primary key, a text, b text); create table other (id int, c text);
create table dst (id int primary key, x text, y text);
insert into src values (1, '<src.a>', '<src.b>'); insert into other values (1, '<other.c>');
"""
A_TO_X = "src.a -> dst.x"
BOTH = f"{A_TO_X}, src.b -> dst.y"
INSERT = "insert into src values (2, '<src.a>', '<src.b>');"


def plpgsql(body, head="run() returns void"):
    return f"create function {head} language plpgsql as $body$ {body} $body$;"


def sql(body, head="run() returns void"):
    return f"create function {head} language sql as $body$ {body} $body$;"


def trigger(body, when="after insert on src for each row", arguments=""):
    function = plpgsql(f"begin {body} end", "fire() returns trigger")
    return f"{function} create trigger t {when} execute function fire({arguments});"


def read(postgres, script):
    database = postgres.create_database()
    postgres.client("psql", "--set=ON_ERROR_STOP=1", database, stdin=TABLES + script)
    return database, read_as_production("postgres", postgres, database)


CALLED = {
    "a SQL body": (sql("insert into dst (y, id, x) select b, id, upper(a) from src"), BOTH),
    "BEGIN ATOMIC": (
        "create function run(k int = 1) returns void begin atomic insert into dst select * from src where id = k; end;",
        BOTH,
    ),
    "a variable that is used twice": (
        plpgsql("""declare v text; begin select a into v from src; insert into dst (id, x) values (1, v);
            select b from src into strict v; update dst set y = v; end"""),
        BOTH,
    ),
    "a loop over records": (
        plpgsql("""declare r record; begin for r in select * from src loop
            insert into dst values (r.id, r.a, r.b); end loop; end"""),
        BOTH,
    ),
    "a value from the round before": (
        plpgsql("""declare p text; q text; begin <<again>> for i in reverse 3..1 by 1 loop
            insert into dst (id, x) values (i, q); q := p; select a into p from src; continue again when i > 5;
            end loop again; end"""),
        A_TO_X,
    ),
    "cursors": (
        plpgsql("""declare one no scroll cursor (k int) for select a from src where id = k; two refcursor; v text;
            begin for r in one(k := 1) loop insert into dst (id, x) values (1, r.a); end loop;
            open two for select id, b from src; fetch next from two into found, v;
            close two; update dst set y = v; end"""),
        BOTH,
    ),
    "%ROWTYPE and %TYPE": (
        plpgsql("""declare r src%rowtype; d public.dst; v src.a%type not null := ''; begin select * into r from src;
            v = r.a; d.id := 1; d.x := v; d.y := r.b; insert into dst values (d.*); end"""),
        BOTH,
    ),
    "branches, a handler and an inner block": (
        plpgsql("""declare v text; begin case when random() < 2 then select a into v from src; else v := 'x'; end case;
            declare v text := (select c from other); begin /* a /* nested; */ comment */ null; end;
            begin insert into dst (id, x) values (1, v); select b into v from src; raise exception 'no %', v;
            exception when others then insert into dst (id, y) values (2, v); end; end"""),
        f"{BOTH}, src.a -> dst.y",
    ),
    "a variable that an inner block hides": (
        plpgsql("""<<top>> declare v text := (select a from src); w text; begin
            declare v text := (select c from other); w text; begin top.w := top.v; w := v; end;
            insert into dst values (1, w); end"""),
        A_TO_X,
    ),
    "RETURNING and a CTE that writes": (
        sql("""with gone as (delete from only src s using other o where o.id = s.id returning s.*, o.c)
            insert into dst overriding system value select id, a, c from gone"""),
        f"{A_TO_X}, other.c -> dst.y",
    ),
    "ON CONFLICT": (
        "insert into dst values (1);"
        + sql("""insert into dst as d (id, x) select id, a from src
            on conflict (id) do update set y = excluded.x where d.y is null"""),
        f"{A_TO_X}, src.a -> dst.y",
    ),
    "UPDATE of several columns": (
        "insert into dst values (1);" + sql("update dst d set (x, y) = (select a, b from src where src.id = d.id)"),
        BOTH,
    ),
    "MERGE": (
        sql("""merge into dst d using (select * from src) s on s.id = d.id when matched and s.a = '' then delete
            when matched then update set y = s.b when not matched then insert (id, x) values (id, a)"""),
        BOTH,
    ),
    "temporary tables": (
        plpgsql("""begin create temp table one on commit drop as select id, a from src;
            create temporary table if not exists two (k int, v text, primary key (k));
            insert into two select id, b from src;
            insert into dst select id, a, v from one join pg_temp.two on k = id; drop table two; end"""),
        BOTH,
    ),
    "calls, by name and with a default": (
        sql("insert into dst values (1, p, q)", "put(p text, q text, r text = '') returns void")
        + plpgsql("begin perform put(q => b, p => a) from src; end"),
        BOTH,
    ),
    "a function is traced anew for each call": (
        sql("select lower($1)", "low(text) returns text") + sql("insert into dst select id, low(a), low(b) from src"),
        BOTH,
    ),
    "overloads on row types": (
        sql("select $1.a", "pick(src) returns text")
        + sql("select (o).c", "pick(o other) returns text")
        + sql("insert into dst select s.id, pick(s), o.pick from src s, other o"),
        f"{A_TO_X}, other.c -> dst.y",
    ),
    "rows through a cast and a UNION": (
        sql("""insert into dst select distinct (r).id, (r).a, (r).b
            from (select s::src as r from src s union all select row(s.*)::src from src s) u"""),
        BOTH,
    ),
    "a procedure's outputs": (
        "create procedure get(out p text, inout q text) language plpgsql"
        " as $$ begin select a, b into p, q from src; end $$;"
        + plpgsql("declare v text; w text; begin call get(v, w); insert into dst values (1, v, w); end"),
        BOTH,
    ),
    "RETURN QUERY and RETURN NEXT": (
        plpgsql(
            "begin return query select 1, a, null from src; k := 2; select b into q from src; return next; end",
            "pairs() returns table (k int, p text, q text)",
        )
        + sql("insert into dst select * from pairs()"),
        BOTH,
    ),
    "recursion": (
        plpgsql(
            "begin if n = 0 then return p; end if; return swap(n - 1, q, p); end",
            "swap(n int, p text, q text) returns text",
        )
        + sql("insert into dst (id, x) select id, swap(1, a, b) from src"),
        f"{A_TO_X}, src.b -> dst.x",
    ),
    "its own search path": (
        "create schema old; create table old.src as select 1 as id, '<old.src.a>' as a;"
        + sql("insert into dst (id, x) select id, a from src", "run() returns void set search_path = old, public"),
        "old.src.a -> dst.x",
    ),
    "dynamic SQL whose text is known": (
        plpgsql("""declare t text := 'dst'; r src; q text; begin select * into r from src;
            q := format('insert into %I (id, x) values (%s, %L)', t, 1, r.a); execute q;
            execute 'update ' || quote_ident(t) || ' set y = $1' using r.b; end"""),
        BOTH,
    ),
    "a temporary table that another call made": (
        plpgsql("begin create temp table kept as select id, a from src; end", "start() returns void")
        + plpgsql("begin insert into dst select * from kept; end")
        + "select start();",
        A_TO_X,
    ),
    "a write to a view": (
        "create view v as select id, x as p from dst;" + sql("insert into v select id, a from src"),
        A_TO_X,
    ),
}
FIRED = {
    "NEW": (trigger("insert into dst select new.*; return null;") + INSERT, BOTH),
    "a choice between OLD and NEW": (
        trigger(
            "declare r record := coalesce(new, old); begin insert into dst values (r.id, r.a, r.b); end; return null;"
        )
        + INSERT,
        BOTH,
    ),
    "transition tables": (
        trigger(
            "insert into dst select id, a, b from added; return null;",
            "after insert on src referencing new table as added for each statement",
        )
        + INSERT,
        BOTH,
    ),
    "one function on two tables": (
        trigger("""if tg_table_name = 'src' and TG_OP in ('INSERT', 'UPDATE') then
            insert into dst (id, x) values (new.id, new.a); return new; end if;
            execute format('insert into %I (id, y) values (($1).id, ($1).c)', tg_argv[0]) using new; return new;""")
        + "create trigger u after insert on other for each row execute function fire('dst');"
        + f"{INSERT} insert into other values (3, '<other.c>');",
        f"{A_TO_X}, other.c -> dst.y",
    ),
    "BEFORE": (
        trigger("new.y := new.x; select c into new.x from other; return new;", "before insert on dst for each row")
        + "insert into dst values (1, 'x');",
        "dst.x -> dst.y, other.c -> dst.x",
    ),
    "INSTEAD OF": (
        "create view v as select id, a as p from src;"
        + trigger("insert into dst values (new.id, new.p); return new;", "instead of update on v for each row")
        + "update v set id = 5;",
        "v.p -> dst.x",
    ),
    "a partition": (
        "create table whole (id int, p text) partition by list (id); create table part partition of whole default;"
        + trigger("insert into dst values (new.id, new.p); return new;", "after insert on part for each row")
        + "insert into whole values (1, '<whole.p>');",
        "whole.p -> dst.x",
    ),
    "a rule": (
        """create rule r as on insert to src where new.a <> '' do also
        (insert into dst (id, x) values (new.id, new.a); update dst set y = new.b);"""
        + INSERT,
        BOTH,
    ),
    "a default": (
        sql("select max(a) from src", "newest() returns text")
        + "alter table dst alter x set default newest(); insert into dst values (1);",
        A_TO_X,
    ),
    "inheritance": (
        "create table kid (z text) inherits (dst); insert into kid values (1, '<kid.x>', '<kid.y>');",
        "kid.x -> dst.x, kid.y -> dst.y",
    ),
}
CASES = {name: (f"{script} select run();", expected) for name, (script, expected) in CALLED.items()} | FIRED


@pytest.mark.parametrize(("script", "expected"), CASES.values(), ids=CASES)
def test_values_flow_where_the_server_moves_them(postgres, script, expected):
    database, found = read(postgres, script)
    traced = {flow.replace("postgres://db:5432/shop.", "") for flow in flows(found, SHOP)}
    assert {flow for flow in traced if flow.endswith((" dst.x", " dst.y"))} == set(expected.split(", "))
    assert (found.notes, found.declaration.broken_references) == ([], [])
    assert not any(edge.untraced_columns for edge in found.declaration.edges)

    query = """select lower(m[1]) || ' -> dst.' || key from dst, json_each_text(to_json(dst)),
        regexp_matches(value, '<(.*?)>', 'g') m"""
    arrived = set(postgres.client("psql", "-At", database, "-c", query).splitlines())
    steps = [flow.split(" -> ") for flow in traced]
    assert (
        set()
        < arrived
        <= traced | {f"{start} -> {end}" for start, via in steps for next_, end in steps if via == next_}
    )


def dependents(found, table):
    (asset,) = (asset for asset in found.declaration.assets if asset.uri == f"{SHOP}.{table}")
    return {dependent.name: dependent for dependent in asset.dependents}


def edge(found, from_, to):
    (one,) = (one for one in found.declaration.edges if (one.from_, one.to) == (f"{SHOP}.{from_}", f"{SHOP}.{to}"))
    return one


def test_a_view_is_followed_into_functions_aggregates_and_operators(postgres):
    _, found = read(
        postgres,
        sql("select a from src where id = k", "a_of(k int) returns text")
        + sql("select * from src", "everything() returns setof src")
        + sql("select $1 || (select b from src)", "step(text, text) returns text")
        + sql("select $1 in (select a from src)", "is_known(text, text) returns bool")
        + """create aggregate glue(text) (sfunc = step, stype = text);
        create operator ?! (function = is_known, leftarg = text, rightarg = text);
        create view scalar as select a_of(id) as v from other; create view whole as select e.b as v from everything() e;
        create view glued as select glue(c) as v from other; create view tested as select c ?! c as v from other;""",
    )
    assert flows(found, SHOP) == {
        *("src.a -> scalar.v", "src.b -> whole.v", "src.b -> glued.v", "other.c -> glued.v", "other.c -> tested.v")
    }
    assert [(one.from_, one.to) for one in edge(found, "other", "scalar").indirect_columns] == [("id", "v")]
    assert edge(found, "src", "tested").untraced_columns == ["v"]


def test_a_triggers_conditions_and_arguments_count(postgres):
    _, found = read(
        postgres,
        trigger(
            "insert into dst (id) values (1); return null;", "after update of a on src for each row when (new.b > '')"
        )
        + """create table doc (title text, body text, words tsvector); create trigger w before insert on doc
        for each row execute function tsvector_update_trigger(words, 'pg_catalog.english', title, body);""",
    )
    filters = [(one.from_, one.transformation) for one in edge(found, "src", "dst").indirect_columns]
    assert filters == [(name, "filter in trigger t on public.src") for name in "ab"]
    assert flows(found, SHOP) == {"doc.title -> doc.words", "doc.body -> doc.words"}


def test_a_policy_filters_its_table(postgres):
    _, found = read(postgres, "create policy own on src using (exists (select from other o where o.c = src.a));")
    assert [(one.from_, one.to) for one in edge(found, "other", "src").indirect_columns] == [("c", None)]
    assert dependents(found, "other")["policy own on public.src"].columns == ["c"]


def test_what_cannot_be_traced_may_use_what_it_names(postgres):
    body = "begin execute 'insert into dst (x) select a from src where ' || test; end"
    leak = "execute format('insert into %I select ($1).*', 'log_' || new.id) using new; return new;"
    _, found = read(
        postgres, plpgsql(body, "run(test text) returns void") + trigger(leak, "after insert on other for each row")
    )
    (user,) = dependents(found, "src").values()
    assert (user.name, user.possible, user.columns) == ("function public.run(text)", True, ["a"])
    assert (edge(found, "src", "dst").possible, edge(found, "src", "dst").untraced_columns) == (True, ["*"])
    assert "Function public.run(text) may use whatever it names: it puts SQL together as it runs." in found.notes
    assert [asset.uri for asset in found.declaration.assets if asset.gaps] == [f"{SHOP}.other"]


def test_a_server_that_hides_its_code_is_scanned_with_a_gap(postgres, monkeypatch):
    database, _ = read(postgres, "revoke select on pg_proc from public;")
    postgres.client("createuser", database)
    monkeypatch.setenv("HEADWATER_SCAN_USERNAME", database)
    found = run(extract.postgres(uri=f"postgres://127.0.0.1:{postgres.port}/{database}"))
    postgres.client("dropuser", database)
    gap = "The user may not list the database's routines, which may use any table."
    assert [asset.gaps for asset in found.declaration.assets] == [[gap]] * 3


def test_a_security_definer_has_its_callers_on_all_that_it_reaches(postgres):
    _, found = read(
        postgres,
        sql("select a from src", "inner_one() returns text")
        + sql("select inner_one()", "peek() returns text security definer")
        + sql("select * from other", "dump() returns setof other security definer"),
    )
    peek = dependents(found, "src")["function public.peek()"]
    assert (peek.runs_as, peek.callers, peek.columns, peek.possible) == ("postgres", ["PUBLIC"], ["a"], False)
    assert dependents(found, "other")["function public.dump()"].possible


@pytest.mark.parametrize(
    ("body", "missing"),
    [
        ("perform gone from src, other", {("src", "gone"), ("other", "gone")}),
        ("perform s.gone from (select * from src) s, other", {("src", "gone")}),
        ("perform from src join other using (gone)", {("src", "gone"), ("other", "gone")}),
        ("declare r record; begin select * into r from src; raise notice '%', r.gone; end", {("src", "gone")}),
        ("declare v src.gone%type; begin end", {("src", "gone")}),
        ("update dst set gone = 1", {("dst", "gone")}),
        ("perform from gone", {("gone", None)}),
        ("insert into other values (1, 2, 3)", {("other", None)}),
        ("insert into other select * from src", {("other", None), ("src", None)}),
        ("perform * from src union select * from other", {("other", None), ("src", None)}),
    ],
)
def test_a_name_that_is_not_there_is_a_broken_reference(postgres, body, missing):
    _, found = read(postgres, "set check_function_bodies = off;" + plpgsql(f"begin {body}; end"))
    certain = (one for one in found.declaration.broken_references if not one.possible)
    assert {(one.asset.removeprefix(f"{SHOP}."), one.column) for one in certain} == missing
