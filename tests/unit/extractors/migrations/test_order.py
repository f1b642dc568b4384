import json

import pytest

from tests.support.extractors.migrations import plan, refused

GOOSE = "-- +goose Up\n"
DBMATE = "-- migrate:up\n"


@pytest.mark.parametrize(
    ("tool", "content", "order", "others"),
    [
        (
            "flyway",
            "",
            "beforeMigrate.sql V1__a.sql z/V2__b.sql V2.1__c.sql V2_2__d.sql a/V10__e.sql R__A.sql R__a_b.sql "
            "R__a_b_down.sql R__aB.sql afterMigrate.sql afterMigrate__grants.sql",
            "U1__a.sql V3__Java.java afterClean.sql seed.sql",
        ),
        ("flyway", "", "B2__all.sql V3__c.sql", "B1__old.sql V1__a.sql V2__b.sql"),
        ("flyway", "", "beforeEachMigrate.sql V1__a.sql beforeEachMigrate.sql V2__b.sql", ""),
        ("flyway", "", "common/V1__a.sql postgresql/V2__b.sql", "h2/V2__b.sql mysql/V2__b.sql"),
        (
            "golang-migrate",
            "",
            "1_2fa.up.sql 2_1.7.0_schema.up.sql 10_c.up.sql",
            "1_2fa.down.sql seed.sql testdata/2_fixture.up.sql",
        ),
        ("golang-migrate", "", "1_a.postgres.up.sql 2_b.up.sql", "1_a.mysql.up.sql 1_a.up.sql 2_b.sqlite3.up.sql"),
        ("goose", GOOSE, "2_b.sql 10_c.sql", "3_code.go"),
        ("goose", GOOSE, "1_a.up.sql 2_b.up.sql", ""),
        ("dbmate", DBMATE, "migrations/10_a.sql migrations/9_b.sql", "schema.sql"),
        ("prisma", "", "0_init/migration.sql 10_a/migration.sql 9_b/migration.sql", "migration_lock.toml"),
        (
            "diesel",
            "",
            "00000000000000_diesel_initial_setup/up.sql 20170101120000_a/up.sql 2019-02-26-002946_b/up.sql "
            "2019-03-13_170000_c/up.sql 20200101120000_d/up.sql 2025-08-01-000000-0000_e/up.sql",
            "20170101120000_a/down.sql",
        ),
        ("numbered", "", "1_2fa.sql 1.1_a.sql 02_b.sql 3a_z.sql 3b_y.sql 4_drill_down.sql 10-c.SQL", "README.md"),
        ("numbered", "", "01_a.sql 01_b.sql 02_c_up.sql", "01_a_rollback.sql 02_c_down.sql down/01_b.sql"),
        ("numbered", "", "20240101_a.sql 20240101120000_b.sql 20240102_c.sql", ""),
        ("numbered", "", "9_first/migration.sql 10_second/migration.sql", ""),
        ("numbered", "", "v1.9/2_b.sql v1.9/10_a.sql v1.10/1_a.sql", ""),
        ("numbered", "", "1__a.sql R__view.sql", ""),
        ("numbered", "-- atlas:checkpoint", "2_b.sql", "1_a.sql"),
        ("golang-migrate", "", "1_a.up.pgsql 2_b.up.sql", "1_a.down.pgsql"),
        (
            "sql-migrate",
            "-- +migrate Up",
            "1_10_a.sql 1_2_b.sql 20240102_c.sql 20240101120000_d.sql e.sql",
            "old/3.sql",
        ),
        ("dump", "SELECT 1", "shop.pgsql", ""),
        ("dump", "SELECT 1", "structure.sql", "migrate/20240101000000_a.rb"),
    ],
)
def test_each_tool_is_recognised_and_followed(tool, content, order, others):
    planned = plan(dict.fromkeys([*others.split(), *reversed(order.split())], content), skip_code_migrations=True)
    assert (planned.format, [step.file for step in planned.steps]) == (tool, order.split())
    assert planned.passed_over == others.split()


@pytest.mark.parametrize(
    ("index", "content", "order"),
    [
        ("meta/_journal.json", {"entries": [{"tag": "0000_z"}, {"tag": "0000_a"}]}, ["0000_z.sql", "0000_a.sql"]),
        ("v1.0/manifest.json", {"SchemaUpdateCqlFiles": ["z.sql", "a.sql"]}, ["v1.0/z.sql", "v1.0/a.sql"]),
    ],
)
def test_a_tools_own_list_gives_the_order(index, content, order):
    assert [step.file for step in plan({index: json.dumps(content), **dict.fromkeys(order, "")}).steps] == order


def test_a_stated_format_overrides():
    files = dict.fromkeys(["9_a/migration.sql", "10_b/migration.sql", "seed.sql"], "")
    assert plan(files, format="prisma").steps[0].file == "10_b/migration.sql"
    assert plan(files, format="numbered").passed_over == ["seed.sql"]
    with refused("no file is named as the format flyway expects"):
        plan(files, format="flyway")


def test_flyway_is_told_not_to_run_a_file():
    files = {"V1__a.sql": "", "V2__b.sql": "", "V2__b.sql.conf": "shouldExecute=${env}==test"}
    assert [len(plan(files, placeholders={"env": env}).steps) for env in ("test", "production")] == [2, 1]


@pytest.mark.parametrize(
    ("files", "complaint"),
    [
        ({"1_a.sql": "", "seed.sql": ""}, "seed.sql: cannot tell when to run it"),
        ({"1_a.sql": "", "01_b.sql": ""}, "1_a.sql: has the same version as 01_b.sql"),
        ({"1_a.sql": "", "1_rollback_a.sql": ""}, "if one undoes the other"),
        ({"a/1.sql": "", "b/1.sql": ""}, "b/1.sql: has the same version as a/1.sql"),
        ({"V1__a.sql": "", "V1.0__b.sql": ""}, "V1__a.sql: has the same version as V1.0__b.sql"),
        ({"1_a.up.sql": "", "1_b.up.sql": ""}, "1_b.up.sql: has the same version"),
        ({"schema.sql.gz": ""}, "unpack schema.sql.gz first"),
        ({"0001_initial.py": "", "__init__.py": ""}, "run programs with their own tool"),
        ({"a/1_a.up.sql": "", "b/2_b.up.sql": ""}, "both a and b hold migrations"),
        ({"dump.sql": ""}, "dump.sql: is empty"),
        ({"README.md": ""}, "no .sql file"),
        ({"1.sql": "\n-- Größe".encode("latin-1")}, "1.sql:2: is not UTF-8"),
        ({"dump.sql": b"PGDMP\x01\x0e\x00\x04"}, "a dump has to be plain SQL"),
        ({"V1__a.sql": '\nGRANT ALL ON t TO "${app}"'}, "V1__a.sql:2: needs a value for .*set the placeholder app"),
        ({"1.sql": GOOSE + "-- +goose ENVSUB ON\nCREATE SCHEMA $NAME;"}, "1.sql:3: .*set the placeholder NAME"),
        ({"1.sql": "\n\\ir other.sql\n"}, "1.sql:2: reads another file"),
        ({"1.sql": "\\! true\n"}, "1.sql:1: runs a program"),
        ({"1.sql": "\\c shop app db.example\n"}, "1.sql:1: may connect to another server"),
        ({"1.sql": '\\connect "host=db.example dbname=shop"\n'}, "may connect to another server"),
        ({"1.sql": "\\c a\nCREATE TABLE t ();\n\\c b\n"}, "1.sql:3: uses several databases, a and b"),
        ({"1.sql": "CREATE TABLE t (); CREATE DATABASE b;\n\\c b\n"}, "1.sql:2: uses several databases"),
    ],
)
def test_what_cannot_be_ordered_or_run_is_refused(files, complaint):
    with refused(complaint):
        plan(files)


@pytest.mark.parametrize(
    ("sql", "complaint"),
    [
        ("USE a; CREATE TABLE t (x int); CREATE TABLE b.t (x int);", "uses several databases, a and b"),
        ("SELECT 1;\nsource other.sql", "1.sql:2: reads another file"),
        ("SELECT 1;\n/* CREATE TABLE t (x int);", "1.sql:2: has a comment that is never closed"),
    ],
)
def test_what_mysql_cannot_run_is_refused(sql, complaint):
    with refused(complaint):
        plan({"1.sql": sql}, "mysql")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_like_a_clean_one(encoding):
    assert plan({"1.sql": "-- Größe\r\nSELECT 1;".encode(encoding)}).steps[0].sql == "-- Größe\nSELECT 1;"


def test_notes_put_first_what_may_change_the_schema_and_sum_up_the_rest():
    names = [f"{number:03}_a.{way}.sql" for number in range(300) for way in ("up", "down")]
    planned = plan(dict.fromkeys([*names, "README.md", "seed.sql", "301_b.go"], ""), skip_code_migrations=True)
    assert [note.partition(":")[0] for note in planned.notes] == ["Passed over 301_b.go"]
    assert [note.partition(":")[0] for note in planned.remarks] == [
        "Passed over seed.sql",
        "Passed over 300 undo files, from 000_a.down.sql to 299_a.down.sql",
        "Passed over README.md",
    ]


def test_a_placeholder_without_a_value_is_noted_in_a_string_and_ignored_in_a_comment():
    assert plan({"V1__a.sql": "-- ${a}\nSELECT '${b}'"}).notes == [
        "V1__a.sql: ${b} has no value and stays as written; set the placeholder b"
    ]


def test_notes_on_a_tools_own_code_and_its_fixtures_do_not_bury_a_misnamed_migration():
    fixtures = [f"testdata/{number}_a.up.sql" for number in range(10, 40)]
    names = ["1_a.up.sql", "2_b.up.sql", "3_c.sql", "embed.go", "new.sh", *fixtures]
    assert plan(dict.fromkeys(names, "")).remarks == [
        "Passed over 3_c.sql: not among the migrations that this format runs",
        "Passed over 30 SQL files, from testdata/10_a.up.sql to testdata/39_a.up.sql: "
        "not among the migrations that this format runs",
        "Passed over embed.go, new.sh",
    ]


def test_a_manifest_beside_one_file_is_read_and_not_noted():
    files = {"v1.0/a.sql": "", "v1.0/manifest.json": json.dumps({"SchemaUpdateCqlFiles": ["a.sql"]})}
    assert ([step.file for step in plan(files).steps], plan(files).remarks) == (["v1.0/a.sql"], [])
