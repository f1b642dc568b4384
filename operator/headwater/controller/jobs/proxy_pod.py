"""The throw-away database of each engine. It relies only on what the official images document.

Everything that decides the result of a DatabaseProxy's run, and its hash.

A DatabaseProxy's pod, fit for the `restricted` Pod Security level:

[fetch] -> [plan] -> [database, on localhost only] -> [migrate, or bootstrap and the user's containers] -> [inspect]
"""

import base64
import json
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from urllib.parse import quote

from headwater import __version__
from headwater.controller.jobs.pod_spec import (
    container,
    empty_volumes,
    fetch_step,
    git_task,
    git_volumes,
    job_pod,
    step,
)
from headwater.controller.runtime.cache import Watched
from headwater.controller.settings import JobSettings
from headwater.extractors.databases.adapter import Address
from headwater.extractors.databases.migrations.plan import files_digest
from headwater.extractors.databases.migrations.runner import client_variables
from headwater.job import contract
from headwater.job.contract import Task
from headwater.kube import CONFIG_MAPS, Kube, Object
from headwater.model.base import digest
from headwater.model.databases import Bootstrap, EngineName
from headwater.resources.database_proxy import ConfigMapSource, DatabaseProxySpec, MigrationsSpec
from headwater.resources.fields import seconds_in
from headwater.resources.pods import Container

DATABASE = "database"
USER_IDS: dict[EngineName, int] = {"postgres": 999, "mysql": 999, "mariadb": 999, "mssql": 10001}

_POSTGRES_SETTINGS = (
    "listen_addresses=127.0.0.1",
    "fsync=off",
    "full_page_writes=off",
    "max_locks_per_transaction=1024",
    "log_min_messages=log",  # Or it would log a failing statement whole, with any password in it.
)
_MYSQL_OPTIONS = (
    "--bind-address=127.0.0.1",
    "--skip-log-bin",
    "--innodb-flush-log-at-trx-commit=0",
    "--performance-schema=OFF",
)
_ONLY_MYSQL_OPTIONS = ("--mysqlx=OFF", "--secure-file-priv=/tmp")
_SQLCMD = 'PATH="$PATH:/opt/mssql-tools18/bin:/opt/mssql-tools/bin" sqlcmd -C -b -x -d master -Q "$FIRST_STATEMENT"'

STEPS = ("fetch", "plan", "inspect")
"""The containers of Headwater's own image."""

_WORK = {"work": contract.WORK_FOLDER}
_FILES = {"migrations": contract.MIGRATIONS_FOLDER}


def database_sidecar(engine: EngineName, image: str, address: Address) -> Object:
    match engine:
        case "postgres":
            sidecar, probe = _postgres(image, address)
        case "mysql" | "mariadb":
            sidecar, probe = _mysql(engine, image, address)
        case "mssql":
            sidecar, probe = _sql_server(image, address)
    return sidecar | {
        "restartPolicy": "Always",  # Which makes it a sidecar: it ends when the other containers do.
        "terminationMessagePolicy": "FallbackToLogsOnError",
        # From inside, as the kubelet cannot reach localhost; over TCP, as the image first starts on a socket alone.
        "startupProbe": {"exec": {"command": probe}, "periodSeconds": 1, "timeoutSeconds": 10, "failureThreshold": 300},
    }


def connection_variables(engine: EngineName, address: Address) -> dict[str, str]:
    """What the user's containers are told."""
    user, password, database = address.user, address.password, quote(address.database, safe="")
    server = f"{address.host}:{address.port}"
    scheme = {"postgres": "postgresql", "mariadb": "mysql", "mssql": "sqlserver"}.get(engine, engine)
    if engine == "mssql":
        settings = f"databaseName={{{address.database}}};user={user};password={password};trustServerCertificate=true"
        jdbc = f"jdbc:sqlserver://{server};{settings}"
    else:
        # Without TLS, MySQL's drivers must be allowed to ask for the key with which they send the password.
        more = "&allowPublicKeyRetrieval=true" if engine == "mysql" else ""
        driver = "mariadb" if engine == "mariadb" else scheme
        jdbc = f"jdbc:{driver}://{server}/{database}?user={user}&password={password}{more}"
    # An app's Secret may hold these too, and they would win over PGHOST or ask for TLS.
    libpq = {"PGHOSTADDR": address.host, "PGSSLMODE": "disable"} if engine == "postgres" else {}
    urls = {"DATABASE_URL": f"{scheme}://{user}:{password}@{server}/{database}", "JDBC_URL": jdbc}
    mysql = {"MYSQL_PORT": str(address.port), "MYSQL_PASSWORD": str(password)} if scheme == "mysql" else {}
    return client_variables(engine, address) | libpq | mysql | urls


def _postgres(image: str, address: Address) -> tuple[Object, list[str]]:
    variables = {"POSTGRES_PASSWORD": str(address.password), "POSTGRES_DB": address.database, "PGDATA": "/data/pgdata"}
    mounts = {"data": "/data", "socket": "/var/run/postgresql", "tmp": "/tmp"}
    arguments = ["postgres", *(word for setting in _POSTGRES_SETTINGS for word in ("-c", setting))]
    probe = ["pg_isready", f"--host={address.host}", f"--username={address.user}"]
    return container(DATABASE, image, variables, mounts, memory="2Gi") | {"args": arguments}, probe


def _mysql(engine: EngineName, image: str, address: Address) -> tuple[Object, list[str]]:
    variables = {"MYSQL_ROOT_PASSWORD": str(address.password), "MYSQL_DATABASE": address.database}
    mounts = {"data": "/var/lib/mysql", "socket": "/var/run/mysqld", "tmp": "/tmp"}
    arguments = [*_MYSQL_OPTIONS, *(_ONLY_MYSQL_OPTIONS if engine == "mysql" else ())]
    # Images of older MariaDB releases have the client under MySQL's name only.
    client = f'MYSQL_PWD="$MYSQL_ROOT_PASSWORD" `command -v mariadb || echo mysql` --host={address.host} --user=root'
    probe = ["sh", "-c", f"{client} --execute='SELECT 1'"]
    return container(DATABASE, image, variables, mounts, memory="2Gi") | {"args": arguments}, probe


def _sql_server(image: str, address: Address) -> tuple[Object, list[str]]:
    """Its image makes no database, so the probe does."""
    text, name = address.database.replace("'", "''"), address.database.replace("]", "]]")
    variables = client_variables("mssql", address) | {
        "ACCEPT_EULA": "Y",
        "MSSQL_SA_PASSWORD": str(address.password),
        "MSSQL_IP_ADDRESS": address.host,
        "FIRST_STATEMENT": f"IF DB_ID(N'{text}') IS NULL CREATE DATABASE [{name}]",
    }
    sidecar = container(DATABASE, image, variables, {"data": "/var/opt/mssql", "tmp": "/tmp"}, memory="4Gi")
    sidecar["resources"]["requests"]["memory"] = "2Gi"
    # The server's program carries this capability, and cannot be started without it.
    sidecar["securityContext"] |= {
        "readOnlyRootFilesystem": False,
        "capabilities": {"drop": ["ALL"], "add": ["NET_BIND_SERVICE"]},
    }
    return sidecar, ["sh", "-c", _SQLCMD]


class MissingInputError(Exception):
    """Something that the spec refers to is not there yet."""


@dataclass(frozen=True)
class Inputs:
    spec: DatabaseProxySpec
    database_image: str
    timeout_seconds: int
    files_digest: str | None
    hash: str


async def gather_inputs(kube: Kube, watched: Watched, spec: DatabaseProxySpec, settings: JobSettings) -> Inputs:
    source = spec.migrations.config_map
    files = files_digest(await _files(kube, watched.key.namespace, source)) if source else None
    image = spec.image or settings.database_images[spec.engine]
    timeout = seconds_in(spec.timeout) if spec.timeout else settings.timeout_seconds
    parts = [
        __version__,  # So that a release that reads more from a database runs every proxy again.
        spec.engine,
        spec.selection.compact_json(),
        spec.recipe.compact_json(),
        spec.migrations.stated("config_map", "format", "placeholders"),
        spec.mode,
        image,
        files,
        watched.last_request,  # As an input, a request to reconcile now makes the Job run again.
        # These do not change a result, but they are what one edits to get a failed or stuck Job going.
        [template.stated() for template in (settings.pod_template, spec.pod_template) if template],
        timeout,
    ]
    return Inputs(spec, image, timeout, files, digest([json.dumps(parts, sort_keys=True)]))


async def _files(kube: Kube, namespace: str, source: ConfigMapSource) -> dict[str, bytes]:
    """What a pod would find in the mounted volume."""
    config_map = await kube.get(CONFIG_MAPS, namespace, source.name)
    if config_map is None:
        raise MissingInputError(f"There is no ConfigMap {source.name} in the namespace {namespace}.")
    files = {key: text.encode() for key, text in config_map.get("data", {}).items()}
    files |= {key: base64.b64decode(data) for key, data in config_map.get("binaryData", {}).items()}
    if missing := [item.key for item in source.items if item.key not in files]:
        raise MissingInputError(f"The ConfigMap {source.name} has no key {', '.join(missing)}.")
    return {item.path: files[item.key] for item in source.items} or files


def proxy_pod(job: str, inputs: Inputs, settings: JobSettings) -> Object:
    spec = inputs.spec
    task = _task(job, inputs, settings)
    # Letters of both cases and digits, as SQL Server demands.
    address = task.address(f"Hw0{secrets.token_hex(16)}")
    # Only this container mounts the token, so the migrations cannot post a result.
    inspect = step("inspect", settings.image, task, {"token": contract.TOKEN_FOLDER}, password=address.password)
    pod = job_pod(
        job,
        [*_before_inspect(inputs, settings, task, address), inspect],
        _volumes(task, spec.migrations),
        settings,
        spec.pod_template,
        user_id=USER_IDS[spec.engine],
        timeout_seconds=inputs.timeout_seconds,
    )
    own_resources = {each.name: each.resources.stated() for each in spec.migrations.containers if each.resources}
    for each in pod["spec"]["initContainers"]:
        each["resources"] = own_resources.get(each["name"], each["resources"])
    return pod


def runner_name(migrations: MigrationsSpec) -> str:
    """The container in which the engine's client runs."""
    return "bootstrap" if migrations.containers else "migrate"


def _task(job: str, inputs: Inputs, settings: JobSettings) -> Task:
    spec = inputs.spec
    return Task(
        job=job,
        input_hash=inputs.hash,
        result_url=settings.result_url,
        engine=spec.engine,
        selection=spec.selection,
        recipe=spec.recipe,
        runs_files=not spec.migrations.containers,
        files_digest=inputs.files_digest,
        git=git_task(spec.migrations.git),
    )


def _before_inspect(inputs: Inputs, settings: JobSettings, task: Task, address: Address) -> Iterator[Object]:
    migrations = inputs.spec.migrations
    files = _FILES if migrations.config_map or migrations.git else {}
    has_script = task.runs_files or task.recipe.bootstrap != Bootstrap()
    if task.git:
        yield fetch_step(settings.image, task, _FILES)
    if has_script or task.files_digest:
        yield step("plan", settings.image, task, files)
    yield database_sidecar(task.engine, inputs.database_image, address)
    if has_script:
        variables = client_variables(task.engine, address)
        runner = container(runner_name(migrations), inputs.database_image, variables, _WORK | {"scratch": "/tmp"})
        yield runner | {"command": ["sh", f"{contract.WORK_FOLDER}/migrate.sh"]}
    for each in migrations.containers:
        yield _users_container(each, connection_variables(task.engine, address), files)


def _users_container(wanted: Container, variables: Mapping[str, str], mounts: Mapping[str, str]) -> Object:
    ours, theirs = container(wanted.name, wanted.image, variables, mounts), wanted.stated("resources")
    # Copied from a Deployment, a DATABASE_URL out of a Secret would be production's.
    kept = [each for each in theirs.get("env", ()) if not (each["name"] in variables and "valueFrom" in each)]
    return (
        ours
        | theirs
        | {
            # Ours first: theirs can then use them as $(PGHOST), and all of them win over envFrom.
            "env": ours["env"] + kept,
            "securityContext": ours["securityContext"]
            | {"readOnlyRootFilesystem": False}
            | theirs.get("securityContext", {}),
            # The operator cannot read a Secret, so it could not mask one that the log repeats.
            "terminationMessagePolicy": "File" if wanted.reads_secrets else "FallbackToLogsOnError",
        }
    )


def _volumes(task: Task, migrations: MigrationsSpec) -> Iterator[Object]:
    yield from empty_volumes("data", "socket", "tmp", "scratch")
    if migrations.config_map:
        yield {"name": "migrations", "configMap": migrations.config_map.stated()}
    if task.git:
        yield from (*empty_volumes("migrations"), *git_volumes(task.git))
