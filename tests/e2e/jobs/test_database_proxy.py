"""Real pods, in a namespace that enforces the `restricted` Pod Security level."""

import json

import httpx
import pytest

from dev.shell import wait_for
from headwater import NotFoundError
from tests.support.cluster import message, types
from tests.support.extractors.ground_truth import assert_matches_expected, assert_matches_pg_catalog
from tests.support.manifests import config_map, data_asset, database_proxy, with_metadata, workspace

SHOP = "postgres://db:5432/shop"
SLOW = {"1.sql": "SELECT pg_sleep(600)"}
PAUSE = """DO $$ BEGIN
    WHILE NOT EXISTS (SELECT FROM pg_roles WHERE rolname = 'go') LOOP PERFORM pg_sleep(0.1); END LOOP;
END $$"""

pytestmark = pytest.mark.usefixtures("node", "operator")


def names(catalog):
    return [uri.removeprefix(f"{SHOP}.") for uri in catalog.uris()]


def resume(namespace):
    """End the `PAUSE` of the migration that runs."""
    pod = namespace.wait_until_running("migrate")
    namespace.kubectl("exec", pod, "--container=database", "--", "createuser", "--username=postgres", "go")


def assert_equals_a_fresh_catalog(catalog, meanwhile=lambda: None):
    """Emptied, the catalog is built again from the same manifests."""
    after_the_fault = catalog.export()
    catalog.execute(*(f"DELETE FROM {table}" for table in catalog.rows()))
    meanwhile()
    wait_for("an equal catalog", lambda: catalog.export() == after_the_fault)


def test_pagila_and_then_a_broken_migration(namespace, cli, postgres, public_data):
    pagila, production = public_data / "postgres/pagila", "postgres://prod.example:5432/pagila"
    files = {"V1__pagila.sql": (pagila / "migrations/pagila-schema.sql").read_text()}
    namespace.apply(workspace(), config_map(files), database_proxy(uri=production))
    assert namespace.wait("hwdb/db")["tables"] == 23

    good = cli.export()
    assert_matches_expected(good["assets"], pagila / "expected.json", production)
    reference = postgres.create_database()
    postgres.client("psql", "--set=ON_ERROR_STOP=1", reference, stdin=files["V1__pagila.sql"])
    assert_matches_pg_catalog(good["assets"], postgres.url(reference), production)
    wait_for("the pod to end", lambda: [pod["status"]["phase"] for pod in namespace.items("pods")] == ["Succeeded"])

    namespace.apply(config_map(files | {"V2__broken.sql": "DROP VIEW actor_info;\n\nALTER TABLE flim ADD year int;"}))
    status = namespace.wait("hwdb/db", "MigrationFailed")
    assert message(status) == 'V2__broken.sql:3: relation "flim" does not exist'
    assert (status["failure"]["file"], status["failure"]["line"], status["tables"]) == ("V2__broken.sql", 3, 23)
    assert "Stalled" in types(status)
    assert cli.export() == good
    assert [pod["status"]["phase"] for pod in namespace.items("pods")] == ["Failed"]


def test_editing_the_config_map_runs_it_again_and_deleting_the_proxy_cleans_up(namespace, catalog):
    namespace.apply(workspace(), database_proxy())
    namespace.wait("hwdb/db", "ConfigMapNotFound")
    files = {"V2__b.sql": "CREATE TABLE a (); CREATE TABLE b ();", "V10__c.sql": "ALTER TABLE b RENAME TO c;"}
    namespace.apply(config_map(files))
    namespace.wait("hwdb/db")
    assert names(catalog) == ["public.a", "public.c"]

    namespace.apply(config_map(files | {"V11__d.sql": "DROP TABLE a;"}))
    wait_for("the dropped table to leave", lambda: names(catalog) == ["public.c"])
    namespace.wait("hwdb/db")
    assert len(namespace.items("jobs")) == 1

    namespace.kubectl("delete", "hwdb/db")
    wait_for("everything to go", lambda: not catalog.uris() and not namespace.items("jobs,pods"))


def test_a_run_that_loses_most_tables_waits_for_the_annotation(namespace, catalog):
    namespace.apply(workspace(), config_map({"1.sql": "CREATE TABLE a (); CREATE TABLE b (); CREATE TABLE c ()"}))
    namespace.apply(database_proxy())
    namespace.wait("hwdb/db")
    namespace.apply(config_map({"1.sql": "CREATE TABLE a ()"}))
    held = namespace.wait("hwdb/db", "ConfirmationNeeded")
    assert ("only 1 of the 3" in message(held), held["tables"], len(names(catalog))) == (True, 3, 3)

    namespace.kubectl("annotate", "hwdb/db", "reconcile.headwater.dev/requestedAt=now")
    wait_for("the others to go", lambda: names(catalog) == ["public.a"])
    assert namespace.wait("hwdb/db")["tables"] == 1


def test_a_run_is_skipped_only_while_the_catalog_holds_its_result(namespace, catalog):
    files = config_map({"a": "CREATE TABLE a (); CREATE SCHEMA s; CREATE TABLE s.b ();", "unused": "nonsense"})
    production = {"uri": 'postgres://db/"Shop$(PGDATA)"', "schemas": ["s"]}
    migrations = {"configMap": {"name": "migrations", "items": [{"key": "a", "path": "sub dir/1 ä.sql"}]}}
    spec = {"production": production, "migrations": migrations, "deletionPolicy": "Orphan"}
    name = "a-very." + "long" * 50
    namespace.apply(workspace(), workspace("other"), files, database_proxy(name, **spec))
    namespace.wait(f"hwdb/{name}")
    (uri,) = catalog.uris()
    assert uri == 'postgres://db:5432/"Shop$(PGDATA)".s.b'

    namespace.kubectl("delete", f"hwdb/{name}", "--cascade=foreground")
    wait_for("the orphan", lambda: catalog.show(uri).declarers[0].standing == "orphaned")
    namespace.apply(database_proxy(name, workspace="other", **spec))
    adopted = namespace.wait(f"hwdb/{name}")
    assert catalog.show(uri).workspace == f"{namespace.name}/other"
    assert "job" not in adopted

    assert_equals_a_fresh_catalog(catalog)


def test_other_faults_in_the_inputs_stall_with_their_cause(namespace):
    cases = {
        "order": ({"V1__a.sql": "", "V01__b.sql": ""}, [], "same version"),
        "syntax": ({"1.sql": 'CREATE ROLE app PASSWORD "hunter2";'}, [], "1.sql:1: syntax error"),
        "typo": ({"1.sql": "CREATE TABLE a ()"}, ["pubilc"], "the database has no schema pubilc; it has public"),
    }
    namespace.apply(workspace())
    for name, (files, schemas, _) in cases.items():
        spec = {"production": {"uri": SHOP, "schemas": schemas}, "migrations": {"configMap": {"name": name}}}
        namespace.apply(config_map(files, name), database_proxy(name, **spec))
    for name, (_, _, expected) in cases.items():
        assert expected in message(namespace.wait(f"hwdb/{name}", "MigrationFailed"))
    logs = namespace.logs()
    assert "ready to accept connections" in logs
    assert "hunter2" not in logs + json.dumps(namespace.items("pods,hwdb,events"))


def test_the_server_takes_a_result_only_from_the_pod_of_the_expected_job(namespace, catalog, operator):
    namespace.apply(workspace(), config_map(SLOW), database_proxy())
    job = namespace.wait("hwdb/db", "Running")["job"]
    (pod,) = wait_for("the pod", lambda: namespace.items("pods"))
    input_hash = namespace.get(f"jobs/{job}")["metadata"]["annotations"]["headwater.dev/input-hash"]
    spec = pod["spec"]
    mounting = [
        container["name"]
        for container in spec["initContainers"] + spec["containers"]
        if "token" in json.dumps(container["volumeMounts"])
    ]
    assert mounting == ["inspect"]

    def post(*token_flags, claimed_hash=input_hash):
        token = namespace.kubectl("create", "token", "default", *token_flags).strip()
        body = {"job": job, "inputHash": claimed_hash, "declaration": {"assets": [{"uri": "x:posted"}]}}
        headers = {"Authorization": f"Bearer {token}"}
        return httpx.post(f"{operator.url}/api/v1/job-results", json=body, headers=headers, timeout=60).status_code

    audience = f"--audience=headwater.dev/jobs/{job}"
    bound = ("--bound-object-kind=Pod", f"--bound-object-name={pod['metadata']['name']}")
    assert post(*bound) == 401
    assert post(audience) == 401
    assert post(audience, *bound, claimed_hash="stale") == 409
    assert catalog.uris() == []
    assert post(audience, *bound) == 204
    assert catalog.show("x:posted").declarers[0].name == f"prod/DatabaseProxy/{namespace.name}/db"


def test_the_reconcile_annotation_runs_the_job_again_and_removing_it_does_not(namespace, catalog):
    git = {"headwater.dev/git-file": "db/proxy.yaml", "headwater.dev/git-revision": "4f2a"}
    namespace.apply(
        workspace(), config_map({"1.sql": "CREATE TABLE a ()"}), with_metadata(database_proxy(), annotations=git)
    )
    first = namespace.wait("hwdb/db")
    assert [(entry.file, entry.revision) for entry in catalog.history(f"{SHOP}.public.a")] == [
        ("db/proxy.yaml", "4f2a")
    ]

    namespace.kubectl("annotate", "hwdb/db", "reconcile.headwater.dev/requestedAt=now")
    namespace.kubectl("wait", "hwdb/db", "--for=jsonpath={.status.lastHandledReconcileAt}=now")
    second = namespace.wait("hwdb/db")
    assert second["job"] != first["job"]

    namespace.kubectl("annotate", "hwdb/db", "reconcile.headwater.dev/requestedAt-")
    namespace.apply(database_proxy(deletionPolicy="Orphan"))
    assert namespace.wait("hwdb/db")["job"] == second["job"]


def test_a_pod_deleted_in_mid_run_is_tried_again(namespace, catalog):
    namespace.apply(workspace(), config_map({"1.sql": f"{PAUSE}; CREATE TABLE a ()"}), database_proxy())
    namespace.wait_until_running("migrate")
    namespace.kubectl("delete", "pods", "--all")
    namespace.apply(data_asset("a", f"{SHOP}.public.a", description="Changed meanwhile"))
    resume(namespace)

    assert namespace.wait("hwdb/db")["job"].endswith("-2")
    asset = catalog.show(f"{SHOP}.public.a")
    assert catalog.uris() == [asset.uri]
    assert asset.schema_.complete is True
    assert asset.description == "Changed meanwhile"
    assert_equals_a_fresh_catalog(catalog, lambda: resume(namespace))


def test_a_result_that_arrives_after_the_spec_has_changed_is_refused(namespace, catalog):
    namespace.apply(workspace(), config_map({"1.sql": f"{PAUSE}; CREATE TABLE stale ()"}), database_proxy())
    pod = namespace.wait_until_running("migrate")
    # Set free from its Job, the pod outlives the change as one on a slow node would.
    namespace.kubectl("delete", "jobs", "--all", "--cascade=orphan", "--wait=false")
    newer = config_map({"1.sql": "CREATE TABLE fresh ()"}, "newer")
    namespace.apply(newer, database_proxy(migrations={"configMap": {"name": "newer"}}))

    namespace.wait("hwdb/db")
    resume(namespace)
    namespace.kubectl("wait", f"pod/{pod}", "--for=jsonpath={.status.phase}=Running", "--timeout=60s")
    wait_for(
        "the late result", lambda: "not waiting for this result" in namespace.kubectl("logs", pod, "-c", "inspect")
    )
    assert names(catalog) == ["public.fresh"]
    with pytest.raises(NotFoundError):
        catalog.history(f"{SHOP}.public.stale")
    assert_equals_a_fresh_catalog(catalog)
