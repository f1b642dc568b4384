"""An incremental model has the SQL of its later runs, however it was compiled."""

import json

import jinja2
import pytest

from tests.support.extractors.dbt import extracted, model, write_project

NEWER = "at > (select max(at) from {{ this }})"
BY_MACRO = "select id from {{ ref('a') }} {% if is_incremental() %} where at > {{ since() }} {% endif %}"


def nodes(template, is_incremental, **names):
    given = {"ref": lambda name: f"dw.s.{name}", "this": '"dw"."s"."b"', "since": lambda: "0", "config": lambda: ""}
    sql = jinja2.Environment(autoescape=jinja2.select_autoescape(default_for_string=False)).from_string(template)
    sql = sql.render(given | names, is_incremental=lambda: is_incremental)
    return [
        model("a", "select 1 id, 2 at"),
        model("b", sql, raw_code=template, after=["a"], materialized="incremental"),
    ]


@pytest.mark.parametrize(
    "template",
    [
        "{{ config() }}\nselect * from {{ ref('a') }}\n{% if is_incremental() %}\nwhere NEWER\n{% endif %}\n",
        "with s as (select * from {{ ref('a') }} {%- if is_incremental() %} where NEWER {% endif -%}) select * from s",
        "select * from {{ ref('a') }} where {% if is_incremental() %} NEWER {% else %} true {% endif %} order by 1",
        "select * from {{ ref('a') }} where true {% if is_incremental() %} and NEWER {% endif %} {{ config() }}",
        "select * from {{ ref('a') }} {% if is_incremental() %} where at > 5 {% endif %}",
        "with s as (select * from {{ ref('a') }} {% if is_incremental() %} where NEWER {% endif %})\r\n"
        "select * from s {% if is_incremental() %} where id not in (select id from {{ this }}) {% endif %}",
    ],
)
@pytest.mark.parametrize("is_incremental", [False, True])
def test_the_sql_is_what_jinja_gives_for_a_later_run(tmp_path, template, is_incremental):
    template = template.replace("NEWER", NEWER)
    assets = extracted(tmp_path, *nodes(template, is_incremental)).declaration.assets
    found, expected = assets[1].definition, nodes(template, True)[1]["compiled_code"]
    assert "".join(found.split()) == "".join(expected.split())
    assert not any(asset.gaps for asset in assets)


def test_a_branch_that_takes_dbt_is_a_gap_until_it_has_been_registered(cli, tmp_path):
    assert "first run" in extracted(tmp_path, *nodes(BY_MACRO, False)).declaration.assets[-1].gaps[0]
    for registered in (False, True):
        cli.ok("register", *write_project(tmp_path, *nodes(BY_MACRO, registered)))
        report = cli.json("check", *write_project(tmp_path, *nodes(BY_MACRO, not registered)))
        assert (report["changes"], bool(report["notCompared"])) == ([], not registered)


@pytest.mark.parametrize(
    ("value", "is_change"), [("run_started_at", False), ("target.name", False), ("var('v')", True)]
)
def test_only_a_variable_makes_the_same_code_another_query(cli, tmp_path, value, is_change):
    def flags(text):
        names = {"run_started_at": text, "target": {"name": text}, "var": lambda _: text}
        return write_project(tmp_path, *nodes(f"select '{{{{ {value} }}}}' as x", False, **names))

    cli.ok("register", *flags("one"))
    assert ("expression-changed" in json.dumps(cli.json("check", *flags("two")))) == is_change
