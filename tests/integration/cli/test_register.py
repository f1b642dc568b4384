import pytest

from dev.shell import free_port
from tests.support.extractors.databases import assert_views_are_traced
from tests.support.extractors.ground_truth import assert_matches_expected, assert_matches_pg_catalog
from tests.support.manifests import as_yaml, workspace

SHOP = "postgres://db.acme.io:5432/shop"
TABLES = "CREATE TABLE a (id int); CREATE TABLE b (y int, no int); CREATE SCHEMA audit; CREATE TABLE audit.log ();"

pytestmark = pytest.mark.usefixtures("psql_on_path")


@pytest.fixture
def register(postgres, tmp_path_factory):
    """The command's arguments, for an empty proxy database and these migration files."""

    def arguments(files=None, database=None):
        command = ["register", "postgres", "--host", "db.acme.io", "--port", "5432", "--db", "shop"]
        command += ["--proxy-host", "127.0.0.1", "--proxy-port", postgres.port, "--proxy-user", "postgres"]
        command += ["--proxy-db", database or postgres.create_database()]
        if files is None:
            return command
        folder = tmp_path_factory.mktemp("migrations")
        for name, sql in files.items():
            (folder / name).write_bytes(sql.encode())
        return [*command, "--migrations", folder]

    return arguments


def names(cli):
    return [uri.removeprefix(f"{SHOP}.") for uri in cli.uris()]


def test_pagila(cli, register, postgres, public_data):
    database = postgres.create_database()
    result = cli(*register(database=database), "--migrations", public_data / "postgres/pagila/migrations")
    assert (result.code, result.err) == (0, "")
    assert_views_are_traced(cli.export())
    assets = cli.export()["assets"]
    assert_matches_expected(assets, public_data / "postgres/pagila/expected.json", SHOP)
    assert_matches_pg_catalog(assets, postgres.url(database), SHOP)


def test_marquez(cli, register, public_data):
    result = cli(*register(), "--migrations", public_data / "postgres/marquez-flyway/migrations")
    assert (result.code, result.err) == (0, "Passed over V57__readme.md\n")
    assert_matches_expected(cli.export()["assets"], public_data / "postgres/marquez-flyway/expected.json", SHOP)
    assert_views_are_traced(cli.export())


def test_registering_again_replaces_and_a_dropped_table_goes(cli, register):
    cli.ok(*register({"1.sql": TABLES}))
    assert names(cli) == ["audit.log", "public.a", "public.b"]
    assert cli.json(*register({"1.sql": TABLES}))["changes"] == []
    cli.ok(*register({"1.sql": TABLES, "2.sql": "DROP TABLE a"}))
    assert names(cli) == ["audit.log", "public.b"]


def test_two_services_that_migrate_one_database_both_stay(cli, register):
    shared = "CREATE TABLE databasechangelog (); CREATE TABLE databasechangeloglock ();"
    cli.ok(*register({"1.sql": shared + "CREATE TABLE a ()"}))
    cli.ok(*register({"1.sql": shared + "CREATE TABLE b (); CREATE TABLE c ()"}))
    cli.ok(*register({"1.sql": shared + "CREATE TABLE b ()"}))
    assert names(cli)[:3] == ["public.a", "public.b", "public.databasechangelog"]


def test_selections_are_registrations_of_their_own(cli, register):
    cli.ok(*register({"1.sql": TABLES}), "--schema", "public", "--table", "a")
    cli.ok(*register({"1.sql": TABLES}), "--table", "b,audit.log")
    assert names(cli) == ["audit.log", "public.a", "public.b"]

    (declarer,) = cli.json("show", f"{SHOP}.public.a")["declarers"]
    cli.ok("retract", declarer["name"])
    assert names(cli) == ["audit.log", "public.b"]


def test_the_proxys_schema_gets_productions_name(cli, register):
    cli.ok(*register({"1.sql": TABLES}), "--schema", "history", "--proxy-schema", "audit")
    assert names(cli) == ["history.log"]


@pytest.mark.parametrize(
    ("flag", "complaint"),
    [
        ("--schema", "no schema typo; it has audit, public"),
        ("--table", "no table typo"),
        ("--include", "no table that matches typo"),
    ],
)
def test_a_selection_that_matches_nothing_is_an_error(cli, register, flag, complaint):
    result = cli(*register({"1.sql": TABLES}), flag, "typo")
    assert result.code == 1
    assert complaint in result.err


def test_a_dry_run_and_yaml_store_nothing_and_the_yaml_applies(cli, register):
    assert f"+ asset {SHOP}.public.a" in cli.ok(*register({"1.sql": TABLES}), "--dry-run")
    manifests = cli.ok(*register({"1.sql": TABLES}), "--workspace", "shop", "-o", "yaml")
    assert names(cli) == []

    cli.ok("apply", "-f", "-", stdin=f"{as_yaml(workspace())}---\n{manifests}")
    assert [column["name"] for column in cli.json("show", f"{SHOP}.public.b")["schema"]["columns"]] == ["y", "no"]


def test_files_as_users_write_them(cli, register):
    files = {
        "V1__a.sql": "\ufeffCREATE TABLE größe (id int);\r\nCOMMENT ON TABLE größe IS '100%\r\nsure';\r\n"
        "SET search_path = '';",
        "V2__$(b) 'c'.sql": "CREATE TABLE parcels (code text);\nCREATE INDEX CONCURRENTLY ON parcels (code);",
    }
    cli.ok(*register(files))
    assert names(cli) == ["public.größe", "public.parcels"]
    assert cli.json("show", f"{SHOP}.public.größe")["description"] == "100%\nsure"


def test_a_failed_migration_names_file_line_and_message_and_keeps_the_tables(cli, register):
    cli.ok(*register({"1.sql": TABLES}))
    result = cli(*register({"1.sql": TABLES, "2.sql": "DROP TABLE a;\n\nCREATE ROLE app PASSWORD 'hunter2' NONSENSE;"}))
    assert (result.code, result.err) == (1, 'Error: 2.sql:3: unrecognized role option "nonsense"\n')
    assert len(names(cli)) == 3


def test_a_database_that_has_tables_is_read_but_not_migrated(cli, register, postgres):
    database = postgres.create_database()
    assert "has no tables" in cli(*register(database=database)).err
    postgres.client("psql", database, stdin=TABLES)

    result = cli(*register({"1.sql": "DROP TABLE a"}, database))
    assert result.code == 2
    assert "already has tables" in result.err
    cli.ok(*register(database=database))
    assert "public.a" in names(cli)


@pytest.mark.parametrize(
    "sql", ["ALTER ROLE {0} NOLOGIN", "DO $$ BEGIN DROP ROLE {0}; END $$", 'ALTER DATABASE "{0}" CONNECTION LIMIT 0']
)
def test_an_empty_database_on_productions_server_is_no_proxy(cli, register, postgres, sql):
    name = postgres.create_database()
    postgres.client("psql", name, stdin=f"CREATE ROLE {name} LOGIN; {TABLES}")
    files = {"1.sql": TABLES, "2.sql": f"\n{sql.format(name)}"}
    result = cli(*register(files), "--db", name)
    assert result.code == 2
    assert f"has a database {name} with tables, such as audit.log, and 2.sql:2 would change" in result.err
    state = (
        f"SELECT rolcanlogin, datconnlimit FROM pg_roles, pg_database WHERE rolname = '{name}' AND datname = rolname"
    )
    assert postgres.client("psql", "-At", name, stdin=state) == "t|-1\n"

    postgres.client("psql", name, stdin="DROP TABLE a, b, audit.log")
    cli.ok(*register(files), "--db", name)


@pytest.mark.parametrize("host", ["127.0.0.1", "LocalHost"])
def test_productions_address_is_refused_as_the_proxy(cli, register, postgres, host):
    database = postgres.create_database()
    result = cli(*register({"1.sql": TABLES}, database), "--host", host, "--port", postgres.port)
    assert result.code == 2
    assert "is production's" in result.err
    assert postgres.client("psql", "-At", database, stdin="SELECT to_regclass('a') IS NULL") == "t\n"


def test_an_unreachable_proxy_is_reported_without_its_password(cli, register):
    result = cli(*register(), "--proxy-port", free_port(), "--proxy-password", "hunter2")
    assert result.code == 3
    assert "Connection refused" in result.err
    assert "hunter2" not in result.err


def test_a_workspace_of_manifests_is_read_only(cli, register):
    result = cli(*register({"1.sql": TABLES}), "--workspace", "shop/shop")
    assert result.code == 1
    assert "read-only" in result.err
    assert names(cli) == []


def test_libpq_settings_in_the_environment_cannot_redirect_the_migrations(
    cli, register, postgres, monkeypatch, tmp_path
):
    other = postgres.create_database()
    arguments = register({"1.sql": "CREATE TABLE fresh ()"})
    (tmp_path / "services").write_text(f"[mine]\nhost=127.0.0.1\nport={postgres.port}\ndbname={other}\n")
    monkeypatch.setenv("PGSERVICEFILE", str(tmp_path / "services"))
    monkeypatch.setenv("PGSERVICE", "mine")
    monkeypatch.setenv("PGHOSTADDR", "no-address")
    cli.ok(*arguments)
    assert names(cli) == ["public.fresh"]


def test_no_password_in_a_migration_reaches_the_catalog_or_an_error(cli, register):
    cli.ok(*register({"1.sql": "CREATE TABLE t (dsn text DEFAULT 'postgres://app:hunter2@db/x')"}))
    assert cli.export()["assets"][0]["schema"]["columns"][0]["default"] == "'postgres://app:***@db/x'::text"
    assert cli(*register({"1.sql": 'CREATE ROLE app PASSWORD "hunter2";'})).err == "Error: 1.sql:1: syntax error\n"


def test_include_and_exclude_and_an_excluded_table_leaves_the_catalog(cli, register):
    cli.ok(*register({"1.sql": TABLES}), "--include", "public.*,l?g")
    assert names(cli) == ["audit.log", "public.a", "public.b"]
    cli.ok(*register({"1.sql": TABLES}), "--include", "public.*", "--exclude", "b", "--exclude", "nothing_*")
    assert names(cli) == ["audit.log", "public.a"]


def test_a_partition_is_no_asset(cli, register):
    sql = """CREATE TABLE visits (id uuid, day date) PARTITION BY RANGE (day);
             CREATE TABLE visits_2024 PARTITION OF visits FOR VALUES FROM ('2024-01-01') TO ('2025-01-01');"""
    cli.ok(*register({"1.sql": sql}))
    (asset,) = cli.export()["assets"]
    assert asset["uri"] == f"{SHOP}.public.visits"
    assert [(column["name"], column["type"]) for column in asset["schema"]["columns"]] == [
        ("id", "uuid"),
        ("day", "date"),
    ]


def test_lineage_keeps_the_case_of_names_also_through_yaml(cli, register):
    sql = """CREATE TABLE "Leads" ("Origin" text, origin text);
             CREATE VIEW lead_origins AS SELECT "Origin" AS "Channel" FROM "Leads";"""
    manifests = cli.ok(*register({"1.sql": sql}), "--workspace", "shop", "-o", "yaml")
    cli.ok("apply", "-f", "-", stdin=f"{as_yaml(workspace())}---\n{manifests}")
    (edge,) = cli.export()["edges"]
    assert (edge["from"], edge["to"]) == (f'{SHOP}.public."Leads"', f"{SHOP}.public.lead_origins")
    assert [(column["from"], column["to"]) for column in edge["columns"]] == [("Origin", "Channel")]
    assert not edge.get("indirectColumns")
    assert 'FROM "Leads"' in cli.json("show", edge["to"])["definition"]


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--format", "alembic"], "one of 'flyway'"),
        (["--placeholder", "owner"], "NAME=VALUE"),
        (["--bootstrap-role", "app"], "give that too"),
        (["--proxy-schema", "audit"], "name that one with --schema"),
    ],
)
def test_flags_that_make_no_sense_are_wrong_usage(cli, register, flags, complaint):
    result = cli(*register(), *flags)
    assert result.code == 2
    assert complaint in result.err


def test_a_role_and_an_extension_that_production_has_are_asked_for_and_then_serve(cli, register):
    files = {"1.sql": "CREATE TABLE a (email citext);\nALTER ROLE cli_reporter SET work_mem = '8MB'"}
    assert "add citext to bootstrap.extensions (--bootstrap-extension)" in cli(*register(files)).err
    extension = ["--bootstrap-extension", "citext"]
    assert "add cli_reporter to bootstrap.roles (--bootstrap-role)" in cli(*register(files), *extension).err
    cli.ok(*register(files), *extension, "--bootstrap-role", "cli_reporter")
    assert [column["type"] for column in cli.export()["assets"][0]["schema"]["columns"]] == ["citext"]
