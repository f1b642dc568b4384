"""History's retention setting: what goes, what stays, and what the answers then say."""

import pytest

from dev.shell import wait_for
from tests.support.catalog import ORDERS, declarer, edge, link, on_one_engine, opened, proxy, scan, schema
from tests.support.load.history import age, limit_batches, prune, pruning
from tests.support.server import Server, app_client, page_url

SHOP = "postgres://db:5432/shop"
GONE = "no longer kept"


def edit(catalog, *descriptions):
    for text in descriptions:
        catalog.describe(declarer("orders"), description=text)


def migrate(catalog, **tables):
    assets = [{"uri": f"{SHOP}.public.{name}", "schema": schema(*own, complete=True)} for name, own in tables.items()]
    catalog.declare(proxy(), assets=assets)


def messages(catalog):
    return sorted(drift.message for concern in catalog.drifting() for drift in concern.drift)


def test_old_changes_go_in_batches_between_which_others_write(catalog, monkeypatch):
    limit_batches(monkeypatch, 2)
    edit(catalog, *"abcde")
    age(catalog, 91)
    edit(catalog, "f")
    seen = catalog.change_feed().latest
    assert (prune(catalog, 92), catalog.history_page().removed_before) == (0, None)

    batches = pruning(catalog, 90)
    assert next(batches) == 2
    edit(catalog, "g")
    assert sum(batches) == 3
    assert [entry.differences[0].after for entry in catalog.history()] == ["g", "f"]
    assert len(catalog.rows()["commits"]) == 2
    assert not catalog.change_feed(seen).was_rewound
    assert catalog.show().description == "g"


def test_an_operator_keeps_its_place_in_a_quiet_catalog_and_one_that_fell_behind_resyncs(catalog):
    edit(catalog, "a", "b")
    age(catalog, 91)
    behind, newest = (catalog.change_feed().latest._make(row) for row in catalog.rows()["commits"])
    assert prune(catalog, 90) == 2
    assert (catalog.change_feed(behind).was_rewound, catalog.change_feed(newest).was_rewound) == (True, False)


def test_the_shortest_of_several_settings_is_the_one_that_answers_tell(catalog):
    edit(catalog, "a")
    age(catalog, 60)
    edit(catalog, "b")
    age(catalog, 40)
    longer = pruning(catalog, 90)
    prune(catalog, 30)
    start = catalog.history_page().removed_before
    edit(catalog, "c")
    age(catalog, 100)
    assert (sum(longer), catalog.history_page().removed_before) == (1, start)


def test_drift_keeps_the_changes_that_show_it_until_it_is_mended(catalog, monkeypatch):
    limit_batches(monkeypatch, 1)
    migrate(catalog, carts=["id int", "total int"], users=["id int", "mail text"], other=["x int"])
    edges = [edge(f"{SHOP}.public.carts", "x:a"), edge(f"{SHOP}.public.users", "x:a", "mail>mail")]
    catalog.declare(link(), edges=edges)
    migrate(catalog, baskets=["id int", "total int"], users=["id int", "contact text"], other=["y int"])
    before = messages(catalog)
    assert "it may now be contact" in before[1]
    assert f"renamed to {SHOP}.public.baskets" in before[0]

    age(catalog, 91)
    prune(catalog, 90)
    assert sorted(row.subject.rpartition(".")[2] for row in catalog.rows()["history"]) == ["baskets", "carts", "users"]
    catalog.declare(link(), edges=[*edges, edge("x:a", "x:b")])
    assert messages(catalog) == before

    catalog.retract(link())
    age(catalog, 91)
    prune(catalog, 90)
    assert catalog.rows()["history"] == []


@on_one_engine
def test_a_drop_is_found_behind_any_number_of_later_changes(catalog):
    migrate(catalog, orders=["id int"], other=["x int"])
    catalog.describe(declarer("notes", annotates=True), tags=["old"])
    migrate(catalog, other=["x int"])
    for number in range(30):
        catalog.describe(declarer("notes", annotates=True), tags=[f"t{number}"])
    assert messages(catalog) == [f"names {ORDERS}, which is gone from {proxy().key}"]


@pytest.fixture
def pruned(tmp_path):
    """The URL of a catalog whose history has lost all changes of an asset, a source and an asset that is gone."""
    with opened(url := f"sqlite:///{tmp_path}/pruned.db") as catalog:
        catalog.database.open()
        edit(catalog, "a")
        catalog.declare(declarer("shop", kind="Source"), sources=[{"uri": SHOP}])
        catalog.describe(scan(), "x:gone")
        catalog.retract(scan())
        age(catalog, 91)
        prune(catalog, 90)
    return url


def test_the_command_says_that_older_changes_were_removed(cli, pruned):
    for uri in (ORDERS, SHOP):
        answer = cli("history", uri, "-o", "json", "--catalog", pruned)
        assert (answer.code, answer.out.strip(), GONE in answer.err) == (0, "[]", True)
    answer = cli("history", "x:gone", "--catalog", pruned)
    assert answer.code != 0
    assert "x:gone has not been in the catalog since 20" in answer.err
    assert GONE in answer.err


def test_the_api_and_the_page_say_so_too(pruned):
    with app_client(pruned, anonymous_read=True) as client:
        assert client.get(page_url("/api/v1/history", uri=ORDERS)).json()["removedBefore"]
        assert GONE in client.get(page_url("/asset/history", uri=ORDERS)).text


def test_a_backup_remembers_that_history_is_not_whole(cli, pruned, tmp_path):
    restored = f"sqlite:///{tmp_path}/restored.db"
    cli.ok("backup", tmp_path / "backup", "--catalog", pruned)
    cli.ok("restore", tmp_path / "backup", "--catalog", restored)
    assert GONE in cli("history", ORDERS, "--catalog", restored).err


@pytest.mark.parametrize("command", ["serve", "operator"])
@pytest.mark.parametrize("text", ["90", "0d", "-1d", "3m", "1.5d", "999999d", "forever"])
def test_a_retention_that_could_be_misread_is_refused(cli, monkeypatch, command, text):
    monkeypatch.setenv("HEADWATER_HISTORY_RETENTION", text)
    answer = cli(command, "--listen", "127.0.0.1:0")
    assert (answer.code, "such as 90d" in answer.err) == (2, True)


@pytest.mark.servers
def test_a_server_with_the_setting_removes_only_what_is_older(tmp_path):
    with opened(url := f"sqlite:///{tmp_path}/catalog.db") as catalog:
        catalog.database.open()
        edit(catalog, "a")
        age(catalog, 2)
        edit(catalog, "b")
        age(catalog, 89)
        server = Server(tmp_path, "--history-retention=90d", catalog=url)
        try:
            wait_for("the pruning", lambda: catalog.history_page().removed_before)
        finally:
            server.processes.stop("server")
        assert [entry.differences[0].after for entry in catalog.history()] == ["b"]
