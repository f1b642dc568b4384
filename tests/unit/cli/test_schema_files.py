"""What all extractors of schema files share, shown with Avro."""

import json
import sys

import pytest

from tests.support.extractors.avro import array, record
from tests.support.extractors.checkouts import new_checkout, write
from tests.support.manifests import data_asset, workspace

SHOP = "avro://github.com/acme/shop"
ORDER, MONEY = f"{SHOP}/avro/order.avsc:shop.Order", f"{SHOP}/avro/money.avsc:shop.Money"


def order(**more):
    return record("shop.Order", total="Money", parts=array("Order"), **more)


@pytest.fixture
def shop(tmp_path, monkeypatch, cli):
    root = new_checkout(tmp_path / "shop", "https://ci:hunter2@github.com/acme/shop.git")
    monkeypatch.chdir(root)
    write(root / "avro/order.avsc", order(note=("string", {"default": ""})))
    write(root / "avro/money.avsc", record("shop.Money", cents="long"))
    cli.ok("register", "avro", "--files", "avro/order.avsc", "avro/money.avsc")
    return root / "avro"


def check(cli, *flags):
    result = cli("check", "avro", "--files", "avro", *flags, "-o", "json")
    changes = json.loads(result.out)["changes"]
    return result.code, [(change["kind"], change["asset"], change["column"], change["breaking"]) for change in changes]


def link_to_a_table(apply, *columns):
    spec = {"workspace": "shop", "from": ORDER, "to": "x:table", "columns": [{"from": c, "to": "c"} for c in columns]}
    head = {"apiVersion": "headwater.dev/v1alpha1", "metadata": {"name": "shop"}}
    assert apply(head | {"kind": "Workspace", "spec": {}}, head | {"kind": "LineageLink", "spec": spec}).code == 0


def test_registering_again_from_another_folder_writes_nothing(cli, shop, monkeypatch):
    monkeypatch.chdir(shop)
    assert cli.ok("register", "avro", "--files", "*.avsc") == "No changes.\n"
    shown = cli.ok("show", ORDER)
    assert "Registration/default/avro/github.com/acme/shop:avro/order.avsc" in shown
    assert "total.cents" in shown
    assert "not expanded: recursive" in shown
    assert "hunter2" not in json.dumps(cli.export())


def test_a_deleted_file_is_retracted_and_one_left_out_is_not(cli, shop):
    cli.ok("register", "avro", "--files", "avro/money.avsc")
    assert cli.uris() == [MONEY, ORDER]
    (shop / "order.avsc").unlink()
    assert check(cli) == (1, [("asset-dropped", ORDER, None, True)])
    assert "1 deleted" in cli.ok("register", "avro", "--files", "avro", "--dry-run")
    cli.ok("register", "avro", "--files", "avro", "--repository", "https://github.com/acme/shop2")
    cli.ok("register", "avro", "--files", "avro", "--workspace", "other")
    assert ORDER in cli.uris()
    cli.ok("register", "avro", "--files", "avro")
    assert ORDER not in cli.uris()


def test_one_bad_file_stores_and_retracts_nothing(cli, shop):
    before = cli.export()
    (shop / "order.avsc").unlink()
    write(shop / "money.avsc", record("shop.Money", cents="int"))
    (shop / "z.avsc").write_bytes(b'{\n"doc": "caf\xe9"}')
    result = cli("register", "avro", "--files", "avro")
    assert result.code == 1
    assert result.err == "Error: avro/z.avsc:2: it is not UTF-8; save it as that\n"
    assert cli.export() == before


def test_an_emptied_file_is_named_as_that(cli, shop):
    (shop / "order.avsc").write_text("\n")
    assert "avro/order.avsc:1: it is empty" in cli("register", "avro", "--files", "avro").err


def test_a_comment_holds_no_nul(cli, shop):
    write(shop / "money.avsc", record("shop.Money", cents=("long", {"doc": "Ends with \0."})))
    cli.ok("register", "avro", "--files", "avro")
    assert cli.json("show", MONEY)["schema"]["columns"][0]["description"] == r"Ends with \u0000."


def test_a_name_makes_one_registration_of_all_the_files(cli, shop):
    flags = ["--name", "all", "--repository", "https://host/a"]
    cli.ok("register", "avro", "--files", "avro", *flags)
    assert "1 deleted" in cli.ok("register", "avro", "--files", "avro/money.avsc", *flags)


def test_the_manifests_pass_validate(cli, shop):
    nested = "int"
    for _ in range(12):
        nested = ["null", array(nested)]
    write(shop / "deep.avsc", record("Deep", a=(nested, {"doc": "a" * 70_000})))
    manifests = cli.ok("register", "avro", "--files", "avro", "-o", "yaml")
    assert "cut: cycle" in manifests
    cli.ok("validate", "-f", "-", stdin=manifests)


def test_a_change_shows_in_each_record_that_uses_it_and_is_allowed_by_a_short_name(cli, shop):
    assert check(cli) == (0, [])
    write(shop / "money.avsc", record("shop.Money", cents="int"))
    expected = [("type-narrowed", MONEY, "cents", True), ("type-narrowed", ORDER, "total.cents", True)]
    assert check(cli) == check(cli, "--workspace", "ci") == (1, expected)
    assert check(cli, "--allow", "Money", "--allow", "shop.Order.total.cents")[0] == 0


def test_a_check_says_which_files_it_did_not_see(cli, shop):
    def notes(*flags):
        return " ".join(json.loads(cli("check", "avro", "--files", *flags, "-o", "json").out)["notes"])

    assert notes("avro/money.avsc") == ""
    write(shop / "money.avsc", record("shop.Money", cents="int"))
    assert notes("avro") == ""
    assert notes("avro/money.avsc").endswith("may use what changed: avro/order.avsc.")
    assert notes("avro", "--workspace", "ci") == ""  # They are found in the workspace that has them.


def test_a_move_is_compared_and_breaks_only_what_names_the_old_uri(cli, apply, shop):
    (shop / "order.avsc").unlink()
    write(shop / "v1/order.avsc", order())
    assert check(cli) == (0, [("asset-moved", ORDER, None, False), ("column-dropped", ORDER, "note", False)])
    link_to_a_table(apply)
    assert check(cli) == (1, [("asset-moved", ORDER, None, True), ("column-dropped", ORDER, "note", False)])


def test_a_field_that_avro_may_drop_breaks_the_column_that_is_made_of_it(cli, apply, shop):
    link_to_a_table(apply, "note")
    write(shop / "order.avsc", order())
    assert check(cli) == (1, [("column-dropped", ORDER, "note", True)])


def test_a_topic_follows_a_dropped_field_but_not_a_move(cli, apply, shop):
    assert apply(workspace(), data_asset("orders", "kafka://broker/orders", schemaFrom=ORDER)).code == 0
    write(shop / "order.avsc", order())
    assert check(cli) == (0, [("column-dropped", ORDER, "note", False)])
    (shop / "order.avsc").rename(shop / "moved.avsc")
    assert check(cli) == (1, [("asset-moved", ORDER, None, True), ("column-dropped", ORDER, "note", False)])


def test_a_file_past_the_limit_is_refused(cli, shop):
    with (shop / "big.avsc").open("wb") as file:
        file.truncate(33 * 2**20)
    assert "big.avsc: it is larger than 32 MiB" in cli("register", "avro", "--files", "avro").err


def test_a_missing_extra_says_what_to_install(cli, monkeypatch):
    for name in [name for name in sys.modules if name.startswith(("headwater.extractors.avro", "fastavro"))]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "fastavro", None)
    result = cli("register", "avro", "--files", "a.avsc")
    assert result.code == 3
    assert "pip install 'headwater[avro]'" in result.err
