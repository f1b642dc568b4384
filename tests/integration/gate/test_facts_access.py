"""`access` says "complete" and "nobody" only when that is known. The servers judge who really gets in."""

import uuid

import psycopg2
import pymysql
import pytest

from tests.support.extractors.scans import sign_in
from tests.support.manifests import data_asset, lineage_link, source, workspace

READ = {"privileges": ["read"]}


@pytest.fixture
def shop(cli, postgres, monkeypatch):
    """A running database. A role's name ends in §, as all tests share the server's roles."""
    monkeypatch.setenv("PGUSER", "postgres")

    class Shop:
        name, suffix = postgres.create_database(), uuid.uuid4().hex[:6]
        uri = f"postgres://db:5432/{name}"

        def scan(self, script, *flags):
            postgres.client("psql", "--set=ON_ERROR_STOP=1", self.name, stdin=script.replace("§", self.suffix))
            cli.ok("register", "postgres", "--uri", self.uri, f"--address=127.0.0.1:{postgres.port}", *flags)

        def ask(self, table, *flags):
            self.report = cli.json("access", f"{self.uri}.public.{table}", *flags)
            rows = [row for row in self.report["access"] if row["principal"].endswith(self.suffix)]
            return {row["principal"].removesuffix(self.suffix): row for row in rows}

        def succeeds(self, role, sql):
            connection = psycopg2.connect(host="127.0.0.1", port=postgres.port, user="postgres", dbname=self.name)
            try:
                cursor = connection.cursor()
                cursor.execute(f"SET ROLE {role}{self.suffix}; {sql}")
                return cursor.rowcount > 0
            except psycopg2.errors.InsufficientPrivilege:
                return False
            finally:
                connection.close()

    return Shop()


def last_names(uris):
    return [uri.rpartition(".")[2] for uri in uris]


def test_a_views_column_is_changed_by_whoever_may_change_what_it_shows(shop):
    shop.scan("""
        CREATE ROLE clerk§; CREATE ROLE other§; CREATE ROLE beside§; CREATE ROLE hider§;
        CREATE TABLE users (id int, email text, active bool, folded text GENERATED ALWAYS AS (lower(email)) STORED);
        CREATE VIEW inner_view AS SELECT id, upper(email) AS email FROM users WHERE active;
        CREATE VIEW contacts AS SELECT DISTINCT id, email FROM inner_view; CREATE VIEW form AS SELECT email FROM users;
        GRANT UPDATE (email) ON users TO clerk§; GRANT UPDATE (id) ON users TO other§; GRANT UPDATE ON form TO beside§;
        GRANT UPDATE (active) ON users TO hider§;
    """)
    rows = shop.ask("contacts", "--write", "--column=email")
    assert {name: (last_names([*row["through"], row["uri"]]), row["certain"]) for name, row in rows.items()} == {
        "clerk": (["inner_view", "users"], True),
        "beside": (["inner_view", "users", "form"], True),
        "hider": (["inner_view", "users"], False),
    }
    assert shop.ask("inner_view", "--write", "--column=email").keys() == {"clerk", "beside", "hider"}
    assert shop.ask("users", "--write", "--column=folded").keys() == {"clerk", "beside"}


def test_a_parents_privileges_reach_the_rows_of_a_table_that_inherits(shop):
    shop.scan("""
        CREATE ROLE reader§; CREATE ROLE editor§; CREATE ROLE adder§; CREATE ROLE viewer§; CREATE ROLE nearer§;
        CREATE TABLE people (name text); CREATE TABLE staff (pay int) INHERITS (people);
        CREATE TABLE managers () INHERITS (staff); INSERT INTO managers VALUES ('Ann', 1);
        CREATE VIEW names AS TABLE people; GRANT SELECT ON names TO viewer§; GRANT UPDATE ON managers TO nearer§;
        GRANT SELECT ON people TO reader§; GRANT UPDATE ON people TO editor§; GRANT INSERT ON people TO adder§;
    """)
    assert shop.succeeds("reader", "SELECT name FROM people")
    assert shop.succeeds("editor", "UPDATE people SET name = 'Bob'")
    assert shop.ask("managers", "--column=name").keys() == {"reader", "viewer"}
    assert shop.ask("managers", "--column=pay") == {}
    assert shop.ask("managers", "--column=name", "--write").keys() == {"editor", "nearer"}
    assert shop.ask("people", "--column=name", "--write").keys() == {"editor", "adder", "nearer"}


def test_who_may_call_a_function_with_its_owners_privileges_possibly_reads(shop):
    shop.scan("""
        CREATE ROLE caller§; CREATE TABLE pay (id int, iban text); INSERT INTO pay VALUES (1, 'DE');
        CREATE FUNCTION ibans() RETURNS SETOF text LANGUAGE sql SECURITY DEFINER AS 'SELECT iban FROM pay';
        REVOKE ALL ON FUNCTION ibans FROM PUBLIC; GRANT EXECUTE ON FUNCTION ibans TO caller§;
    """)
    assert shop.succeeds("caller", "SELECT ibans()")
    row = shop.ask("pay", "--column=iban")["caller"]
    assert (row["certain"], row["notes"], "ibans" in row["scope"]) == (False, ["it runs as postgres"], True)
    assert shop.ask("pay", "--column=id") == {}
    shop.ask("pay", "--write")
    assert not shop.report["complete"]
    assert "runs as postgres, and may change" in shop.report["notes"][0]


def test_a_table_that_a_trigger_fills_is_not_said_to_have_no_writer(shop):
    shop.scan("""
        CREATE TABLE pay (id int); CREATE TABLE log (id int);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER
            AS 'BEGIN INSERT INTO log VALUES (new.id); RETURN new; END';
        CREATE TRIGGER t AFTER INSERT ON pay FOR EACH ROW EXECUTE FUNCTION note();
    """)
    shop.ask("log", "--write")
    assert not shop.report["complete"]
    assert f"is filled from {shop.uri}.public.pay" in str(shop.report["notes"])


def test_a_generated_column_shows_its_input(shop):
    shop.scan("""
        CREATE ROLE mailer§;
        CREATE TABLE users (id int, email text, email_lower text GENERATED ALWAYS AS (lower(email)) STORED);
        CREATE VIEW contacts AS SELECT id, email_lower FROM users; GRANT SELECT ON contacts TO mailer§;
    """)
    row = shop.ask("users", "--column=email")["mailer"]
    assert (row["columns"], row["through"], row["certain"]) == (["email_lower"], [], True)


def test_a_view_that_was_not_selected_and_a_replica_are_not_passed_over(shop, postgres):
    shop.scan(
        """CREATE ROLE standby§ REPLICATION; CREATE TABLE t (a int); CREATE TABLE alone (a int);
        CREATE SCHEMA bi; CREATE VIEW bi.v AS TABLE t""",
        "--schema=public",
    )
    postgres.client("psql", shop.name, stdin=f"DROP ROLE standby{shop.suffix}")
    assert shop.ask("alone")["standby"]["scope"] == "replication"
    assert shop.report["complete"]
    shop.ask("t")
    assert not shop.report["complete"]
    assert f"also shows in {shop.uri}.bi.v" in shop.report["notes"][0]


def test_mysqls_mandatory_roles_count_for_every_account(cli, mysql, monkeypatch):
    database = mysql.create_database()
    mysql.sql(
        """CREATE TABLE t (a int); CREATE USER anybody; CREATE ROLE 'all staff'; GRANT SELECT ON t TO 'all staff';
        SET GLOBAL mandatory_roles = '`all staff`@`%`,missing'""",
        database,
    )
    sign_in(monkeypatch, "root", "")

    def must_switch():
        cli.ok("register", "mysql", f"--uri=mysql://db/{database}", f"--address=127.0.0.1:{mysql.port}")
        (row,) = (
            row for row in cli.json("access", f"mysql://db/{database}.t")["access"] if row["principal"] == "anybody"
        )
        return bool(row["setRole"])

    try:
        assert must_switch()
        mysql.sql("SET GLOBAL activate_all_roles_on_login = ON")
        assert not must_switch()
        with pymysql.connect(host="127.0.0.1", port=mysql.port, user="anybody", ssl_disabled=True) as connection:
            connection.query(f"SELECT a FROM {database}.t")
        mysql.sql("CREATE USER anybody@localhost; GRANT INSERT ON t TO anybody", database)
        must_switch()
        report = cli.json("access", f"mysql://db/{database}.t", "--write")
        assert not report["complete"]
        assert "What is granted to anybody may also reach anybody@localhost." in report["notes"]
    finally:
        mysql.sql("""SET GLOBAL mandatory_roles = '', activate_all_roles_on_login = OFF;
            DROP USER IF EXISTS anybody, anybody@localhost, 'all staff'""")


def table(name, *grants, **spec):
    return data_asset(name, f"dw://x/{name}", grants=list(grants), **spec)


def link(upstream, downstream, **columns):
    mappings = [{"from": name, "to": to} for name, to in columns.items()]
    return lineage_link(f"dw://x/{upstream}", f"dw://x/{downstream}", f"{upstream}-{downstream}", columns=mappings)


@pytest.fixture
def declare(apply):
    def declare(*manifests):
        roles = source("dw", "dw://x", roles=[{"name": name} for name in ("hr", "audit")])
        assert apply(workspace(), roles, *manifests).code == 0

    return declare


def test_each_column_is_shown_with_its_own_way(cli, declare):
    grants = [{"principal": "hr", "columns": ["clear"], **READ}, {"principal": "audit", "columns": ["hashed"], **READ}]
    declare(
        *(table(name) for name in ("people", "a", "b")),
        table("mart", *grants),
        *(link("people", "a", ssn="hashed"), link("people", "b", ssn="clear")),
        *(link("a", "mart", hashed="hashed"), link("b", "mart", clear="clear")),
    )
    question = ("access", "dw://x/people", "--column=ssn", "--downstream")
    ways = {row["principal"]: row["through"] for row in cli.json(*question)["access"]}
    assert ways == {"audit": ["dw://x/a"], "hr": ["dw://x/b"]}
    assert "Through dw://x/b > dw://x/mart" in cli.ok(*question)


def test_copies_with_more_readers_are_named(cli, declare):
    hr = {"principal": "hr", **READ}
    declare(
        table("people", hr),
        table("open", {"principal": "PUBLIC", **READ}),
        table("closed", hr),
        link("people", "open", ssn="ssn"),
        link("people", "closed", pay="pay"),
    )
    reports = {name: cli.json("access", "dw://x/people", f"--column={name}") for name in ("ssn", "pay")}
    assert {name: (report["complete"], report["notes"]) for name, report in reports.items()} == {
        "ssn": (False, ["Its copies have more readers: PUBLIC, in dw://x/open. Add --downstream to list them."]),
        "pay": (True, []),
    }


def test_nobody_is_not_said_of_a_view_whose_inputs_are_unknown(cli, declare):
    declare(table("recent", subType="View"))
    answer = cli("access", "dw://x/recent", "--write")
    assert "Nobody is known to." in answer.out
    assert "Nobody has stated what the view dw://x/recent reads." in answer.out + answer.err
