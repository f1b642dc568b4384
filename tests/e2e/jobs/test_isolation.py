"""A container that gets an app's Secret must not reach production, whether or not the network enforces policies."""

import pytest

from dev import images
from dev.shell import wait_for
from tests.support import git_server
from tests.support.cluster import message, types
from tests.support.manifests import database_proxy, network_policy, secret, source, workspace

pytestmark = pytest.mark.usefixtures("node")

# As an app would, it prefers its own variables. Then it fills the throw-away database, so that the run can succeed.
MIGRATE = """
[ -n "$DB_HOST" ] && PGHOSTADDR=$DB_HOST PGPORT=$DB_PORT PGDATABASE=$DB_NAME psql -c 'CREATE TABLE damage ()'
psql -c 'CREATE TABLE orders ()'
"""
FROM_SECRET = {"envFrom": [{"secretRef": {"name": "app"}}]}


@pytest.fixture
def production_tables(cluster, postgres, namespace):
    """Makes a production database that pods can reach, and a Secret that names it."""
    database, (host, port) = postgres.create_database(), cluster.sandbox.admit(postgres.port).split(":")
    namespace.apply(workspace(), secret("app", DB_HOST=host, DB_PORT=port, DB_NAME=database, PGCONNECT_TIMEOUT="2"))
    query = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
    return lambda: postgres.client("psql", "--tuples-only", database, stdin=query).split()


def app(name, script=MIGRATE, migrations=None, **more):
    container = {"name": "app", "image": images.POSTGRES, "command": ["sh", "-c", script], **more}
    return database_proxy(name, f"postgres://db/{name}", migrations={"containers": [container], **(migrations or {})})


def test_on_a_network_that_ignores_policies_only_the_platform_team_can_let_it_run(
    cluster, namespace, new_operator, production_tables
):
    with cluster.node.without_firewall(cluster.control_plane.kubeconfig):
        operator = new_operator()
        operator.start()
        namespace.apply(app("secret", **FROM_SECRET), app("plain"))
        namespace.wait("hwdb/plain")
        refused = namespace.wait("hwdb/secret", "NotIsolated")
        assert "Stalled" in types(refused)
        assert "which its NetworkPolicy forbids" in message(refused)
        assert "jobs.networkPolicy.requireEnforcement=false" in message(refused)
        assert production_tables() == []

        operator.stop()
        operator.start("--no-job-require-enforcement")
        namespace.wait("hwdb/secret")
        assert production_tables() == ["damage"]


def test_on_a_network_that_enforces_them_it_runs_and_reaches_neither_production_nor_git(
    namespace, new_operator, production_tables, git, postgres
):
    new_operator(git_server.ALLOWED).start()
    git.commit({"app/README": "Ours"}, branch="isolation")
    to_production = network_policy("to-production", egress=[{"ports": [{"port": postgres.port}]}])
    to_dns = network_policy("to-dns", egress=[{"ports": [{"port": 53, "protocol": "UDP"}]}])
    place = {"url": git_server.HTTPS, "ref": "isolation", "path": "app", "secretRef": {"name": "git"}}
    script = (
        f"test -f /migrations/README && ! timeout 2 bash -c ': > /dev/tcp/{git_server.HOST}/443' || exit\n{MIGRATE}"
    )
    namespace.apply(to_production, to_dns, secret("git", **git.https_secret))
    namespace.apply(app("db", script, {"git": place}, **FROM_SECRET))

    # The pod's own test would pass, as this policy opens nothing of Headwater's.
    assert "the NetworkPolicy to-production would let the pod out" in message(namespace.wait("hwdb/db", "NotIsolated"))
    assert namespace.items("jobs") == []

    others = {"matchExpressions": [{"key": "headwater.dev/isolated", "operator": "DoesNotExist"}]}
    to_production["spec"]["podSelector"] = others
    namespace.apply(to_production)
    namespace.kubectl("annotate", "hwdb/db", "reconcile.headwater.dev/requestedAt=now")
    assert namespace.wait("hwdb/db")["tables"] == 1
    assert f"port {postgres.port} failed" in namespace.logs()
    assert production_tables() == []

    # The finalizer stands for a container that is slow to end.
    (pod,) = (f"pod/{pod['metadata']['name']}" for pod in namespace.items("pods"))
    namespace.kubectl("delete", "networkpolicy/to-production", "networkpolicy/to-dns")
    namespace.kubectl("patch", pod, '--patch={"metadata": {"finalizers": ["example.org/slow"]}}')
    namespace.kubectl("delete", "hwdb/db")

    def owners():
        policies = namespace.items("networkpolicies")
        return [owner["kind"] for policy in policies for owner in policy["metadata"]["ownerReferences"]]

    wait_for("the policy to stay for the pod", lambda: owners() == ["Pod"])
    namespace.kubectl("patch", pod, "--type=merge", '--patch={"metadata": {"finalizers": null}}')
    wait_for("the policy to go", lambda: not owners())


def test_with_no_policy_nothing_runs_that_may_hold_credentials(namespace, new_operator):
    new_operator("--no-job-network-policy").start()
    key = {"name": "app", "key": "host"}
    account = {"podTemplate": {"spec": {"serviceAccountName": "app"}}}
    code = {"type": "pandera", "git": {"url": git_server.HTTPS}, "options": {"files": ["a.py"]}}
    objects = {
        "hwdb/secret-key": app("secret-key", env=[{"name": "A", "valueFrom": {"secretKeyRef": key}}]),
        "hwdb/map": app("map", envFrom=[{"configMapRef": {"name": "app"}}]),
        "hwdb/map-key": app("map-key", env=[{"name": "A", "valueFrom": {"configMapKeyRef": key}}]),
        "hwdb/account": app("account") | {"spec": app("account")["spec"] | account},
        "hwsrc/secret": source("secret", "s3://a", discovery=code | {"secretRef": {"name": "app"}}),
        "hwsrc/account": source("account", "s3://b", discovery=code | {"serviceAccountName": "app"}),
        "hwsrc/template": source("template", "s3://c", discovery=code | account),
    }
    namespace.apply(workspace(), *objects.values())
    for what in objects:
        assert "Jobs get no NetworkPolicy" in message(namespace.wait(what, "NotIsolated"))
    assert namespace.items("jobs") == []
