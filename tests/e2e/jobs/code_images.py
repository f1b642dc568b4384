"""`make code-images`. Its name keeps it out of the ordinary tests, since the images take minutes to build."""

import pytest

from dev import images
from tests.support.cluster import message
from tests.support.extractors.plugin import write_package
from tests.support.extractors.scans import assets, routes, types
from tests.support.git_server import ALLOWED, HTTPS
from tests.support.manifests import secret, source, workspace

pytestmark = pytest.mark.usefixtures("node")

REPOSITORY = "git.default.svc.cluster.local/git/shop"


@pytest.fixture
def operator(new_operator):
    new_operator(ALLOWED).start()


@pytest.fixture
def scan(git, operator, namespace):
    def scan(kind, files, options, image=images.HEADWATER):
        git.commit({f"{kind}/{name}": text for name, text in files.items()}, branch="code")
        place = {"url": HTTPS, "ref": "code", "path": kind, "secretRef": {"name": "git"}}
        uri = f"{kind}://{REPOSITORY}/{kind}"
        code = source("code", uri, discovery={"git": place, "options": options, "image": image})
        namespace.apply(workspace(), secret("git", **git.https_secret), code)
        namespace.wait("hwsrc/code", timeout=180)
        return uri

    return scan


def test_python(scan, cli):
    files = {
        "tracking.py": "def track(payload): ...",
        "shop.py": "from tracking import track\ntrack({'_type': 'Paid', 'cents': len('a')})",
    }
    emitter = {"emitterFilePath": "tracking.py", "emitterFunction": "track", "emitterPayloadParameter": "payload"}
    uri = scan("python", files, emitter | {"eventNameKey": "_type"})
    assert types(assets(cli)[f"{uri}:Paid"])["cents"] == "int"


def test_typescript(scan, cluster, cli):
    cluster.node.load([images.typescript()])
    code = """
        import { AnalyticsBrowser } from "@segment/analytics-next";
        AnalyticsBrowser.load({ writeKey: "" }).track("Paid", { cents: "a".length });
    """
    uri = scan("typescript", {"shop.ts": code}, {"library": "segment"}, images.TYPESCRIPT)
    assert types(assets(cli)[f"{uri}:Paid"]) == {"cents": "number"}


def test_pyspark(scan, cluster, cli):
    cluster.node.load([images.pyspark()])
    files = {
        "schemas.csv": "table_name,column_name,column_type\norders,total,int\n",
        "job.py": "from pyspark.sql import SparkSession\n"
        "orders = SparkSession.builder.getOrCreate().table('orders')\n"
        "orders.selectExpr('sum(total) AS revenue').write.saveAsTable('revenue')\n",
    }
    uri = scan("pyspark", files, {"sparkJobEntrypoint": "job.py", "csvSchemaFile": "schemas.csv"}, images.PYSPARK)
    assert types(assets(cli)[f"{uri}:default.revenue"]) == {"revenue": "bigint"}
    assert routes(cli) == {(f"{uri}:default.orders", f"{uri}:default.revenue"): {("total", "revenue")}}


def test_an_extractor_that_only_the_sources_image_has(git, operator, namespace, cluster, cli, tmp_path):
    cluster.node.load([images.plugin(write_package(tmp_path / "package"))])
    git.commit({"exports/orders.csv": "Orders of May\nid,total\n"}, branch="code")
    place = {"url": HTTPS, "ref": "code", "path": "exports", "secretRef": {"name": "git"}}

    def exports(**options):
        discovery = {"type": "csv-headers", "git": place, "image": images.PLUGIN, "options": options}
        return source("exports", "s3://lake/exports", discovery=discovery)

    namespace.apply(workspace(), secret("git", **git.https_secret), exports(headerRwo=2))
    refused = namespace.wait("hwsrc/exports", "ScanFailed", timeout=180)
    assert "discovery.options.headerRwo: unknown option; did you mean headerRow?" in message(refused)

    namespace.apply(exports(headerRow=2))
    namespace.wait("hwsrc/exports", timeout=180)
    assert list(types(assets(cli)["s3://lake/exports/orders.csv"])) == ["id", "total"]
