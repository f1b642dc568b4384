"""What the chart renders, without a cluster."""

import json

import pytest
import yaml

from dev import ROOT, tools
from dev.shell import CommandError, run
from headwater import __version__

CHART = ROOT / "charts/headwater"
POSTGRES = ("database.existingSecret=catalog", "cluster=prod")


def render(*values, release="headwater", namespace="headwater"):
    flags = (value if value.startswith("--") else f"--set={value}" for value in values)
    output = run(tools.control_plane() / "helm", "template", release, CHART, f"--namespace={namespace}", *flags)
    return [obj for obj in yaml.safe_load_all(output) if obj]


def of_kind(objects, *kinds):
    return [obj for obj in objects if obj["kind"] in kinds]


def arguments(*values):
    return of_kind(render(*values), "Deployment")[0]["spec"]["template"]["spec"]["containers"][0]["args"]


def test_with_no_values_it_is_one_pod_and_a_volume():
    objects = render()
    (deployment,) = of_kind(objects, "Deployment")
    assert (deployment["spec"]["replicas"], deployment["spec"]["strategy"]) == (1, {"type": "Recreate"})
    assert deployment["spec"]["template"]["spec"]["containers"][0]["image"] == f"headwater:{__version__}"
    assert len(of_kind(objects, "PersistentVolumeClaim")) == 1


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        (["controller.replicas=2"], "SQLite serves only one replica"),
        (["server.replicas=2"], "SQLite serves only one replica"),
        (["database.existingSecret=catalog"], "a name for this cluster"),
        (["cluster=local"], "reserved"),
        (["cluster=EU West"], "does not match pattern"),
        (["image.tag=sha256:abcd"], "does not match pattern"),
        (["ingress.enabled=true"], "a host name"),
        (["server.trustedUserHeader=X-User"], "Set networkPolicy.enabled=true"),
        (["controler.replicas=1"], "'controler' not allowed"),
    ],
)
def test_nonsense_is_refused_with_the_reason(values, complaint):
    with pytest.raises(CommandError, match=complaint):
        render(*values)


def behind_a_proxy(*peers):
    return (
        "server.trustedUserHeader=X-User",
        f"--set-json=networkPolicy={json.dumps({'enabled': True, 'apiFrom': peers})}",
    )


@pytest.mark.parametrize(
    "peer",
    [
        {},
        {"namespaceSelector": {}},
        {"namespaceSelector": {"matchLabels": {}}, "podSelector": {"matchLabels": {"app": "proxy"}}},
        {"namespaceSelector": {"matchExpressions": [{"key": "team", "operator": "NotIn", "values": ["a"]}]}},
        {"namespaceSelector": {"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "Exists"}]}},
        {"ipBlock": {"cidr": "0.0.0.0/0"}},
        {"ipBlock": {"cidr": "10.0.0.0/8"}},
        {"ipBlock": {"cidr": "::/0"}},
    ],
    ids=json.dumps,
)
def test_a_trusted_header_is_refused_if_the_policy_admits_everybody(peer):
    with pytest.raises(CommandError, match=r"can read the catalog, and networkPolicy\.apiFrom\[1\]"):
        render(*behind_a_proxy({"podSelector": {}}, peer))


def test_with_a_trusted_header_only_the_proxy_and_headwater_reach_the_api():
    peers = [
        {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "ingress"}}},
        {"namespaceSelector": {"matchExpressions": [{"key": "role", "operator": "In", "values": ["edge"]}]}},
        {"podSelector": {"matchLabels": {"app": "proxy"}}},
        {"ipBlock": {"cidr": "10.1.2.0/24"}},
    ]
    (policy,) = of_kind(render(*behind_a_proxy(*peers)), "NetworkPolicy")
    (api,) = (rule for rule in policy["spec"]["ingress"] if {"port": 8080} in rule["ports"])
    assert api["from"] == [{"podSelector": policy["spec"]["podSelector"]}, *peers]
    assert "--result-url=http://headwater.headwater.svc:8081" in arguments(*behind_a_proxy(*peers))


@pytest.mark.parametrize(
    ("value", "opts_out"),
    [("requireEnforcement=false", True), ("requireEnforcement=null", False), ("enabled=false", False)],
)
def test_only_one_value_lets_a_pod_go_unguarded(value, opts_out):
    assert ("--no-job-require-enforcement" in arguments(f"jobs.networkPolicy.{value}")) is opts_out


def test_the_crds_are_the_published_ones():
    published = [yaml.safe_load(file.read_text())["spec"] for file in sorted(ROOT.glob("crds/*.yaml"))]
    assert [obj["spec"] for obj in of_kind(render(), "CustomResourceDefinition")] == published
    assert of_kind(render("crds.install=false"), "CustomResourceDefinition") == []


def test_the_registry_and_pull_secrets_reach_every_image():
    objects = render(
        *POSTGRES,
        "imageRegistry=registry.acme.io/mirror/",
        "imagePullSecrets={pull}",
        "jobs.postgresImage=ghcr.io/postgres:17",
    )
    pods = [obj["spec"].get("template", obj)["spec"] for obj in of_kind(objects, "Deployment", "Pod")]
    assert [pod["imagePullSecrets"] for pod in pods] == [[{"name": "pull"}]] * 3
    containers = [pod["containers"][0] for pod in pods]
    flags = [flag for container in containers for flag in container["args"]]
    images = [container["image"] for container in containers] + [
        flag.split("=")[1] for flag in flags if "-image=" in flag
    ]
    assert [image.split("/")[:2] for image in images] == [["registry.acme.io", "mirror"]] * 8
    assert "--job-pull-secret=pull" in flags


def test_the_clusters_priority_reaches_the_operator():
    assert "--cluster-priority=0" in arguments()
    assert "--cluster-priority=-5" in arguments("clusterPriority=-5")


def test_history_is_kept_whole_unless_a_retention_is_set():
    assert not [flag for flag in arguments() if flag.startswith("--history-retention")]
    assert "--history-retention=90d" in arguments("historyRetention=90d")


def test_the_job_values_reach_the_operator():
    given = arguments("jobs.podTemplate.spec.nodeSelector.pool=batch", "jobs.networkPolicy.gitCidrs={10.1.0.0/16}")
    assert {'--job-pod-template={"spec":{"nodeSelector":{"pool":"batch"}}}', "--job-git-cidr=10.1.0.0/16"} <= set(given)
    assert "networkpolicies" in str(of_kind(render(), "ClusterRole"))
    assert "networkpolicies" not in str(of_kind(render("jobs.networkPolicy.enabled=false"), "ClusterRole"))


def test_database_proxies_can_be_kept_out_of_the_edit_role():
    roles = of_kind(render("rbac.aggregateDatabaseProxies=false"), "ClusterRole")
    (edit,) = (obj for obj in roles if "rbac.authorization.k8s.io/aggregate-to-edit" in obj["metadata"]["labels"])
    assert "databaseproxies" not in edit["rules"][0]["resources"]


def test_the_service_monitor_finds_the_metrics_port():
    objects = render("serviceMonitor.enabled=true", "prometheusRule.enabled=true")
    (monitor,), (rule,) = of_kind(objects, "ServiceMonitor"), of_kind(objects, "PrometheusRule")
    wanted = monitor["spec"]["selector"]["matchLabels"].items()
    (service,) = (obj for obj in of_kind(objects, "Service") if obj["metadata"]["labels"].items() >= wanted)
    assert service["spec"]["ports"][0]["name"] == monitor["spec"]["endpoints"][0]["port"]
    assert rule["spec"] == yaml.safe_load((CHART / "files/alerts.yaml").read_text())


def test_awkward_names_and_labels_render_valid_objects():
    long, digest = "platform.data-catalog-production-eu-west-1-shard-x-", "sha256:" + "0" * 64
    values = (r"controller.podLabels.app\.kubernetes\.io/name=mine", f"image.digest={digest}")
    one, other = (of_kind(render(*values, release=long + end, namespace="2024"), "Deployment")[0] for end in "ab")
    assert one["metadata"]["name"] != other["metadata"]["name"]
    assert "." not in one["metadata"]["name"]
    assert one["metadata"]["namespace"] == "2024"
    assert one["spec"]["selector"]["matchLabels"].items() <= one["spec"]["template"]["metadata"]["labels"].items()
    assert one["spec"]["template"]["spec"]["containers"][0]["image"].endswith(f"@{digest}")
