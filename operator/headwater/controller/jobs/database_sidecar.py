"""The throw-away database in a DatabaseProxy's pod. It relies only on what each engine's official image documents.

`_IMAGES`, at the end, has all that differs between engines.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from urllib.parse import quote

from headwater.controller.jobs.pod_spec import container
from headwater.extractors.databases.adapter import Address
from headwater.extractors.databases.migrations.runner import client_variables
from headwater.kube import Object
from headwater.model.databases import EngineName

DATABASE_CONTAINER = "database"
USER_IDS: dict[EngineName, int] = {"postgres": 999, "mysql": 999, "mariadb": 999, "mssql": 10001}
"""The user that each official image runs its server as."""


def database_sidecar(engine: EngineName, image: str, address: Address) -> Object:
    return _IMAGES[engine].server(image, address) | {
        "restartPolicy": "Always",  # This makes an init container a sidecar, which ends when the other containers do.
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }


def connection_variables(engine: EngineName, address: Address) -> dict[str, str]:
    """The environment that points the user's containers at the sidecar."""
    return client_variables(engine, address) | _IMAGES[engine].variables(address)


def licence_notice(engine: EngineName) -> str | None:
    """What to tell a user who has not set acceptEula. None if the engine starts without that."""
    return _IMAGES[engine].licence_notice


def _startup_probe(*command: str) -> Object:
    """It runs inside, as the kubelet cannot reach localhost. It must use TCP: images first start on a socket alone."""
    return {"exec": {"command": list(command)}, "periodSeconds": 1, "timeoutSeconds": 10, "failureThreshold": 300}


def _quoted(text: str | None) -> str:
    return quote(text or "", safe="")


def _url(scheme: str, address: Address) -> str:
    database = _quoted(address.database)
    return f"{scheme}://{_quoted(address.user)}:{_quoted(address.password)}@{address.host}:{address.port}/{database}"


def _jdbc_url(driver: str, address: Address) -> str:
    database = _quoted(address.database)
    login = f"user={_quoted(address.user)}&password={_quoted(address.password)}"
    return f"jdbc:{driver}://{address.host}:{address.port}/{database}?{login}"


def _postgres_server(image: str, address: Address) -> Object:
    variables = {"POSTGRES_PASSWORD": str(address.password), "POSTGRES_DB": address.database, "PGDATA": "/data/pgdata"}
    mounts = {"data": "/data", "socket": "/var/run/postgresql", "tmp": "/tmp"}
    settings = (
        "listen_addresses=127.0.0.1",
        "fsync=off",
        "full_page_writes=off",
        "max_locks_per_transaction=1024",
        "log_min_messages=log",  # Or it would log a failing statement whole, with any password in it.
    )
    return container(DATABASE_CONTAINER, image, variables, mounts, memory="2Gi") | {
        "args": ["postgres", *(argument for setting in settings for argument in ("-c", setting))],
        "startupProbe": _startup_probe("pg_isready", f"--host={address.host}", f"--username={address.user}"),
    }


def _postgres_variables(address: Address) -> dict[str, str]:
    return {
        # An app's Secret may hold these two, and they would win over PGHOST or ask for TLS.
        "PGHOSTADDR": address.host,
        "PGSSLMODE": "disable",
        "DATABASE_URL": _url("postgresql", address),
        "JDBC_URL": _jdbc_url("postgresql", address),
    }


def _mysql_server(image: str, address: Address, *, extra_options: tuple[str, ...] = ()) -> Object:
    variables = {"MYSQL_ROOT_PASSWORD": str(address.password), "MYSQL_DATABASE": address.database}
    mounts = {"data": "/var/lib/mysql", "socket": "/var/run/mysqld", "tmp": "/tmp"}
    speed_options = ("--skip-log-bin", "--innodb-flush-log-at-trx-commit=0", "--performance-schema=OFF")
    # Images of older MariaDB releases have the client under MySQL's name only.
    client = f'MYSQL_PWD="$MYSQL_ROOT_PASSWORD" `command -v mariadb || echo mysql` --host={address.host} --user=root'
    return container(DATABASE_CONTAINER, image, variables, mounts, memory="2Gi") | {
        "args": ["--bind-address=127.0.0.1", *speed_options, *extra_options],
        "startupProbe": _startup_probe("sh", "-c", f"{client} --execute='SELECT 1'"),
    }


def _mysql_variables(address: Address, *, driver: str, jdbc_options: str = "") -> dict[str, str]:
    return {
        "MYSQL_PORT": str(address.port),
        "MYSQL_PASSWORD": address.password or "",
        "DATABASE_URL": _url("mysql", address),
        "JDBC_URL": _jdbc_url(driver, address) + jdbc_options,
    }


def _mssql_server(image: str, address: Address) -> Object:
    """The image creates no database, so the probe does."""
    literal, identifier = address.database.replace("'", "''"), address.database.replace("]", "]]")
    variables = client_variables("mssql", address) | {
        "ACCEPT_EULA": "Y",
        "MSSQL_SA_PASSWORD": str(address.password),
        "MSSQL_IP_ADDRESS": address.host,
        "FIRST_STATEMENT": f"IF DB_ID(N'{literal}') IS NULL CREATE DATABASE [{identifier}]",
    }
    server = container(DATABASE_CONTAINER, image, variables, {"data": "/var/opt/mssql", "tmp": "/tmp"}, memory="4Gi")
    server["resources"]["requests"]["memory"] = "2Gi"
    # The server's executable carries this capability, and cannot be started without it.
    capabilities = {"drop": ["ALL"], "add": ["NET_BIND_SERVICE"]}
    server["securityContext"] |= {"readOnlyRootFilesystem": False, "capabilities": capabilities}
    sqlcmd = 'PATH="$PATH:/opt/mssql-tools18/bin:/opt/mssql-tools/bin" sqlcmd -C -b -x -d master -Q "$FIRST_STATEMENT"'
    return server | {"startupProbe": _startup_probe("sh", "-c", sqlcmd)}


def _mssql_variables(address: Address) -> dict[str, str]:
    login = f"databaseName={{{address.database}}};user={address.user};password={address.password}"
    return {
        "DATABASE_URL": _url("sqlserver", address),
        "JDBC_URL": f"jdbc:sqlserver://{address.host}:{address.port};{login};trustServerCertificate=true",
    }


@dataclass(frozen=True)
class _Image:
    server: Callable[[str, Address], Object]
    """Builds the container from the image's name."""
    variables: Callable[[Address], dict[str, str]]
    """What migration tools read, beyond the variables of the engine's own client."""
    licence_notice: str | None = None


_IMAGES: dict[EngineName, _Image] = {
    "postgres": _Image(_postgres_server, _postgres_variables),
    "mysql": _Image(
        partial(_mysql_server, extra_options=("--mysqlx=OFF", "--secure-file-priv=/tmp")),
        # Without TLS, MySQL's drivers must be allowed to ask for the key with which they send the password.
        partial(_mysql_variables, driver="mysql", jdbc_options="&allowPublicKeyRetrieval=true"),
    ),
    "mariadb": _Image(_mysql_server, partial(_mysql_variables, driver="mariadb")),
    "mssql": _Image(
        _mssql_server,
        _mssql_variables,
        licence_notice="SQL Server starts only if you accept Microsoft's licence terms; set spec.acceptEula to true.",
    ),
}
