"""Makes assets and edges of what a job wrote.

Where the schemas of a job's inputs come from: a CSV file, or Hive's Thrift server.

Starts the job in a process of its own, and answers the harness in it.
"""

import contextlib
import csv
import importlib.util
import io
import itertools
import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from headwater.extractors.code.events import find_project, path_in_project, project_uri
from headwater.extractors.code.pyspark.spec import PySparkOptions
from headwater.extractors.s3.patterns import name_of
from headwater.extractors.sdk.credentials import USER_CODE_CREDENTIALS, Credentials
from headwater.extractors.sdk.files import file_error, read_text
from headwater.extractors.sdk.git import Repository
from headwater.extractors.sdk.naming import JdbcDatabase, server_uri, with_lineage
from headwater.extractors.sdk.plan import Context, Extraction, Plan
from headwater.extractors.sdk.spec import needs_extra
from headwater.extractors.sdk.user_code import name_for_this_user
from headwater.extractors.spark_schema.extract import schema_of_struct
from headwater.model.base import counted, few
from headwater.model.declaration import Asset, ColumnMapping, Declaration, Edge, IndirectColumn
from headwater.model.errors import InvalidInputError, UnavailableError, UsageError
from headwater.model.redaction import redact
from headwater.model.uri import Uri, normalise_uri, parse_uri

_SERVER = re.compile(r"\w+:(//[^/]*/?|/)")

Columns = list[tuple[str, str]]
"""Each with its name and type."""
Schemas = Callable[[str], Columns | None]
"""By the name of a table, or by a path."""

_HEADER = ("table_name", "column_name", "column_type")

_HARNESS = (sys.executable, "-B", "-P", "-m", "headwater.extractors.code.pyspark.harness")
# These would point Spark at a real cluster, its settings or its files.
_NOT_PASSED_ON = ("SPARK_", "PYSPARK_", "HADOOP_", "YARN_", "HIVE_", "HEADWATER_", "DATABRICKS_")


def prepare(options: PySparkOptions) -> Plan:
    root, repository = find_project(options.project_root, options.repository)
    script, *arguments = shlex.split(options.spark_job_entrypoint)
    if not (job := root / path_in_project(root, Path(script))).is_file():
        raise UsageError(f"--spark-job-entrypoint: the project has no file {script}.")
    server = parse_uri(options.connection_string) if options.connection_string else None
    naming = Naming(
        project_uri("pyspark", root, repository), parse_uri(options.warehouse) if options.warehouse else server
    )

    def run(_: Context) -> Extraction:
        with contextlib.ExitStack() as stack:
            if server:
                schemas: Schemas = stack.enter_context(
                    contextlib.closing(HiveSchemas(server, USER_CODE_CREDENTIALS.read()))
                )
            else:
                file = options.csv_schema_file or Path()
                schemas = CsvSchemas(file if file.exists() else root / file)
            return declare_job(job, run_job(root, [str(job), *arguments], schemas, options.timeout), naming, repository)

    return Plan(f"{repository.address}:{repository.path_of(job)}", run)


@dataclass(frozen=True)
class Naming:
    project: str
    """The URI after which everything is named that has no address of its own."""
    warehouse: Uri | None

    def uri(self, kind: str, name: str, address: str) -> str:
        if kind == "jdbc":
            return JdbcDatabase(address, "JDBC address").table(name, is_quoted=False)
        if kind == "kafka":
            return normalise_uri(f"{server_uri('kafka', address, 'kafka.bootstrap.servers')}/{name}")
        if kind == "table":
            return self._table(name.split("."))
        start = _SERVER.match(name)
        server = start[0] if start else ""
        path = name.removeprefix(server).partition("*")[0].rstrip("/")
        pattern = name_of(f"{path}/").pattern.rstrip("/")  # A day's folder is the same asset as any other day's.
        return normalise_uri(server + pattern if server else f"{self.project}:{pattern.removeprefix('./')}")

    def _table(self, parts: list[str]) -> str:
        if not (self.warehouse and (engine := self.warehouse.engine)):
            return normalise_uri(
                f"{self.warehouse}/{'.'.join(parts)}" if self.warehouse else f"{self.project}:{'.'.join(parts)}"
            )
        above = self.warehouse.parts
        if parts[0] == "default" and len(above) == len(engine.levels) - 1:
            parts = parts[1:]
        parts = [*above[: max(len(engine.levels) - len(parts), 0)], *parts][-len(engine.levels) :]
        return str(Uri(self.warehouse.scheme, self.warehouse.authority).child(*parts))


def declare_job(job: Path, outputs: Sequence[Any], naming: Naming, repository: Repository) -> Extraction:
    if not outputs:
        raise InvalidInputError(
            "The job wrote nothing. It runs on empty tables, so it must not skip its writes for that."
        )
    link = repository.link(job)
    assets: dict[str, Asset] = {}
    routes: list[Edge] = []
    untraced: list[str] = []
    for output in outputs:
        uri = naming.uri(*output["place"])
        if output["struct"]:
            schema = schema_of_struct(output["struct"])
            assets[uri] = Asset(uri=uri, type="Dataset", links=[link], schema_=schema)
        routes += (_route(place, uri, output, naming) for place in output["inputs"])
        untraced += (f"{uri}.{column}" for column in output["untraced"])
    name = repository.path_of(job)
    pipeline = Asset(
        uri=f"pyspark://{repository.address}/{name}",
        type="Pipeline",
        sub_type="Spark job",
        display_name=name,
        links=[link],
    )
    pipelines, edges = with_lineage(pipeline, [route for route in routes if route.from_ != route.to])
    written = {naming.uri(*output["place"]) for output in outputs}
    edges += (Edge(from_=pipeline.uri, to=uri) for uri in sorted(written - {edge.to for edge in edges}))
    read = {each.from_ for each in routes}
    notes = [f"The job wrote {counted(len(written), 'output')} from {counted(len(read), 'input')}."]
    notes += [f"Not traced, as their values pass through Python: {few(untraced)}."] if untraced else []
    return Extraction(Declaration(assets=[*pipelines, *assets.values()], edges=edges), notes)


def _route(place: list[str], target: str, output: Any, naming: Naming) -> Edge:
    flows = [each[1:] for each in output["flows"] if each[0] == place]
    decides = [each[1:] for each in output["decides"] if each[0] == place]
    return Edge(
        from_=naming.uri(*place),
        to=target,
        columns=[ColumnMapping(from_=column, to=to, transformation=how and redact(how)) for column, to, how in flows],
        indirect_columns=[IndirectColumn(from_=column, transformation=how) for column, how in decides],
        untraced_columns=output["untraced"],
    )


class CsvSchemas:
    def __init__(self, file: Path) -> None:
        self._tables: dict[str, Columns] = defaultdict(list)
        text = read_text(file)
        for delimiter in ",;\t|":
            rows = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
            try:
                # Whatever comes before the header is a title.
                if header := next((row for row in map(_as_header, rows) if set(row) >= set(_HEADER)), None):
                    for row in rows:
                        self._add([cell.strip() for cell in row], header, delimiter)
                    return
            except (csv.Error, ValueError) as error:
                raise file_error(file, str(error), rows.line_num) from None
        raise file_error(file, f"it has no header with {', '.join(_HEADER)}")

    def __call__(self, name: str) -> Columns | None:
        """A path is looked for whole, and then by its last part that is no glob, date or partition."""
        name = name.lower().rstrip("/")
        path = re.sub(r"(/([^/]*[*=][^/]*|[\d_-]+))+$", "", name)
        last = re.sub(r"\.\w+$", "", path.rpartition("/")[2]) if "/" in name else None
        return next(
            (self._tables[each] for each in (name, name.removeprefix("default."), path, last) if each in self._tables),
            None,
        )

    def _add(self, row: list[str], header: list[str], delimiter: str) -> None:
        if not any(row) or _as_header(row)[: len(header)] == header:
            return
        at = header.index("column_type")
        # People leave decimal(10,2) and map<string,int> without quotes.
        while row[at + 1 :] and sum(map(row[at].count, "(<")) > sum(map(row[at].count, ")>")):
            row[at : at + 2] = [delimiter.join(row[at : at + 2])]
        cells = dict(zip(header, row, strict=False))
        if missing := [name for name in _HEADER if not cells.get(name)]:
            raise ValueError(f"the row has no {missing[0]}")
        columns = self._tables[cells["table_name"].lower().replace("`", "").rstrip("/")]
        column = (cells["column_name"], cells["column_type"])
        if column not in columns and any(name.lower() == column[0].lower() for name, _ in columns):
            raise ValueError(f"the column {column[0]} is listed twice, and differently")
        columns += [] if column in columns else [column]


def _as_header(row: list[str]) -> list[str]:
    return [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in row]


class HiveSchemas:
    """It only ever asks DESCRIBE, and only for what the job reads."""

    def __init__(self, server: Uri, login: Credentials) -> None:
        with needs_extra("pyspark"):
            from pyhive import hive
        self._server, self._login = server, login
        host, _, port = str(server.authority).rpartition(":")
        try:
            connection = hive.connect(
                host,
                int(port),
                username=login.username,
                password=login.password,
                auth="LDAP" if login.password else "NONE",
            )
        except Exception as error:  # Thrift, SASL and PyHive share no kind of error.
            raise self._unavailable(error) from None
        self._connection, self._cursor = connection, connection.cursor()

    def close(self) -> None:
        with contextlib.suppress(Exception):  # The server may have gone since.
            self._connection.close()

    def __call__(self, name: str) -> Columns | None:
        if "/" in name:
            return None
        if name.startswith("default.") and self._server.name:
            name = f"{self._server.name}.{name.removeprefix('default.')}"
        try:
            self._cursor.execute("DESCRIBE " + ".".join(f"`{part.replace('`', '``')}`" for part in name.split(".")))
            rows: list[Any] = self._cursor.fetchall()
        except Exception as error:
            if re.search("(?i)NOT_FOUND|not found|does not exist", _words(error)):
                return None
            raise self._unavailable(error) from None
        # Partition columns are listed again, under a heading.
        listed = itertools.takewhile(lambda row: row[0].strip() and not row[0].startswith("#"), rows)
        return [(row[0].strip(), row[1].strip()) for row in listed]

    def _unavailable(self, error: Exception) -> UnavailableError:
        return UnavailableError(f"Cannot read schemas from {self._server}: {self._login.masked(_words(error))[:300]}")


def _words(error: Exception) -> str:
    status = getattr(error.args[0], "status", None) if error.args else None
    return str(getattr(status, "errorMessage", None) or error).partition("\n")[0]


def run_job(root: Path, command: Sequence[str], schema_of: Schemas, timeout: int) -> list[Any]:
    """What it wrote, as the harness reports it."""
    with needs_extra("pyspark"):
        if not importlib.util.find_spec("py4j"):
            raise ModuleNotFoundError(name="pyspark")
    if not (os.environ.get("JAVA_HOME") or shutil.which("java")):
        raise UnavailableError("Spark needs Java 17 or newer, which is not installed; install it, or set JAVA_HOME.")
    ours, theirs = socket.socketpair()
    with tempfile.TemporaryDirectory() as scratch, ours, Path(scratch, "log").open("w+", errors="replace") as log:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_PASSED_ON)}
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
            if (outputs := _answer(ours, scratch, schema_of, time.monotonic() + timeout)) is not None:
                return outputs
        except TimeoutError:
            raise InvalidInputError(f"The job had not ended after {timeout} s; raise --timeout.") from None
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(job.pid, signal.SIGKILL)  # With its Java.
            job.wait()
        log.seek(0)
        # Without the frames of Java's and Python's stack traces, which would push the cause out.
        said = " ".join(line.strip() for line in log if not line.startswith((" ", "\t", "Traceback")))
        raise UnavailableError(f"Spark ended early: {redact(said)[-600:]}")


def _answer(line: socket.socket, scratch: str, schema_of: Schemas, deadline: float) -> list[Any] | None:
    outputs: list[Any] = []
    with line.makefile("rw", encoding="utf-8") as stream:
        while True:
            line.settimeout(max(deadline - time.monotonic(), 0.01))
            if not (question := stream.readline()):
                return None
            kind, about = json.loads(question)
            if kind == "failed":
                raise InvalidInputError(f"The job failed on empty tables: {redact(about)[:600]}")
            if kind == "done":
                return outputs
            outputs += [about] if kind == "output" else []
            print(json.dumps(schema_of(about[1]) if kind == "schema" else scratch), file=stream, flush=True)
