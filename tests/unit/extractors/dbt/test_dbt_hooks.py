"""What hooks do, as far as their templates tell. The answers are model-labelled."""

import json

import pytest

from headwater import extract
from tests.support.extractors.dbt import DB, flows, model, node, source, write_project
from tests.support.extractors.running import run

MACROS = {
    "share": "{% macro share(table, role='bi') %} grant select on {{ table }} to {{ role }} {% endmacro %}",
    "run": "{% macro run() %}{% set sql %}analyze {{ this }}{% endset %}{% do run_query(sql) %}{% endmacro %}",
    "opaque": "{% macro opaque() %}{% do adapter.drop_relation(this) %}{% endmacro %}",
    "again": "{% macro again() %}{{ again() }}{{ again() }}{% endmacro %}",
}


@pytest.fixture
def found(tmp_path):
    def found(hook, *others, adapter="postgres", **config):
        a = model("a", "select 1 as id, 2 as x", config={"post-hook": [{"sql": hook}]} | config)
        nodes = [a, model("b", "select 1 as id, 2 as y"), source("raw"), *others]
        write_project(tmp_path, *nodes, adapter=adapter)
        file = tmp_path / "manifest.json"
        macros = {name: {"name": name, "package_name": "shop", "macro_sql": sql} for name, sql in MACROS.items()}
        file.write_text(json.dumps(json.loads(file.read_text()) | {"macros": macros}))
        return run(extract.dbt(file, target="prod", warehouse=f"{adapter}://db"))

    return found


def table_a(extraction):
    return next(asset for asset in extraction.declaration.assets if asset.uri.lower().endswith("/dw.s.a"))


@pytest.mark.parametrize(
    "hook",
    [
        "",
        "ANALYZE {{ this }}; vacuum {{ this.schema }}.{{ this.name }};",
        "-- drop table\ncreate unique index if not exists {{ this.name }}_id on {{ this }} (id)",
        "comment on table {{ this }} is 'drop; {{ invocation_id }}'",
        "alter table {{ this }} add primary key (id), owner to {{ var('owner') }}",
        "alter table {{ this }} drop constraint if exists k; alter table {{ this }} alter column id set not null",
        "insert into audit.runs values ('{{ this.name }}', now())",
        "drop table if exists scratch.t",
        "{% if target.name == 'prod' %} analyze {{ this }} {% else %} select 1 {% endif %}",
        "set local work_mem = '1GB'",
        "{{ run() }}",
    ],
)
def test_a_hook_that_alters_nothing_is_no_gap(found, hook):
    assert table_a(found(hook)).gaps == []


@pytest.mark.parametrize(
    ("hook", "gap"),
    [
        ("alter table {{ this }} add column z int", "may alter the columns"),
        ("analyze {{ this }}; alter table {{ this }} alter column x type text", "may alter the columns"),
        ("alter table {{ this }} rename to other", "may alter the columns"),
        ("alter table {{ this }} {{ var('change') }}", "could not be understood"),
        ("drop table {{ ref('b') }}", "could not be understood"),
        ("call tidy_up()", "could not be understood"),
        ("select tidy_up()", "could not be understood"),
        ("do $$ begin null; end $$", "could not be understood"),
        ("insert into {{ var('t') }} select * from {{ this }}", "could not be understood"),
        ("insert into nowhere select x from {{ this }}", "table nowhere is not known"),
        ("grant select on {{ this }} to {{ var('role') }}", "grants access"),
        ("grant reporters to ana", "could not be understood"),
        *(
            (hook, "could not be understood")
            for hook in ("{{ opaque() }}", "{{ again() }}", "{{ none() }}", "{% if", "'")
        ),
    ],
)
def test_any_other_hook_is_a_gap(found, caplog, hook, gap):
    [said] = table_a(found(hook)).gaps
    assert gap in said
    assert not caplog.records


@pytest.mark.parametrize(
    ("hook", "expected"),
    [
        ("insert into {{ ref('b') }} select id, x from {{ this }}", {"a.id > b.id", "a.x > b.y"}),
        ("with n as (select x from {{ this }}) insert into o.t (z) select x from n", {"a.x > t.z"}),
        ("create table o.t as select x as z from {{ this }}", {"a.x > t.z"}),
        ("update {{ this }} t set x = r.v from {{ source('raw', 'raw') }} r where r.id = t.id", {"raw.v > a.x"}),
        ("update {{ this }} set x = id", {"a.id > a.x"}),
        (
            "merge into {{ ref('b') }} b using {{ this }} a on a.id = b.id when matched then update set y = a.x "
            "when not matched then insert (id) values (a.id)",
            {"a.x > b.y", "a.id > b.id"},
        ),
    ],
)
def test_values_that_a_hook_moves(found, hook, expected):
    extraction = found(hook)
    assert flows(extraction.declaration.model_dump(by_alias=True)) == expected
    assert table_a(extraction).gaps == []


def test_a_delete_decides_rows_and_an_insert_by_position_is_untraced(found):
    hook = "delete from {{ this }} where id in (select y from {{ ref('b') }}); insert into o.t select x from {{ this }}"
    edges = {(edge.from_, edge.to[-3:]): edge for edge in found(hook).declaration.edges}
    assert [one.from_ for one in edges[f"{DB}b", "s.a"].indirect_columns] == ["y"]
    assert edges[f"{DB}a", "o.t"].untraced_columns == ["*"]


@pytest.mark.parametrize(
    ("hook", "settings", "expected"),
    [
        ("{{ share(this) }}", {}, {"bi": ["read"]}),
        (
            "{{ shop.share(this, role='\"Ops\"') }}",
            {"grants": {"+insert": "Ops"}},
            {"Ops": ["read"], "ops": ["insert"]},
        ),
        (
            "grant select, update on table {{ this }} to public, group a",
            {},
            {"PUBLIC": ["read", "update"], "a": ["read", "update"]},
        ),
        ("grant select on all tables in schema {{ this.schema }} to a", {}, {"a": ["read"]}),
        ("grant select on view {{ this }} to role bi", {"adapter": "snowflake"}, {"BI": ["read"]}),
        ("", {"grants": {"roles/bigquery.dataViewer": ["user:Ana@acme.io"]}}, {"user:Ana@acme.io": ["read"]}),
    ],
)
def test_grants(found, hook, settings, expected):
    asset = table_a(found(hook, **settings))
    assert ({grant.principal: grant.privileges for grant in asset.grants}, asset.gaps) == (expected, [])


def test_hooks_of_the_whole_run(found):
    hooks = ["alter table dw.s.a drop column x", "{{ opaque() }}"]
    extraction = found("", *(node("operation", f"on-run-end-{at}", raw_code=sql) for at, sql in enumerate(hooks)))
    assert table_a(extraction).gaps == ["The hook on-run-end-0 may alter the columns of a."]
    assert "The hook on-run-end-1 could not be understood" in " ".join(extraction.notes)
