"""A DatabaseProxy on Pagila, beside a bare Job that gives the same SQL to psql in the same database image."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

from dev import images
from dev.bench.figures import RUNS, Figure, seconds
from dev.cluster import sandbox
from dev.cluster.cluster import LocalCluster
from dev.local_operator import LocalOperator
from dev.servers.postgres import Postgres
from dev.shell import progress
from headwater.controller.jobs.database_sidecar import USER_IDS, database_sidecar
from headwater.controller.jobs.pod_spec import container
from headwater.extractors.databases.adapter import Address
from headwater.extractors.databases.migrations.runner import client_variables
from headwater.resources import API_VERSION

_PAGILA = "postgres/pagila/migrations/pagila-schema.sql"
_TABLES_AND_VIEWS = 23


def run(folder: Path) -> Iterator[Figure]:
    data = os.environ.get("HEADWATER_TEST_DATA")
    if not data:
        progress(f"Skipped: set HEADWATER_TEST_DATA to a folder that holds {_PAGILA}")
        return
    if reason := sandbox.why_unavailable():
        progress(f"Skipped: this runs pods, and {reason}")
        return
    archives = [images.headwater(), images.postgres()]
    server, cluster = Postgres(folder / "postgres"), LocalCluster(folder / "cluster", with_node=True)
    try:
        server.start()
        cluster.start()
        assert cluster.node
        cluster.node.load(archives)
        LocalOperator(cluster, server.url(server.create_database()), "--cluster=bench").start()
        yield from _figures(cluster, Path(data, _PAGILA))
    finally:
        cluster.destroy()
        server.stop()


def _figures(cluster: LocalCluster, sql: Path) -> Iterator[Figure]:
    cluster.kubectl("create", "configmap", "pagila", f"--from-file=1.sql={sql}")
    _until(cluster, _object(API_VERSION, "Workspace", "shop", {}), "Ready")
    proxies, jobs = [], []
    for number in range(1 + RUNS):
        proxies.append(_until(cluster, _proxy(f"proxy-{number}"), "Ready"))
        status = json.loads(cluster.kubectl("get", f"databaseproxy/proxy-{number}", "--output=json"))["status"]
        if status["tables"] != _TABLES_AND_VIEWS:
            raise RuntimeError(f"The proxy found {status['tables']} tables and views")
        cluster.kubectl("wait", f"job/{status['job']}", "--for=condition=Complete", "--timeout=120s")
        jobs.append(_until(cluster, _bare_job(f"bare-{number}"), "Complete"))
    # The first of each reads its images from the disk.
    proxy, job = median(proxies[1:]), median(jobs[1:])
    yield Figure("DatabaseProxy on Pagila, apply to Ready", proxy, "s")
    yield Figure("  a bare Job with psql, apply to Complete", job, "s")
    yield Figure("  against the bare Job", proxy / job, "times", at_most=1.5)


def _until(cluster: LocalCluster, body: dict[str, Any], condition: str) -> float:
    def apply_and_wait() -> None:
        cluster.kubectl("apply", "--filename=-", stdin=json.dumps(body))
        cluster.kubectl(
            "wait", "--filename=-", f"--for=condition={condition}", "--timeout=120s", stdin=json.dumps(body)
        )

    return seconds(apply_and_wait)


def _proxy(name: str) -> dict[str, Any]:
    production = {"uri": f"postgres://{name}.acme.io/pagila"}
    spec = {"workspace": "shop", "production": production, "migrations": {"configMap": {"name": "pagila"}}}
    return _object(API_VERSION, "DatabaseProxy", name, spec)


def _bare_job(name: str) -> dict[str, Any]:
    """Its database is the proxy's own sidecar, with the same settings and probe."""
    address = Address("127.0.0.1", 5432, "pagila", "postgres", "throw-away")
    psql = container("psql", images.POSTGRES, client_variables("postgres", address), {"sql": "/sql"})
    pod = {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "securityContext": dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"), USER_IDS["postgres"]),
        "initContainers": [database_sidecar("postgres", images.POSTGRES, address)],
        "containers": [psql | {"command": ["psql", "--set=ON_ERROR_STOP=1", "--file=/sql/1.sql"]}],
        "volumes": [
            {"name": "sql", "configMap": {"name": "pagila"}},
            *({"name": volume, "emptyDir": {}} for volume in ("data", "socket", "tmp")),
        ],
    }
    return _object("batch/v1", "Job", name, {"backoffLimit": 0, "template": {"spec": pod}})


def _object(api_version: str, kind: str, name: str, spec: dict[str, Any]) -> dict[str, Any]:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}
