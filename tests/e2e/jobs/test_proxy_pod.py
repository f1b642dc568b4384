"""What a platform team can shape, and what status says when a pod does not get on."""

import itertools
import json

import pytest

from dev import images
from dev.shell import wait_for
from tests.support.cluster import Namespace, message, types
from tests.support.manifests import config_map, data_asset, database_proxy, lineage_link, workspace

pytestmark = pytest.mark.usefixtures("node")

TABLE = config_map({"1.sql": "CREATE TABLE orders (id int, email text)"})


def test_the_objects_template_is_laid_over_the_operators_and_a_policy_surrounds_the_pod(namespace, new_operator):
    small = {"limits": {"cpu": 1, "memory": "512Mi"}, "requests": {"cpu": "900m", "memory": "64Mi"}}
    defaults = {
        "metadata": {"labels": {"team": "platform", "tier": "batch"}},
        "spec": {
            "nodeSelector": {"kubernetes.io/os": "linux"},
            "imagePullSecrets": [{"name": "mirror"}],
            "resources": small,
        },
    }
    new_operator(f"--job-pod-template={json.dumps(defaults)}", "--job-git-cidr=10.0.0.0/8").start()
    template = {
        "metadata": {"labels": {"team": "shop", "headwater.dev/owner-uid": "other"}},
        "spec": {
            "securityContext": {"runAsUser": 1234},
            "imagePullSecrets": [{"name": "own"}],
            "containers": [{"name": "database", "resources": {"limits": {"memory": "700Mi"}}}],
        },
    }
    namespace.apply(workspace(), TABLE, database_proxy(podTemplate=template, timeout="1h30m"))
    namespace.wait("hwdb/db")

    (pod,), (policy,) = namespace.items("pods"), namespace.items("networkpolicies")
    spec, labels = pod["spec"], pod["metadata"]["labels"]
    assert (labels["team"], labels["tier"], labels["sidecar.istio.io/inject"]) == ("shop", "batch", "false")
    assert (spec["securityContext"]["runAsUser"], spec["activeDeadlineSeconds"]) == (1234, 5400)
    assert (spec["imagePullSecrets"], spec["nodeSelector"]) == (
        [{"name": "mirror"}, {"name": "own"}],
        {"kubernetes.io/os": "linux"},
    )
    limits = {container["name"]: container["resources"]["limits"]["memory"] for container in spec["initContainers"]}
    assert limits == {"plan": "512Mi", "database": "700Mi", "migrate": "512Mi"}

    assert policy["spec"]["podSelector"]["matchLabels"].items() <= labels.items()
    dns, server = policy["spec"]["egress"]
    assert ({port["port"] for port in dns["ports"]}, server["to"]) == ({53}, [{"ipBlock": {"cidr": "10.244.0.1/32"}}])
    namespace.kubectl("delete", "hwdb/db")
    wait_for("the policy to go", lambda: not namespace.items("networkpolicies"))


def test_what_holds_a_pod_up_or_ends_it_shows_long_before_the_timeout(namespace, new_operator):
    new_operator("--max-jobs=8").start()

    def running(name, *command, spec=None, **more):
        container = {"name": "app", "image": images.HEADWATER, "command": list(command), **more}
        return database_proxy(name, migrations={"containers": [container]}, **spec or {})

    # First and alone, since its time runs while its database starts.
    namespace.apply(workspace(), TABLE, running("slow", "sleep", "600", spec={"timeout": "40s"}))
    namespace.wait_until_running("app")
    namespace.apply(
        database_proxy("nowhere", podTemplate={"spec": {"nodeSelector": {"disk": "ssd"}}}),
        database_proxy("no-database", image=images.HEADWATER),
        running("no-image", "true", image="localhost/absent:1"),
        running("no-secret", "true", envFrom=[{"secretRef": {"name": "absent"}}]),
        running("greedy", "python3", "-c", "b'x' * 2**29", resources={"limits": {"memory": "64Mi"}}),
    )
    expected = {
        "nowhere": ("Unschedulable", "Reconciling", "didn't match Pod's node affinity/selector"),
        "no-database": ("DatabaseFailed", "Reconciling", "No such command 'postgres'"),
        "no-image": ("ImagePullFailed", "Reconciling", "cannot pull localhost/absent:1"),
        "no-secret": ("ContainerNotStarted", "Reconciling", 'secret "absent" not found'),
        "greedy": ("OutOfMemory", "Stalled", "container app ran out of memory"),
        "slow": ("TimedOut", "Stalled", "container app had not ended after 40 s"),
    }
    for name, (reason, state, complaint) in expected.items():
        status = namespace.wait(f"hwdb/{name}", reason, timeout=100)
        assert complaint in message(status)
        assert state in types(status), status
        assert status["job"].endswith("-1"), status

    namespace.apply(database_proxy("nowhere"))
    namespace.kubectl("patch", "hwdb/no-image", "--type=merge", '--patch={"spec": {"suspend": true}}')
    wait_for("its Job to go", lambda: not any("no-image" in job["metadata"]["name"] for job in namespace.items("jobs")))
    namespace.wait("hwdb/nowhere")


def test_namespaces_take_turns_and_one_that_a_quota_blocks_holds_up_no_other(cluster, namespace, new_operator):
    quiet, blocked = (Namespace(cluster, f"{namespace.name}-{name}") for name in ("quiet", "blocked"))
    operator = new_operator("--max-jobs=1", f"--namespace={quiet.name}", f"--namespace={blocked.name}")
    operator.start()
    blocked.kubectl("create", "quota", "none", "--hard=pods=0")
    wait_for("the quota", lambda: blocked.get("resourcequotas/none")["status"])
    blocked.apply(workspace(), TABLE, database_proxy())
    assert "exceeded quota: none" in message(blocked.wait("hwdb/db", "PodRefused"))

    namespace.apply(workspace(), TABLE, *(database_proxy(name, f"postgres://db/{name}") for name in "ab"))
    wait_for("the first Job", lambda: namespace.items("jobs"))
    quiet.apply(workspace(), TABLE, database_proxy())
    quiet.wait("hwdb/db", "Queued")
    namespace.wait_for_all()
    jobs = sorted(
        [*namespace.items("jobs"), *quiet.items("jobs")], key=lambda job: job["metadata"]["creationTimestamp"]
    )
    assert [job["metadata"]["namespace"] for job in jobs] == [namespace.name, quiet.name, namespace.name]
    assert all(
        one["status"]["completionTime"] <= later["metadata"]["creationTimestamp"]
        for one, later in itertools.pairwise(jobs)
    )
    cluster.kubectl("delete", "namespaces", quiet.name, blocked.name, "--wait=false")


@pytest.mark.usefixtures("operator")
def test_a_preview_checks_into_status_and_registers_nothing(namespace, catalog):
    dashboard = "metabase://bi/signups"
    namespace.apply(
        *(
            workspace(),
            TABLE,
            database_proxy(),
            data_asset("signups", dashboard, type="Dashboard", owners=["growth@acme.io"]),
        ),
        lineage_link("postgres://db/shop.public.orders", dashboard, columns=[{"from": "email", "to": "email"}]),
    )
    namespace.wait_for_all()
    before = catalog.export()

    preview = {"mode": "Check", "migrations": {"configMap": {"name": "preview"}}}
    namespace.apply(
        config_map({"1.sql": "CREATE TABLE orders (id bigint)"}, "preview"), database_proxy("preview", **preview)
    )
    failed = namespace.wait("hwdb/preview", "BreakingChange")
    dropped, widened = failed["check"]["changes"]
    assert dropped["breaking"] is True
    assert widened["breaking"] is False
    assert "Stalled" in types(failed)
    assert (dropped["hits"], dropped["owners"]) == ([f"{dashboard} (email)"], ["growth@acme.io"])

    namespace.apply(database_proxy("preview", check={"allow": [dropped["id"]]}, **preview))
    accepted = namespace.wait("hwdb/preview", "Checked")
    assert accepted["job"] == failed["job"]
    assert accepted["check"]["passed"] is True
    assert catalog.export() == before

    # Back from a check, the old registration does not count: a branch may have moved meanwhile.
    registered_at = namespace.wait("hwdb/db")["lastRunAt"]
    namespace.apply(database_proxy(mode="Check"))
    namespace.wait("hwdb/db", "Checked")
    namespace.apply(database_proxy())
    assert namespace.wait("hwdb/db")["lastRunAt"] > registered_at

    namespace.kubectl("delete", "hwdb/preview")
    wait_for("its result to go", lambda: len(catalog.rows()["results"]) == 1)
