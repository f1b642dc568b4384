"""Says what to set, where the server's complaint is about something that production had and the proxy lacks.

Runs a plan with the engine's own client. The same script does it here and in a container of the database's image.

Each file gets a session of its own, so that one file's SET does not reach the next.
"""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

from headwater.extractors.databases.adapter import Address
from headwater.extractors.databases.migrations import preprocess
from headwater.extractors.databases.migrations.bootstrap import create_databases
from headwater.extractors.databases.migrations.clients import Client, Mysql, Psql, Sqlcmd
from headwater.extractors.databases.migrations.plan import Plan
from headwater.extractors.databases.migrations.script import MigrationError, Step
from headwater.model.databases import EngineName
from headwater.model.errors import UnavailableError
from headwater.model.redaction import redact

_OF_EXTENSION = {
    "uuid-ossp": r"uuid_generate_v\w+",
    "pgcrypto": r"gen_random_bytes|gen_salt|crypt|digest|hmac|pgp_\w+",
    "pg_trgm": r"gi(?:n|st)_trgm_ops|similarity",
    "citext": "citext",
    "hstore": "hstore",
    "ltree": "ltree",
    "unaccent": "unaccent",
    "vector": "vector|halfvec",
    "postgis": "geometry|geography",
    "timescaledb": "create_hypertable",
}
_EXTENSION = "add {} to bootstrap.extensions (--bootstrap-extension)"
_ADVICE = {
    r'extension "(?P<name>[^"]+)" is not available|extension control file "[^"]*/(?P<file>[^"/]+)\.control"': (
        "Use a proxy whose image has the extension {name}."
    ),
    r'role "(?P<name>[^"]+)" does not exist': "If production has it, add {name} to bootstrap.roles (--bootstrap-role).",
    r'schema "(?P<name>[^"]+)" does not exist': (
        "If production has it, create {name} in bootstrap.sql (--bootstrap-sql)."
    ),
    r'syntax error at or near ":"': "If that is a variable such as :name, set the placeholder name (--placeholder).",
    r"Unknown collation: 'utf8mb4_(?:0900|uca1400)": (
        "MySQL has the 0900 collations and MariaDB the uca1400 ones; use production's server and version as the proxy."
    ),
    **{
        rf'(?:function|type|operator class) "?(?:\w+\.)?(?:{names})(?:\[\])?(?:"|\(.*?\)) does not exist': (
            f"If production has that extension, {_EXTENSION.format(extension)}."
        )
        for extension, names in _OF_EXTENSION.items()
    },
}

_CLIENTS: dict[EngineName, Client] = {
    "postgres": Psql(),
    "mysql": Mysql("mysql", "mariadb"),
    "mariadb": Mysql("mariadb", "mysql"),
    "mssql": Sqlcmd(),
}
_SETS_PASSWORD = re.compile(
    r"""\bIDENTIFIED\s|\b(?:PASSWORD|SECRET)\s*[=(]?\s*[NE]?['"$]|\b(?:ROLE|USER|LOGIN)\s[^;(]{0,200}\bPASSWORD\s""",
    re.IGNORECASE,
)
_HEADING = re.compile(r"In (?P<file>.*) \(\+(?P<added>\d+)\):\n")
_MIGRATE = r"""
# migrate NAME FILE TRANSACTION SECRET [ADDED_LINE...]
migrate() {
  name=$1 secret=$4 line=0 added=0
  printf '%s\n' "$name"
  : > output
  apply "$2" "$3" && return
  code=$?
  shift 4
  for each in "$@"; do [ "$each" -le "${line:-0}" ] && added=$((added + 1)); done
  # What the server quotes from a file that sets a password must reach neither the log nor the status.
  hide='s#(://[^/:@ ]*:)[^/ ]*@#\1***@#g'
  [ "$secret" = secret ] && hide="$hide; s/ (at or near|to use near|near) .*//"
  # Notices come first, and a termination message holds 4 KB.
  printf 'In %.250s (+%s):\n' "$name" "$added" > report
  grep -aE "$complaints" output | sed -E "$hide" | tail -n 8 | cut -b 1-460 >> report
  cat report >&2
  cat report > "$failure_file"
  exit $code
}
"""


def with_advice(complaint: str) -> str:
    for pattern, advice in _ADVICE.items():
        if found := re.search(pattern, complaint):
            name = next(filter(None, found.groups()), "")
            return f"{complaint.rstrip('.')}. {advice.format(name=name)}"
    return complaint


def client_variables(engine: EngineName, address: Address) -> dict[str, str]:
    client = _CLIENTS[engine]
    return client.variables(address) | ({client.password_variable: address.password} if address.password else {})


def run_plan(plan: Plan, engine: EngineName, address: Address) -> None:
    client = _CLIENTS[engine]
    path = os.pathsep.join([*os.get_exec_path(), *client.folders])
    if plan.steps and not any(shutil.which(program, path=path) for program in client.programs):
        raise UnavailableError(f"Migrations need {' or '.join(client.programs)} on the PATH; install that client.")
    with tempfile.TemporaryDirectory() as folder:
        script = write_script(plan, engine, address, Path(folder), os.devnull)
        done = subprocess.run(
            [shutil.which("sh") or "/bin/sh", script],
            env={**os.environ, **client_variables(engine, address)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    if done.returncode:
        complaint = redact(" ".join(_HEADING.sub("", done.stderr).split()))
        lost = UnavailableError(f"The migrations could not be run: {complaint or f'exit code {done.returncode}'}")
        raise read_failure(engine, done.returncode, done.stderr) or lost


def write_script(plan: Plan, engine: EngineName, address: Address, folder: Path, failure_file: str) -> Path:
    """Write the SQL, and a script that runs it and leaves any complaint in `failure_file`.

    The script writes to `folder`, and takes the password from its environment.
    """
    if plan.assumed_database not in (None, address.database):
        raise MigrationError(
            f"the migrations make tables both in {plan.assumed_database} and in the database that they start in, "
            f"{address.database}; give that one the same name, or register each database's SQL by itself"
        )
    client = _CLIENTS[engine]
    folder.mkdir(parents=True, exist_ok=True)
    database = plan.database or address.database
    lines = [
        f'PATH="$PATH:{":".join(["/usr/bin", "/bin", *client.folders])}"',
        f"cd {shlex.quote(str(folder.absolute()))} || exit",
        f"client=$({' || '.join(f'command -v {program}' for program in client.programs)})",
        f"[ -n \"$client\" ] || {{ echo 'There is no {client.programs[0]} in this image.' >&2; exit 127; }}",
        f"failure_file={shlex.quote(failure_file)} complaints={shlex.quote(client.complaint_lines)}",
        *(f"export {name}={shlex.quote(value)}" for name, value in client.variables(address).items()),
        client.shell(address),
        _MIGRATE,
    ]
    if plan.needed_databases:
        lines.append(f"database={shlex.quote(address.database)}")
        lines.append(_write_step(create_databases(plan.needed_databases, engine), client, folder / "0.sql"))
    lines.append(f"database={shlex.quote(database)}")
    for number, step in enumerate(plan.steps, 1):
        sql = step.sql.replace(preprocess.DATABASE, database).replace(preprocess.USER, address.user)
        if sql.strip():
            filled = step if sql == step.sql else replace(step, sql=sql)
            lines.append(_write_step(filled, client, folder / f"{number}.sql"))
    script = folder / "migrate.sh"
    script.write_bytes("\n".join([*lines, ""]).encode(errors="replace"))
    return script


def read_failure(engine: EngineName, exit_code: int, message: str) -> MigrationError | None:
    """What the script left in its failure file. None if the SQL is not at fault."""
    heading = _HEADING.search(message)
    complaint = _CLIENTS[engine].read_complaint(exit_code, message[heading.end() :]) if heading else None
    if not heading or not complaint:
        return None
    text, line = complaint
    return MigrationError(with_advice(" ".join(text.split())), heading["file"], line and line - int(heading["added"]))


def _write_step(step: Step, client: Client, file: Path) -> str:
    given = client.prepare(step)
    file.write_bytes(given.text.encode())
    transaction = "transaction" if step.transaction else "-"
    secret = "secret" if _SETS_PASSWORD.search(step.sql) else "-"
    name = step.file.replace("\n", " ")
    return shlex.join(["migrate", name, file.name, transaction, secret, *map(str, given.added_lines)])
