"""The chart, installed on the local cluster."""

import contextlib
import json
import subprocess

import httpx

from dev import ROOT, tools
from dev.cluster import node
from dev.shell import CommandError, answers, free_port, succeeds, wait_for
from tests.support.cluster import Namespace
from tests.support.manifests import secret

CHART = ROOT / "charts/headwater"


class Release:
    def __init__(self, cluster, postgres, folder):
        self.cluster = cluster
        self.namespace = Namespace(cluster, "headwater")
        self.values = {"imageRegistry": "localhost", "image": {"tag": "dev"}, "jobs": {"postgresImage": "postgres:dev"}}
        self.url = None
        self._postgres = postgres
        self._folder = folder

    def with_volume(self):
        """The local cluster has no provisioner."""
        (self._folder / "volume").mkdir()
        here = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node.NAME]}]}
        spec = {
            "capacity": {"storage": "5Gi"},
            "accessModes": ["ReadWriteOnce"],
            "local": {"path": str(self._folder / "volume")},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [here]}},
        }
        self.namespace.apply(
            {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "catalog"}, "spec": spec}
        )

    def with_postgres(self):
        address = self.cluster.sandbox.admit(self._postgres.port)
        self.secret("catalog", url=f"postgresql://postgres@{address}/{self._postgres.create_database()}")
        self.values |= {"cluster": "prod", "database": {"existingSecret": "catalog"}}

    def secret(self, name, **data):
        self.namespace.apply(secret(name, **data))

    def helm(self, command, *arguments):
        return self.cluster.helm(command, "headwater", *arguments, "--namespace=headwater", "--timeout=180s")

    def install(self, chart=CHART):
        (self._folder / "values.json").write_text(json.dumps(self.values))
        self.helm("upgrade", chart, "--install", "--wait", "--values", self._folder / "values.json")

    def headwater(self, *arguments):
        return self.namespace.kubectl("exec", "deploy/headwater-controller", "--", "headwater", *arguments).strip()

    def pipe(self, *arguments, stdin=b""):
        """Like `headwater`, for bytes that are not text."""
        kubectl = (
            tools.control_plane() / "kubectl",
            "exec",
            "-i",
            "--namespace=headwater",
            "deploy/headwater-controller",
        )
        command = [*kubectl, "--", "headwater", *arguments]
        return subprocess.run(
            command, env=self.cluster.environment, input=stdin, stdout=subprocess.PIPE, check=True
        ).stdout

    def scale_controller(self, replicas):
        self.namespace.kubectl("scale", "deploy/headwater-controller", f"--replicas={replicas}")
        selector = "app.kubernetes.io/component=controller"
        wait_for("the controller's pods", lambda: len(self.namespace.items("pods", labelSelector=selector)) == replicas)

    def client(self, token):
        """For the HTTP API, through `kubectl port-forward`, as the chart's notes say."""
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        command = (tools.control_plane() / "kubectl", "port-forward", "--namespace=headwater", "--address=127.0.0.1")

        def forwards():
            if not self.cluster.processes.find("forward"):
                self.cluster.processes.start(
                    "forward", *command, "service/headwater", f"{port}:8080", env=self.cluster.environment
                )
            return answers(f"{self.url}/healthz")

        self.cluster.processes.stop("forward")
        wait_for("the forwarded port", forwards)
        return httpx.Client(base_url=f"{self.url}/api/v1", headers={"Authorization": f"Bearer {token}"}, timeout=60)

    def may(self, component, *request):
        user = f"--as=system:serviceaccount:headwater:headwater-{component}"
        return succeeds(
            tools.control_plane() / "kubectl", "auth", "can-i", user, *request, env=self.cluster.environment
        )

    def clean_up(self):
        print(self.namespace.kubectl("get", "pods,events"))
        with contextlib.suppress(CommandError):
            print(
                self.namespace.kubectl("logs", "--selector=app.kubernetes.io/name=headwater", "--prefix", "--tail=30")
            )
        self.cluster.processes.stop("forward")
        self.helm("uninstall", "--ignore-not-found")
        self.cluster.kubectl("delete", "namespaces", "--selector=pod-security.kubernetes.io/enforce", "--timeout=180s")
        self.cluster.kubectl("delete", "persistentvolumes", "--all")


def ask(client, path, **query):
    return client.get(path, params=query).raise_for_status().json()
