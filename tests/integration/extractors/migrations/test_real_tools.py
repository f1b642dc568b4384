"""The runner leaves the columns that the real tool does. The tool itself runs only with --record."""

import json
import os

import pytest

from dev import migration_tools
from dev.shell import run
from tests.support.extractors.migrations import migrate, plan, write_files
from tests.support.extractors.recording import RECORDINGS

pytestmark = pytest.mark.recorded

COLUMNS = """SELECT concat_ws('.', table_schema, table_name, column_name) FROM information_schema.columns
    WHERE table_schema !~ '^(pg_|information_schema|atlas_)'
    AND table_name NOT IN ('flyway_schema_history', 'schema_migrations', 'goose_db_version', 'gorp_migrations')
    ORDER BY table_schema, table_name, ordinal_position"""


def add(column):
    """The order of the columns shows the order in which the files ran."""
    return f"CREATE TABLE IF NOT EXISTS public.ran (); ALTER TABLE public.ran ADD IF NOT EXISTS {column} int;\n"


def each(*names):
    return {name: add(f'"{name.rpartition("/")[2].rpartition(".")[0]}"') for name in names}


SQL = {"flyway.conf": "flyway.locations=filesystem:sql"}
EVENTS = """afterConnect beforeCreateSchema beforeMigrate beforeEachMigrate afterEachMigrate
    afterVersioned beforeRepeatables afterMigrateApplied afterMigrate afterMigrate__b afterMigrate__a afterMigrateError
    beforeClean beforeBaseline beforeInfo"""
CASES = {
    "flyway: order": {"flyway.conf": "flyway.locations=filesystem:sql\nflyway.schemas=own"}
    | each(
        *(f"sql/{name}.sql" for name in f"{EVENTS} V1__a z/V1.1__b V1_10__c V2 V10__d R__b R__a_b R__A U1__a".split())
    )
    | each("other/V3__elsewhere.sql", "sql/v4__lower.sql", "sql/V5_one.sql"),
    "flyway: a callback's session": SQL
    | {
        "sql/beforeMigrate.sql": "CREATE SCHEMA yard; CREATE SCHEMA dock; SET search_path = dock",
        "sql/beforeEachMigrate.sql": "SET search_path TO yard -- for all",
        "sql/V1__a.sql": "CREATE TABLE ships (id int); CREATE TEMP TABLE seen ON COMMIT DROP AS SELECT 1 AS one",
        "sql/afterEachMigrate.sql": "CREATE TABLE copy AS TABLE seen",
        "sql/afterMigrate.sql": "CREATE TABLE last (id int)",
    },
    "flyway: no search path leaks": SQL
    | {
        "sql/afterConnect.sql": "CREATE SCHEMA IF NOT EXISTS yard; SET search_path = yard",
        "sql/beforeMigrate.sql": "SET search_path = yard",
        "sql/V1__a.sql": "CREATE TABLE a (id int); SET search_path = yard; CREATE TABLE b (id int)",
        "sql/V2__b.sql": "CREATE TABLE c (id int);\n-- +goose Down\n-- migrate:down\nCREATE TABLE d (id int)",
    },
    "flyway: baseline": SQL | each("sql/V1__a.sql", "sql/B2__all.sql", "sql/V2__b.sql", "sql/V3__c.sql"),
    "flyway: conf": {
        "flyway.conf": "# The yard\nflyway.schemas = Yard, \\\n  dock\n"
        "flyway.locations=filesystem:sql,filesystem:./views\nflyway.placeholders.Col=hull\nflyway.target=2\n",
        "sql/V1__a.sql": "CREATE TABLE ships (${col} int); CREATE TABLE dock.a (id int);CREATE TABLE public.p (id int)",
        "sql/V2__b.sql": 'ALTER TABLE "${flyway:defaultSchema}".ships ADD b int; ALTER TABLE p ADD b int',
        "sql/V3__c.sql": "DROP TABLE ships",
        "views/R__v.sql": "CREATE VIEW v AS TABLE ships",
    },
    "flyway: other names": {
        "flyway.conf": "flyway.locations=filesystem:db\nflyway.sqlMigrationPrefix=M\nflyway.sqlMigrationSeparator=-\n"
        "flyway.repeatableSqlMigrationPrefix=Again\nflyway.sqlMigrationSuffixes=.ddl,.pgsql\n"
        "flyway.placeholderPrefix=<<\nflyway.placeholderSuffix=>>\nflyway.placeholders.name=b\n"
        "flyway.schemas=a,b\nflyway.defaultSchema=b\nflyway.skipDefaultCallbacks=true",
        "db/M3-c.ddl": 'CREATE TABLE <<name>> ("${name}" int)',
        **each("db/M2-b.pgsql", "db/M1_1-a.ddl", "db/Again-x.ddl", "db/V1__no.sql", "db/beforeMigrate.ddl"),
    },
    "flyway: toml": {
        "flyway.toml": '[flyway]\nlocations = ["filesystem:migrations"]\nenvironment = "live"\n'
        'callbackLocations = ["filesystem:callbacks"]\n[flyway.placeholders]\ncol = "a"\n'
        '[environments.live]\nschemas = ["yard"]\n[environments.live.flyway.placeholders]\ncol = "b"\n'
        '[environments.default]\nschemas = ["dev"]\n',
        "migrations/V1__a.sql": "CREATE TABLE t (${col} int, ${flyway:environment} int)",
        "migrations/V2__b.sql": 'ALTER TABLE t ADD "${col}" int',
        "migrations/V2__b.sql.conf": "placeholderReplacement=false",
        **each("callbacks/afterMigrate.sql", "migrations/beforeMigrate.sql"),
    },
    "golang-migrate: order": each(
        "10_c.up.sql", "9_b.up.pgsql", "001_a.up.sql", "9_b.down.sql", "3_x.sql", "old/2_y.up.sql"
    )
    | {"11_d.up.sql": f"-- +migrate Up\n{add('up')}-- +migrate Down\n{add('down')}"},
    "goose: parts": {
        "10_c.sql": f"-- A comment\n-- +goose up\n{add('c')}-- migrate:down\n{add('d')}-- +goose DOWN\n{add('no')}",
        "9_b.sql": "-- +goose NO TRANSACTION\n-- +goose Up\n-- +goose ENVSUB ON\n"
        f"{add('${UNSET_NAME:-b}')}-- +goose ENVSUB OFF\n-- +goose StatementBegin\nDO $$ BEGIN\n{add('e')}END $$\n"
        "-- +goose StatementEnd\nCREATE INDEX CONCURRENTLY ON ran (b);\n",
        "old/1_a.sql": f"-- +goose Up\n{add('old')}",
    },
    "dbmate: parts": {
        "9_b.sql": f"-- migrate:up\n{add('b')}-- +goose Down\n{add('c')}-- migrate:down\n{add('no')}",
        "10_a.sql": f"--migrate:up\n{add('a')}-- Migrate:down\n{add('d')}-- migrate:down\n{add('no')}",
        **each("schema.sql"),
    },
    "sql-migrate: order": {
        f"{name}.sql": f"{add('before')}-- +migrate Up\n{add(f'x{name}')}-- +migrate Down\n{add('no')}"
        for name in ("1_2_b", "1_10_a", "20240102_c", "20240101120000_d", "views", "9_e")
    },
    "atlas: order": each("10_a.sql", "9_b.sql", "views.sql", "old/1_c.sql")
    | {
        "atlas.sum": "",
        "91_d.sql": "-- atlas:delimiter \\n\\n\n\nALTER TABLE ran ADD d int\n\nALTER TABLE ran ADD e int\n",
        "92_e.sql": "-- atlas:delimiter //\n\nALTER TABLE ran ADD f text DEFAULT '//'//\nALTER TABLE ran ADD g int//\n",
    },
    "atlas: checkpoint": each("1_a.sql", "3_c.sql")
    | {"atlas.sum": "", "2_b.sql": f"-- atlas:txmode none\n-- atlas:checkpoint\n\n{add('b')}"},
}


@pytest.mark.parametrize("case", CASES)
def test_the_runner_builds_what_the_tool_builds(case, postgres, psql_on_path, request, tmp_path):
    tool, files, recording = case.partition(":")[0], CASES[case], RECORDINGS / "migration_tools.json"
    recorded = json.loads(recording.read_text())
    if request.config.option.record:
        database = postgres.create_database()
        command = migration_tools.command(tool, postgres.port, database)
        run(*command, cwd=write_files(tmp_path, files), env=os.environ | migration_tools.QUIET)
        recorded[case] = postgres.client("psql", "-XAt", database, stdin=COLUMNS).split()
        recording.write_text(json.dumps(recorded, indent=1, sort_keys=True) + "\n")
    database, planned = postgres.create_database(), plan(files)
    migrate(planned, "postgres", postgres.port, database, "postgres")
    assert planned.format == tool
    assert postgres.client("psql", "-XAt", database, stdin=COLUMNS).split() == recorded[case] != []
