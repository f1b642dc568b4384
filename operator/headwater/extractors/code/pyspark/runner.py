"""Runs a job under the harness in a process of its own, and answers the harness's questions."""

import contextlib
import importlib.util
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from headwater.extractors.code.pyspark.schemas import SchemaSource
from headwater.extractors.sdk.spec import needs_extra
from headwater.extractors.sdk.user_code import name_for_this_user
from headwater.model.errors import InvalidInputError, UnavailableError
from headwater.model.redaction import redact

_HARNESS = (sys.executable, "-B", "-P", "-m", "headwater.extractors.code.pyspark.harness")
# Even when they are named: these would point Spark at a real cluster, its settings or its files.
_NOT_PASSED_ON = ("SPARK_", "PYSPARK_", "HADOOP_", "YARN_", "HIVE_", "HEADWATER_", "DATABRICKS_")


def run_job(
    root: Path, command: Sequence[str], schema_of: SchemaSource, timeout: int, environment: Mapping[str, str]
) -> list[Any]:
    """Runs the job, and returns its outputs as the harness reports them."""
    with needs_extra("pyspark"):
        if not importlib.util.find_spec("py4j"):
            raise ModuleNotFoundError(name="pyspark")
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        raise UnavailableError("Spark needs Java 17 or newer, which is not installed; install it, or set JAVA_HOME.")
    ours, theirs = socket.socketpair()
    with tempfile.TemporaryDirectory() as scratch, ours, Path(scratch, "log").open("w+", errors="replace") as log:
        inherited = {name: value for name, value in environment.items() if not name.startswith(_NOT_PASSED_ON)}
        own = {"SPARK_CONF_DIR": scratch, "SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
        with theirs:
            job = subprocess.Popen(
                [*_HARNESS, str(theirs.fileno()), *command],
                cwd=root,
                env=inherited | own | name_for_this_user(Path(scratch)) | {"AWS_EC2_METADATA_DISABLED": "true"},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        try:
            if (outputs := _serve(ours, scratch, schema_of, time.monotonic() + timeout)) is not None:
                return outputs
        except TimeoutError:
            raise InvalidInputError(f"The job had not ended after {timeout} s; raise --timeout.") from None
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(job.pid, signal.SIGKILL)  # With its Java.
            job.wait()
        log.seek(0)
        # Without the frames of Java's and Python's stack traces, which would push the cause out.
        logged = " ".join(line.strip() for line in log if not line.startswith((" ", "\t", "Traceback")))
        raise UnavailableError(f"Spark ended early: {redact(logged)[-600:]}")


def _serve(connection: socket.socket, scratch: str, schema_of: SchemaSource, deadline: float) -> list[Any] | None:
    """Answers the harness until the job is done. Returns None if the process ends before that."""
    outputs: list[Any] = []
    with connection.makefile("rw", encoding="utf-8") as stream:
        while True:
            connection.settimeout(max(deadline - time.monotonic(), 0.01))
            if not (question := stream.readline()):
                return None
            kind, about = json.loads(question)
            if kind == "failed":
                raise InvalidInputError(f"The job failed on empty tables: {redact(about)[:600]}")
            if kind == "done":
                return outputs
            if kind == "output":
                outputs.append(about)
            print(json.dumps(schema_of(about[1]) if kind == "schema" else scratch), file=stream, flush=True)
