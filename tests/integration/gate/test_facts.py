"""What `check` makes of types, policies, capture, grants, renames and views, on real servers."""

import json
import uuid

import pytest

from tests.support.extractors.databases import record_no_table_facts
from tests.support.manifests import data_asset, lineage_link, workspace

SHOP = "postgres://db:5432/shop"
PRODUCTION = ("--host=db", "--db=shop")


class Shop:
    """A database that is registered once, and then changed."""

    def __init__(self, cli, engine, server):
        self.cli, self.engine, self.server, self.name = cli, engine, server, server.create_database()
        self.suffix = uuid.uuid4().hex[:6]
        self.proxy = ("--proxy-host=127.0.0.1", f"--proxy-port={server.port}", f"--proxy-db={self.name}")

    def sql(self, script):
        """A role's name ends in §, as all tests share the server's roles."""
        script = script.replace("§", self.suffix)
        if self.engine == "postgres":
            self.server.client("psql", "--set=ON_ERROR_STOP=1", self.name, stdin=script)
        else:
            self.server.sql(script, self.name)

    def register(self, script):
        self.sql(script)
        self.cli.ok("register", self.engine, *PRODUCTION, *self.proxy)

    def check(self, script, *flags):
        self.sql(script)
        result = self.cli("check", self.engine, *PRODUCTION, *self.proxy, "-o", "json", *flags)
        self.report = json.loads(result.out.replace(self.suffix, "§"))
        assert result.code == (0 if self.report["passed"] else 1)
        self.changes = {change["id"].replace(":public.", ":"): change for change in self.report["changes"]}
        return {name: verdict(change) for name, change in self.changes.items()}


def verdict(change):
    return "breaking" if change["breaking"] else "unverified" if change["unverified"] else "passes"


@pytest.fixture
def shop(cli, postgres, psql_on_path):
    return Shop(cli, "postgres", postgres)


@pytest.fixture
def store(cli, mysql_or_mariadb):
    return Shop(cli, "mysql", mysql_or_mariadb)


def test_an_enums_values_count_for_each_column_that_holds_them(shop):
    shop.register("""
        CREATE TYPE mood AS ENUM ('ok', 'sad'); CREATE DOMAIN feeling AS mood; CREATE TYPE day AS (felt feeling[]);
        CREATE TABLE t (plain mood, many mood[], wrapped feeling, deep day[], other text);
        CREATE TYPE size AS ENUM ('s', 'm'); CREATE TYPE tone AS ENUM ('a', 'b');
        CREATE TYPE state AS ENUM ('on', 'off');
        CREATE TYPE rank AS ENUM ('low', 'high'); CREATE TABLE u (size size, tone tone, state state, rank rank);
    """)
    assert shop.check("""
        ALTER TYPE mood RENAME VALUE 'sad' TO 'down'; ALTER TYPE size ADD VALUE 'l'; ALTER TYPE tone RENAME TO note;
        ALTER TYPE state RENAME TO old; CREATE TYPE state AS ENUM ('on');
        ALTER TABLE u ALTER state TYPE state USING NULL;
        CREATE TYPE grade AS ENUM ('high', 'low'); ALTER TABLE u ALTER rank TYPE grade USING NULL;
    """) == {
        **{f"values-removed:t.{name}": "breaking" for name in ("plain", "many", "wrapped", "deep")},
        "values-removed:u.state": "breaking",
        "values-added:u.size": "passes",
        "definition-changed:u.tone": "passes",
        "order-changed:u.rank": "passes",
    }
    assert (
        shop.changes["values-removed:t.deep"]["message"] == "Enum mood lost 'sad' and gained 'down', in the field felt"
    )


def test_domains_and_composite_types_are_compared_by_what_they_hold(shop):
    checks = {
        "raised": ("int", "VALUE > 0", "VALUE > 10"),
        "lowered": ("numeric", "VALUE BETWEEN 0 AND 9", "VALUE BETWEEN -1 AND 9"),
        "shorter": ("varchar(99)", "length(VALUE) <= 20", "length(VALUE) <= 10"),
        "fewer": ("varchar(9)", "VALUE IN ('a', 'b, c', 'd')", "VALUE IN ('a', 'd')"),
        "more": ("text", "VALUE IN ('a', 'b')", "VALUE IN ('b', 'c', 'a')"),
        "other": ("text", "VALUE ~ '^a'", "VALUE ~ '^[ab]'"),
    }
    shop.register(f"""
        {"".join(f"CREATE DOMAIN {n} AS {base} CONSTRAINT c CHECK ({old});" for n, (base, old, _) in checks.items())}
        CREATE DOMAIN free AS text; CREATE DOMAIN long AS varchar(20); CREATE DOMAIN short AS varchar(5);
        CREATE DOMAIN needed AS int NOT NULL; CREATE DOMAIN outer_needed AS needed;
        CREATE TYPE address AS (street text, zip text); CREATE TYPE pair AS (a int);
        CREATE TABLE t ({", ".join(f"{name} {name}" for name in checks)}, free free, code long, bare varchar(20),
                        direct needed, nested outer_needed, home address, pair pair, name text);
    """)
    assert shop.check(f"""
        {"".join(f"ALTER DOMAIN {name} DROP CONSTRAINT c;" for name in checks)}
        {"".join(f"ALTER DOMAIN {name} ADD CHECK ({new});" for name, (_, _, new) in checks.items())}
        ALTER DOMAIN free ADD CHECK (VALUE LIKE '%@%'); ALTER DOMAIN needed DROP NOT NULL;
        ALTER TYPE address DROP ATTRIBUTE zip; ALTER TYPE pair ADD ATTRIBUTE b int;
        ALTER TABLE t ALTER code TYPE short, ALTER bare TYPE long, ALTER name TYPE text COLLATE "C";
    """) == {
        **{f"type-narrowed:t.{name}": "breaking" for name in ("raised", "shorter", "fewer", "free", "code")},
        **{f"type-widened:t.{name}": "passes" for name in ("lowered", "more", "pair")},
        "checks-changed:t.other": "unverified",
        "definition-changed:t.bare": "passes",
        "not-null-lifted:t.direct": "breaking",
        "not-null-lifted:t.nested": "breaking",
        "type-changed:t.home": "breaking",
        "collation-changed:t.name": "passes",
    }


def test_row_level_security_is_listed_with_its_readers(shop, apply):
    tables = ("enabled", "closed", "forced", "dropped", "renamed")
    guard = "ALTER TABLE {0} ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON {0} USING (id > 0);"
    shop.sql("".join(f"CREATE TABLE {name} (id int, password text);" for name in tables))
    shop.register("".join(map(guard.format, tables[1:])))
    apply(workspace(owners=["bi@acme.io"]), lineage_link(f"{SHOP}.public.closed", "metabase://bi/board"))
    assert shop.check("""
        ALTER TABLE enabled ENABLE ROW LEVEL SECURITY; ALTER POLICY p ON closed USING (false);
        ALTER TABLE forced FORCE ROW LEVEL SECURITY; CREATE POLICY q ON forced USING (password = 'hunter2');
        DROP POLICY p ON dropped; ALTER POLICY p ON renamed RENAME TO q;
    """) == {f"policy-changed:{name}": "passes" for name in tables[:4]}
    assert [shop.changes[f"policy-changed:{name}"]["message"] for name in ("enabled", "closed", "dropped")] == [
        "Row-level security switched on, for all but the owner, and no policy allows a row",
        "Policy p is now: for all using (false)",
        "Policy p dropped",
    ]
    assert shop.changes["policy-changed:closed"]["owners"] == ["bi@acme.io"]
    assert "hunter2" not in str(shop.report)


def test_what_stops_change_capture_breaks_where_a_connector_captures(shop, apply):
    tables = ("blind", "unlogged", "thinner", "departed", "narrower", "keyless", "indexed", "parted", "richer", "alone")
    shop.register(f"""
        {"".join(f"CREATE TABLE {name} (id int PRIMARY KEY, note text);" for name in tables if name != "parted")}
        CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY HASH (id);
        CREATE TABLE part PARTITION OF parted FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        ALTER TABLE thinner REPLICA IDENTITY FULL; CREATE PUBLICATION feed FOR TABLE departed, narrower, parted;
        CREATE UNIQUE INDEX i ON indexed (id); ALTER TABLE indexed REPLICA IDENTITY USING INDEX i;
    """)
    links = [lineage_link(f"{SHOP}.public.{name}", "kafka-connect://connect/cdc", name) for name in tables[:-1]]
    assert apply(workspace(), *links).code == 0
    assert shop.check("""
        ALTER TABLE blind REPLICA IDENTITY NOTHING; ALTER TABLE unlogged SET UNLOGGED; DROP INDEX i;
        ALTER TABLE thinner REPLICA IDENTITY DEFAULT; ALTER PUBLICATION feed SET TABLE narrower (id), parted;
        ALTER TABLE keyless DROP CONSTRAINT keyless_pkey; ALTER TABLE part REPLICA IDENTITY NOTHING;
        ALTER TABLE richer REPLICA IDENTITY FULL; ALTER TABLE alone SET UNLOGGED;
    """) == {
        **{f"capture-broken:{name}": "breaking" for name in tables[:-2]},
        "primary-key-changed:keyless": "breaking",
        "keys-changed:indexed": "passes",
        "definition-changed:richer": "passes",
        "capture-broken:alone": "passes",
    }
    assert shop.changes["capture-broken:narrower"]["message"] == "The publication feed no longer has the column note"


def test_grants_are_compared_by_what_each_principal_can_do(shop, apply):
    shop.register("""
        CREATE ROLE bi§; CREATE ROLE ann§ IN ROLE bi§; CREATE ROLE bob§ IN ROLE bi§; CREATE ROLE app§;
        CREATE TABLE customers (id int, email text); CREATE TABLE widened (a int, b int);
        CREATE TABLE narrowed (a int, b int); CREATE TABLE shared (a int); CREATE TABLE opened (a int);
        CREATE TABLE moved (a int); CREATE TABLE taken (a int); CREATE SCHEMA audit; CREATE TABLE audit.log (a int);
        GRANT SELECT (a) ON widened TO app§; GRANT SELECT ON narrowed, opened, taken, audit.log TO app§;
        GRANT USAGE ON SCHEMA audit TO app§; GRANT SELECT ON shared TO bi§; GRANT SELECT ON moved TO ann§;
    """)
    pii = {"columns": [{"name": "email", "tags": ["pii"]}]}
    assert apply(workspace(), data_asset("customers", f"{SHOP}.public.customers", schema=pii)).code == 0
    shop.check("""
        GRANT SELECT ON customers TO PUBLIC; REVOKE SELECT (a) ON widened FROM app§; GRANT SELECT ON widened TO app§;
        REVOKE SELECT ON narrowed, opened, taken FROM app§; GRANT SELECT (a) ON narrowed TO app§;
        GRANT SELECT ON opened TO PUBLIC; REVOKE bi§ FROM bob§; REVOKE USAGE ON SCHEMA audit FROM app§;
        REVOKE SELECT ON moved FROM ann§; GRANT SELECT ON moved TO bi§;
    """)
    assert {name: change["principals"] for name, change in shop.changes.items()} == {
        "grant-added:customers": ["PUBLIC"],
        "grant-added:widened.b": ["app§"],
        "grant-added:opened": ["PUBLIC"],
        "grant-added:moved": ["bi§"],
        "grant-revoked:narrowed.b": ["app§"],
        "grant-revoked:taken": ["app§"],
        "grant-revoked:shared": ["bob§"],
        "grant-revoked:audit.log": ["app§"],
    }
    assert shop.changes["grant-revoked:taken"]["message"].startswith("Revoked read from app§")
    assert "pii" in shop.changes["grant-added:customers"]["message"]


def test_what_only_production_has_is_no_change_but_a_revoke_is(shop, cli, postgres, monkeypatch, tmp_path):
    made = "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE u (id int); GRANT SELECT ON t, u TO app§;"
    shop.sql(f"""
        CREATE ROLE app§; CREATE ROLE ann§ IN ROLE app§; CREATE ROLE by_hand§; {made}
        GRANT ALL ON t TO by_hand§; ALTER TABLE t REPLICA IDENTITY FULL; CREATE PUBLICATION dbz FOR ALL TABLES;
    """)
    monkeypatch.setenv("PGUSER", "postgres")
    cli.ok("register", "postgres", f"--uri=postgres://db/{shop.name}", f"--address=127.0.0.1:{postgres.port}")

    def changes(script):
        (tmp_path / "1.sql").write_text(script.replace("§", shop.suffix))
        proxy = (*shop.proxy[:2], f"--proxy-db={postgres.create_database()}", f"--migrations={tmp_path}/1.sql")
        result = cli("check", "postgres", "--host=db", f"--db={shop.name}", *proxy, "-o", "json")
        report = json.loads(result.out.replace(shop.suffix, "§"))
        return {change["id"]: change["principals"] for change in report["changes"]}

    assert changes(made) == {}
    assert changes(f"{made} REVOKE SELECT ON u FROM app§;") == {"grant-revoked:public.u": ["ann§", "app§"]}


def test_a_rename_is_shown_as_one_and_a_drop_with_an_add_is_not(shop):
    shop.register("""
        CREATE TABLE users (gone int, id int PRIMARY KEY, email text UNIQUE, nick text, age int);
        ALTER TABLE users DROP gone; CREATE TABLE notes (id int, body text); CREATE TABLE prices (id int, cents int);
        CREATE TABLE purchases (id int, total numeric, day date); CREATE TABLE log (at date); CREATE TABLE a (id int);
        CREATE VIEW buyers AS SELECT email, total FROM users JOIN purchases ON day > now();
    """)
    assert shop.check("""
        ALTER TABLE users RENAME email TO email_address; ALTER TABLE users RENAME id TO key;
        ALTER TABLE users RENAME nick TO handle; ALTER TABLE users ALTER handle TYPE varchar(9);
        ALTER TABLE notes DROP body, ADD body_text text; ALTER TABLE prices DROP cents, ADD cents int;
        ALTER TABLE purchases RENAME TO orders; CREATE SCHEMA audit; ALTER TABLE log SET SCHEMA audit;
        DROP TABLE a; CREATE TABLE b (id int);
    """) == {
        **{f"column-dropped:{name}": "breaking" for name in ("users.email", "users.id", "users.nick", "notes.body")},
        **{f"asset-dropped:{name}": "breaking" for name in ("purchases", "log", "a")},
        "column-added:notes.body_text": "passes",
        "expression-changed:prices.cents": "unverified",
        "asset-added:b": "passes",
        "definition-changed:buyers": "passes",
    }
    assert {name: change["renamedTo"] for name, change in shop.changes.items() if change["renamedTo"]} == {
        "column-dropped:users.email": "email_address",
        "column-dropped:users.id": "key",
        "column-dropped:users.nick": "handle",
        "asset-dropped:purchases": f"{SHOP}.public.orders",
        "asset-dropped:log": f"{SHOP}.audit.log",
    }
    assert shop.changes["column-dropped:users.email"]["message"] == "Renamed to email_address"


CARTS = "CREATE TABLE carts (id int PRIMARY KEY, owner varchar(9) NOT NULL UNIQUE, total int DEFAULT 0);"


@pytest.mark.parametrize("server", ["postgres", "mysql", "mariadb"])
def test_a_table_replaced_by_a_view_of_the_same_rows_passes(cli, apply, server, request):
    database = Shop(cli, "postgres" if server == "postgres" else "mysql", request.getfixturevalue(server))
    database.register(f"{CARTS} CREATE TABLE items (cart int, FOREIGN KEY (cart) REFERENCES carts (id));")
    carts = f"{SHOP}.public.carts" if server == "postgres" else "mysql://db/shop.carts"
    assert apply(workspace(), lineage_link(carts, "metabase://bi/board")).code == 0
    found = database.check("""
        ALTER TABLE carts RENAME TO baskets; ALTER TABLE baskets RENAME COLUMN owner TO customer;
        CREATE VIEW carts AS SELECT id, customer AS owner, total FROM baskets;
    """)
    assert found == dict.fromkeys(("definition-changed:carts", "capture-broken:carts", "asset-added:baskets"), "passes")
    assert database.report["passed"]


def test_any_other_view_in_a_tables_place_is_not_harmless(shop):
    views = {
        "same": "VIEW same AS SELECT * FROM same_2",
        "filtered": "VIEW filtered AS SELECT * FROM filtered_2 WHERE a > 0",
        "joined": "VIEW joined AS SELECT j.* FROM joined_2 j, other",
        "limited": "VIEW limited AS SELECT * FROM limited_2 LIMIT 9",
        "fewer": "VIEW fewer AS SELECT DISTINCT * FROM fewer_2",
        "spread": "VIEW spread AS SELECT *, generate_series(1, 2) FROM spread_2",
        "rounded": "VIEW rounded AS SELECT a::smallint::int AS a, b FROM rounded_2",
        "swapped": "VIEW swapped AS SELECT b AS a, a AS b FROM swapped_2",
        "stale": "MATERIALIZED VIEW stale AS SELECT * FROM stale_2",
        "elsewhere": "VIEW elsewhere AS SELECT * FROM other",
    }
    shop.register("".join(f"CREATE TABLE {name} (a int, b int);" for name in (*views, "other")))
    found = shop.check("".join(f"ALTER TABLE {name} RENAME TO {name}_2; CREATE {sql};" for name, sql in views.items()))
    doubted = {name.partition(":")[2].partition(".")[0] for name, how in found.items() if how != "passes"}
    assert doubted == views.keys() - {"same"}


def test_a_changed_view_says_which_columns_or_that_its_rows_changed(shop):
    shop.register("""
        CREATE TABLE t (a int, b int); CREATE VIEW v AS SELECT a, b * 2 AS twice FROM t; CREATE VIEW w AS TABLE t;
    """)
    assert shop.check("""
        CREATE OR REPLACE VIEW v AS SELECT a, b * 3 AS twice FROM t;
        CREATE OR REPLACE VIEW w AS SELECT * FROM t WHERE a > 0;
    """) == {"expression-changed:v.twice": "passes", "expression-changed:w": "passes"}


def test_a_baseline_without_these_facts_shows_no_change_and_says_what_it_lacks(shop, cli, monkeypatch):
    with monkeypatch.context() as as_released:
        record_no_table_facts(as_released)
        shop.register("""
            CREATE TYPE mood AS ENUM ('ok'); CREATE UNLOGGED TABLE t (mood mood, name text COLLATE "C");
            ALTER TABLE t ENABLE ROW LEVEL SECURITY, REPLICA IDENTITY NOTHING; CREATE TABLE plain (id int);
        """)
    assert shop.check("") == {}
    assert shop.report["passed"]
    assert "policies and capture settings of shop.public.t. Register it again." in str(shop.report)


def test_mysqls_character_sets_and_renames(store):
    store.register("""
        CREATE TABLE t (id int, narrowed text CHARSET utf8mb4, widened varchar(9) CHARSET latin1,
                        sorted varchar(9) COLLATE utf8mb4_general_ci);
        CREATE TABLE u (nick varchar(9), id int, email text); CREATE TABLE v (id int, fax text);
    """)
    assert store.check("""
        ALTER TABLE t MODIFY narrowed text CHARSET latin1, MODIFY widened varchar(9) CHARSET utf8mb4,
                      MODIFY sorted varchar(9) COLLATE utf8mb4_bin;
        ALTER TABLE u RENAME COLUMN nick TO handle, RENAME COLUMN email TO email_address;
        ALTER TABLE v DROP fax, ADD note text;
    """) == {
        "type-narrowed:t.narrowed": "breaking",
        "collation-changed:t.widened": "passes",
        "collation-changed:t.sorted": "passes",
        **{f"column-dropped:{name}": "breaking" for name in ("u.nick", "u.email", "v.fax")},
        "column-added:v.note": "passes",
    }
    assert {change["renamedTo"] for change in store.changes.values()} == {None, "handle", "email_address"}
