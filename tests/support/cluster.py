"""A namespace of the local cluster, as a test sees it."""

import json

from dev.shell import wait_for
from headwater.controller.runtime.conditions import condition
from tests.support.manifests import as_yaml


class Namespace:
    def __init__(self, cluster, name):
        self.cluster = cluster
        self.name = name
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        self.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})

    def kubectl(self, *arguments, stdin=""):
        return self.cluster.kubectl(f"--namespace={self.name}", *arguments, stdin=stdin)

    def apply(self, *manifests):
        self.kubectl("apply", "-f", "-", stdin=as_yaml(*manifests))

    def get(self, *what):
        return json.loads(self.kubectl("get", *what, "-o", "json"))

    def items(self, *what):
        return self.get(*what)["items"]

    def wait(self, what, reason="Synced", *, of="Ready", timeout=60):
        """Returns the status, once its condition has this reason for the current spec."""
        last = {}

        def reached():
            last.update(self.get(what))
            found = condition(last["status"], of)
            return (found.get("reason"), found.get("observedGeneration")) == (reason, last["metadata"]["generation"])

        try:
            wait_for(f"{what} to be {reason}", reached, timeout)
        except TimeoutError as error:
            raise AssertionError(f"{error}: {last['status']}") from None
        assert_follows_kstatus(last)
        return last["status"]

    def logs(self):
        """Of every container of every Job."""
        return self.kubectl(
            "logs", "--selector=headwater.dev/owner-uid", "--all-containers", "--ignore-errors", "--tail=-1"
        )

    def wait_for_all(self):
        self.kubectl("wait", "--for=condition=Ready", "--timeout=120s", "--all", "headwater")


def assert_follows_kstatus(body):
    status = body["status"]
    flags = {each["type"]: each["status"] for each in status["conditions"] if each["type"] != "SchemaInSync"}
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
    return [each["type"] for each in status["conditions"]]
