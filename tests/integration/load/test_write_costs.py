"""A write costs what it changes, and its answer does not echo it."""

import cProfile
import itertools
import json

import pytest

from tests.support.catalog import ORDERS, as_release, declarer, edge, link, on_one_engine, proxy, scan, schema, stating
from tests.support.load.stories import answering
from tests.support.load.writers import on_postgres, rows_scanned
from tests.support.server import app_client

COSTLY = {"merge", "tokens_of", "model_validate_json", "compare"}
TABLES = [{"uri": f"{ORDERS}{number}", "schema": schema("id int", "total int", complete=True)} for number in range(4)]
EDGES = [edge(f"{ORDERS}0", f"{ORDERS}1", "id>id"), edge(f"{ORDERS}0", "bi://x/report")]


def calls(work, names=COSTLY):
    """How often it calls the functions of these names."""
    with cProfile.Profile() as profile:
        work()
    counts = {getattr(entry.code, "co_name", None): entry.callcount for entry in profile.getstats()}
    return {name: count for name, count in counts.items() if name in names}


def test_an_unchanged_asset_is_not_merged_whoever_else_states_it(catalog):
    writes = [
        stating(proxy(), assets=TABLES, edges=EDGES),
        stating(proxy(cluster="east"), assets=TABLES, edges=EDGES),
        stating(scan(workspace="other"), assets=TABLES),
        stating(declarer("notes", "privacy", annotates=True), assets=[{"uri": f"{ORDERS}0", "tags": ["pii"]}]),
        stating(declarer("copy"), assets=[{"uri": "x:copy", "schemaFrom": f"{ORDERS}0", "previousUris": ["x:old"]}]),
    ]
    catalog.declare(declarer("db", kind="Source"), sources=[{"uri": "postgres://db"}])
    first = [catalog.write(write)[0] for write in writes]
    for write, result in zip(writes, first, strict=True):
        assert calls(lambda write=write: catalog.write(write), COSTLY - {"model_validate_json"}) == {}
        assert calls(lambda write=write: catalog.repeat(write.declarer), {"merge", "parse_body", "redact_record"}) == {}
        again = catalog.write(write)[0]
        assert (again.held_since, again.warning, again.changes) == (result.held_since, result.warning, [])


@on_one_engine
def test_only_the_asset_that_changed_is_merged(catalog):
    catalog.declare(scan(), assets=TABLES, edges=EDGES)
    changed = [TABLES[0] | {"description": "New"}, *TABLES[1:]]
    assert calls(lambda: catalog.declare(scan(), assets=changed, edges=EDGES)) == dict.fromkeys(
        ("merge", "tokens_of", "compare"), 1
    )


@on_one_engine
def test_another_release_merges_and_masks_again_once(catalog, monkeypatch):
    write, names = stating(scan(), assets=TABLES), {"merge", "redact_record"}
    catalog.write(write)
    assert calls(lambda: catalog.write(write), names) == {}
    as_release(monkeypatch, "next")
    assert calls(lambda: catalog.repeat(scan()), names) == {"merge": 4}
    assert calls(lambda: catalog.write(write), names).keys() == {"redact_record"}
    assert calls(lambda: catalog.write(write), names) == {}


@on_one_engine
def test_a_credential_that_comes_later_is_masked_every_time(catalog):
    catalog.describe(scan(), description="Orders")
    for _ in range(2):
        catalog.describe(scan(), description="From postgres://app:hunter2@db/shop")
        assert "hunter2" not in str(catalog.rows())


@pytest.mark.parametrize("table", ["assets", "edges", "search_index", "aliases", "statements", "declarers"])
@on_one_engine
def test_a_table_that_is_restored_alone_is_repaired(catalog, table):
    def version(number):
        asset = {"uri": ORDERS, "schemaFrom": "x:source", "tags": [f"v{number}"], "previousUris": [f"x:v{number}"]}
        source = {"uri": "x:source", "schema": schema(f"c{number}")}
        return stating(declarer("orders", priority=number), assets=[asset]), stating(proxy(), assets=[source])

    def state():
        return catalog.export(), catalog.search("v2").hits, catalog.find("x:v2")

    catalog.write(*version(1))
    catalog.execute(f"CREATE TABLE earlier AS SELECT * FROM {table}")
    catalog.write(*version(2))
    sound = state()
    catalog.execute(f"DELETE FROM {table}", f"INSERT INTO {table} SELECT * FROM earlier")
    catalog.write(*version(2))
    assert state() == sound


@on_one_engine
def test_the_part_of_a_declarer_that_was_deleted_by_hand_goes_when_another_repeats(catalog):
    catalog.describe(declarer("notes", annotates=True), tags=["pii"])
    catalog.describe(proxy())
    catalog.execute("DELETE FROM declarers WHERE kind = 'DataAsset'")
    catalog.describe(proxy())
    assert catalog.show().tags == []


@pytest.fixture
def register(tmp_path):
    with app_client(f"sqlite:///{tmp_path}/catalog.db", in_process=True) as client:

        def post(assets, *, dry_run=False):
            body = {"workspace": "shop", "type": "test", "name": "db", "declaration": {"assets": assets}}
            response = client.post("/api/v1/registrations", json=body, params={"dryRun": dry_run})
            changes = response.json()["changes"]
            assert all(one["differencesOmitted"] != bool(one["differences"]) for one in changes)
            return [(one["action"], [it["path"] for it in one["differences"]]) for one in changes]

        post.history = lambda uri: client.get("/api/v1/history", params={"uri": uri}).json()["entries"]
        yield post


def test_only_a_preview_echoes_what_is_created(register):
    whole = ["uri", "type", "schema", "workspace", "declarers"]
    assert register(TABLES[:2], dry_run=True) == [("created", whole)] * 2
    assert register(TABLES[:2]) == [("created", [])] * 2
    changed = [TABLES[0] | {"description": "New"}]
    assert register(changed, dry_run=True) == [("updated", ["description"]), ("deleted", whole)]
    assert register(changed) == [("updated", ["description"]), ("deleted", whole)]
    assert [[one["path"] for one in entry["differences"]] for entry in register.history(f"{ORDERS}1")] == [whole] * 2


def test_past_its_limit_an_answer_leaves_the_differences_to_history(register, monkeypatch):
    register(TABLES)
    answering(monkeypatch, 100)
    described = [table | {"description": "New"} for table in TABLES]
    assert register(described) == [("updated", ["description"])] * 2 + [("updated", [])] * 2
    assert register.history(f"{ORDERS}3")[0]["differences"][0]["after"] == "New"


def test_the_command_says_where_it_leaves_differences_out(cli, tmp_path, monkeypatch):
    answering(monkeypatch, 0)
    for name in ("id", "key"):
        (tmp_path / "orders.json").write_text(json.dumps({"type": "object", "properties": {name: {"type": "string"}}}))
        printed = cli.ok(
            "register", "json-schema", "--files", tmp_path / "orders.json", "--repository=https://git.acme.io/shop"
        )
    assert printed.splitlines()[1:] == ["    (too many changes to show what differs)", "1 updated."]


@on_one_engine
def test_a_registration_is_measured_without_parsing_the_last_one(catalog):
    assert calls(lambda: catalog.register(stating(scan(), assets=TABLES, edges=EDGES)), {"merge"}) == {"merge": 6}
    assert calls(lambda: catalog.register(stating(scan(), assets=TABLES, edges=EDGES))) == {}
    assert str(catalog.register(stating(scan(), assets=TABLES[:1]))).startswith("It found only 1 of the 4 assets")


@on_one_engine
def test_a_declarer_follows_the_aliases_of_a_batch_once(new_catalog):
    def repeats(count):
        catalog = new_catalog()
        catalog.declare(link(), edges=[edge(f"x:old{number}", "bi://x/report") for number in range(count)])
        renamed = ({"uri": f"x:new{number}", "previousUris": [f"x:old{number}"]} for number in range(count))
        writes = [stating(declarer(asset["uri"]), assets=[asset]) for asset in renamed]
        counted = calls(lambda: catalog.write(*writes), {"_follow_aliases"})
        assert catalog.edges() == [(f"x:new{number}", "bi://x/report") for number in range(count)]
        return counted

    assert repeats(2) == repeats(6) == {"_follow_aliases": 1}


@on_postgres
def test_a_small_write_reads_no_table_whole(catalog):
    uris = [f"{ORDERS}{number}" for number in range(100)]
    catalog.write(stating(link("many"), edges=[edge(*pair) for pair in itertools.pairwise(uris)]))
    catalog.write(stating(link("one"), edges=[edge(uris[0], uris[1])]))
    assert rows_scanned(catalog, stating(link("one"), edges=[edge(uris[0], uris[1], "a>b")])) == 0
