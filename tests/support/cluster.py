"""A namespace of the local cluster and an operator's catalog, as a test sees them."""

import contextlib
import json

from dev.shell import wait_for
from headwater.catalog.db.engine import Database
from headwater.catalog.write.replace import Write
from headwater.resources.files import read_manifests
from headwater.resources.kinds import KINDS
from headwater.resources.manifest import parse_manifest, parse_spec
from tests.support.catalog import Catalog
from tests.support.manifests import as_yaml

_OURS = "/apis/headwater.dev/v1alpha1"
_SHORT_NAMES = {
    "hwda": "dataassets",
    "hwdb": "databaseproxies",
    "hwll": "lineagelinks",
    "hwsrc": "sources",
    "hwws": "workspaces",
}
_GROUPS = {
    **dict.fromkeys(_SHORT_NAMES.values(), _OURS),
    "deployments": "/apis/apps/v1",
    "jobs": "/apis/batch/v1",
    "networkpolicies": "/apis/networking.k8s.io/v1",
}


class Namespace:
    """Changes go through kubectl, as a user's do. Reads are mostly polls, so they go straight to the API server."""

    def __init__(self, cluster, name):
        self.cluster = cluster
        self.name = name
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        made = cluster.api.post("/api/v1/namespaces", json={"metadata": {"name": name, "labels": labels}})
        assert made.is_success, made.text

    def kubectl(self, *arguments, stdin=""):
        return self.cluster.kubectl(f"--namespace={self.name}", *arguments, stdin=stdin)

    def apply(self, *manifests):
        self.kubectl("apply", "-f", "-", stdin=as_yaml(*manifests))

    def create(self, *manifests):
        """Like `apply`, but far quicker for many objects."""
        for manifest in manifests:
            self.cluster.api.post(self.path(KINDS[manifest["kind"]].plural), json=manifest).raise_for_status()

    def empty(self, *resources):
        """Delete all objects of these kinds, or of Headwater's five."""
        for resource in resources or _SHORT_NAMES:
            self.cluster.api.delete(self.path(resource)).raise_for_status()

    def path(self, resource):
        """`resource` is a plural, or one of Headwater's short names."""
        plural = _SHORT_NAMES.get(resource, resource)
        return f"{_GROUPS.get(plural, '/api/v1')}/namespaces/{self.name}/{plural}"

    def get(self, what):
        """One object, as in "hwda/orders"."""
        resource, name = what.split("/")
        return self.cluster.api.get(f"{self.path(resource)}/{name}").raise_for_status().json()

    def items(self, resources, **query):
        """All objects, as in "jobs,pods". "headwater" stands for its five kinds."""
        paths = map(self.path, _SHORT_NAMES if resources == "headwater" else resources.split(","))
        lists = (self.cluster.api.get(path, params=query).raise_for_status().json() for path in paths)
        return [item for listed in lists for item in listed["items"]]

    def wait(self, what, reason="Synced", *, of="Ready", timeout=90):
        """Returns the status, once its condition has this reason for the current spec."""
        last = {}

        def reached():
            last.update(self.get(what))
            return _current_condition(last, of).get("reason") == reason

        try:
            wait_for(f"{what} to be {reason}", reached, timeout)
        except TimeoutError as error:
            raise AssertionError(f"{error}: {last['status']}") from None
        assert_follows_kstatus(last)
        return last["status"]

    def wait_for_all(self):
        def not_ready():
            items = self.items("headwater")
            assert items
            return [item for item in items if _current_condition(item, "Ready").get("status") != "True"]

        try:
            wait_for("every object to be Ready", lambda: not not_ready(), 180)
        except TimeoutError as error:
            statuses = {item["metadata"]["name"]: item["status"] for item in not_ready()}
            raise AssertionError(f"{error}: {statuses}") from None

    def wait_until_running(self, container):
        """Returns the name of the pod in which this init container runs."""

        def pod_name():
            for pod in self.items("pods"):
                for status in pod["status"].get("initContainerStatuses", ()):
                    if status["name"] == container and "running" in status["state"]:
                        return pod["metadata"]["name"]
            return None

        return wait_for(f"the container {container} to start", pod_name, 90)

    def logs(self):
        """Of every container of every Job."""
        return self.kubectl(
            "logs", "--selector=headwater.dev/owner-uid", "--all-containers", "--ignore-errors", "--tail=-1"
        )


def condition(status, of="Ready"):
    """Empty if the status has none of that type."""
    return next((found for found in status.get("conditions", ()) if found["type"] == of), {})


def _current_condition(body, of):
    found = condition(body["status"], of)
    return found if found.get("observedGeneration") == body["metadata"]["generation"] else {}


def assert_follows_kstatus(body):
    status = body["status"]
    flags = {flag["type"]: flag["status"] for flag in status["conditions"] if flag["type"] != "SchemaInSync"}
    assert status["observedGeneration"] == body["metadata"]["generation"]
    assert flags in (
        {"Ready": "True"},
        {"Ready": "False", "Reconciling": "True"},
        {"Ready": "False", "Stalled": "True"},
        {"Ready": "False"} if body["spec"].get("suspend") else None,
    )


def message(status, of="Ready"):
    return condition(status, of)["message"]


def types(status):
    return [found["type"] for found in status["conditions"]]


def spec_in_cluster(body):
    """As the operator reads it from an object that the API server gives."""
    return parse_spec(KINDS[body["kind"]], json.dumps(body["spec"]))


def spec_in_folder(folder):
    """As `validate` reads it from the folder's one manifest."""
    (manifest,) = read_manifests([str(folder)]).manifests
    return manifest.spec


@contextlib.contextmanager
def open_catalog(url, *, migrate=True):
    with contextlib.closing(Database(url)) as database:
        if migrate:
            database.open()
        yield Catalog(database)


def declare_manifests(catalog, cluster, namespace, manifests):
    """Store what the cluster's operator would, without one."""
    for parsed in (parse_manifest(manifest, namespace) for manifest in manifests):
        declarer = parsed.declarer(cluster)
        catalog.write(Write(declarer, parsed.spec.declaration(declarer.workspace)))


def retracted_subjects(catalog):
    """Everything that has ever left the catalog, even for a moment."""
    return sorted(row.subject for row in catalog.rows()["history"] if row.action == "deleted")


def held_objects(catalog, reason="DeletionHeld"):
    """What the operators list as not Ready for this reason, as namespace/name."""
    return sorted(f"{found.namespace}/{found.name}" for found in catalog.not_ready() if found.reason == reason)


def not_ready_objects(catalog):
    """The name and the reason of each that the operators have told the catalog of."""
    return [(item["name"], item["reason"]) for row in catalog.rows()["troubles"] for item in json.loads(row.document)]
