"""What a check passes, whom it names, and how it says so."""

import json

import pytest

from tests.support.catalog import ORDERS
from tests.support.manifests import as_yaml, data_asset, database_proxy, lineage_link, workspace

BOARD = "metabase://bi/revenue"
JOB = "airflow://etl/load_orders"
TABLE = "CREATE TABLE orders (id int PRIMARY KEY, total int, email text, note text);"


def hit_uris(change):
    return [hit["uri"] for hit in change["hits"]]


@pytest.fixture
def shop(service):
    service.merge(TABLE)
    return service


def test_a_misspelt_host_fails_and_says_first_that_nothing_was_compared(shop):
    result = shop.check("ALTER TABLE orders DROP total", host="db-typo")
    first, *_, last = result.out.splitlines()
    assert result.code == 1
    assert first.startswith("Nothing was compared.")
    assert "Did you mean postgres://db:5432/shop?" in first
    assert "--allow no-baseline" in first
    assert last.startswith("Failed: nothing was compared")
    assert "harmless" not in result.out


@pytest.mark.parametrize(
    ("flags", "code"), [("--fail-on=consumed", 1), ("--allow=*", 1), ("--allow=no-baseline", 0), ("--fail-on=never", 0)]
)
def test_only_its_own_allowance_accepts_a_missing_baseline_and_never_with_a_tick(service, flags, code):
    result = service.check(TABLE, flags, "-o", "markdown")
    assert result.code == code
    assert "✅" not in result.out
    assert "Nothing was compared" in result.out


def test_a_clear_pass_has_the_tick_and_says_what_was_compared(shop):
    lines = shop.check("ALTER TABLE orders ADD more int", "-o", "markdown", "--allow", "no-baseline").out.splitlines()
    assert lines[0] == "### ✅ Schema check · Passed: 1 harmless change."
    assert lines[2] == "Compared with `Registration/default/postgres/postgres://db:5432/shop`: 1 asset."
    assert any("no longer needed" in line for line in lines)


def test_a_break_that_is_only_reported_has_no_tick(shop, apply):
    apply(workspace(), lineage_link(ORDERS, BOARD))
    assert shop.check("ALTER TABLE orders DROP total", "--fail-on=never", "-o", "markdown").out.startswith("### ⚠️")


def test_lineage_shows_a_dropped_column_where_only_a_data_asset_describes_the_table(service, apply):
    link = lineage_link(ORDERS, BOARD, columns=[{"from": "total", "to": "sum"}])
    apply(workspace(), data_asset(schema={"columns": [{"name": "email", "tags": ["pii"]}]}), link)
    assert service.report(TABLE)["notCompared"][0].endswith("only what DataAssets state was compared.")
    report = service.report(f"{TABLE} ALTER TABLE orders DROP total")
    assert not report["passed"]
    assert hit_uris(report["changes"]["column-dropped:public.orders.total"]) == [BOARD]


@pytest.mark.parametrize(
    "sql",
    [
        "ALTER TABLE orders DROP email, ADD email text",
        "; ".join(f"ALTER TABLE orders RENAME {step}" for step in ("email TO x", "note TO email", "x TO note")),
    ],
)
def test_a_name_that_now_stands_for_another_column_is_unverified_and_fails_with_a_consumer(shop, apply, sql):
    alone = shop.check(sql, "-o", "markdown")
    assert (alone.code, alone.out[:6]) == (0, "### ⚠️")
    apply(workspace(), lineage_link(ORDERS, BOARD, columns=[{"from": "email", "to": "to"}]))
    report = shop.report(sql)
    change = report["changes"]["expression-changed:public.orders.email"]
    assert (report["passed"], change["unverified"], hit_uris(change)) == (False, True, [BOARD])


@pytest.fixture
def loaded(shop, apply):
    job = data_asset("job", JOB, type="Pipeline", owners=["etl@acme.io"])
    assert apply(workspace(), job, lineage_link(JOB, ORDERS)).code == 0
    return shop


@pytest.mark.parametrize(
    ("sql", "change_id", "verdict"),
    [
        ("ADD shop int NOT NULL", "column-added:public.orders.shop", "breaking"),
        ("ALTER note SET NOT NULL", "not-null-added:public.orders.note", "breaking"),
        ("DROP note", "column-dropped:public.orders.note", "breaking"),
        ("ADD CHECK (total > 0)", "checks-changed:public.orders.total", "unverified"),
        ("DROP CONSTRAINT orders_pkey", "primary-key-changed:public.orders", "breaking"),
        ("ADD UNIQUE (email)", "keys-changed:public.orders", "unverified"),
    ],
)
def test_a_job_that_writes_a_table_is_a_consumer(loaded, sql, change_id, verdict):
    report = loaded.report(f"ALTER TABLE orders {sql}")
    change = report["changes"][change_id]
    assert (report["passed"], change[verdict], change["owners"]) == (False, True, ["etl@acme.io"])
    assert [(hit["uri"], hit["writes"]) for hit in change["hits"]] == [(JOB, True)]
    assert loaded.report(f"ALTER TABLE orders {sql}", "--allow", change_id)["passed"]


def test_a_writer_does_not_mind_a_column_that_fills_itself(loaded):
    sql = "ALTER TABLE orders ADD a int NOT NULL DEFAULT 0, ADD b int, ADD c int GENERATED ALWAYS AS IDENTITY"
    assert loaded.report(sql)["summary"] == "Passed: 3 harmless changes."


@pytest.fixture
def granted(service):
    create = "DO $$ BEGIN CREATE ROLE {}; EXCEPTION WHEN duplicate_object THEN NULL; END $$;"
    roles = create.format("gate_mailer") + create.format("gate_bi")
    service.merge(f"{TABLE} {roles} GRANT SELECT (email) ON orders TO gate_mailer; GRANT SELECT ON orders TO gate_bi;")
    return service


def test_a_revoke_names_the_reader(granted):
    report = granted.report("REVOKE SELECT ON orders FROM gate_bi")
    (change,) = report["changes"].values()
    assert (report["passed"], change["kind"], change["principals"]) == (False, "grant-revoked", ["gate_bi"])


def test_a_grant_by_name_makes_a_consumer_and_any_other_is_named(granted):
    report = granted.report("ALTER TABLE orders DROP email, DROP note")
    email, note = (report["changes"][f"column-dropped:public.orders.{name}"] for name in ("email", "note"))
    assert (email["consumed"], email["principals"]) == (True, ["gate_bi", "gate_mailer"])
    assert (note["consumed"], note["principals"]) == (False, ["gate_bi"])
    assert not granted.report("DROP TABLE orders")["passed"]


def test_a_grant_to_everybody_is_listed_with_the_tags_that_it_opens(shop, apply):
    apply(workspace(), data_asset(schema={"columns": [{"name": "email", "tags": ["pii"]}]}))
    (change,) = shop.report("GRANT SELECT ON orders TO PUBLIC")["changes"].values()
    assert (change["kind"], change["principals"]) == ("grant-added", ["PUBLIC"])
    assert "email (pii)" in change["message"]


@pytest.fixture
def captured(shop, cli, tmp_path):
    settings = {
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "database.hostname": "db",
        "database.dbname": "shop",
        "topic.prefix": "shop",
    }
    (tmp_path / "cdc.json").write_text(json.dumps({"name": "cdc", "config": settings}))
    cli.ok("register", "kafka-connect", "--files", tmp_path / "cdc.json", "--kafka", "kafka://broker")
    return shop


@pytest.mark.parametrize("sql", ["REPLICA IDENTITY NOTHING", "SET UNLOGGED"])
def test_what_stops_change_capture_breaks(captured, sql):
    report = captured.report(f"ALTER TABLE orders {sql}")
    change = report["changes"]["capture-broken:public.orders"]
    assert (report["passed"], change["breaking"]) == (False, True)
    assert "kafka://broker:9092/shop.public.orders" in hit_uris(change)


def test_it_is_harmless_where_nothing_captures_the_table(shop):
    assert shop.report("ALTER TABLE orders REPLICA IDENTITY NOTHING")["summary"] == "Passed: 1 harmless change."


def test_a_migration_that_also_corrects_the_trigger_passes(service):
    function = """CREATE OR REPLACE FUNCTION log() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN INSERT INTO log VALUES (new.{}); RETURN new; END $$;"""
    trigger = "CREATE TRIGGER t AFTER INSERT ON orders FOR EACH ROW EXECUTE FUNCTION log();"
    service.merge(f"{TABLE} CREATE TABLE log (said text); {function.format('note')} {trigger}")
    broken = service.report("ALTER TABLE orders DROP note")
    assert not broken["passed"]
    assert "trigger t" in " ".join(broken["changes"]["column-dropped:public.orders.note"]["dependents"])
    assert service.report(f"ALTER TABLE orders DROP note; {function.format('email')}")["passed"]
    misspelt = service.report(function.format("emial"))
    assert not misspelt["passed"]
    assert "emial" in misspelt["changes"]["reference-broken:public.orders"]["message"]


def test_a_routine_that_was_broken_before_fails_no_later_change(service):
    body = "BEGIN RETURN (SELECT x FROM orders); END"
    service.merge(f"{TABLE} CREATE FUNCTION f() RETURNS int LANGUAGE plpgsql AS '{body}';")
    report = service.report("ALTER TABLE orders ADD more int")
    assert report["summary"] == "Passed: 1 harmless change."
    assert any(note.startswith("Not caused by this change") for note in report["notes"])


def test_a_dashboard_behind_a_view_whose_function_breaks_is_named(service, apply):
    service.merge(f"""{TABLE} CREATE TABLE sales (id int, client int);
        CREATE FUNCTION email_of(k int) RETURNS text LANGUAGE sql AS 'SELECT email FROM orders WHERE id = k';
        CREATE VIEW emails AS SELECT id, email_of(client) AS email FROM sales;""")
    apply(workspace(owners=["bi@acme.io"]), lineage_link("postgres://db/shop.public.emails", BOARD))
    change = service.report("ALTER TABLE orders DROP email")["changes"]["column-dropped:public.orders.email"]
    assert (BOARD in hit_uris(change), change["owners"]) == (True, ["bi@acme.io"])


def test_a_data_asset_that_the_same_change_corrects_counts_as_corrected(shop, cli, apply):
    def tagging(column):
        return data_asset(schema={"columns": [{"name": column, "tags": ["pii"]}]})

    def failing(*manifests):
        flags = [*shop.proxy("ALTER TABLE orders RENAME email TO address"), "--fail-on=consumed", "-o", "json"]
        result = cli("check", "-f", "-", *flags, stdin=as_yaml(database_proxy(), *manifests))
        return [one["id"] for one in json.loads(result.out)["changes"] if one["consumed"]]

    apply(workspace(), tagging("email"))
    assert failing() == failing(tagging("email")) == ["statement-broken:public.orders.email"]
    assert failing(tagging("address")) == []
    assert failing(tagging("adress")) == ["statement-broken:public.orders.adress"]


def test_the_comment_on_a_renamed_table_suggests_previous_uris(shop, apply):
    apply(workspace(), data_asset(tags=["gold"]))
    comment = shop.check("ALTER TABLE orders RENAME TO purchases", "-o", "markdown").out
    assert "`postgres://db:5432/shop.public.purchases`, and list" in comment
    assert "previousUris" in comment


def test_the_comment_on_a_migration_that_does_not_run_has_the_file_the_line_and_the_error(shop):
    result = shop.check("SELECT 1;\nALTER TABLE ordrs DROP total;", "-o", "markdown")
    assert result.code == 1
    assert result.out.startswith("### ❌")
    assert "2.sql:2: " in result.out
    assert '"ordrs" does not exist' in result.out


def test_the_comment_leads_with_dashboards_and_lists_tables_before_jobs(shop, apply):
    jobs = [f"airflow://etl/step_{number}" for number in range(12)]
    table = "snowflake://acme/DW.RAW.ORDERS"
    manifests = [workspace(), data_asset("board", BOARD, type="Dashboard", owners=["bi@acme.io"])]
    manifests += [data_asset(f"j{number}", job, type="Pipeline") for number, job in enumerate(jobs)]
    ends = [ORDERS, *jobs, table, BOARD]
    apply(*manifests, *(lineage_link(ends[at], ends[at + 1], f"l{at}") for at in range(len(ends) - 1)))
    comment = shop.check("ALTER TABLE orders DROP total", "-o", "markdown").out
    places = [comment.index(text) for text in (BOARD, "**Ask** `bi@acme.io`", "| Change |", table, jobs[0])]
    assert places == sorted(places)


def test_a_deleted_file_is_found_without_naming_its_workspace(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("Order", "Refund"):
        (tmp_path / f"{name}.avsc").write_text(json.dumps({"type": "record", "name": name, "fields": []}))
    command = ["avro", "--files", tmp_path, "--repository", "https://git.acme.io/schemas.git"]
    cli.ok("register", *command, "--workspace", "payments")
    assert cli.json("check", *command)["summary"] == "Passed: no changes."
    (tmp_path / "Refund.avsc").unlink()
    result = cli("check", *command, "-o", "json")
    (change,) = json.loads(result.out)["changes"]
    assert (result.code, change["kind"]) == (1, "asset-dropped")
    assert "Refund" in change["asset"]
