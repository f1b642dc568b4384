"""Registering again: the trial of the token, and the repeat that reads the very same."""

import contextlib
import json
import subprocess

import pytest

from tests.support.load.registering import counting_builds, counting_checks, holding_every_lock
from tests.support.server import Server

SHOP = "postgres://db.acme.io:5432/shop"
TABLES = """
CREATE TABLE orders (id int, total int); CREATE TABLE other (id int);
CREATE VIEW totals AS SELECT total FROM orders;
CREATE FUNCTION wipe(name text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN EXECUTE 'DELETE FROM orders ' || name; END $$;
"""
EMPTY = {"workspace": "shop", "type": "test", "name": "one", "declaration": {}}

pytestmark = [pytest.mark.servers, pytest.mark.usefixtures("psql_on_path")]


@pytest.fixture(scope="module")
def server(postgres, tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("server"), catalog=postgres.url(postgres.create_database()))
    yield server
    server.processes.stop_all()


@pytest.fixture
def proxy(postgres):
    class Proxy:
        def __init__(self):
            self.name = postgres.create_database()

        def sql(self, script):
            return postgres.client("psql", "-XAtq", "--set=ON_ERROR_STOP=1", self.name, stdin=script)

        def command(self, *more, verb="register"):
            address = ("--proxy-host=127.0.0.1", f"--proxy-port={postgres.port}", f"--proxy-db={self.name}")
            return [verb, "postgres", "--host=db.acme.io", "--db=shop", *address, *more]

    return Proxy()


@pytest.fixture
def builds(monkeypatch, tmp_path, cli):
    with contextlib.chdir(tmp_path):
        yield counting_builds(monkeypatch)


def test_a_token_that_may_not_write_fails_before_any_migration(cli, server, proxy, tmp_path, monkeypatch):
    (tmp_path / "1.sql").write_text(TABLES)
    command = proxy.command("--migrations", tmp_path / "1.sql", "--workspace=early", "--catalog", server.url)
    for token in (server.token(), server.token("another")):
        monkeypatch.setenv("HEADWATER_TOKEN", token)
        assert "may not write to the workspace early" in cli(*command).err
    assert "kept by manifests" in cli(*command, "--workspace=shop/shop", "--dry-run").err
    monkeypatch.setenv("HEADWATER_TOKEN", "hw_" + "x" * 40)
    assert "not valid" in cli("check", *command[1:]).err
    assert proxy.sql("SELECT count(*) FROM pg_tables WHERE schemaname = 'public'") == "0\n"

    monkeypatch.setenv("HEADWATER_TOKEN", server.token())
    assert f"+ asset {SHOP}.public.orders" in cli.ok(*command, "--dry-run")


def test_a_trial_answers_while_writers_hold_every_lock(server):
    writer, reader = server.token("shop"), server.token()
    stored = EMPTY | {"declaration": {"assets": [{"uri": "x:kept"}]}}
    server.call("POST", "/registrations", writer, json=stored).raise_for_status()
    with holding_every_lock(server.catalog):
        assert server.call("GET", "/registrations/preflight?workspace=shop", writer).status_code == 200
        assert server.call("GET", "/registrations/preflight?workspace=shop", reader).status_code == 403
        assert server.call("POST", "/registrations?dryRun=true", reader, json=EMPTY).json()["changes"] == []
    forced = server.call("POST", "/registrations?dryRun=true", reader, json=EMPTY | {"force": True})
    assert [change["action"] for change in forced.json()["changes"]] == ["deleted"]


@pytest.mark.parametrize("through", ["database", "server"])
def test_a_repeat_builds_nothing_and_keeps_its_notes(cli, server, proxy, builds, monkeypatch, through):
    if through == "server":
        monkeypatch.setenv("HEADWATER_CATALOG", server.url)
        monkeypatch.setenv("HEADWATER_TOKEN", server.token("default"))
    proxy.sql(TABLES)

    def confirmed():
        return cli.json("show", f"{SHOP}.public.orders")["confirmed"]

    first = cli(*proxy.command())
    assert "wipe" in first.err
    before = confirmed()
    assert cli(*proxy.command("--dry-run")).out == "No changes (dry run; nothing was written).\n"
    assert confirmed() == before
    again = cli(*proxy.command())
    assert (again.code, again.out, again.err, len(builds)) == (0, "No changes.\n", first.err, 1)
    assert confirmed() != before
    assert (cli.ok(*proxy.command("--force")), len(builds)) == ("No changes.\n", 2)


def test_whatever_changes_the_result_is_no_repeat(cli, proxy, builds, tmp_path):
    def changes(*flags):
        return json.dumps(cli.json(*proxy.command(*flags))["changes"])

    subprocess.run(["git", "init", "--quiet"], check=True)
    proxy.sql(TABLES)
    changes()
    proxy.sql("COMMENT ON COLUMN orders.total IS 'Gross'")
    assert "Gross" in changes()
    proxy.sql("GRANT SELECT ON other TO PUBLIC")
    assert "PUBLIC" in changes()
    (tmp_path / "CODEOWNERS").write_text("* @acme/shop")
    assert "@acme/shop" in changes()
    assert "ada@acme.io" in changes("--owner=ada@acme.io")
    assert "deleted" in changes("--owner=ada@acme.io", "--exclude=other")
    assert "created" in changes("--owner=ada@acme.io")
    # A run of one part leaves a registration that no whole run has made.
    assert "bob@acme.io" in changes("--owner=bob@acme.io", "--include=orders")
    assert "bob@acme.io" in changes("--owner=ada@acme.io")
    cli.ok("retract", "--workspace=default")
    assert "created" in changes("--owner=ada@acme.io")


def test_no_digest_is_kept_against_which_a_masked_password_could_be_guessed(cli, proxy, builds):
    proxy.sql("CREATE TABLE orders (id int); COMMENT ON TABLE orders IS 'Log in with password=hunter2'")
    assert [cli.ok(*proxy.command()).splitlines()[-1] for _ in range(2)] == ["1 created.", "No changes."]
    assert len(builds) == 2


def test_nothing_that_is_stored_of_a_view_or_a_routine_depends_on_its_password(cli, proxy):
    code = """
    CREATE OR REPLACE VIEW admins AS SELECT id, password = '{0}' AS is_admin FROM users;
    CREATE OR REPLACE FUNCTION admin() RETURNS int LANGUAGE sql AS $$ SELECT id FROM users WHERE password = '{0}' $$;
    """
    proxy.sql("CREATE TABLE users (id int, password varchar(40));" + code.format("hunter2"))
    cli.ok(*proxy.command())
    proxy.sql(code.format("swordfish"))
    assert cli.ok(*proxy.command()).splitlines()[-1] == "No changes."
    proxy.sql(code.format("swordfish").replace("password =", "password <>"))
    assert cli.ok(*proxy.command()).splitlines()[-1] == "3 updated."  # The view, its edge, and the routine's table.


@pytest.mark.parametrize("table", ["assets", "statements"])
def test_a_repeat_still_repairs_a_catalog_that_was_edited(cli, postgres, proxy, builds, monkeypatch, table):
    catalog = postgres.create_database()
    monkeypatch.setenv("HEADWATER_CATALOG", postgres.url(catalog))
    proxy.sql(TABLES)
    cli.ok(*proxy.command())
    whole = cli.export()
    column = "document" if table == "assets" else "body"
    postgres.client("psql", catalog, "-c", f"""UPDATE {table} SET {column} = replace({column}, '"total"', '"lost"')""")
    cli.ok(*proxy.command())
    assert cli.export() == whole


def test_a_check_compares_once_unless_a_selected_name_is_gone(cli, proxy, builds, monkeypatch):
    checks = counting_checks(monkeypatch)
    proxy.sql(TABLES)
    cli.ok(*proxy.command())
    cli.ok(*proxy.command("--table=other", verb="check"))
    assert len(checks) == 1
    proxy.sql("DROP TABLE other")
    assert "dropped" in cli(*proxy.command("--table=other", verb="check")).out
    assert "no table otter" in cli(*proxy.command("--table=otter", verb="check")).err
