"""The migration tools that the built-in runner is compared with."""

import os
from pathlib import Path

from dev import CACHE, java, nodejs, tools
from dev.shell import run

_GO_PROGRAMS = (
    "github.com/golang-migrate/migrate/v4/cmd/migrate@v4.20.1",
    "github.com/pressly/goose/v3/cmd/goose@v3.30.2",
    "github.com/rubenv/sql-migrate/sql-migrate@v1.8.1",
)
# Only the driver for PostgreSQL.
_GO_TAGS = "postgres,no_azuresql,no_clickhouse,no_libsql,no_mssql,no_mysql,no_sqlite3,no_vertica,no_ydb"
_DBMATE = "dbmate@2.36.0"
_FLYWAY_MIGRATE = ("-skipCheckForUpdate", "migrate")

QUIET = {"ATLAS_NO_ANON_TELEMETRY": "true", "ATLAS_NO_UPDATE_NOTIFIER": "true", "REDGATE_DISABLE_TELEMETRY": "true"}


def command(tool: str, port: int, database: str) -> list[str | Path]:
    """Migrates a PostgreSQL database on this machine, from the files in the working directory."""
    url = f"postgres://postgres@127.0.0.1:{port}/{database}?sslmode=disable"
    match tool:
        case "flyway":
            login = (f"-url=jdbc:postgresql://127.0.0.1:{port}/{database}", "-user=postgres", "-password=")
            return java.command(java.flyway() / "lib", "org.flywaydb.commandline.Main", *login, *_FLYWAY_MIGRATE)
        case "golang-migrate":
            return [_go_programs() / "migrate", "-path=.", f"-database={url}", "up"]
        case "goose":
            return [_go_programs() / "goose", "postgres", url, "up"]
        case "sql-migrate":
            config = f"development: {{dialect: postgres, dir: ., datasource: '{url}'}}"
            return ["sh", "-c", 'echo "$1" | "$0" up -config=/dev/stdin', _go_programs() / "sql-migrate", config]
        case "dbmate":
            return [_dbmate(), f"--url={url}", "--migrations-dir=.", "--no-dump-schema", "migrate"]
        case "atlas":
            atlas = tools.from_conda("atlas", ("atlasgo 1.1.*",)) / "bin/atlas"
            script = '"$0" migrate hash --dir=file://. && "$0" migrate apply --dir=file://. --url="$1"'
            return ["sh", "-c", script, atlas, url]
    raise ValueError(tool)


def _go_programs() -> Path:
    def install(folder: Path) -> None:
        go = tools.from_conda("go", ("go-nocgo 1.26.*",)) / "bin/go"
        for program in _GO_PROGRAMS:
            run(
                go, "install", f"-tags={_GO_TAGS}", program, env=os.environ | {"GOBIN": str(folder), "CGO_ENABLED": "0"}
            )

    return tools.cached(CACHE / "tools/go-migrations", "the Go migration tools", " ".join(_GO_PROGRAMS), install)


def _dbmate() -> Path:
    def install(folder: Path) -> None:
        flags = ("--ignore-scripts", "--no-audit", "--no-fund", f"--prefix={folder}")
        run("npm", "install", *flags, _DBMATE, env=os.environ | nodejs.environment())

    return next(
        tools.cached(CACHE / "tools/dbmate", "dbmate", _DBMATE, install).glob("node_modules/@dbmate/*/bin/dbmate")
    )
