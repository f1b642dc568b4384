"""A catalog that a release wrote opens whole with today's code, on both engines. record.py says how it was filled."""

import contextlib
import gzip
import json
import os
import re
import sqlite3

import psycopg2
import pytest

from tests.integration.promises.running import answer, served, users_checkout
from tests.integration.promises.snapshot import RELEASES, releases
from tests.integration.promises.stored import ask, differences

pytestmark = [pytest.mark.servers, pytest.mark.parametrize("release", releases())]

# The ways in which repeating a release's write may differ. CHANGELOG.md has each.
ADDED = ("properties.dbt.checksum", "properties.dbt.columnsFrom", "properties.dbt.placement")
CARRIES = ".passesOn was False, and is True"
OF_A_FILE = r'\?files[^"]*'


@pytest.fixture
def recorded(release, new_catalog_url):
    """Loads the release's dump, makes it the commands' catalog, and gives what the release said of it."""
    url = new_catalog_url()
    engine = "sqlite" if url.startswith("sqlite") else "postgres"
    dump = (RELEASES / release / f"{engine}.sql").read_text(encoding="utf-8")
    if engine == "sqlite":
        with contextlib.closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as database:
            database.executescript(f"BEGIN; {dump} COMMIT;")
    else:
        with contextlib.closing(psycopg2.connect(url, client_encoding="utf8")) as database, database:
            database.cursor().execute(dump)
    with users_checkout():
        os.environ["HEADWATER_CATALOG"] = url
        yield json.loads((RELEASES / release / f"{engine}.json").read_bytes())


def test_it_gives_the_same_answers_to_an_old_token(recorded):
    with served(os.environ["HEADWATER_CATALOG"]) as server:
        assert server.get("/api/v1/assets").status_code == 401
        answers = {question: ask(question, server, recorded["token"]) for question in recorded["answers"]}
    changed = [
        f"{question}: {difference}"
        for question, released in recorded["answers"].items()
        for difference in differences(released, answers[question])
    ]
    changed += differences(recorded["tokens"], answer("token list -o json"), "token list: ")
    assert not changed, "\n".join(changed)


def test_the_same_writes_change_nothing_and_leave_no_twin(recorded):
    def exported():
        text = json.dumps(answer("export --format json --detail full"))
        return json.loads(re.sub(OF_A_FILE, "", text))

    before = exported()
    for command, outcomes in recorded["writes"].items():
        report = answer(f"{command} -o json")
        changed = (one for change in report["changes"] for one in change["differences"])
        is_by_file = any(re.search(OF_A_FILE, outcome["declarer"]) for outcome in report["outcomes"])
        assert is_by_file or [one for one in changed if one["path"] not in ADDED or one["before"]] == [], command
        assert is_by_file or {change["action"] for change in report["changes"]} <= {"updated"}, command
        synced = (outcome for outcome in report["outcomes"] if not (is_by_file and outcome["reason"] == "Retracted"))
        assert [(re.sub(OF_A_FILE, "", outcome["declarer"]), outcome["reason"]) for outcome in synced] == [
            (re.sub(OF_A_FILE, "", outcome["declarer"]), outcome["reason"]) for outcome in outcomes
        ]
    assert [one for one in differences(before, exported()) if not one.endswith(CARRIES)] == []


def test_it_takes_new_writes(recorded):
    uri = "s3://lake/newcomer"
    answer(f"register spark-schema --files schemas/clicks.json --uri {uri} -o json")
    assert [hit["asset"]["uri"] for hit in answer("search newcomer -o json")["hits"]] == [uri]
    assert len(answer(f"history {uri} -o json")) == 1


@pytest.mark.parametrize("engine", ["sqlite", "postgres"])
def test_its_backup_leaves_it_as_it_is_and_gives_the_same_answers(recorded, engine, postgres, cli, tmp_path):
    released = os.environ["HEADWATER_CATALOG"]
    target = f"sqlite:///{tmp_path}/new.db" if engine == "sqlite" else postgres.url(postgres.create_database())

    def back_up(name):
        cli.ok("backup", tmp_path / name, "--catalog", released)
        header, *rows, _ = gzip.decompress((tmp_path / name).read_bytes()).splitlines()
        return json.loads(header)["revision"], sorted(rows)

    first = back_up("first")
    assert "not empty" in cli("restore", tmp_path / "first", "--catalog", released).err
    assert back_up("second") == first
    cli.ok("restore", tmp_path / "first", "--catalog", target)

    def answers(catalog):
        with served(catalog) as server:
            return {question: ask(question, server, recorded["token"]) for question in recorded["answers"]}

    assert answers(target) == answers(released)
