"""The answers of `access`, against what PostgreSQL itself says and does."""

import contextlib
import json
import random

import psycopg2
import pytest

from tests.support.access import ask, catalog_with, let_in
from tests.support.extractors.databases import read_as_production
from tests.support.manifests import as_yaml, workspace

SHOP = "postgres://db:5432/shop"


@pytest.fixture
def server(postgres):
    """Roles outlive a database, so those that a test made are dropped."""
    with contextlib.closing(psycopg2.connect(postgres.url("postgres"))) as connection:
        connection.autocommit = True
        cursor = connection.cursor()

        def names():
            cursor.execute(
                "SELECT 'DATABASE ' || quote_ident(datname) FROM pg_database "
                "UNION ALL SELECT 'ROLE ' || quote_ident(rolname) FROM pg_roles"
            )
            return {name for (name,) in cursor}

        before = names()
        yield postgres
        for name in sorted(names() - before):
            cursor.execute(f"DROP {name}")


@pytest.fixture
def migrated(server, tmp_path):
    with contextlib.ExitStack() as opened:

        def migrated(sql):
            database = server.create_database()
            connection = opened.enter_context(contextlib.closing(psycopg2.connect(server.url(database))))
            connection.autocommit = True
            cursor = connection.cursor()
            cursor.execute(sql)
            found = read_as_production("postgres", server, database).declaration
            catalog = catalog_with(found, tmp_path)
            opened.callback(catalog.database.close)
            return cursor, catalog

        yield migrated


def random_grants(chance, roles, tables, columns):
    for role in roles:
        yield f"CREATE ROLE {role} {chance.choice(['INHERIT', 'INHERIT', 'NOINHERIT'])}"
    yield f"ALTER ROLE {chance.choice(roles[:8])} SUPERUSER"
    for _ in range(22):
        role, member = (roles[at] for at in sorted(chance.sample(range(len(roles)), 2)))
        options = ["", "", "", " WITH INHERIT FALSE", " WITH SET FALSE", " WITH INHERIT FALSE, SET FALSE"]
        yield f"GRANT {role} TO {member}{chance.choice(options)}"
    yield f"GRANT pg_read_all_data TO {chance.choice(roles[8:])}"
    yield f"GRANT pg_write_all_data TO {chance.choice(roles[8:])}"
    for table in tables:
        owner = chance.choice([*roles, "postgres"])
        yield f"CREATE TABLE {table} ({', '.join(f'{column} int' for column in columns)})"
        yield f"ALTER TABLE {table} OWNER TO {owner}"
        yield f"REVOKE {chance.choice(['SELECT', 'UPDATE', 'TRIGGER', 'TRIGGER'])} ON {table} FROM {owner}"
        for _ in range(6):
            limit = chance.choice(["", f"({', '.join(chance.sample(columns, chance.randint(1, 2)))})"])
            privilege = chance.choice(["SELECT", "SELECT", "INSERT", "UPDATE", "ALL"])
            yield f"GRANT {privilege} {limit} ON {table} TO {chance.choice(roles)}"
    yield f"GRANT SELECT ({columns[0]}), UPDATE ({columns[1]}) ON {tables[0]} TO PUBLIC"
    yield f"GRANT INSERT ON {tables[1]} TO PUBLIC"


@pytest.mark.parametrize("seed", range(3))
def test_every_answer_equals_has_column_privilege(migrated, seed):
    roles, tables, columns = [f"r{n}" for n in range(16)], [f"t{n}" for n in range(5)], ["a", "b", "c"]
    cursor, catalog = migrated(";".join(random_grants(random.Random(seed), roles, tables, columns)))
    outcomes = set()
    for table in tables:
        for column in columns:
            reports = {write: ask(catalog, f"{SHOP}.public.{table}", column=column, write=write) for write in (0, 1)}
            for privilege, in_sql in {"read": "SELECT", "insert": "INSERT", "update": "UPDATE"}.items():
                cursor.execute(
                    """SELECT r, has_column_privilege(r, %(t)s, %(c)s, %(p)s), EXISTS (
                           SELECT FROM pg_roles o
                           WHERE pg_has_role(r, o.oid, 'SET') AND has_column_privilege(o.oid, %(t)s, %(c)s, %(p)s))
                       FROM unnest(%(roles)s) r""",
                    {"t": table, "c": column, "p": in_sql, "roles": roles},
                )
                truth, report = cursor.fetchall(), reports[privilege != "read"]
                assert let_in(report, privilege, roles) == {role for role, now, _ in truth if now}
                assert let_in(report, privilege, roles, switching=True) == {role for role, _, then in truth if then}
                outcomes.update(row[1:] for row in truth)
    assert outcomes == {(True, True), (False, True), (False, False)}


@pytest.mark.parametrize("seed", range(2))
def test_a_check_names_those_whom_the_server_no_longer_or_newly_lets_read(cli, server, seed):
    chance, database = random.Random(seed), server.create_database()
    roles, tables, columns = [f"r{n}" for n in range(16)], [f"t{n}" for n in range(5)], ["a", "b", "c"]
    flags = ["postgres", "--host=db", "--db=shop", "--proxy-host=127.0.0.1", f"--proxy-port={server.port}"]

    def readers_after(statements):
        server.client("psql", "--quiet", "--set=ON_ERROR_STOP=1", database, stdin=";".join(statements))
        with contextlib.closing(psycopg2.connect(server.url(database))) as connection:
            cursor = connection.cursor()
            cursor.execute(
                """SELECT DISTINCT r, t, c FROM unnest(%s) r, unnest(%s) t, unnest(%s) c, pg_roles o
                   WHERE (o.rolname = r OR pg_has_role(r, o.oid, 'SET'))
                     AND has_column_privilege(o.oid, t, c, 'SELECT')""",
                [roles, tables, columns],
            )
            return set(cursor)

    statements = [
        one for one in random_grants(chance, roles, tables, columns) if "SUPER" not in one and "PUBLIC" not in one
    ]
    before = readers_after(statements)
    cli.ok("register", *flags, f"--proxy-db={database}")
    undone = [one for one in statements if one.startswith("GRANT") and chance.random() < 0.3]
    edits = [one.partition(" WITH ")[0].replace("GRANT", "REVOKE").replace(" TO ", " FROM ") for one in undone]
    after = readers_after([*edits, *(f"GRANT SELECT (b) ON {table} TO {chance.choice(roles)}" for table in tables)])
    changes = json.loads(cli("check", *flags, f"--proxy-db={database}", "-o", "json").out)["changes"]

    def named(kind):
        return {
            (principal, change["asset"].rpartition(".")[2], column)
            for change in changes
            if change["kind"] == kind
            for principal in change["principals"]
            for column in ([change["column"]] if change["column"] else columns)
        }

    assert before - after
    assert named("grant-revoked") >= before - after
    assert named("grant-added") == after - before != set()


VIEWS = {
    "plain": "AS SELECT id, email FROM orders",
    "nested": "AS SELECT email AS address FROM plain",
    "computed": "AS SELECT id, lower(email) AS email FROM orders",
    "grouped": "AS SELECT email FROM orders GROUP BY email",
    "filtered": "AS SELECT id FROM orders WHERE email <> ''",
    "invoking": "WITH (security_invoker = on) AS SELECT email FROM orders",
    "over_invoking": "AS SELECT email FROM invoking",
    "powerless": "AS SELECT email FROM orders",
}


def test_views_let_in_those_who_really_get_through(migrated):
    roles = [f"{name}_user" for name in VIEWS]
    cursor, catalog = migrated(
        "CREATE TABLE orders (id int, email text); INSERT INTO orders VALUES (1, 'secret');"
        + "".join(
            f"CREATE VIEW {name} {sql}; CREATE ROLE {name}_user; GRANT ALL ON {name} TO {name}_user;"
            for name, sql in VIEWS.items()
        )
        + "CREATE ROLE nobody; ALTER VIEW powerless OWNER TO nobody"
    )

    def outcome(name, sql):
        try:
            cursor.execute(f"BEGIN; SET LOCAL ROLE {name}_user; {sql}")
            return str(cursor.fetchall()) if cursor.description else cursor.statusmessage
        except psycopg2.Error:
            return ""
        finally:
            cursor.execute("ROLLBACK")

    def update(name):
        return f"UPDATE {name} SET {'address' if name == 'nested' else 'email'} = 'x'"

    really = {
        "read": {f"{name}_user" for name in VIEWS if "secret" in outcome(name, f"TABLE {name}")},
        "update": {f"{name}_user" for name in VIEWS if outcome(name, update(name)) == "UPDATE 1"},
        "delete": {f"{name}_user" for name in VIEWS if outcome(name, f"DELETE FROM {name}") == "DELETE 1"},
    }
    assert [len(users) for users in really.values()] == [4, 2, 4]
    for privilege, users in really.items():
        assert let_in(ask(catalog, column="email", write=privilege != "read"), privilege, roles) == users
    (row,) = (row for row in ask(catalog, column="email").access if row.principal == "nested_user")
    assert (row.through, row.columns) == ([f"{SHOP}.public.plain"], ["address"])


def test_schema_usage_row_level_security_and_partitions_are_noted(migrated):
    _, catalog = migrated("""
        CREATE SCHEMA hr; CREATE ROLE staff; CREATE ROLE ann IN ROLE staff; CREATE ROLE bob; CREATE ROLE cy;
        GRANT USAGE ON SCHEMA hr TO staff, cy;
        CREATE TABLE hr.pay (year int) PARTITION BY LIST (year); CREATE TABLE hr.old PARTITION OF hr.pay DEFAULT;
        ALTER TABLE hr.pay ENABLE ROW LEVEL SECURITY;
        GRANT SELECT ON hr.pay TO ann, bob; GRANT SELECT ON hr.old TO ann, cy""")
    limited = "row-level security may limit the rows"
    assert [(row.principal, row.path, row.notes) for row in ask(catalog, f"{SHOP}.hr.pay").access] == [
        ("ann", "grant", [limited]),
        ("bob", "grant", ["lacks USAGE on the schema hr", limited]),
        ("cy", "grant on partition old", [limited]),
    ]


MIGRATION = """
DO $$ BEGIN CREATE ROLE ann LOGIN PASSWORD 'hunter2'; EXCEPTION WHEN duplicate_object THEN NULL; END $$;
CREATE TABLE orders (id int, email text); CREATE VIEW ids AS SELECT id FROM orders;
GRANT SELECT (email) ON orders TO analysts; GRANT analysts TO ann WITH INHERIT FALSE; GRANT analysts TO CURRENT_USER;
"""


@pytest.mark.usefixtures("psql_on_path")
def test_a_shared_server_gives_the_declaration_of_a_new_one_and_it_survives_as_manifests(cli, server, tmp_path):
    (tmp_path / "1.sql").write_text(MIGRATION)

    def manifests(user):
        proxy = ["--proxy-host", "127.0.0.1", "--proxy-port", server.port, "--proxy-db", server.create_database()]
        proxy += ["--proxy-user", user, "--migrations", tmp_path / "1.sql", "--workspace", "shop"]
        return cli.ok("register", "postgres", "--host", "db", "--db", "shop", *proxy, "-o", "yaml")

    first = manifests("postgres")
    others = (
        "CREATE ROLE ci LOGIN SUPERUSER; CREATE ROLE boss SUPERUSER; CREATE ROLE x IN ROLE analysts, pg_read_all_data"
    )
    server.client("psql", "--command", others)
    assert manifests("ci") == first
    assert "postgres" not in first.replace("postgres://", "")
    assert "SCRAM" not in first

    documents = f"{as_yaml(workspace())}\n---\n{first}"
    cli.ok("validate", "-f", "-", stdin=documents)
    cli.ok("apply", "-n", "shop", "-f", "-", stdin=documents)
    answer = json.loads(cli.ok("access", f"{SHOP}.public.orders", "-o", "json"))
    assert [(row["principal"], row["setRole"], row["columns"]) for row in answer["access"]] == [
        ("analysts", None, ["email"]),
        ("ann", "analysts", ["email"]),
    ]
