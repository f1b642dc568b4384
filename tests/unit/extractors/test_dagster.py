import json
import subprocess

import dagster as dg
import pytest

from headwater import extract
from headwater.model.errors import InvalidInputError
from tests.support.extractors.running import run
from tests.support.extractors.user_code import ORDERS, columns_of

pytestmark = pytest.mark.filterwarnings("ignore::dagster.BetaWarning")

FLAGS = ("dagster", "--object", "shop:defs")
REVENUE = "dagster://default/finance/revenue"
SHOP = f'''
    import dagster as dg
    import pandera.pandas as pa
    from dagster_pandera import pandera_schema_to_dagster_type

    class Orders(pa.DataFrameModel):
        id: int = pa.Field(ge=0, unique=True)
        total: float = pa.Field(nullable=True, description="With tax")

    @dg.asset(dagster_type=pandera_schema_to_dagster_type(Orders), metadata={{"headwater/uri": "{ORDERS}"}})
    def orders(): ...

    amount = dg.TableColumn(
        "amount", "float", tags={{"pii": ""}}, constraints=dg.TableColumnConstraints(nullable=False, other=["> 0"])
    )
    columns = [amount, dg.TableColumn("day", "date")]

    @dg.asset(
        key_prefix="finance",
        deps=["rates"],
        owners=["team:finance"],
        group_name="money",
        kinds={{"python"}},
        tags={{"tier": "1"}},
        metadata={{
            "dagster/column_schema": dg.TableSchema(columns, dg.TableConstraints(other=["one row a day"])),
            "dagster/column_lineage": dg.TableColumnLineage({{"amount": [dg.TableColumnDep("orders", "total")]}}),
        }},
    )
    def revenue(orders):
        """Takings.

        By day.
        """
        raise AssertionError("an asset was run")

    @dg.asset_check(asset=revenue, description="No day is missing")
    def complete(): ...

    @dg.definitions
    def defs():
        print("loading")
        return dg.Definitions(assets=[orders, revenue], asset_checks=[complete])
'''


def read(*assets, **options):
    found = run(extract.dagster(dg.Definitions(assets=assets), **options))
    edges = [(edge.from_, edge.to) for edge in found.declaration.edges]
    return {asset.uri: asset for asset in found.declaration.assets}, edges, found.notes


def test_an_asset_is_registered_with_all_that_it_states(cli, write):
    write("shop.py", SHOP)
    for arguments in (["init", "-q"], ["remote", "add", "origin", "git@github.com:acme/shop.git"]):
        subprocess.run(["git", *arguments], check=True)
    assert cli.json("register", *FLAGS)["changes"]
    asset = cli.json("show", REVENUE)
    assert asset["description"] == "Takings.\n\nBy day."
    assert asset["owners"] == ["team:finance"]
    assert asset["tags"] == ["tier=1"]
    assert asset["properties"] == {
        "dagster/asset_key": "finance/revenue",
        "dagster/group": "money",
        "dagster/kinds": ["python"],
    }
    assert asset["links"] == [{"name": "code", "url": "https://github.com/acme/shop/blob/HEAD/shop.py#L17"}]
    amount, day = asset["schema"]["columns"]
    assert amount["type"] == "float"
    assert amount["nullable"] is False
    assert amount["tags"] == ["pii"]
    assert amount["checks"] == ["> 0"]
    assert day["nullable"] is True
    assert asset["schema"]["checks"] == ["one row a day", "complete: No day is missing"]
    assert asset["lineage"]["upstream"] == ["dagster://default/rates", ORDERS]
    assert cli.uris("--placeholders") == ["dagster://default/rates"]
    assert cli.json("register", *FLAGS)["changes"] == []


def test_an_asset_meets_its_table_and_column_lineage_runs_through(cli, write, store_table):
    store_table("database")
    write("shop.py", SHOP)
    cli.ok("register", *FLAGS)
    table = cli.json("show", "dagster://default/orders")
    assert table["uri"] == ORDERS
    assert table["subType"] == "Table"
    assert table["drift"] == []
    columns = columns_of(table)
    assert columns["id"]["type"] == "bigint"
    assert columns["id"]["checks"] == [">= 0"]
    assert columns["total"]["description"] == "With tax"
    (edge,) = cli.json("lineage", ORDERS, "--downstream")["edges"]
    assert [(mapping["from"], mapping["to"]) for mapping in edge["columns"]] == [("total", "amount")]
    assert edge["untracedColumns"] == ["day"]

    write("other.py", "import dagster as dg\nreport = dg.AssetSpec('report', deps=['orders'])")
    cli.ok("register", "dagster", "--object", "other:report")
    assert cli.json("show", "dagster://default/report")["lineage"]["upstream"] == [ORDERS]


def test_dry_run_manifests_and_check(cli, write, store_table):
    store_table("database")
    write("shop.py", SHOP)
    cli.ok("validate", "-f", "-", stdin=cli.ok("register", *FLAGS, "-o", "yaml"))
    cli.ok("register", *FLAGS, "--dry-run")
    assert REVENUE not in cli.uris()
    assert cli.json("check", *FLAGS)["passed"]
    cli.ok("register", *FLAGS)

    write("shop.py", SHOP.replace("total: float", "tax: float"))
    result = cli("check", *FLAGS, "-o", "json")
    changes = {
        (change["kind"], change["column"]): change for change in json.loads(result.out)["changes"] if change["breaking"]
    }
    assert result.code == 1
    assert set(changes) == {("column-dropped", "total"), ("expectation-unmet", "tax")}
    hits = [(hit["column"], hit["certain"]) for hit in changes["column-dropped", "total"]["hits"]]
    assert sorted(hits) == [("amount", True), ("day", False)]


def test_every_way_to_define_an_asset_is_read():
    table = dg.TableSchema([dg.TableColumn("n", "int")])
    typed = dg.DagsterType(lambda context, value: True, name="Typed", metadata={"schema": table})

    @dg.multi_asset(specs=[dg.AssetSpec("left", deps=["external"]), dg.AssetSpec("right", deps=["left", "source"])])
    def specs(): ...

    @dg.multi_asset(outs={"first": dg.AssetOut(key="one", dagster_type=typed), "second": dg.AssetOut()})
    def outs(): ...

    @dg.op(out=dg.Out(typed))
    def step(one): ...

    @dg.graph_asset
    def graph(one):
        return step(one)

    @dg.observable_source_asset
    def observed(): ...

    before = dg.TimeWindowPartitionMapping(start_offset=-1, end_offset=-1)

    @dg.asset(
        partitions_def=dg.DailyPartitionsDefinition("2026-01-01"), deps=[dg.AssetDep("daily", partition_mapping=before)]
    )
    def daily(): ...

    with pytest.warns(DeprecationWarning, match="SourceAsset"):
        source = dg.SourceAsset("source", metadata={"columns": table})
    every = [specs, outs, graph, observed, daily, source, dg.AssetSpec("external")]
    assets, edges, _ = read(*every, deployment="prod")
    keys = dg.Definitions(assets=every).resolve_all_asset_keys()
    assert sorted(assets) == sorted(f"dagster://prod/{key.to_user_string()}" for key in keys)
    assert [asset.display_name for asset in assets.values() if asset.schema_] == ["graph", "one", "source"]
    short = [tuple(end.rpartition("/")[2] for end in edge) for edge in edges]
    assert short == [("one", "graph"), ("external", "left"), ("left", "right"), ("source", "right")]


def test_metadata_keeps_its_type_and_no_credential():
    value = dg.MetadataValue
    metadata = {
        "rows": 3,
        "share": value.float(0.5),
        "audited": value.bool(True),
        "since": value.timestamp(0.0),
        "docs": value.url("https://wiki.acme.io/a"),
        "shape": value.json({"by": ["day", 1]}),
        "like": value.asset(dg.AssetKey(["a", "b"])),
        "ratio": float("nan"),
        "dsn": "postgres://app:hunter2@db/shop",
        "login": {"password": "hunter2"},
        "client": object(),
        "dagster/code_references": dg.CodeReferencesMetadataValue(
            code_references=[dg.UrlCodeReference(url="https://git.acme.io/a.py#L3")]
        ),
    }
    assets, _, notes = read(dg.AssetSpec("a", metadata=metadata))
    (asset,) = assets.values()
    assert {key: value for key, value in asset.properties.items() if "/" not in key} == {
        "rows": 3,
        "share": 0.5,
        "audited": True,
        "since": "1970-01-01T00:00:00+00:00",
        "docs": "https://wiki.acme.io/a",
        "shape": {"by": ["day", 1]},
        "like": "a/b",
        "ratio": "nan",
    }
    assert [link.url for link in asset.links] == ["https://wiki.acme.io/a", "https://git.acme.io/a.py#L3"]
    assert notes == [
        "Metadata left out, as it seems to hold a credential: dsn, login.",
        "Metadata left out, as it is no plain value: client.",
    ]


@pytest.mark.parametrize(
    ("metadata", "warehouse", "uri"),
    [
        ({"dagster/uri": "s3://lake/orders/"}, None, "s3://lake/orders"),
        ({"dagster/uri": dg.MetadataValue.url("s3://lake/a"), "headwater/uri": ORDERS}, None, ORDERS),
        ({"dagster/table_name": "Public.Orders"}, "postgres://db/shop", ORDERS),
        ({"dagster/table_name": "shop.public.orders", "dagster/storage_kind": "postgres"}, "postgres://db/x", ORDERS),
        ({"dagster/relation_identifier": "sales.orders"}, "bigquery:acme", "bigquery:acme.sales.orders"),
        ({"dagster/table_name": "orders"}, "postgres://db/shop", None),
        ({"dagster/table_name": "shop.public.orders"}, None, None),
        ({"dagster/table_name": "shop.public.orders", "dagster/storage_kind": "duckdb"}, "postgres://db", None),
        ({"dagster/uri": "https://console.acme.io/orders"}, None, None),
        ({"dagster/uri": "/data/orders.csv"}, None, None),
        ({"dagster/uri": "s3://lake"}, None, None),
        ({"dagster/uri": "postgres://db/shop"}, None, None),
    ],
)
def test_metadata_names_the_storage_only_where_that_is_sure(metadata, warehouse, uri):
    assets, _, notes = read(dg.AssetSpec("a", metadata=metadata), warehouse=warehouse)
    assert list(assets) == [uri or "dagster://default/a"]
    assert bool(notes) == (not uri)


def test_assets_that_share_a_storage_are_linked_to_it():
    @dg.asset(metadata={"headwater/uri": ORDERS})
    def writes(): ...

    _, edges, _ = read(writes, dg.AssetSpec("watches", metadata={"headwater/uri": ORDERS}))
    assert edges == [(ORDERS, "dagster://default/watches"), ("dagster://default/writes", ORDERS)]


def test_a_wrong_storage_uri_names_its_asset():
    with pytest.raises(InvalidInputError, match="The asset a has a wrong headwater/uri: not a URI"):
        read(dg.AssetSpec("a", metadata={"headwater/uri": "orders"}))


def test_definitions_that_dagster_refuses_retract_nothing(cli, write):
    write("shop.py", "import dagster as dg\ndefs = dg.Definitions(assets=[dg.AssetSpec('a')])")
    cli.ok("register", *FLAGS)
    write("shop.py", "import dagster as dg\ndefs = [dg.asset(name='b')(lambda: 1) for _ in 'xy']")
    result = cli("register", *FLAGS)
    assert result.code == 1
    assert "Duplicate asset key" in result.err
    assert cli.uris() == ["dagster://default/a"]


def test_listed_assets_need_no_resources_and_lineage_without_a_schema_is_open():
    lineage = dg.TableColumnLineage({"z": [dg.TableColumnDep("a", "x")]})

    @dg.asset(io_manager_key="lake", required_resource_keys={"db"}, metadata={"dagster/column_lineage": lineage})
    def b(): ...

    [edge] = run(extract.dagster([b])).declaration.edges
    assert [(mapping.from_, mapping.to) for mapping in edge.columns] == [("x", "z")]
    assert edge.untraced_columns == ["*"]
