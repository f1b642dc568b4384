"""`backup` and `restore`, from each engine to each."""

import contextlib
import gzip
import hashlib
import json
import subprocess
import sys
import threading
import tracemalloc

import pytest
import sqlalchemy

from dev import ROOT
from tests.support.catalog import declarer, opened, proxy, schema
from tests.support.catalog_state import Leader, expect_job, finish_job, report_not_ready
from tests.support.extractors.openlineage import event, send
from tests.support.load.history import age, prune
from tests.support.server import app_client

LEFT_OUT = {"epochs", "sweeps", "sessions", "write_locks"}


def rows(url):
    with opened(url) as catalog:
        return catalog.rows()


def content(url):
    return {name: found for name, found in rows(url).items() if name not in LEFT_OUT}


@pytest.fixture
def source(new_catalog_url):
    url = new_catalog_url(migrated=True)
    with opened(url) as catalog:
        catalog.describe(declarer("orders", "other"), "x:orders", description='Naïve "orders" \\ 注文\n\u2028😀')
    return url


@pytest.fixture(params=["to sqlite", pytest.param("to postgres", marks=pytest.mark.servers)])
def target(request, tmp_path):
    """A database with no tables."""
    if request.param == "to sqlite":
        return f"sqlite:///{tmp_path}/new/target.db"
    server = request.getfixturevalue("postgres")
    return server.url(server.create_database())


@pytest.fixture
def file(tmp_path):
    (tmp_path / "backups").mkdir()
    return tmp_path / "backups/catalog.gz"


def test_every_table_arrives_and_the_catalog_works_on(cli, source, target, file):
    cli.ok("apply", "-f", ROOT / "manifests", "--catalog", source)
    token = cli.ok("token", "create", "--read", "--expires", "9d", "--catalog", source).strip()
    with app_client(source) as client:
        cookie = client.post("/sign-in", data={"token": token}).cookies["headwater_session"]
    with opened(source) as catalog:
        age(catalog, days=2)
        assert prune(catalog, days=1)
        Leader(catalog, "leader").write()
        catalog.describe(declarer("moved"), "x:new", previous_uris=["x:old"])
        send(catalog, event(inputs=["a"], outputs=["b"]))
        expect_job(catalog, declarer("db", kind="DatabaseProxy"), "job-1")
        finish_job(catalog, declarer("db", kind="DatabaseProxy"), "job-1")
        report_not_ready(catalog)
        table = {"uri": "postgres://old/shop.public.bills", "schema": schema("id", complete=True)}
        catalog.declare(proxy("old"), assets=[table], selections=[{"production": "postgres://old/shop"}])
        catalog.describe(declarer("typo"), "postgres://old/shop.public.bill")
    assert [name for name, found in content(source).items() if not found] == []

    assert "1 token" in cli.ok("backup", file, "--catalog", source)
    assert (file.stat().st_mode & 0o777, list(file.parent.iterdir())) == (0o600, [file])
    assert not [secret for secret in (token, cookie) if secret.encode() in gzip.decompress(file.read_bytes())]
    assert "revoked since then" in cli.ok("restore", file, "--catalog", target)
    assert rows(target) == content(source) | {name: [] for name in LEFT_OUT}

    with app_client(target) as client:
        assert client.get("/api/v1/assets", headers={"Authorization": f"Bearer {token}"}).is_success
    with opened(target) as catalog:
        catalog.describe(declarer("late"), "x:latecomer")
    assert [row.subject for row in rows(target)["history"]][-1] == "x:latecomer"
    for word, uri in (("latecomer", "x:latecomer"), ("naïve", "x:orders")):
        assert [hit["asset"]["uri"] for hit in cli.json("search", word, "--catalog", target)["hits"]] == [uri]


def test_a_catalog_that_is_not_empty_is_refused_or_replaced_under_its_leader(cli, source, target, file):
    with opened(source) as catalog:
        Leader(catalog, "long ago").write()
    cli.ok("backup", file, "--catalog", source)
    token = cli.ok("token", "create", "--read", "--catalog", target).strip()
    with opened(target) as catalog, app_client(target) as client:
        former, leader = Leader(catalog, "former"), Leader(catalog, "leader")
        former.write()
        leader.write()
        catalog.describe(declarer("other"), "x:discarded")
        client.post("/sign-in", data={"token": token})
    before = rows(target)

    refused = cli("restore", file, "--catalog", target)
    assert (refused.code, "not empty" in refused.err, rows(target)) == (1, True, before)
    cli.ok("restore", file, "--replace", "--catalog", target)
    assert rows(target) == content(source) | {
        "epochs": before["epochs"],
        "sweeps": [],
        "sessions": [],
        "write_locks": [],
    }
    assert cli.json("search", "discarded", "--catalog", target)["hits"] == []
    with contextlib.closing(catalog.database):
        leader.write()
        assert former.refusal()


def test_a_backup_is_one_snapshot_and_no_writer_waits_for_it(cli, source, file, monkeypatch):
    before, written = content(source), []

    def write_meanwhile(_connection, _cursor, statement, *_):
        if "FROM declarers" in statement and threading.current_thread() is threading.main_thread() and not written:
            with opened(source) as catalog:
                writer = threading.Thread(target=catalog.describe, args=(declarer("late"), "x:late"))
                writer.start()
                writer.join(30)
                written.append(not writer.is_alive())

    sqlalchemy.event.listen(sqlalchemy.Engine, "before_cursor_execute", write_meanwhile)
    try:
        cli.ok("backup", file, "--catalog", source)
    finally:
        sqlalchemy.event.remove(sqlalchemy.Engine, "before_cursor_execute", write_meanwhile)
    assert (written, content(source) != before) == ([True], True)
    cli.ok("restore", file, "--replace", "--catalog", source)
    assert content(source) == before


def resigned(lines):
    body = b"".join(lines[:-1])
    return gzip.compress(body + b'{"sha256":"%s"}\n' % hashlib.sha256(body).hexdigest().encode())


def test_a_bad_file_is_refused_and_changes_nothing(cli, source, file, tmp_path):
    cli.ok("backup", file, "--catalog", source)
    whole, before = file.read_bytes(), rows(source)
    text = gzip.decompress(whole)
    lines = text.splitlines(keepends=True)
    row = next(index for index, line in enumerate(lines) if line.startswith(b"["))

    def with_header(**fields):
        return resigned([json.dumps(json.loads(lines[0]) | fields).encode() + b"\n", *lines[1:]])

    damaged = [
        (b"", "not a file that"),
        (b"SQLite format 3\0", "not a file that"),
        (gzip.compress(b'{"assets": []}\n'), "not a file that"),
        (whole[: len(whole) // 2], "cut short"),
        (whole[:-1], "cut short"),
        (gzip.compress(b"".join(lines[:-1])), "cut short"),
        (whole[:-6] + bytes([whole[-6] ^ 1]) + whole[-5:], "damaged"),
        (whole + whole, "checksum"),
        (gzip.compress(text.replace(b"x:orders", b"x:others")), "checksum"),
        (gzip.compress(b"".join(lines[:row] + lines[row + 1 :])), "checksum"),
        (with_header(revision="9999", release="9.0"), "newer Headwater, 9.0"),
        (with_header(headwaterBackup=2), "newer Headwater"),
    ]
    unfit = [
        (resigned([*lines[:row], lines[row], *lines[row:]]), "refuses a row"),
        (resigned([*lines[:row], b"[1]\n", *lines[row:]]), "does not fit"),
        (resigned([*lines[:row], b"oops\n", *lines[row:]]), "cannot be read"),
        (resigned([line for line in lines if b'"table":"tokens"' not in line]), "lacks the table tokens"),
        (resigned([line.replace(b'"table":"tokens"', b'"table":"epochs"') for line in lines]), "does not fit"),
    ]
    for bad, words in damaged + unfit:
        file.write_bytes(bad)
        refused = cli("restore", file, "--replace", "--catalog", source)
        assert (refused.code, words in refused.err) == (1, True), (words, refused.err)
        assert rows(source) == before
    for bad, _ in damaged:
        assert cli("restore", "-", "--catalog", f"sqlite:///{tmp_path}/none.db", stdin=bad).code == 1
    assert not (tmp_path / "none.db").exists()


def test_a_backup_of_no_catalog_creates_none_and_spares_the_last_backup(cli, source, new_catalog_url, file, tmp_path):
    cli.ok("backup", file, "--catalog", source)
    earlier = file.read_bytes()
    for url, code, words in (
        (f"sqlite:///{tmp_path}/typo/catalog.db", 3, "no catalog at"),
        (new_catalog_url(), 3, "no catalog"),
        (new_catalog_url(migrated=True), 1, "The catalog is empty"),
        ("http://127.0.0.1:1", 2, "instead of its server"),
    ):
        refused = cli("backup", file, "--catalog", url)
        assert (refused.code, words in refused.err) == (code, True), refused.err
    assert (file.read_bytes(), list(file.parent.iterdir()), (tmp_path / "typo").exists()) == (earlier, [file], False)
    cli.ok("backup", file, "--catalog", source)
    assert file.read_bytes() != earlier


def test_a_backup_replaces_nothing_but_a_backup(cli, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "default.db")
    (tmp_path / "notes.txt").write_text("mine")
    for name, words in (
        ("default.db", "the catalog itself"),
        ("default.db-wal", "the catalog itself"),
        ("link", "the catalog itself"),
        ("notes.txt", "not a backup"),
        (".", "not a plain file"),
        ("missing/file", "No such file or directory"),
    ):
        assert words in cli("backup", tmp_path / name).err
    assert (cli.uris(), (tmp_path / "notes.txt").read_text()) == ([], "mine")


def test_a_pipe_leads_from_one_catalog_to_another(cli, tmp_path):
    cli.ok("apply", "-f", ROOT / "manifests")
    command, target = [sys.executable, "-m", "headwater"], f"sqlite:///{tmp_path}/target.db"
    with subprocess.Popen([*command, "backup", "-"], stdout=subprocess.PIPE) as backup:
        subprocess.run([*command, "restore", "-", "--catalog", target], stdin=backup.stdout, check=True)
    assert (backup.returncode, content(target)) == (0, content(f"sqlite:///{tmp_path}/default.db"))


def test_neither_holds_a_table_in_memory(cli, source, file):
    row = dict.fromkeys(("kind", "subject", "action", "declarer"), "x") | {"at": "2025-01-01 00:00:00.000000"}
    with opened(source) as catalog:
        catalog.insert("history", [row | {"id": 100 + number, "differences": "x" * 20_000} for number in range(3000)])
    for command in (["backup", file], ["restore", file, "--replace"]):
        tracemalloc.start()
        try:
            cli.ok(*command, "--catalog", source)
            assert tracemalloc.get_traced_memory()[1] < 30_000_000
        finally:
            tracemalloc.stop()
