"""A throw-away OpenSearch on loopback."""

import os
import shutil
from pathlib import Path

from dev import java, tools
from dev.processes import NOT_ROOT, Processes
from dev.shell import answers, free_port, wait_for


class OpenSearch:
    def __init__(self, folder: Path) -> None:
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._processes = Processes(folder)

    def start(self) -> None:
        prefix, folder = tools.opensearch().resolve(), self._processes.folder
        home, config = prefix / "libexec/opensearch", folder / "config"
        (home / "plugins").mkdir(exist_ok=True)
        shutil.copytree(home / "config", config)
        options = (config / "jvm.options").read_text().splitlines()
        kept = [option for option in options if "logs/" not in option and "G1" not in option]
        (config / "jvm.options").write_text("\n".join(kept))
        settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": self.port,
            "transport.port": free_port(),
            "path.data": folder / "data",
            "path.logs": folder / "logs",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        environment = os.environ | {
            "OPENSEARCH_JAVA_HOME": str(prefix / "lib/jvm"),
            "OPENSEARCH_PATH_CONF": str(config),
            "OPENSEARCH_JAVA_OPTS": " ".join(["-Xms384m", "-Xmx384m", *java.QUICK_START]),
        }
        flags = [f"-E{name}={value}" for name, value in settings.items()]
        self._processes.start("opensearch", *NOT_ROOT, home / "bin/opensearch", *flags, env=environment)
        wait_for("OpenSearch", lambda: answers(f"{self.url}/_cluster/health?wait_for_status=yellow"), 180)

    def stop(self) -> None:
        self._processes.stop_all()
