import uuid

import pytest

from dev.shell import wait_for
from tests.support.cluster import condition, message
from tests.support.manifests import config_map, database_proxy, secret, source, workspace

pytestmark = pytest.mark.usefixtures("node")

TABLES = "CREATE TABLE orders (id int PRIMARY KEY); CREATE TABLE users (id int); CREATE TABLE carts (id int);"


@pytest.fixture
def production(cluster, postgres, namespace):
    class Production:
        database, user = postgres.create_database(), f"scanner_{uuid.uuid4().hex[:6]}"
        uri = f"postgres://db.acme.io:5432/{database}"

        def sql(self, script):
            postgres.client("psql", "--set=ON_ERROR_STOP=1", self.database, stdin=script)

        def source(self, **more):
            options = {"address": cluster.sandbox.admit(postgres.port), "insecure": True}
            return source("db", self.uri, discovery={"secretRef": {"name": "scanner"}, "options": options} | more)

    production = Production()
    production.sql(f"CREATE ROLE {production.user} LOGIN; {TABLES}")
    namespace.apply(workspace(), secret("scanner", username=f"{production.user}\n", password="hunter2"))
    return production


def test_a_scheduled_scan_shows_drift_against_the_migrations(operator, namespace, production, cli):
    namespace.apply(
        config_map({"1.sql": TABLES}), database_proxy("db", production.uri), production.source(interval="2s")
    )
    assert namespace.wait("hwsrc/db")["assets"] == 3
    namespace.wait("hwdb/db", "InSync", of="SchemaInSync")

    production.sql("ALTER TABLE orders ADD note text; CREATE TABLE hotfix (); CREATE TABLE flyway_schema_history ()")
    name = production.database
    drift = f"{name}.public.hotfix is only in production; {name}.public.orders.note is only in production"
    for name in ("hwdb/db", "hwsrc/db"):
        status = namespace.wait(name, "Drift", of="SchemaInSync")
        assert (message(status, "SchemaInSync"), condition(status, "Ready")["status"]) == (drift, "True")
    assert [difference["column"] for difference in cli.json("show", f"{production.uri}.public.orders")["drift"]] == [
        "note"
    ]

    namespace.apply(source("db", production.uri))
    assert "assets" not in namespace.wait("hwsrc/db")
    assert len(cli.uris()) == 3
    assert [job["metadata"]["ownerReferences"][0]["kind"] for job in namespace.items("jobs")] == ["DatabaseProxy"]


def test_failures_keep_the_last_scan_and_one_that_finds_little_waits(
    operator, namespace, production, cli, cluster, postgres
):
    def scan_now(token):
        namespace.kubectl("annotate", "--overwrite", "hwsrc/db", f"reconcile.headwater.dev/requestedAt={token}")

    namespace.apply(production.source(options={"address": cluster.sandbox.admit(postgres.port)}))
    unverified = message(namespace.wait("hwsrc/db", "JobFailed"))
    assert "the Secret's ca.crt, or do without that check with discovery.options.insecure: true" in unverified

    namespace.apply(production.source())
    first = namespace.wait("hwsrc/db")
    assert namespace.items("networkpolicies") == []

    earlier_jobs = {job["metadata"]["name"] for job in namespace.items("jobs")}
    namespace.apply(production.source(options={"adress": "x"}))
    refused = namespace.wait("hwsrc/db", "InvalidSpec")
    assert message(refused) == "spec.discovery.options.adress: unknown option; did you mean address?"
    assert {job["metadata"]["name"] for job in namespace.items("jobs")} <= earlier_jobs
    assert len(cli.uris()) == 3
    namespace.apply(secret("scanner", username="nobody", password="hunter2"), production.source())
    scan_now("with a wrong user")
    failed = namespace.wait("hwsrc/db", "JobFailed")
    assert 'role "nobody" does not exist' in message(failed)
    assert failed["assets"] == 3
    assert failed["lastScanAt"] == first["lastScanAt"]
    assert "hunter2" not in str(failed) + namespace.logs()

    production.sql("DROP TABLE users, carts")
    namespace.apply(secret("scanner", username=production.user))
    scan_now("before it was held back")
    held = namespace.wait("hwsrc/db", "ConfirmationNeeded")
    assert "only 1 of the 3" in message(held)
    assert held["assets"] == 3
    assert len(cli.uris()) == 3
    scan_now("confirmed")
    assert (namespace.wait("hwsrc/db")["assets"], len(cli.uris())) == (1, 1)

    namespace.kubectl("delete", "hwsrc/db")
    wait_for("the retraction", lambda: not cli.uris())


def test_it_can_be_turned_off(new_operator, namespace, production):
    new_operator("--no-discovery").start()
    namespace.apply(production.source())
    assert "turned off" in message(namespace.wait("hwsrc/db", "JobsNotConfigured"))
    assert namespace.items("jobs") == []
