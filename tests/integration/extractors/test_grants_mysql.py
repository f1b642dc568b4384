"""The answers of `access`, against what each user really gets from MySQL and MariaDB."""

import pymysql
import pytest

from tests.support.access import ask, catalog_with, let_in
from tests.support.extractors.databases import count_queries, read_as_production

SHOP = "mysql://db:3306/grant_shop"
GRANTS = {
    "everywhere": "SELECT ON *.*",
    "whole": "SELECT, UPDATE ON grant_shop.*",
    "wild": "SELECT ON `gr%`.*",
    "elsewhere": r"SELECT ON `grant\_shop\_%`.*",
    "shadowed": "SELECT ON `g%`.*",
    "tabled": "UPDATE ON orders",
    "columned": "SELECT (EMAIL) ON orders",
    "other_column": "SELECT (id), UPDATE (id) ON orders",
    "viewer": "SELECT, UPDATE ON plain",
    "invoker": "SELECT, UPDATE ON invoking",
    "outer_viewer": "SELECT ON over_invoking",
    "by_default": "team",
    "on_request": "team",
}
USERS = ", ".join(GRANTS)


@pytest.fixture
def server(mysql_or_mariadb):
    server = mysql_or_mariadb
    grants = "".join(f"GRANT {what} TO {user};" for user, what in GRANTS.items())
    server.sql(rf"""
        CREATE DATABASE grant_shop; USE grant_shop; CREATE USER {USERS}; CREATE ROLE readers, team;
        CREATE TABLE orders (id int, email text); INSERT INTO orders VALUES (1, 'secret');
        CREATE VIEW plain AS SELECT email FROM orders;
        CREATE SQL SECURITY INVOKER VIEW invoking AS SELECT email FROM orders;
        CREATE VIEW over_invoking AS SELECT email FROM invoking;
        GRANT SELECT ON orders TO readers; GRANT readers TO team; {grants} GRANT CREATE ON `grant\_shop`.* TO shadowed;
        SET DEFAULT ROLE team {"FOR" if server.engine == "mariadb" else "TO"} by_default""")
    yield server
    server.sql(f"DROP DATABASE grant_shop; DROP USER {USERS}; DROP ROLE readers, team")


def read(server, user="root"):
    return read_as_production("mysql", server, "grant_shop", "grant_shop", proxy_user=user)


def succeeds(server, user, sql, first="DO 0"):
    """On the table, or on any view of it."""
    with pymysql.connect(host="127.0.0.1", port=server.port, user=user, ssl_disabled=True) as connection:
        for name in ("orders", "plain", "invoking", "over_invoking"):
            try:
                connection.query(first)
                connection.cursor().execute(sql.format(f"grant_shop.{name}"))
                return True
            except pymysql.OperationalError:
                continue
    return False


def test_answers_equal_what_each_user_gets(server, tmp_path, monkeypatch):
    sent = count_queries(monkeypatch)
    declaration = read(server).declaration
    assert sent
    assert not any(word in query.lower() for query in sent for word in ("authentication_string", "password,", ".*"))
    assert not any(name in declaration.compact_json() for name in ("root", "mysql.", "mariadb.", "mysql@"))

    catalog = catalog_with(declaration, tmp_path)
    accounts = {f"{user}@%" if server.engine == "mariadb" else user: user for user in GRANTS}
    reading, writing = (ask(catalog, f"{SHOP}.orders", column="email", write=write) for write in (False, True))
    catalog.database.close()

    def really(sql, *first):
        return {account for account, user in accounts.items() if succeeds(server, user, sql, *first)}

    readers, writers = really("SELECT email FROM {}"), really("UPDATE {} SET email = 'x'")
    switchers = really("SELECT email FROM {}", "SET ROLE team") - readers
    assert (len(readers), len(writers), len(switchers)) == (7, 3, 1)
    assert let_in(reading, "read", accounts) == readers
    assert let_in(reading, "read", accounts, switching=True) == readers | switchers
    assert let_in(writing, "update", accounts) == writers

    unprivileged = read(server, "whole")
    assert {asset.grants for asset in unprivileged.declaration.assets} == {None}
    assert "grants are not known" in unprivileged.notes[0]


def test_a_grant_on_the_proxys_database_is_one_on_productions(mysql_or_mariadb):
    server, database = mysql_or_mariadb, mysql_or_mariadb.create_database()
    users = "here, there, neither"
    sql = "GRANT SELECT ON * TO here; GRANT SELECT ON grant_shop.* TO there; GRANT SELECT ON `db%`.* TO neither"
    server.sql(f"CREATE TABLE t (a int); CREATE USER {users}; {sql}", database)
    found = read_as_production("mysql", server, database, "grant_shop")
    server.sql(f"DROP USER {users}")
    (roles,) = found.declaration.role_sets
    assert [grant.principal.removesuffix("@%") for grant in roles.grants] == ["here", "there"]


def test_a_shared_servers_other_accounts_stay_out(cli, mysql_or_mariadb, tmp_path):
    server = mysql_or_mariadb
    file = tmp_path / "1.sql"
    file.write_text("CREATE TABLE t (a int); GRANT SELECT ON *.* TO backup; GRANT INSERT ON t TO feed@x;")

    def manifests():
        proxy = ["--proxy-host", "127.0.0.1", "--proxy-port", server.port, "--proxy-db", server.create_database()]
        return cli.ok("register", "mysql", "--host", "db", "--db", "shop", *proxy, "--migrations", file, "-o", "yaml")

    first = manifests()
    server.sql("CREATE USER stranger; GRANT SELECT ON *.* TO stranger")
    second = manifests()
    server.sql("DROP USER stranger, backup, feed@x")
    assert first == second
    assert "principal: backup" in first
    assert "principal: feed@x" in first


def test_a_partial_revoke_takes_a_global_grant_away(mysql):
    database = mysql.create_database()
    grants = "CREATE USER kept, revoked; GRANT SELECT, INSERT ON *.* TO kept, revoked; REVOKE SELECT ON * FROM revoked"
    mysql.sql(f"CREATE TABLE t (a int); SET GLOBAL partial_revokes = ON; {grants}", database)
    found = read_as_production("mysql", mysql, database, "grant_shop")
    mysql.sql("DROP USER kept, revoked; SET GLOBAL partial_revokes = OFF")
    (roles,) = found.declaration.role_sets
    assert {grant.principal: grant.privileges for grant in roles.grants} == {
        "kept": ["read", "insert"],
        "revoked": ["insert"],
    }
