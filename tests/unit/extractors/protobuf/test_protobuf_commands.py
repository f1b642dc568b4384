import json
import subprocess
import sys

import pytest

from tests.support.extractors.protobuf import PROTO3, write
from tests.support.manifests import as_yaml, lineage_link, workspace

ORDER = "protobuf://github.com/acme/shop/proto/order.proto:shop.Order"
FLAGS = ["protobuf", "--files", "proto/*.proto", "--import-root", "../common", "--import-root", "proto"]


def order(fields):
    return {"proto/order.proto": f'{PROTO3}import "money.proto";\nmessage Order {{ {fields} }}'}


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    folder = tmp_path / "shop"
    write(tmp_path, {"common/money.proto": PROTO3 + "message Money { int64 cents = 1; }"})
    write(
        folder, order("string id = 1; Money total = 2; reserved 9;") | {"proto/ping.proto": PROTO3 + "message Ping {}"}
    )
    monkeypatch.chdir(folder)
    monkeypatch.setenv("HEADWATER_CATALOG", f"sqlite:///{tmp_path}/catalog.db")
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(["git", "remote", "add", "origin", "git@github.com:acme/shop.git"], check=True)
    return folder


def test_register(cli, checkout, monkeypatch):
    cli.ok("validate", "-f", "-", stdin=cli.ok("register", *FLAGS, "-o", "yaml"))
    cli.ok("register", *FLAGS, "--dry-run")
    assert cli.uris() == []

    cli.ok("register", *FLAGS)
    assert [column["name"] for column in cli.json("show", ORDER)["schema"]["columns"]] == ["id", "total", "total.cents"]

    history = cli.json("history", ORDER)
    monkeypatch.chdir(checkout.parent)
    cli.ok(
        "register", "protobuf", "--files", "shop/proto/ping.proto", "shop/proto/order.proto", "--import-root", "common"
    )
    assert cli.json("history", ORDER) == history


def test_a_broken_file_changes_nothing(cli, checkout):
    cli.ok("register", *FLAGS)
    before = cli.export()
    (checkout / "proto/ping.proto").unlink()
    write(checkout, order("string id = 1; string other = 1;"))
    result = cli("register", *FLAGS)
    assert result.code == 1
    assert 'proto/order.proto:3: Field number 1 has already been used in "shop.Order" by field "id".' in result.err
    assert cli.export() == before


@pytest.mark.parametrize("text", ['import "a.proto";\nimport "b.proto";', "message Ping { A a = 1;\nB b = 2; }"])
def test_each_fault_has_a_line_of_its_own(cli, checkout, text):
    write(checkout, {"proto/ping.proto": PROTO3 + text})
    first, second, *_ = cli("register", *FLAGS).err.splitlines()
    assert first.startswith("Error: proto/ping.proto:2: ")
    assert second.startswith("proto/ping.proto:3: ")


def test_check(cli, checkout):
    cli.ok("register", *FLAGS)
    write(checkout, order("string key = 1; Money total = 2; bool paid = 3; reserved 9;"))
    assert cli.json("check", *FLAGS)["summary"] == "Passed: 2 harmless changes."

    write(checkout, order("string id = 1; Money total = 2; bool paid = 9;"))
    write(checkout.parent, {"common/money.proto": PROTO3 + "message Money { int64 cents = 2; }"})
    result = cli("check", *FLAGS, "-o", "json")
    assert result.code == 1
    assert [(change["kind"], change["column"], change["message"]) for change in json.loads(result.out)["changes"]] == [
        ("number-reused", "paid", "Field added on 9, which was reserved"),
        ("number-changed", "total.cents", "Number changed from 1 to 2"),
    ]


def test_a_rename_breaks_where_lineage_names_the_field(cli, checkout):
    cli.ok("register", *FLAGS)
    link = lineage_link(ORDER, "metabase://bi/sales", columns=[{"from": "id", "to": "id"}])
    cli.ok("apply", "-f", "-", stdin=as_yaml(workspace(), link))
    write(checkout, order("string key = 1; Money total = 2; reserved 9;"))
    result = cli("check", *FLAGS, "-o", "json")
    [change] = json.loads(result.out)["changes"]
    assert result.code == 1
    assert change["kind"] == "column-renamed"
    assert change["hits"][0]["uri"] == "metabase://bi/sales"


def test_a_missing_extra_says_what_to_install(cli, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("headwater.extractors.protobuf.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "grpc_tools", None)
    assert "pip install 'headwater[protobuf]'" in cli("register", *FLAGS).err
