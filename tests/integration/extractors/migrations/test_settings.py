"""What a tool takes from its own settings: values for variables, and the schema to fill."""

import pytest

from tests.support.extractors.migrations import plan, refused


@pytest.mark.parametrize(
    ("sql", "filled"),
    [
        ("SELECT 1:::Ns.kind", "SELECT 1::app.kind"),
        ("DROP TABLE {{.Ns}}_a, {{ Ns }}_b", "DROP TABLE app_a, app_b"),
        ('DO $$ DROP TABLE {{ index .Options "Ns" }}.a $$', "DO $$ DROP TABLE app.a $$"),
        ("""SELECT :'Ns'::Ns FROM :"Ns".a, $$ :Ns.b $$""", """SELECT 'app'::Ns FROM "app".a, $$ app.b $$"""),
        ("""SELECT '{{1},{2}}', 'Hi {{.User}}{{end}}', '{"a":"Ns"}', 'arn:Ns' -- {{x}}""", None),
    ],
)
def test_a_placeholder_fills_a_templates_value_or_psqls_variable(sql, filled):
    assert plan({"1.sql": sql}, placeholders={"Ns": "app"}).steps[-1].sql == (filled or sql)


@pytest.mark.parametrize(
    ("sql", "complaint"),
    [
        ('\nDROP TABLE {{ index .Options "Ns" }}.a', "1.sql:2: needs a value .*; set the placeholder Ns$"),
        ('DROP TABLE "{{.Ns}}".a', "set the placeholder Ns$"),
        ("{{if .Big}}\nDROP TABLE a\n{{end}}", "1.sql:1: is a template with more than plain values; render it"),
        ("{% if big %} DROP TABLE a {% endif %}", "is a template"),
    ],
)
def test_a_template_says_what_it_needs(sql, complaint):
    with refused(complaint):
        plan({"1.sql": sql})


def test_a_schema_that_is_filled_and_never_created_is_made_with_a_note(on_postgres):
    files = {"1.sql": 'CREATE TABLE "Pay".t (a int); CREATE TABLE public.t AS TABLE "Pay".t'}
    assert on_postgres(files) == ["t.a"]
    assert plan(files).remarks == ["Made the schema Pay, which 1.sql uses and no migration creates"]


@pytest.mark.parametrize(
    "creates",
    [
        "CREATE SCHEMA pay",
        "-- Name: pay; Type: EXTENSION\nCREATE EXTENSION pay",
        'ALTER SCHEMA public RENAME TO "pay"',
        "DO $$ BEGIN EXECUTE format('CREATE SCHEMA %I', 'pay'); END $$",
        "DO $$ BEGIN EXECUTE 'CREATE SCHEMA p' || 'ay'; END $$",
    ],
)
def test_a_schema_that_a_migration_may_create_is_left_to_it(creates):
    assert len(plan({"1.sql": f"{creates}; CREATE TABLE pay.t ()"}).steps) == 1


@pytest.mark.parametrize(
    ("sql", "advice"),
    [
        ("CREATE EXTENSION absent", "Use a proxy whose image has the extension absent."),
        ("SELECT uuid_generate_v4()", "add uuid-ossp to bootstrap.extensions"),
        ("SELECT audit.who()", "create audit in bootstrap.sql"),
        ("CREATE TABLE :ns.t ()", "set the placeholder"),
    ],
)
def test_a_failure_says_what_to_set(on_postgres, sql, advice):
    with refused(advice):
        on_postgres({"1.sql": sql})


def test_flyways_callback_before_repeatables_needs_one():
    files = dict.fromkeys(["V1__a.sql", "beforeRepeatables.sql"], "")
    assert [len(plan(folder).steps) for folder in (files, files | {"R__a.sql": ""})] == [1, 3]
