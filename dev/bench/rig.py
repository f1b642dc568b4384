"""A control plane and PostgreSQL, and operators that run on them one after another."""

import asyncio
import contextlib
import re
import sys
import time
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

import psutil
from kubernetes import config
from kubernetes.client import Configuration

from dev import ROOT
from dev.bench import objects
from dev.cluster.cluster import LocalCluster
from dev.local_operator import LocalOperator
from dev.servers.postgres import Postgres
from headwater.kube import Kube

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class CatchUp:
    seconds: float
    megabytes: float
    database: str


@dataclass(frozen=True)
class Rig:
    cluster: LocalCluster
    postgres: Postgres

    def ask(self, work: Callable[Concatenate[Kube, P], Awaitable[T]], *args: P.args, **kwargs: P.kwargs) -> T:
        configuration = Configuration()
        config.load_kube_config(str(self.cluster.control_plane.kubeconfig), client_configuration=configuration)

        async def connected() -> T:
            async with Kube(configuration) as kube:
                return await work(kube, *args, **kwargs)

        return asyncio.run(connected())

    def sql(self, database: str, query: str) -> str:
        return self.postgres.client("psql", "--tuples-only", "--no-align", f"--command={query}", database).strip()

    def process(self, name: str = "operator") -> psutil.Process:
        process = self.cluster.processes.find(name)
        if process is None:
            raise RuntimeError(f"It has ended:\n{self.cluster.processes.log(name).read_text()[-4000:]}")
        return process

    @contextlib.contextmanager
    def operator(self, database: str, *flags: str, name: str = "operator") -> Iterator[LocalOperator]:
        operator = LocalOperator(self.cluster, self.postgres.url(database), "--cluster=prod", *flags, name=name)
        try:
            operator.start()
            yield operator
        finally:
            operator.stop()

    @contextlib.contextmanager
    def textbook(self, database: str, namespace_flag: str) -> Iterator[None]:
        command = (sys.executable, "-m", "kopf", "run", "--standalone", namespace_flag, ROOT / "dev/bench/textbook.py")
        catalog = {"HEADWATER_CATALOG": self.postgres.url(database)}
        self.cluster.processes.start("operator", *command, env=self.cluster.environment | catalog)
        try:
            yield
        finally:
            self.cluster.processes.stop("operator")

    def catch_up(self, namespace: str, count: int, *, textbook: bool = False) -> CatchUp:
        """From the start of the process, on an empty catalog, until every object is Ready."""
        database = self.postgres.create_database()
        since = self.ask(Kube.current_version, objects.DATA_ASSETS, namespace)
        start = time.perf_counter()
        with (self.textbook if textbook else self.operator)(database, f"--namespace={namespace}"):
            self.ask(objects.until_ready, namespace, count, since)
            result = CatchUp(time.perf_counter() - start, _peak_megabytes(self.process()), database)
        if (stored := int(self.sql(database, "SELECT count(*) FROM assets WHERE type IS NOT NULL"))) != count:
            raise RuntimeError(f"{count} objects are Ready, and the catalog holds {stored}")
        return result


@contextlib.contextmanager
def running_rig(folder: Path) -> Iterator[Rig]:
    rig = Rig(LocalCluster(folder / "cluster", with_node=False), Postgres(folder / "postgres"))
    try:
        rig.cluster.start()
        rig.postgres.start()
        yield rig
    finally:
        rig.cluster.destroy()
        rig.postgres.stop()


def _peak_megabytes(process: psutil.Process) -> float:
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return int(kibibytes) * 1024 / 1e6
