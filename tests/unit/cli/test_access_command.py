import csv
import io

from tests.support.catalog import ORDERS
from tests.support.manifests import as_yaml, data_asset, source, workspace

HOSTILE = ['=cmd|"a",b', "+1", "-1", "@x", "\tx", "\rx"]


def test_the_answer_for_people(apply, cli):
    grants = [{"principal": "analysts", "privileges": ["SELECT"], "columns": ["email"]}]
    grants += [
        {"principal": "public", "privileges": ["All Privileges"]},
        {"principal": "\x1b[2J", "privileges": ["own"]},
    ]
    roles = [{"name": "analysts", "members": [{"name": "ann", "inherit": False}]}, {"name": "ann"}]
    orders = data_asset(grants=grants, lineage={"downstream": ["bi://x/board"]})
    assert apply(workspace(), source(roles=roles), orders).code == 0
    lines = [" ".join(line.split()) for line in cli.ok("access", ORDERS, "--downstream").splitlines()]
    stated = "declared local/DataAsset/shop/orders"
    assert lines[4:] == [
        rf"\x1b[2J own all owner {stated}",
        f"PUBLIC read all grant {stated}",
        f"analysts read email grant {stated}",
        f"ann read email SET ROLE analysts > grant {stated}, local/Source/shop/db",
        "",
        "This list may be incomplete.",
        "Grants unknown:",
        "bi://x/board",
        "Members unknown:",
        r"\x1b[2J in postgres://db:5432/shop",
    ]
    assert cli.json("access", ORDERS, "--write")["access"][1]["privileges"] == [
        "insert",
        "update",
        "delete",
        "truncate",
    ]


def test_csv_keeps_text_as_text_and_tells_what_is_unknown(apply, cli):
    grants = [{"principal": name, "privileges": ["read"]} for name in HOSTILE]
    apply(workspace(), data_asset(grants=grants, lineage={"downstream": ["bi://x/board"]}))
    rows = list(csv.DictReader(io.StringIO(cli.ok("access", ORDERS, "--downstream", "-o", "csv"), newline="")))
    assert {row["principal"] for row in rows if row["status"] == "certain"} == {f"'{name}" for name in HOSTILE}
    assert ("unknown", "bi://x/board") in [(row["status"], row["uri"]) for row in rows]


def test_a_misspelt_privilege_is_refused(cli):
    result = cli("validate", "-f", "-", stdin=as_yaml(data_asset(grants=[{"principal": "a", "privileges": ["raed"]}])))
    assert result.code == 1
    assert "grants[0].privileges" in result.out + result.err
    assert "'raed' is no privilege" in result.out + result.err
