"""Graphs to draw."""

import contextlib

from headwater.catalog.db.engine import Database
from headwater.client import ApiClient
from headwater.model.declarer import OPENLINEAGE, Declarer
from headwater.model.entries import EdgeEntry, StatedRoles
from headwater.model.responses.assets import AssetView, Graph
from tests.support.catalog import Catalog, declarer

SHOP = "postgres://db.acme.io:5432/shop"
ORDERS = f"{SHOP}.public.orders"
CUSTOMERS = f"{SHOP}.public.customers"
ACCOUNTS = "salesforce://acme/Account"
TOPIC = "kafka://broker:9092/orders.v1"
FILES = "s3://lake/raw/orders.parquet"
MODEL = "dbt:shop.prod.order_facts"
NIGHTLY = "airflow://airflow:8080/nightly"
JOB = "spark://cluster/revenue"
REVENUE = "bigquery:acme.finance.revenue"
BOARD = "metabase://bi.acme.io/revenue"
CHURN = "mlflow://ml.acme.io/churn"

AWKWARD = [
    'say "hi"',
    "ends in \\",
    "two \\\\",
    'a\\"b\\\\"c',
    "\\N \\n \\G",
    "<b>&amp; &#65; &</b>",
    "]]> -->",
    "</script><script>window.ran = 1</script>",
    "<img src=x onerror='window.ran = 1'>",
    "line\nbreak\\\nand\r\nmore",
    "\x01\x1b[31m\x7f\u202e\uffff",
    "Größe 注文 🙂",
    "{{ 1 + 1 }} | {a|b} # %1",
    "__proto__",
]


def asset(uri, *columns, **fields):
    schema = {"columns": [{"name": name, "type": "text"} for name in columns]} if columns else None
    return {"uri": uri, "schema": schema, **fields}


def edge(from_, to, *mappings, **fields):
    return {"from": from_, "to": to, "columns": [{"from": near, "to": far} for near, far in mappings], **fields}


def graph_of(assets, edges):
    """A graph that comes from no catalog."""
    views = [
        AssetView(**{"type": "Dataset", "source": "app://host", "placeholder": False} | fields) for fields in assets
    ]
    return Graph(assets=views, edges=[EdgeEntry(**fields) for fields in edges])


def scanned_roles(uri, *names):
    return StatedRoles(
        uri=uri, roles=[{"name": name} for name in names], declarer="scan", workspace="shop", origin="observed"
    )


@contextlib.contextmanager
def catalog_of(folder, declaration, edges_of_jobs=()):
    """A catalog with a `url` and a `client`. Each list in `edges_of_jobs` is what one OpenLineage job observed."""
    url = f"sqlite:///{folder}/catalog.db"
    with ApiClient(url) as client, contextlib.closing(Database(url)) as database:
        catalog = Catalog(database)
        catalog.url, catalog.client = url, client
        catalog.declare(declarer("all"), **declaration)
        for number, edges in enumerate(edges_of_jobs):
            job = Declarer(kind=OPENLINEAGE, name=str(number), workspace="jobs", origin="observed")
            catalog.declare(job, edges=edges)
        yield catalog


COMPANY = {
    "assets": [
        asset(
            ORDERS,
            *("id", "total", "status", "address", "address.city"),
            sub_type="Table",
            description="One row per order.",
            grants=[{"principal": "analysts", "privileges": ["read"], "columns": ["TOTAL"]}],
        ),
        asset(CUSTOMERS, "id", "email", sub_type="Table"),
        asset(TOPIC, sub_type="Topic"),
        asset(FILES, sub_type="Files", deprecated="Read the topic."),
        asset(MODEL, "email", "amount", "tax", "city", sub_type="Model", owners=["data@acme.io"], tags=["tier-1"]),
        asset(NIGHTLY, type="Pipeline", sub_type="DAG"),
        asset(JOB, type="Pipeline", sub_type="Job"),
        asset(REVENUE, "day", "gross", sub_type="Table"),
        asset(BOARD, type="Dashboard", display_name="Revenue by week"),
        asset(CHURN, type="MlModel"),
    ],
    "edges": [
        edge(ACCOUNTS, CUSTOMERS),
        edge(CUSTOMERS, MODEL, ("email", "email")),
        edge(
            ORDERS,
            MODEL,
            *(("total", "amount"), ("TOTAL", "tax"), ("address.city", "city")),
            indirect_columns=[{"from": "status"}],
        ),
        edge(ORDERS, TOPIC),
        edge(TOPIC, FILES),
        edge(NIGHTLY, MODEL, type="Trigger"),
        edge(MODEL, JOB),
        edge(JOB, REVENUE),
        edge(MODEL, REVENUE, ("amount", "gross"), ("tax", "gross")),
        edge(MODEL, CHURN, ("email", "email"), untraced_columns=["score"]),
        edge(REVENUE, BOARD),
    ],
    "role_sets": [
        {
            "uri": SHOP,
            "roles": [{"name": "analysts", "members": [{"name": "ana"}]}, {"name": "admin", "superuser": True}],
            "grants": [
                {"principal": "etl", "privileges": ["read", "insert"], "schema": "public"},
                {"principal": "auditor", "privileges": ["read"], "schema": "audit"},
            ],
        }
    ],
}


def fan_out(count):
    """Dashboards on the orders, and one model behind the last of them."""
    boards = [f"looker://bi/board-{number:04}" for number in range(count)]
    return graph_of(
        [asset(ORDERS), asset(CHURN, type="MlModel"), *(asset(uri, type="Dashboard") for uri in boards)],
        [*(edge(ORDERS, uri) for uri in boards), edge(boards[-1], CHURN)],
    )


def awkward():
    """Each awkward text as an asset's name, a column, a principal and a transformation, and where it can be a URI."""
    uris = [f"s3://b/{number}/{text if text.isprintable() else 'x'}" for number, text in enumerate(AWKWARD)]
    assets = [
        asset(uri, text, display_name=text, description=text, grants=[{"principal": text, "privileges": ["read"]}])
        for uri, text in zip(uris, AWKWARD, strict=True)
    ]
    edges = [
        edge(uris[0], uri, columns=[{"from": AWKWARD[0], "to": text, "transformation": text}])
        for uri, text in zip(uris[1:], AWKWARD[1:], strict=True)
    ]
    return {"assets": assets, "edges": edges}
