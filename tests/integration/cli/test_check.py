import json

import pytest

from tests.support.catalog import ORDERS
from tests.support.manifests import as_yaml, config_map, data_asset, database_proxy, lineage_link, workspace

REVENUE = "snowflake://acme/DW.FINANCE.REVENUE"
BOARD = "metabase://bi/revenue"
BASE = "CREATE TABLE orders (id int PRIMARY KEY, total numeric(10,2) NOT NULL, email varchar(50), unread text);"

pytestmark = pytest.mark.usefixtures("psql_on_path")


@pytest.fixture
def proxy_flags(postgres, tmp_path_factory):
    """For an empty proxy, and the base schema with this migration after it."""

    def flags(sql="SELECT 1"):
        folder = tmp_path_factory.mktemp("migrations")
        (folder / "1.sql").write_text(BASE)
        (folder / "2.sql").write_text(sql)
        proxy = ["--proxy-host", "127.0.0.1", "--proxy-port", postgres.port, "--proxy-db", postgres.create_database()]
        return [*proxy, "--migrations", folder]

    return flags


@pytest.fixture
def check(cli, apply, proxy_flags):
    """Against a catalog in which finance reads orders.total, and a dashboard reads that."""
    production = ["postgres", "--host", "db", "--db", "shop"]
    cli.ok("register", *production, *proxy_flags())
    applied = apply(
        workspace(owners=["finance@acme.io"]),
        data_asset("board", BOARD, type="Dashboard", owners=["bi@acme.io"]),
        data_asset(owners=["privacy@acme.io"], schema={"columns": [{"name": "email", "type": "varchar(50)"}]}),
        lineage_link(ORDERS, REVENUE, columns=[{"from": "total", "to": "amount"}]),
        lineage_link(REVENUE, BOARD, "board"),
    )
    assert applied.code == 0
    return lambda sql, *flags: cli("check", *production, *proxy_flags(sql), *flags)


@pytest.mark.parametrize(
    ("sql", "expected"),
    [
        ("DROP TABLE orders", "asset-dropped:public.orders"),
        ("ALTER TABLE orders RENAME total TO sum", "column-dropped:public.orders.total"),
        ("ALTER TABLE orders ALTER total TYPE numeric(8,2)", "type-narrowed:public.orders.total"),
        ("ALTER TABLE orders ALTER total TYPE text", "type-changed:public.orders.total"),
        ("ALTER TABLE orders ALTER total DROP NOT NULL", "not-null-lifted:public.orders.total"),
        (
            "ALTER TABLE orders DROP CONSTRAINT orders_pkey, ADD PRIMARY KEY (id, total)",
            "primary-key-changed:public.orders",
        ),
    ],
)
def test_a_breaking_change_names_the_downstream_owners(check, sql, expected):
    result = check(sql, "-o", "json", "--fail-on", "consumed")
    change = json.loads(result.out)["changes"][0]
    assert (result.code, change["id"], change["owners"]) == (1, expected, ["bi@acme.io", "finance@acme.io"])
    hits = [
        {"uri": REVENUE, "column": "amount", "type": "Dataset", "owners": ["finance@acme.io"], "certain": True},
        {"uri": BOARD, "column": None, "type": "Dashboard", "owners": ["bi@acme.io"], "certain": False},
    ]
    usual = {"ownersAssumed": False, "how": "flows", "carries": False, "writes": False}
    assert change["hits"] == [hit | usual for hit in hits]


def test_a_data_asset_that_would_be_untrue_is_named_with_its_owners(check):
    result = check("ALTER TABLE orders ALTER email TYPE text")
    assert result.code == 1
    assert "DataAsset/shop/orders states type: varchar(50) for email, which would be text" in result.out
    assert "owners privacy@acme.io" in result.out


def test_harmless_changes_pass_are_listed_and_are_not_stored(cli, check):
    before = cli.export(), cli.json("show", ORDERS), cli.json("history", ORDERS)
    sql = """CREATE TABLE refunds (); COMMENT ON TABLE orders IS 'Sales';
        ALTER TABLE orders ADD placed date UNIQUE, ALTER total TYPE numeric(12,2), ALTER total SET DEFAULT 0,
        ALTER unread SET NOT NULL, ADD CHECK (id > 0)"""
    result = check(sql, "-o", "json")
    assert result.code == 0
    assert sorted(change["kind"] for change in json.loads(result.out)["changes"]) == [
        *("asset-added", "checks-changed", "column-added", "comment-changed", "default-changed", "keys-changed"),
        *("not-null-added", "type-widened"),
    ]
    assert (cli.export(), cli.json("show", ORDERS), cli.json("history", ORDERS)) == before


def test_fail_on(check):
    unread = "ALTER TABLE orders DROP unread"
    assert [check(unread, *flags).code for flags in ((), ("--fail-on", "consumed"))] == [1, 0]
    reported = check("DROP TABLE orders", "--fail-on", "never")
    assert reported.code == 0
    assert "bi@acme.io" in reported.out


def test_the_comment_tells_how_to_allow_a_change(check):
    sql = "ALTER TABLE orders DROP total, DROP unread"
    result = check(sql, "-o", "markdown", "--allow", "orders.unread", "--allow", "ordrs")
    assert (result.code, result.out.splitlines()[0]) == (
        1,
        "### ❌ Schema check · Failed: 2 breaking changes (1 allowed).",
    )
    assert f"`{BOARD}` (Dashboard, possible)<br>`{REVENUE}`: `amount` | `bi@acme.io`<br>`finance@acme.io`" in result.out
    assert "The allowance ordrs matches no breaking change." in result.out
    assert "`--allow column-dropped:public.orders.total`" in result.out
    assert check(sql, "--allow", "orders.unread", "--allow", "column-dropped:public.orders.total").code == 0


def test_a_wrong_catalog_is_found_while_the_proxy_is_still_empty(cli, proxy_flags):
    command = ["check", "postgres", "--host", "db", "--db", "shop", *proxy_flags()]
    assert cli(*command, "--catalog", "nonsense").code == 2
    assert "The catalog knows nothing of postgres://db:5432/shop" in cli.ok(*command, "--allow", "no-baseline")


@pytest.fixture
def check_file(cli, proxy_flags):
    def run(manifests, sql="SELECT 1", *flags):
        return cli("check", "-f", "-", *proxy_flags(sql), *flags, stdin=as_yaml(*manifests))

    return run


@pytest.mark.usefixtures("check")
def test_a_manifest_gives_the_selection_the_bootstrap_and_the_defaults(check_file):
    settings = {"failOn": "consumed", "allow": ["orders.total"]}
    proxy = database_proxy(check=settings, exclude=["tmp_*"], bootstrap={"sql": "CREATE TABLE tmp_1 ()"})
    manifests = [workspace(), config_map({}), proxy]
    sql = "ALTER TABLE orders DROP total, DROP unread; ALTER TABLE tmp_1 ADD x int"
    result = check_file(manifests, sql)
    assert result.code == 0
    assert "Passed: 2 breaking changes (1 allowed, 1 with no known consumer)." in result.out
    assert check_file(manifests, sql, "--fail-on", "breaking").code == 1
    assert check_file(manifests, sql, "--fail-on", "breaking", "--allow", "orders.unread").code == 0


@pytest.mark.usefixtures("check")
def test_without_migrations_the_proxy_is_read_as_it_is(cli, postgres):
    database = postgres.create_database()
    postgres.client("psql", "-q", database, stdin=f"{BASE} ALTER TABLE orders DROP total")
    proxy = database_proxy(migrations={"containers": [{"name": "migrate", "image": "shop"}]})
    flags = ["--proxy-host", "127.0.0.1", "--proxy-port", postgres.port, "--proxy-db", database]
    result = cli("check", "-f", "-", *flags, stdin=as_yaml(proxy))
    assert result.code == 1
    assert "finance@acme.io" in result.out


def test_one_database_proxy_must_be_meant(check_file):
    two = [database_proxy("a"), database_proxy("b", "postgres://db/billing")]
    for manifests, flags, said in [
        ([workspace()], (), "no DatabaseProxy"),
        (two, (), "default/a, default/b"),
        (two, ("--name", "c"), "default/a, default/b"),
    ]:
        result = check_file(manifests, "SELECT 1", *flags)
        assert result.code == 2
        assert said in result.err
    assert "nothing of postgres://db:5432/billing" in check_file(two, "SELECT 1", "--name", "b").out


def test_flags_in_the_wrong_place_are_not_ignored(cli, proxy_flags):
    assert cli("check", "--fail-on", "never", "postgres", "--host", "db", "--db", "shop", *proxy_flags()).code == 2
    assert cli("check", *proxy_flags()).code == 2
    assert cli("check", "-f", "-", stdin=as_yaml(database_proxy())).code == 2


def test_a_view_that_a_dropped_column_breaks_in_mysql(cli, apply, mysql_or_mariadb, tmp_path):
    def run(verb, *flags):
        server = mysql_or_mariadb
        proxy = ["--proxy-host", "127.0.0.1", "--proxy-port", server.port, "--proxy-db", server.create_database()]
        return cli(verb, "mysql", "--host", "db", "--db", "shop", *proxy, "--migrations", folder, *flags)

    folder = tmp_path / "migrations"
    folder.mkdir()
    (folder / "1.sql").write_text("CREATE TABLE orders (id int, total int); CREATE VIEW v AS SELECT total FROM orders;")
    assert run("register").code == 0
    apply(workspace(owners=["bi@acme.io"]), lineage_link("mysql://db/shop.v", BOARD))
    (folder / "2.sql").write_text("ALTER TABLE orders DROP total, MODIFY id bigint;")
    result = run("check", "-o", "json", "--fail-on", "consumed")
    owners = {change["id"]: change["owners"] for change in json.loads(result.out)["changes"]}
    assert (result.code, owners["column-dropped:orders.total"]) == (1, ["bi@acme.io"])
    assert {"columns-unknown:v", "type-widened:orders.id"} <= owners.keys()


@pytest.mark.parametrize("flag", ["--table=orders", "--include=ord*"])
def test_a_dropped_table_that_the_selection_names_is_reported_and_a_typo_is_not_passed(check, flag):
    result = check("DROP TABLE orders", flag)
    assert result.code == 1
    assert "asset-dropped:public.orders" in result.out
    assert "bi@acme.io" in result.out
    mistyped = check("SELECT 1", f"{flag},ordrs")
    assert mistyped.code == 1
    assert "has no table" in mistyped.err
    assert "ordrs" in mistyped.err


def test_a_dropped_schema_that_the_selection_names_is_reported(check):
    assert "asset-dropped:public.orders" in check("DROP SCHEMA public CASCADE", "--schema=public").out
