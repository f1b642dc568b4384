"""A throw-away Flink cluster on loopback."""

from collections.abc import Sequence
from pathlib import Path

from dev import ROOT, java
from dev.processes import Processes
from dev.shell import free_port, wait_for

_MODULES = ("clients", "table-api-java-bridge", "table-planner-loader", "table-runtime")
_FORMATS = ("connector-base", "connector-datagen", "json")


def libraries() -> Path:
    own = [f"org.apache.flink:flink-{part}:2.2.1" for part in (*_MODULES, *_FORMATS)]
    return java.libraries("flink", [*own, "org.apache.flink:flink-sql-connector-kafka:5.0.0-2.2"])


class Flink:
    def __init__(self, folder: Path) -> None:
        self.port = free_port()
        self._processes = Processes(folder)

    def start(self, scripts: Sequence[Path]) -> None:
        """In each script, an empty line follows each statement."""
        scratch = f"-Djava.io.tmpdir={self._processes.folder}"
        program = java.command(libraries(), scratch, ROOT / "dev/servers/FlinkCluster.java", str(self.port), *scripts)
        self._processes.start("flink", *program)
        wait_for("Flink's jobs", self._has_submitted, 180)

    def stop(self) -> None:
        self._processes.stop_all()

    def _has_submitted(self) -> bool:
        log = self._processes.log("flink").read_text()
        if "Exception in thread" in log or not self._processes.find("flink"):
            raise RuntimeError(f"Flink failed:\n{log[:4000]}")
        return "All jobs are submitted" in log
