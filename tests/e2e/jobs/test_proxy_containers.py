"""Migrations that the service's own image runs: real Alembic and real Flyway."""

import json

import pytest

from dev import images
from tests.support.cluster import message
from tests.support.manifests import config_map, database_proxy, secret, workspace

pytestmark = pytest.mark.usefixtures("node", "operator")

APP_SECRET = secret(
    "app", DATABASE_URL="postgresql://production.invalid/shop", PGHOST="production.invalid", API_KEY="hunter2"
)
ALEMBIC = {
    "alembic.ini": "[alembic]\nscript_location = /migrations",
    "env.py": """
import os, sqlalchemy
from alembic import context

url = sqlalchemy.make_url(os.environ["DATABASE_URL"]).set(drivername="postgresql+psycopg2")
with sqlalchemy.create_engine(url).begin() as connection:
    context.configure(connection=connection)
    context.run_migrations()
""",
    "first.py": """
import os, sqlalchemy as sa
from alembic import op

revision, down_revision = "1", None

def upgrade():
    op.create_table("orders", sa.Column("email", sa.Text, comment=os.environ["SEEN"]))
    op.execute("ALTER TABLE orders ALTER email TYPE citext; GRANT SELECT ON orders TO analyst")
""",
}


def test_alembic_with_a_bootstrap_and_an_apps_secret(namespace, catalog):
    items = [{"key": key, "path": "versions/first.py" if key == "first.py" else key} for key in ALEMBIC]
    container = {
        "name": "migrate",
        "image": images.HEADWATER,  # It holds Alembic.
        "command": ["alembic", "upgrade", "head"],
        "workingDir": "/migrations",
        "envFrom": [{"secretRef": {"name": "app"}}],
        "env": [
            {"name": "SEEN", "value": "$(PGHOST)"},
            {"name": "DATABASE_URL", "valueFrom": {"secretKeyRef": {"name": "app", "key": "DATABASE_URL"}}},
        ],
    }
    proxy = database_proxy(
        migrations={"configMap": {"name": "migrations", "items": items}, "containers": [container]},
        bootstrap={"roles": ["analyst"], "extensions": ["citext"], "sql": "CREATE TABLE legacy ()"},
        exclude=["alembic_*"],
    )
    namespace.apply(workspace(), APP_SECRET, config_map(ALEMBIC), proxy)
    namespace.wait("hwdb/db")
    assert [uri.rpartition(".")[2] for uri in catalog.uris()] == ["legacy", "orders"]
    (email,) = catalog.show().schema_.columns
    assert (email.type, email.description) == ("citext", "127.0.0.1")


def test_flyway(namespace, cluster, catalog):
    cluster.node.load([images.flyway()])
    files = {"V1__a.sql": "CREATE TABLE orders (id int);", "R__b.sql": "CREATE VIEW ids AS SELECT id FROM orders;"}
    arguments = ["-url=$(JDBC_URL)", "-locations=filesystem:/migrations", "migrate"]
    container = {"name": "flyway", "image": images.FLYWAY, "args": arguments}
    container["env"] = [{"name": "REDGATE_DISABLE_TELEMETRY", "value": "true"}]
    namespace.apply(
        workspace(),
        config_map(files),
        database_proxy(migrations={"configMap": {"name": "migrations"}, "containers": [container]}),
    )
    namespace.wait("hwdb/db")
    assert [uri.rpartition(".")[2] for uri in catalog.uris()] == ["flyway_schema_history", "ids", "orders"]
    assert [(mapping.from_, mapping.to) for mapping in catalog.export().edges[0].columns] == [("id", "id")]


def test_a_container_that_fails_or_migrates_nothing_stalls_and_shows_no_secret(namespace):
    def running(name, script, **more):
        container = {"name": "app", "image": images.HEADWATER, "command": ["sh", "-c", script], **more}
        return database_proxy(name, migrations={"containers": [container]})

    namespace.apply(
        *(workspace(), APP_SECRET, running("idle", "true")),
        running("open", 'echo "cannot migrate with $PGPASSWORD"; exit 7'),
        running("secretive", 'echo "$API_KEY"; exit 7', envFrom=[{"secretRef": {"name": "app"}}]),
    )
    said = {name: message(namespace.wait(f"hwdb/{name}", "MigrationFailed")) for name in ("idle", "open", "secretive")}
    assert said["idle"].startswith("the containers left no table in the database shop")
    assert said["open"] == "container app ended with exit code 7. cannot migrate with ***"
    assert "See `kubectl logs secretive-" in said["secretive"]
    assert "hunter2" not in json.dumps(namespace.items("pods,hwdb,events"))
