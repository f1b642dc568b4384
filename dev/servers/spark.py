"""Spark's Thrift server, on loopback."""

import os
import socket
from pathlib import Path

import pyspark

from dev import java
from dev.processes import Processes
from dev.shell import free_port, wait_for


class ThriftServer:
    def __init__(self, folder: Path) -> None:
        self.port = free_port()
        self._processes = Processes(folder)

    def start(self) -> None:
        home = Path(pyspark.__file__).parent
        command = (
            *(home / "bin/spark-submit", "--master=local[1]", "--conf=spark.ui.enabled=false"),
            f"--driver-java-options={' '.join(java.QUICK_START)}",
            *("--class=org.apache.spark.sql.hive.thriftserver.HiveThriftServer2", "spark-internal"),
            *("--hiveconf", "hive.server2.thrift.bind.host=127.0.0.1"),
            *("--hiveconf", f"hive.server2.thrift.port={self.port}"),
        )
        own = {"JAVA_HOME": str(java.home()), "SPARK_HOME": str(home), "SPARK_LOCAL_IP": "127.0.0.1"}
        self._processes.start("thrift", *command, env=os.environ | own)
        wait_for("the Thrift server", self._listens, 180)

    def stop(self) -> None:
        self._processes.stop_all()

    def _listens(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
