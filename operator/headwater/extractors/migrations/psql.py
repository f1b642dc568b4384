"""Runs a plan with psql: here, or from a script in a container that has only psql and a shell.

Each file gets a session of its own and no transaction around it. So one file's SET does not reach the next, and
CREATE INDEX CONCURRENTLY works.
"""

import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from headwater.extractors.migrations.failure import MigrationError
from headwater.extractors.migrations.plan import Plan, Step
from headwater.model.errors import UnavailableError

_COMMAND = ("psql", "--no-psqlrc", "--no-password", "--quiet", "--set=ON_ERROR_STOP=1")
_SETTINGS = {"PGCLIENTENCODING": "UTF8", "PGOPTIONS": "-c client_min_messages=error"}
_REDIRECTING = ("PGSERVICE", "PGHOSTADDR")
"""These win over PGHOST, and would send the migrations to a database that nobody checked."""
SCRIPT_FAILED = 3
"""psql's exit code when the fault is in the script, and not in the connection."""
_ERROR = re.compile(r"^psql:(?:\./)?(?P<file>.+?):(?P<line>\d+): (?:ERROR|FATAL|error): +(?P<message>.*)", re.MULTILINE)
_NEAR_PASSWORD = re.compile("^LINE .*password", re.MULTILINE | re.IGNORECASE)
_QUOTED_WORD = re.compile(" at or near .*")
_EXPLANATION = re.compile(r"^(?:DETAIL|HINT): .*", re.MULTILINE)


def run_plan(plan: Plan, connection_variables: Mapping[str, str]) -> None:
    inherited = {name: value for name, value in os.environ.items() if name not in _REDIRECTING}
    environment = {**inherited, **_SETTINGS, **connection_variables}
    with tempfile.TemporaryDirectory() as folder:
        _write_files(plan, Path(folder))
        for step in plan.steps:
            try:
                done = subprocess.run(
                    _command(step),
                    cwd=folder,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    capture_output=True,
                    encoding="utf-8",
                    errors="replace",
                )
            except FileNotFoundError:
                raise UnavailableError("Migrations need psql on the PATH; install PostgreSQL's client.") from None
            if done.returncode == SCRIPT_FAILED:
                raise read_failure(done.stderr) or MigrationError(done.stderr.strip()[-1000:], step.file)
            if done.returncode != 0:
                raise UnavailableError(str(MigrationError(done.stderr.strip()[-1000:], step.file)))


def write_script(plan: Plan, folder: Path, failure_file: str) -> Path:
    """Write the files and a script that runs them, and that leaves psql's complaint in `failure_file`."""
    _write_files(plan, folder / "sql")
    errors = shlex.quote(str(folder / "errors"))
    report = "; ".join(
        [
            # What psql quotes from a statement about a password must reach neither the log nor the status.
            f"grep -qiE '{_NEAR_PASSWORD.pattern}' {errors} && sed -i '/^LINE /d; s/{_QUOTED_WORD.pattern}//' {errors}",
            f"cat {errors} >&2",
            f"grep -E '^(psql:|DETAIL:|HINT:)' {errors} | head -c 4000 > {shlex.quote(failure_file)}",
        ]
    )
    lines = [
        *(f"export {name}={shlex.quote(value)}" for name, value in _SETTINGS.items()),
        f"cd {shlex.quote(str(folder / 'sql'))}",
        f'migrate() {{ echo "$1"; shift; "$@" > /dev/null 2> {errors} || {{ code=$?; {report}; exit $code; }}; }}',
        *(shlex.join(["migrate", step.file, *_command(step)]) for step in plan.steps),
    ]
    script = folder / "migrate.sh"
    script.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return script


def read_failure(output: str) -> MigrationError | None:
    output = _QUOTED_WORD.sub("", output) if _NEAR_PASSWORD.search(output) else output
    found = _ERROR.search(output)
    if not found:
        return None
    message = " ".join([found["message"], *_EXPLANATION.findall(output, found.end())])
    return MigrationError(" ".join(message.split()), found["file"], int(found["line"]))


def _command(step: Step) -> list[str]:
    return [*_COMMAND, f"--file=./{step.file}"]


def _write_files(plan: Plan, folder: Path) -> None:
    for step in plan.steps:
        file = folder / step.file
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(step.sql.encode())
