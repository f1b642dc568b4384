"""Public schemas through pods of each engine."""

from collections import Counter

import pytest

from dev import images
from tests.support.cluster import message
from tests.support.extractors.ground_truth import assert_matches_expected
from tests.support.manifests import config_map, database_proxy, workspace

pytestmark = pytest.mark.usefixtures("node", "operator")


def test_marquez(namespace, cli, public_data):
    marquez = public_data / "postgres/marquez-flyway"
    namespace.kubectl("create", "configmap", "migrations", f"--from-file={marquez / 'migrations'}")
    namespace.apply(workspace(), database_proxy())
    assert "V57__readme.md" in " ".join(namespace.wait("hwdb/db")["notes"])
    assert_matches_expected(cli.export()["assets"], marquez / "expected.json", "postgres://db:5432/shop")


def test_sakila_on_mysql_and_mariadb(namespace, cluster, catalog, public_data):
    cluster.node.load([images.mysql(), images.mariadb()])
    namespace.kubectl("create", "configmap", "migrations", f"--from-file={public_data / 'mysql/sakila'}")
    broken = {"1.sql": "CREATE TABLE a (id int);\nALTER TABLE b ADD c int;"}
    namespace.apply(
        *(workspace(), config_map(broken, "broken")),
        *(database_proxy(engine, f"{engine}://{engine}/films") for engine in ("mysql", "mariadb")),
        database_proxy("broken", "mariadb://db/shop", migrations={"configMap": {"name": "broken"}}),
    )
    for engine in ("mysql", "mariadb"):
        namespace.wait(f"hwdb/{engine}", timeout=120)
        films, graph = f"mysql://{engine}:3306/films", catalog.export()
        assert Counter(asset.sub_type for asset in graph.assets if asset.source == films) == {"Table": 16, "View": 7}
        (edge,) = (
            edge for edge in graph.edges if (edge.from_, edge.to) == (f"{films}.payment", f"{films}.sales_by_store")
        )
        assert [(mapping.from_, mapping.to) for mapping in edge.columns] == [("amount", "total_sales")]
    failed = namespace.wait("hwdb/broken", "MigrationFailed")
    assert failed["failure"]["line"] == 2
    assert "Table 'shop.b' doesn't exist" in message(failed)


def test_sql_server_needs_its_licence_accepted_and_then_gets_a_pod_that_is_admitted(namespace):
    namespace.apply(
        workspace(), config_map({"1.sql": "CREATE TABLE a (id int)"}), database_proxy(uri="mssql://db/shop")
    )
    assert "spec.acceptEula" in message(namespace.wait("hwdb/db", "EulaNotAccepted"))
    assert namespace.items("jobs") == []

    # There is no SQL Server to run, so the pod gets as far as its image.
    namespace.apply(database_proxy(uri="mssql://db/shop", acceptEula=True, image="localhost/absent:1"))
    assert "cannot pull localhost/absent:1" in message(namespace.wait("hwdb/db", "ImagePullFailed"))
