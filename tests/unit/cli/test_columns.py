import os

import pytest

from tests.support.catalog import edge, schema
from tests.support.manifests import data_asset, lineage_link, workspace
from tests.support.server import app_client

NOISE = "[red]\x1b[2J"


@pytest.fixture
def shop(apply, cli):
    """x:orders.email flows through x:job into x:mart, which filters on x:orders.paid and feeds x:board."""
    mappings = [{"from": "email", "to": "contact", "transformation": f"lower(\n  email){NOISE}"}]
    notes = {"columns": [{"name": "email", "tags": ["pii"]}]}
    applied = apply(
        workspace(owners=["shop"]),
        data_asset("orders", "x:orders", schema=notes, deprecated="Use x:sales.", previousUris=["x:old"]),
        data_asset("job", "x:job", type="Pipeline", lineage={"upstream": ["x:orders"], "downstream": ["x:mart"]}),
        data_asset("board", "x:board", type="Dashboard", owners=["bi"], lineage={"upstream": ["x:mart"]}),
        lineage_link("x:orders", "x:mart", columns=mappings),
    )
    assert applied.code == 0
    table = {"uri": "x:orders", "definition": "SELECT *\nFROM t", "schema": schema("email text", "paid", complete=True)}
    declaration = {
        "assets": [table],
        "edges": [edge("x:orders", "x:mart", "emial>copy", indirectColumns=[{"from": "paid"}])],
    }
    registration = {"workspace": "db", "type": "test", "name": "t", "declaration": declaration}
    with app_client(os.environ["HEADWATER_CATALOG"], in_process=True) as client:
        client.post("/api/v1/registrations", json=registration).raise_for_status()


def test_a_columns_lineage_is_a_tree_of_columns(shop, cli):
    assert cli.ok("lineage", "x:mart", "--column", "contact").splitlines() == [
        "x:mart.contact  placeholder",
        "├── upstream",
        "│   ├── x:job  Pipeline  [shop]",
        "│   ├── x:orders.email  Dataset; lower( email)[red]\\x1b[2J; through x:job  [shop]",
        "│   └── x:orders.paid  Dataset; only joins or filters; through x:job  [shop]",
        "└── downstream",
        "    └── x:board  Dashboard  [bi]  (possible)",
    ]
    graph = cli.json("lineage", "x:old", "--column", "email")
    assert [(step["from"], step["to"], step["certain"], len(step["columns"])) for step in graph["edges"]] == [
        ("x:job", "x:mart", True, 0),
        ("x:mart", "x:board", False, 0),
        ("x:orders", "x:job", True, 0),
        ("x:orders", "x:mart", True, 1),
    ]
    assert cli.ok("lineage", "x:old").startswith("x:orders  Dataset")
    refused = cli("lineage", "x:orders", "--column", "piad")
    assert (refused.code, refused.out) == (1, "")
    assert "Did you mean paid?" in refused.err


def test_impact_lists_the_hits_and_whom_to_tell(shop, cli):
    assert cli.ok("impact", "x:orders", "--column", "email").splitlines() == [
        "x:orders.email reaches 3 assets, 1 of them only possibly.",
        "",
        "Breaks",
        "STEPS  ASSET   COLUMN   TYPE      HOW    OWNERS  VIA",
        "1      x:mart  contact  Dataset   flows  shop    x:orders.email",
        "1      x:job            Pipeline  flows  shop    x:orders.email",
        "",
        "Values change",
        "STEPS  ASSET    TYPE       HOW       OWNERS  VIA",
        "2      x:board  Dashboard  possible  bi      x:mart.contact",
        "",
        "Tell",
        "  Breaks",
        "    shop: x:mart, x:job",
        "  Values change",
        "    bi (possible): x:board",
        "",
        "Incomplete",
        "  What these use is not fully traced: x:board.",
    ]
    hits = cli.json("impact", "x:orders", "--column", "paid", "--depth", "1")["hits"]
    assert [(hit["uri"], hit["how"]) for hit in hits] == [("x:job", "joins-or-filters"), ("x:mart", "joins-or-filters")]
    assert cli.ok("impact", "x:board") == "Nothing in the catalog is known to depend on x:board.\n"


def test_show_tells_who_said_what_and_what_is_inherited(shop, cli):
    shown = cli.ok("show", "x:orders")
    for part in (
        "  Formerly   x:old\n",
        "Deprecated\n  Use x:sales.\n",
        "Definition\n  SELECT *\n  FROM t\n",
        "  emial: a typo for email, or dropped? In x:orders -> x:mart, by ",
        "Z)\n    stated definition; schema\n",
        "orders (declared, active)\n    stated deprecation; tag pii on email\n",
    ):
        assert part in shown
    assert "Inherited tags\n  COLUMN   TAG  FROM\n  contact  pii  x:orders.email\n" in cli.ok("show", "x:mart")
    assert "stated" not in cli.ok("show", "x:board")
