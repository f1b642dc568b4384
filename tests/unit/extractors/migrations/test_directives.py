import json

import pytest

from tests.support.extractors.migrations import plan, ran, refused

GOOSE, DBMATE, MIGRATE = "-- +goose Up\n", "-- migrate:up\n", "-- +migrate Up\n"


@pytest.mark.parametrize(
    ("first", "second", "complaint"),
    [
        (GOOSE, f"{GOOSE}-- +goose Dwon", "2: has a directive that is not known in the format goose"),
        (GOOSE, f"{GOOSE}-- +goose Down here", "2: has a directive"),
        (GOOSE, "DROP TABLE t;", "1: has no line `-- \\+goose Up`"),
        (GOOSE, f"\nDROP TABLE t;\n{GOOSE}", "2: has SQL before"),
        (DBMATE, "-- migrate:up env:test", "1: has a directive"),
        (DBMATE, f"{DBMATE}-- migrate:dwon", "2: has a directive"),
        (MIGRATE, f"{MIGRATE}-- +migrate down", "2: has a directive"),
        ("", "-- atlas:import other.sql", "1: has a directive"),
        ("", "--! include fixtures/a.sql", "1: has a directive"),
    ],
)
def test_what_the_tool_would_not_understand_is_refused(first, second, complaint):
    with refused(f"^2_b.sql:{complaint}"):
        plan({"1_a.sql": first, "2_b.sql": second})


def test_a_mark_is_found_in_utf_16():
    assert plan({"1_a.sql": GOOSE.encode("utf-16")}).format == "goose"


def test_of_an_atlas_archive_only_the_migration_runs():
    sql = "-- atlas:txtar\n\n-- checks/a.sql --\nSELECT 1;\n-- migration.sql --\nSELECT 2;\n-- down.sql --\nSELECT 3;"
    assert plan({"1_a.sql": sql, "atlas.sum": ""}).steps[0].code.replace(";", "").split() == ["SELECT", "2"]


def test_an_order_that_depends_on_the_tool_or_the_deployment_is_noted():
    (note,) = plan(dict.fromkeys(["20240101120000_a.sql", "20240102_b.sql"], "")).notes
    assert note.startswith("20240101120000_a.sql ran before 20240102_b.sql, by their dates")
    journal = json.dumps({"entries": [{"tag": tag, "when": when} for tag, when in zip("abc", (1, 3, 2), strict=True)]})
    (note,) = plan({"meta/_journal.json": journal, **{f"{tag}.sql": "" for tag in "abc"}}).notes
    assert note.startswith("c.sql is dated no later than an entry before it")


def test_supabase_runs_its_roles_and_then_its_migrations_by_name():
    names = ["roles.sql", "migrations/3_b.sql", "migrations/40_c.sql", "migrations/5_a.sql"]
    others = ["migrations/20210101000000_init.sql", "seed.sql", "schemas/1_a.sql", "functions/001_hello/index.ts"]
    planned = plan({"config.toml": 'project_id = "a"', **dict.fromkeys([*names, *others], "DROP TABLE t")})
    assert (planned.format, ran(planned), planned.notes) == ("supabase", names, [])


@pytest.mark.parametrize(
    ("sql", "bootstrap", "is_supabase"),
    [
        ('CREATE TABLE t (a uuid REFERENCES "auth"."users")', "", True),
        ("CREATE EXTENSION citext WITH SCHEMA extensions", "", True),
        ("CREATE SCHEMA extensions; CREATE EXTENSION citext WITH SCHEMA extensions", "", False),
        ("CREATE TABLE auth.users (service_role text)", "", False),
        ("SELECT auth.uid()", "CREATE SCHEMA auth", False),
        ("-- As in auth.users", "", False),
    ],
)
def test_supabase_is_assumed_only_where_nothing_else_makes_its_objects(sql, bootstrap, is_supabase):
    assert bool(plan({"1_a.sql": sql}, bootstrap={"sql": bootstrap}).outcome.foreign) == is_supabase
