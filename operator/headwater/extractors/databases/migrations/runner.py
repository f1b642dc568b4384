"""Runs a plan with the engine's own client. The same shell script does it here and in the database's own image.

Each migration gets a session of its own, so that its SET does not reach the next.
"""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from headwater.extractors.databases.adapter import Address
from headwater.extractors.databases.migrations.client import Client, load_client
from headwater.extractors.databases.migrations.dialect import load_dialect
from headwater.extractors.databases.migrations.plan import MigrationPlan
from headwater.extractors.databases.migrations.preprocess import DATABASE, USER
from headwater.extractors.databases.migrations.script import MigrationError, Step
from headwater.model.errors import UnavailableError
from headwater.model.redaction import redact

_SETS_PASSWORD = re.compile(
    r"""\bIDENTIFIED\s|\b(?:PASSWORD|SECRET)\s*[=(]?\s*[NE]?['"$]|\b(?:ROLE|USER|LOGIN)\s[^;(]{0,200}\bPASSWORD\s""",
    re.IGNORECASE,
)
_HEADING = re.compile(r"In (?P<file>.*) \(\+(?P<added>\d+)\):\n")
_PLACE = re.compile(r"(?P<file>.+?) @(?P<start>\d+)=(?P<first_line>\d+)(?:, |$)")
_MIGRATE = r"""
skip=0
# migrate NAME PLACES FILE TRANSACTION SECRET TOLERATED SKIPS [ADDED_LINE...]
migrate() {
  [ "$skip" -gt 0 ] && { skip=$((skip - 1)); return; }
  places=$2 secret=$5 line=0 added=0
  printf '%s\n' "$1"
  : > output
  apply "$3" "$4" && return
  code=$?
  [ -n "$6" ] && grep -aE "$complaints" output | grep -aqE "$6" && { skip=$7; return; }
  shift 7
  for each in "$@"; do [ "$each" -le "${line:-0}" ] && added=$((added + 1)); done
  # What the server quotes from a file that sets a password must reach neither the log nor the status.
  hide='s#(://[^/:@ ]*:)[^/ ]*@#\1***@#g'
  [ "$secret" = secret ] && hide="$hide; s/ (at or near|to use near|near) .*//"
  # Notices come first, and a termination message holds 4 KB.
  printf 'In %.1200s (+%s):\n' "$places" "$added" > report
  grep -aE "$complaints" output | sed -E "$hide" | tail -n 6 | cut -b 1-460 >> report
  cat report >&2
  cat report > "$failure_file"
  exit $code
}
"""


def run_plan(plan: MigrationPlan, engine: str, address: Address, environment: Mapping[str, str]) -> None:
    """A migration can read the client's variables, so it gets only `environment` and what it needs to connect."""
    client = load_client(engine)
    path = os.pathsep.join([*os.get_exec_path(), *client.folders])
    if plan.steps and not any(shutil.which(program, path=path) for program in client.programs):
        raise UnavailableError(f"Migrations need {' or '.join(client.programs)} on the PATH; install that client.")
    with tempfile.TemporaryDirectory() as folder:
        script = write_script(plan, engine, address, Path(folder), os.devnull)
        done = subprocess.run(
            [shutil.which("sh") or "/bin/sh", script],
            env={**environment, **client.tls_variables(address), **client_variables(engine, address)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    if done.returncode:
        output = redact(" ".join(_HEADING.sub("", done.stderr).split()))
        if "no password supplied" in output:
            output += f"; the client does not inherit {client.password_variable}, so set HEADWATER_PROXY_PASSWORD"
        unavailable = UnavailableError(f"The migrations could not be run: {output or f'exit code {done.returncode}'}")
        raise read_failure(engine, done.returncode, done.stderr) or unavailable


def write_script(plan: MigrationPlan, engine: str, address: Address, folder: Path, failure_file: str) -> Path:
    """Writes the SQL, and a script that runs it and leaves any error in `failure_file`.

    The script writes to `folder`, and takes the password from its environment.
    """
    if plan.assumed_database not in (None, address.database):
        raise MigrationError(
            f"the migrations make tables both in {plan.assumed_database} and in the database that they start in, "
            f"{address.database}; give that one the same name, or register each database's SQL by itself"
        )
    client = load_client(engine)
    folder.mkdir(parents=True, exist_ok=True)
    database = plan.database or address.database
    lines = [
        f'PATH="$PATH:{":".join(["/usr/bin", "/bin", *client.folders])}"',
        f"cd {shlex.quote(str(folder.absolute()))} || exit",
        f"client=$({' || '.join(f'command -v {program}' for program in client.programs)})",
        f"[ -n \"$client\" ] || {{ echo 'There is no {client.programs[0]} in this image.' >&2; exit 127; }}",
        f"failure_file={shlex.quote(failure_file)} complaints={shlex.quote(client.error_lines)}",
        *(f"export {name}={shlex.quote(value)}" for name, value in client.variables(address).items()),
        client.shell(address),
        _MIGRATE,
    ]
    if plan.needed_databases:
        dialect = load_dialect(engine)
        sql = "\n".join(map(dialect.create_database, plan.needed_databases))
        creation = Step("the script's own database", sql, dialect, transaction=False)
        lines.append(f"database={shlex.quote(address.database)}")
        lines.append(_write_session([creation], client, folder / "0.sql"))
    lines.append(f"database={shlex.quote(database)}")

    def filled(sql: str) -> str:
        return sql.replace(DATABASE, database).replace(USER, address.user)

    steps = [replace(step, sql=filled(step.sql), session=filled(step.session)) for step in plan.steps]
    for number, session in enumerate(_sessions(steps), 1):
        lines.append(_write_session(session, client, folder / f"{number}.sql"))
    script = folder / "migrate.sh"
    script.write_bytes("\n".join([*lines, ""]).encode(errors="replace"))
    return script


def read_failure(engine: str, exit_code: int, message: str) -> MigrationError | None:
    """The error in what the script left in its failure file. None if the SQL is not at fault."""
    client, heading = load_client(engine), _HEADING.search(message)
    if not heading or not (error := client.parse_error(exit_code, message[heading.end() :])):
        return None
    text, line = error
    text = " ".join(text.split())
    for pattern, advice in client.advice.items():
        if found := re.search(pattern, text):
            name = next(filter(None, found.groups()), "")
            text = f"{text.rstrip('.')}. {advice.format(name=name)}"
            break
    line = line and line - int(heading["added"])
    places = list(_PLACE.finditer(heading["file"]))
    if not places:
        return MigrationError(text, heading["file"], line)
    place = next(found for found in reversed(places) if not line or int(found["start"]) <= line)
    return MigrationError(text, place["file"], line and line - int(place["start"]) + int(place["first_line"]))


def client_variables(engine: str, address: Address) -> dict[str, str]:
    client = load_client(engine)
    return client.variables(address) | ({client.password_variable: address.password} if address.password else {})


def _sessions(steps: Iterable[Step]) -> list[list[Step]]:
    sessions: list[list[Step]] = []
    for step in steps:
        if step.joins:
            sessions[-1].append(step)
        elif step.session:
            sessions.append([Step(f"the settings for {step.file}", step.session, step.dialect), step])
        else:
            sessions.append([step])
    return sessions


def _write_session(steps: list[Step], client: Client, file: Path) -> str:
    """The client counts lines through all the steps, so `places` says at which line each starts, and as which."""
    text, places, start = "", [], 1
    added: list[int] = []
    for step in steps:
        prepared = client.prepare(replace(step, first_line=start + len(added)))
        places.append(f"{step.file} @{start}={step.first_line}")
        text += prepared.text
        added += prepared.added_lines
        start = text.count("\n") - len(added) + 1
    file.write_bytes(text.encode())
    last = steps[-1]
    arguments = [
        ", ".join(step.file for step in steps),
        ", ".join(places).removesuffix(" @1=1"),
        file.name,
        "transaction" if all(step.transaction for step in steps) else "-",
        "secret" if _SETS_PASSWORD.search(text) else "-",
        last.tolerated,
        last.skips,
        *added,
    ]
    return shlex.join(["migrate", *(str(argument).replace("\n", " ") for argument in arguments)])
