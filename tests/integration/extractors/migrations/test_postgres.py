import pytest

from dev.shell import free_port
from tests.support.extractors.migrations import migrate, migrate_as_in_a_pod, plan, refused, unavailable

TABLE = "CREATE TABLE t (a int);\n"
ADD = "ALTER TABLE t ADD b int;\n"
DROP = "DROP TABLE t;\n"
INDEX = "CREATE INDEX CONCURRENTLY ON t (a);\n"
LAYOUTS = {
    "flyway": {
        "V1__a.sql": "CREATE TABLE ${flyway:defaultSchema}.t (a int); ALTER TABLE t OWNER TO ${flyway:user}; -- ${x}",
        "V1.1__b.sql": "ALTER TABLE t ADD ${Column} int; COMMENT ON DATABASE ${flyway:database} IS '100%'",
        "V2__c.sql": INDEX + "COMMENT ON TABLE t IS '${column}'",
        "V2__c.sql.conf": "executeInTransaction=false\nplaceholderReplacement=false",
        "U1__a.sql": DROP,
    },
    "golang-migrate": {"9_a.up.sql": TABLE, "9_a.down.sql": DROP, "10_b.up.sql": ADD + "-- schema_migrations"},
    "goose": {
        "1_a.sql": f"-- +goose Down\n{DROP}-- +goose Up\n{TABLE}",
        "2_b.sql": "-- +goose NO TRANSACTION\n-- +goose Up\n-- +goose StatementBegin\n"
        "DO $do$ BEGIN PERFORM 1; END $do$\n"
        f"-- +goose StatementEnd\n{INDEX}-- +goose ENVSUB ON\nALTER TABLE ${{TABLE:-t}} ADD $column int;\n"
        f"-- +goose ENVSUB OFF\n-- +goose Down\n{DROP}",
    },
    "sql-migrate": {"1-a.sql": f"-- +migrate Up notransaction\n{TABLE}{INDEX}{ADD}-- +migrate Down\n{DROP}"},
    "dbmate": {
        "migrations/1_a.sql": f"-- migrate:up\nCREATE TABLE t (a int)\n-- migrate:down\n{DROP}"
        f"-- migrate:up transaction:false\n{INDEX}{ADD}-- migrate:down\n{DROP}",
        "schema.sql": TABLE,
    },
    "node-pg-migrate": {"1_a.sql": f"-- Up Migration\n{TABLE}{ADD}-- Down Migration\n{DROP}"},
    "prisma": {"migration_lock.toml": "", "10_a/migration.sql": TABLE, "9_b/migration.sql": ADD},
    "diesel": {
        "20170101120000_a/up.sql": TABLE,
        "20170101120000_a/down.sql": DROP,
        "2019-02-26-002946_b/up.sql": INDEX + ADD,
        "2019-02-26-002946_b/metadata.toml": "run_in_transaction = false",
    },
    "numbered": {"9.sql": TABLE, "10.sql": ADD},
    "rails": {
        "structure.sql": "SET transaction_timeout = 0;\nSELECT pg_catalog.set_config('search_path', '', false);\n"
        "-- Name: public; Type: SCHEMA; Schema: -; Owner: -\nCREATE SCHEMA public;\n"
        f'CREATE TABLE public.t (a int);\nSET search_path TO "$user", public;\n{ADD}'
    },
}


@pytest.mark.parametrize("tool", LAYOUTS)
def test_each_layout(on_postgres, tool):
    assert on_postgres(LAYOUTS[tool], placeholders={"column": "b"}) == ["t.a", "t.b"]


@pytest.mark.parametrize(
    "sql",
    [
        f"LOCK TABLE t; CREATE TEMP TABLE old ON COMMIT DROP AS TABLE t; SELECT * FROM old; {ADD}",
        f"{ADD}{INDEX}VACUUM t;",
        "ALTER TYPE mood ADD VALUE 'ok'; ALTER TABLE t ADD b mood DEFAULT 'ok'",
        f"LOCK TABLE t; {ADD} COMMIT; {INDEX}",
        f"{INDEX} BEGIN; LOCK TABLE t; {ADD}",
        f"BEGIN; {ADD} COMMIT;",
        f"DO $$ BEGIN {ADD} COMMIT; END $$",
        f"SELECT (ARRAY[1])[1:PORT] FROM (SELECT 1 AS port) p; {ADD}",
        f"/* /* \\c other */ \\c other */ SELECT E'\\'\n\\c other', $x$\n\\c other $x$; {ADD}",
    ],
)
def test_a_file_gets_a_transaction_unless_it_cannot_have_one(on_postgres, sql):
    first = f"{TABLE} CREATE TYPE mood AS ENUM (); SET search_path = nowhere"
    assert on_postgres({"1.sql": first, "2.sql": sql}) == ["t.a", "t.b"]


@pytest.mark.parametrize(
    ("sql", "complaint"),
    [
        (f"-- +goose Down\n{DROP}-- +goose Up\nDROP TABLE x;", '2 ü.sql:4: table "x" does not exist$'),
        (f"{ADD}{INDEX}DROP TABLE x;", '2 ü.sql:3: table "x" does not exist$'),
        (f"{ADD}COMMIT;\nBEGIN;\n{INDEX}", "2 ü.sql:4: CREATE INDEX CONCURRENTLY cannot run inside"),
        ("\\set ON_ERROR_STOP off\nDROP TABLE x;", "2 ü.sql:2: "),
        ("SET client_min_messages = notice;\n" + "DROP TABLE IF EXISTS x;" * 99 + "\nDROP TABLE x", "2 ü.sql:3: "),
        ("\n\\nonsense", "2 ü.sql:2: invalid command"),
        ("ALTER TABLE t ADD UNIQUE (a) INITIALLY DEFERRED; INSERT INTO t VALUES (1), (1)", "2 ü.sql: dupl.* DETAIL: "),
    ],
)
def test_a_failure_names_the_users_file_and_line(on_postgres, sql, complaint):
    with refused(f"^{complaint}"):
        on_postgres({"1.sql": TABLE, "2 ü.sql": sql}, format="numbered")


def test_a_tools_own_table_is_there_for_migrations_that_expect_it(on_postgres):
    altered = on_postgres({"1_a.up.sql": "ALTER TABLE schema_migrations ADD data_version int"})
    assert altered == [f"schema_migrations.{column}" for column in ("version", "dirty", "data_version")]
    assert on_postgres({"1_a.up.sql": "CREATE TABLE schema_migrations (v int)"}) == ["schema_migrations.v"]
    others = "DROP TABLE goose_db_version, flyway_schema_history, _prisma_migrations, __diesel_schema_migrations"
    assert on_postgres({"1.sql": others}) == []


@pytest.mark.parametrize("options", [[], ["--clean"], ["--create"], ["--create", "--clean"]])
def test_a_dump_whose_roles_are_not_there(on_postgres, postgres, options):
    source = postgres.create_database()
    roles = f'"{source} Owner", {source}_reader'
    postgres.client(
        "psql",
        source,
        stdin=f"""CREATE ROLE "{source} Owner"; CREATE ROLE {source}_reader;
        CREATE TABLE t (a text PRIMARY KEY); INSERT INTO t VALUES ('it''s'), ('\\c other');
        ALTER TABLE t OWNER TO "{source} Owner"; GRANT SELECT ON t TO {roles}; CREATE POLICY p ON t TO {roles};""",
    )
    dump = {"dump.sql": postgres.client("pg_dump", *options, source)}
    postgres.client("psql", stdin=f"DROP DATABASE {source}; DROP ROLE {roles};")
    assert plan(dump).database == (source if "--create" in options else None)
    assert on_postgres(dump) == ["t.a"]
    postgres.client("psql", stdin=f"DROP DATABASE IF EXISTS {source}; CREATE DATABASE {source};")
    assert on_postgres(dump, source) == ["t.a"]


def test_a_switch_after_tables_must_be_to_the_same_database(on_postgres, postgres):
    database = postgres.create_database()
    files = {"1.sql": TABLE, "2.sql": f"\\c {database}\n{ADD}"}
    with refused(f"make tables both in {database} and"):
        on_postgres(files)
    assert on_postgres(files, database) == ["t.a", "t.b"]


def test_the_bootstrap_comes_first_and_may_be_repeated(on_postgres):
    bootstrap = {"roles": ['O\'Neil "x"'], "extensions": ["citext"], "sql": "CREATE TABLE t (a citext)"}
    files = {"1.sql": f'SET ROLE "O\'Neil ""x"""; RESET ROLE; {ADD}'}
    assert on_postgres(files, bootstrap=bootstrap) == ["t.a", "t.b"]
    assert on_postgres(None, bootstrap=bootstrap) == ["t.a"]
    with refused(r"^bootstrap.extensions:1: .*nonesuch"):
        on_postgres(None, bootstrap={"extensions": ["nonesuch"]})


def test_the_script_keeps_passwords_to_itself(postgres, psql_on_path, tmp_path):
    planned, database = plan({"1.sql": 'CREATE ROLE app PASSWORD "hunter2";'}), postgres.create_database()
    error, written = migrate_as_in_a_pod(planned, postgres.port, database, "hunter1", tmp_path, PGSERVICE="nonesuch")
    assert str(error) == "1.sql:1: syntax error"
    assert "hunter" not in written


def test_a_lost_server_is_not_the_migrations_fault(on_postgres):
    with unavailable("terminating connection"):
        on_postgres({"1.sql": "SELECT pg_terminate_backend(pg_backend_pid())"})
    with unavailable("refused"):
        migrate(plan({"1.sql": TABLE}), "postgres", free_port(), "shop", "postgres")
