import socket
import uuid

import pytest

from dev.shell import free_port
from tests.support.extractors.scans import assets, let_in, sign_in, types

PASSWORD = "pa55 w0rd"


def unique(name):
    return f"{name}_{uuid.uuid4().hex[:6]}"


@pytest.fixture
def shop(postgres, monkeypatch):
    """A database, and a scan of it by a role that may do nothing but connect."""

    class Shop:
        name, scanner, analyst = postgres.create_database(), unique("scanner"), unique("analyst")
        uri = f"postgres://db.acme.io:5432/{name}"
        flags = ("postgres", "--uri", uri, "--address", f"127.0.0.1:{postgres.port}")

        def sql(self, script):
            postgres.client("psql", "--set=ON_ERROR_STOP=1", self.name, stdin=script)

    shop = Shop()
    shop.sql(f"""
        CREATE ROLE {shop.scanner} LOGIN; CREATE ROLE {shop.analyst};
        CREATE ROLE {shop.analyst}_ann IN ROLE {shop.analyst};
        CREATE TABLE orders (id int PRIMARY KEY, email text, total numeric(10,2));
        CREATE TABLE a (); CREATE TABLE b (); CREATE VIEW totals AS SELECT sum(total) AS revenue FROM orders;
        GRANT SELECT (total) ON orders TO {shop.analyst};
    """)
    monkeypatch.setenv("PGUSER", shop.scanner)
    return shop


def test_postgres_is_read_with_no_privilege_and_its_grants_count_as_productions(cli, shop):
    cli.ok("register", *shop.flags)
    orders = cli.json("show", f"{shop.uri}.public.orders")
    assert types(orders) == {"id": "integer", "email": "text", "total": "numeric(10,2)"}
    assert (orders["workspace"], orders["grantsFrom"]) == (None, ["observed"])
    assert orders["lineage"]["downstream"] == [f"{shop.uri}.public.totals"]
    assert let_in(cli, orders["uri"], "--column=total") >= {"postgres", shop.analyst, f"{shop.analyst}_ann"}
    assert shop.analyst not in let_in(cli, orders["uri"], "--column=email")
    assert cli.json("register", *shop.flags)["changes"] == []


def test_check_compares_the_running_database_with_its_last_scan(cli, shop):
    cli.ok("register", *shop.flags)
    shop.sql("ALTER TABLE orders DROP email")
    result = cli("check", *shop.flags)
    assert result.code == 1
    assert "email" in result.out
    assert "email" in types(cli.json("show", f"{shop.uri}.public.orders"))


def test_scans_of_other_tables_stay_and_each_retracts_its_own(cli, shop):
    def names():
        return sorted(uri.rpartition(".")[2] for uri in assets(cli))

    for flags in (["--include=?"], ["--include=tot*"], ["--table=orders"]):
        cli.ok("register", *shop.flags, *flags)
    assert names() == ["a", "b", "orders", "totals"]
    shop.sql("DROP TABLE b")
    cli.ok("register", *shop.flags, "--include=?")
    assert names() == ["a", "orders", "totals"]
    assert cli.json("show", f"{shop.uri}.public.totals")["lineage"]["upstream"] == [f"{shop.uri}.public.orders"]


def test_a_scan_that_finds_under_half_waits_for_force(cli, shop):
    cli.ok("register", *shop.flags)
    shop.sql("DROP TABLE a, b")
    cli.ok("register", *shop.flags, "--dry-run")  # Exactly half.
    shop.sql("DROP VIEW totals")
    refused = cli("register", *shop.flags)
    assert refused.code == 1
    assert "only 1 of the 4 assets" in refused.err
    assert len(assets(cli)) == 4
    cli.ok("register", *shop.flags, "--force")
    assert list(assets(cli)) == [f"{shop.uri}.public.orders"]


def test_a_scan_and_the_migrations_stand_side_by_side_and_differ_as_drift(cli, shop, postgres):
    proxy = ("--proxy-host=127.0.0.1", f"--proxy-port={postgres.port}")
    cli.ok("register", "postgres", "--host=db.acme.io", f"--db={shop.name}", *proxy)
    shop.sql("ALTER TABLE orders ADD note text")
    cli.ok("register", *shop.flags)
    (drift,) = cli.json("show", f"{shop.uri}.public.orders")["drift"]
    assert (drift["column"], drift["stated"], drift["declarer"].partition("/")[0]) == ("note", False, "Registration")


def test_what_it_prints_as_manifests_is_valid(cli, shop):
    cli.ok("validate", "-f", "-", stdin=cli.ok("register", *shop.flags, "-o", "yaml"))


def test_a_whole_server_keeps_the_database_that_was_closed_to_the_scan(cli, mysql_or_mariadb, monkeypatch):
    server, user = mysql_or_mariadb, unique("scanner")
    first, second, dropped = (server.create_database() for _ in range(3))
    server.sql(f"CREATE USER {user} IDENTIFIED BY '{PASSWORD}'")
    for name in (first, second, dropped):
        server.sql(f"CREATE TABLE t (id int); GRANT REFERENCES ON {name}.* TO {user}", name)
    sign_in(monkeypatch, user, PASSWORD)
    flags = ("register", "mysql", "--uri=mysql://db", f"--address=127.0.0.1:{server.port}")
    cli.ok(*flags)
    server.sql(f"REVOKE REFERENCES ON {second}.* FROM {user}; DROP DATABASE {dropped}")
    result = cli(*flags)
    assert f"may not open the database {second}" in result.err
    assert set(assets(cli)) == {f"mysql://db:3306/{name}.t" for name in (first, second)}


@pytest.fixture
def store(mysql_or_mariadb, monkeypatch):
    """With the least privileges that the docs ask for."""
    server = mysql_or_mariadb

    class Store:
        name, scanner, clerk = server.create_database(), unique("scanner"), unique("clerk")
        uri = f"mysql://db:3306/{name}"
        flags = ("mysql", "--uri", uri, "--address", f"127.0.0.1:{server.port}")
        on_grants = (
            *("db", "tables_priv", "columns_priv"),
            *(("role_edges", "default_roles") if server.engine == "mysql" else ("roles_mapping",)),
            "user",
        )

        def sql(self, script):
            server.sql(script, self.name)

    store = Store()
    store.sql(f"""
        CREATE USER {store.scanner} IDENTIFIED BY '{PASSWORD}'; CREATE USER {store.clerk};
        CREATE TABLE orders (id int PRIMARY KEY, total int); CREATE TABLE secrets (id int, pin int);
        CREATE TABLE old (id int); CREATE VIEW totals AS SELECT total FROM orders;
        GRANT SELECT (total) ON orders TO {store.clerk};
        GRANT SELECT, SHOW VIEW, TRIGGER, EVENT, EXECUTE ON {store.name}.* TO {store.scanner};
        {"".join(f"GRANT SELECT ON mysql.{table} TO {store.scanner};" for table in store.on_grants)}
    """)
    sign_in(monkeypatch, store.scanner, PASSWORD)
    return store


def test_mysql_never_loses_what_it_may_no_longer_see(cli, store):
    assert cli("register", *store.flags).err == ""
    before = cli.export()
    readers = {name.partition("@")[0] for name in let_in(cli, f"{store.uri}.orders", "--column=total")}
    assert readers >= {"root", store.clerk, store.scanner}
    assert [link["to"] for edge in before["edges"] for link in edge["columns"]] == ["total"]

    store.sql(f"""
        REVOKE ALL PRIVILEGES, GRANT OPTION FROM {store.scanner};
        GRANT SELECT (id) ON orders TO {store.scanner}; GRANT SELECT ON totals TO {store.scanner};
    """)
    result = cli("register", *store.flags)
    assert result.code == 0
    assert "may not see all of" in result.err
    assert "grants are not known" in result.err
    after = cli.export()
    assert any("may not list" in gap for asset in after["assets"] for gap in asset["gaps"])
    assert after | {"assets": [asset | {"gaps": []} for asset in after["assets"]]} == before
    assert cli.json("check", *store.flags)["changes"] == []


def test_mysql_retracts_what_is_really_gone_and_needs_no_right_to_the_rows(cli, store):
    store.sql(f"""
        REVOKE SELECT ON {store.name}.* FROM {store.scanner}; GRANT REFERENCES ON {store.name}.* TO {store.scanner}
    """)
    cli.ok("register", *store.flags)
    store.sql("DROP TABLE old")
    cli.ok("register", *store.flags)
    assert {uri.rpartition(".")[2] for uri in assets(cli)} == {"orders", "secrets", "totals"}
    assert assets(cli)[f"{store.uri}.orders"]["schema"]["complete"]


def test_a_wrong_password_is_named_and_not_shown_and_the_last_scan_stays(cli, store, monkeypatch):
    cli.ok("register", *store.flags)
    monkeypatch.delenv("HEADWATER_SCAN_PASSWORD")
    monkeypatch.setenv("MYSQL_PWD", "wr0ng-one")
    result = cli("register", *store.flags)
    assert result.code == 3
    assert "(using password: YES)" in result.err
    assert "wr0ng" not in result.err
    assert len(assets(cli)) == 4


@pytest.mark.parametrize("engine", ["postgres", "mysql", "mssql"])
def test_a_host_that_refuses_or_stays_silent_is_a_short_message(cli, engine, monkeypatch):
    sign_in(monkeypatch, "scanner", PASSWORD)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for port in (free_port(), silent.getsockname()[1]):
            result = cli("register", engine, f"--uri={engine}://127.0.0.1:{port}/shop", "--timeout=1")
            assert result.code == 3
            assert result.err.count("\n") == 1
            assert PASSWORD not in result.err
            assert f"Cannot read the database at 127.0.0.1:{port}" in result.err


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["--uri=postgres://db/shop", "--proxy-host=x"], "leave out --host"),
        (["--uri=mysql://db/shop"], "Write --uri as postgres://"),
        (["--uri=postgres://app:hunter2@db/shop"], "holds a password"),
        (["--uri=postgres://db/shop"], "HEADWATER_SCAN_USERNAME or PGUSER"),
        ([], "or --uri to scan one"),
    ],
)
def test_wrong_usage(cli, flags, advice, monkeypatch):
    monkeypatch.delenv("PGUSER", raising=False)
    result = cli("register", "postgres", *flags)
    assert result.code == 2
    assert advice in result.err
    assert "hunter2" not in result.err
