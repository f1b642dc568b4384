"""The runner builds what the team's tool would, or says that it may not have."""

import json

import pytest

from tests.support.extractors.migrations import write_files

SHOP = "postgres://db:5432/shop."
SHIPS = {"V1__ships.sql": "CREATE TABLE ships (id int, hull text)"}
SUPABASE = """
CREATE EXTENSION IF NOT EXISTS "pg_graphql" WITH SCHEMA "graphql";
CREATE TABLE notes (id uuid DEFAULT uuid_generate_v4(), owner uuid REFERENCES auth.users DEFAULT auth.uid());
CREATE POLICY own ON notes TO authenticated USING (owner = (auth.jwt() ->> 'sub')::uuid);
CREATE VIEW authors AS SELECT u.email FROM auth.users u JOIN notes ON owner = u.id;
INSERT INTO storage.buckets (id, name, public) VALUES ('files', 'files', false);
CREATE POLICY own ON storage.objects USING ((storage.foldername(name))[1] = auth.uid()::text);
ALTER PUBLICATION supabase_realtime ADD TABLE notes;
SELECT cron.schedule('tidy', '0 3 * * *', 'VACUUM');
"""


@pytest.fixture
def headwater(cli, postgres, psql_on_path, tmp_path):
    """Adds the files to a project, and runs the command on it."""

    def run(command, files, *flags, folder=""):
        proxy = ["--proxy-host=127.0.0.1", f"--proxy-port={postgres.port}", f"--proxy-db={postgres.create_database()}"]
        migrations = write_files(tmp_path / "project", files) / folder
        return cli(command, "postgres", "--host=db", "--db=shop", *proxy, "--migrations", migrations, *flags)

    return run


def assets(cli):
    return {asset["uri"].removeprefix(SHOP): asset for asset in cli.export()["assets"]}


@pytest.mark.parametrize("creation", ["CREATE SCHEMA yard;", ""])
def test_flyways_callback_sets_the_search_path(cli, headwater, creation):
    result = headwater("register", SHIPS | {"beforeEachMigrate.sql": f"{creation} SET search_path TO yard"})
    assert (result.code, "Made the schema yard" in result.err, list(assets(cli))) == (0, not creation, ["yard.ships"])


@pytest.mark.parametrize("folder", ["", "sql"])
def test_flyway_conf_names_the_schema(cli, headwater, folder):
    files = {"flyway.conf": "flyway.schemas=yard", "sql/V1__ships.sql": SHIPS["V1__ships.sql"]}
    result = headwater("register", files, folder=folder)
    assert (result.code, result.err, list(assets(cli))) == (0, "", ["yard.ships"])
    refused = headwater("register", {}, "--schema=yard", "--proxy-schema=public", folder=folder)
    assert "leave out --proxy-schema" in refused.err


@pytest.mark.parametrize("failing", ["beforeEachMigrate.sql", "V2__b.sql", "afterEachMigrate.sql"])
def test_a_failure_in_a_shared_session_names_its_own_file_and_line(headwater, failing):
    files = dict.fromkeys(["beforeEachMigrate.sql", "V2__b.sql", "afterEachMigrate.sql"], "SELECT 1;\nSELECT 2 -- two")
    files |= {"flyway.conf": "flyway.schemas=yard", failing: "SELECT 1;\n\nDROP TABLE x\n\n"}
    assert headwater("register", files).err == f'Error: {failing}:3: table "x" does not exist\n'


def test_a_search_path_that_may_reach_the_next_file_is_noted(cli, headwater):
    files = {
        "1_a.up.sql": "CREATE SCHEMA yard;\nSET search_path TO yard; CREATE TABLE docks (); CREATE TABLE cranes ()",
        "2_b.up.sql": "CREATE TABLE ships (); ALTER TABLE docks ADD id int",
    }
    result = headwater("register", files)
    assert (result.code, result.err.partition(".up.sql:2 sets the search_path")[0]) == (0, "1_a")
    doubted = {name: bool(asset.get("gaps")) for name, asset in assets(cli).items()}
    assert doubted == {"public.ships": True, "yard.docks": True, "yard.cranes": False}


def test_code_fails_unless_skipped_and_what_sql_drops_is_still_seen(cli, headwater):
    assert headwater("register", SHIPS | {"README.md": ""}).code == 0
    assert "✅" in headwater("check", {}, "-o", "markdown").out
    for command in ("register", "check"):
        result = headwater(command, {"V2__Fix.java": ""})
        assert (result.code != 0, "V2__Fix.java: is a migration in code" in result.err) == (True, True)

    skipping = headwater("check", {}, "--skip-code-migrations", "-o", "markdown")
    assert (skipping.code, "✅" in skipping.out, skipping.out.count("Fix.java")) == (0, False, 1)
    assert headwater("register", {}, "--skip-code-migrations").code == 0
    ships = assets(cli)["public.ships"]
    assert (ships["schema"].get("complete", False), "V2__Fix.java" in ships["gaps"][0]) == (False, True)
    dropping = headwater("check", {"V3__a.sql": "ALTER TABLE ships DROP hull"}, "--skip-code-migrations", "-o", "json")
    changes = [(change["kind"], change["breaking"]) for change in json.loads(dropping.out)["changes"]]
    assert (dropping.code, changes) == (1, [("column-dropped", True)])


def test_supabase_needs_no_bootstrap_and_only_the_teams_tables_are_registered(cli, headwater):
    for _ in range(2):  # The second time, the server has the roles.
        assert headwater("register", {"20240101000000_notes.sql": SUPABASE}).code == 0
    found = assets(cli)
    # The view names auth.users, but nobody describes it.
    placeholders = {name: asset["placeholder"] for name, asset in found.items()}
    assert placeholders == {"auth.users": True, "public.authors": False, "public.notes": False}
    assert found["public.notes"]["schema"]["foreignKeys"][0]["references"] == f"{SHOP}auth.users"
    assert {"anon", "authenticated"} <= {grant["principal"] for grant in found["public.notes"]["grants"]}
    assert (f"{SHOP}auth.users", f"{SHOP}public.authors") in [
        (edge["from"], edge["to"]) for edge in cli.export()["edges"]
    ]
    assert "✅" in headwater("check", {}, "-o", "markdown").out


def test_supabases_config_can_withhold_the_default_grants_and_a_bootstrap_by_hand_still_runs(cli, headwater):
    files = {
        "config.toml": 'project_id = "shop"\n[api]\nauto_expose_new_tables = false',
        "migrations/1_a.sql": "CREATE TABLE notes (owner uuid REFERENCES auth.users DEFAULT auth.uid())",
    }
    by_hand = "CREATE SCHEMA auth; CREATE TABLE auth.users (id uuid PRIMARY KEY)"
    assert headwater("register", files, "--bootstrap-sql", by_hand, folder="migrations").code == 0
    found = assets(cli)
    assert list(found) == ["auth.users", "public.notes"]
    assert "anon" not in {grant["principal"] for grant in found["public.notes"]["grants"]}
