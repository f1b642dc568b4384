"""What the runner needs to know of an engine's own client.

PostgreSQL's client.

The clients of MySQL and MariaDB.

SQL Server's client. Written from Microsoft's documentation; it has not been run against a server.
"""

import re
import shlex
from abc import ABC, abstractmethod
from dataclasses import dataclass

from headwater.extractors.databases.adapter import Address
from headwater.extractors.databases.migrations.script import Span, Step

_SCRIPT_FAILED = 3
# Not allowed in one; uses a new enum value; commits in a procedure; has pending triggers; takes too many locks.
_NEEDS_NO_TRANSACTION = "25001|55P04|2D000|55006|53200"
_PSQL_ERROR = re.compile(
    r"^psql:(?P<file>\w+)\.sql:(?P<line>\d+): (?:(?!WARNING|NOTICE|INFO)\w+: +(?P<code>[0-9A-Z]{5})|error): +"
    r"(?P<message>.*(?:\n(?:DETAIL|HINT): .*)*)",
    re.MULTILINE,
)
_POSTGRES_UNAVAILABLE = ("08", "53100", "53300", "57P", "58030")

_OPTIONS = (
    "--no-defaults",
    "--protocol=TCP",  # Else "localhost" means a socket, and so perhaps another server.
    "--batch",
    "--binary-mode",  # Turns off the client's own commands, except DELIMITER.
    "--skip-comments",
    "--skip-reconnect",
    "--local-infile=0",
    "--default-character-set=utf8mb4",
    "--max-allowed-packet=1G",
    # A throw-away server signs its own certificate. Each client knows one of these two.
    "--loose-skip-ssl-verify-server-cert",
    "--loose-get-server-public-key",
)
_DELIMITER = "$headwater$"
_CREATE_ROUTINE = r"CREATE\s+(?:OR\s+REPLACE\s+)?(?:AGGREGATE\s+)?(?:PROCEDURE|FUNCTION|TRIGGER|EVENT)"
_ROUTINE = rf"(?:\A|(?<=;))\s*+(?P<start>{_CREATE_ROUTINE}|BEGIN\s+NOT\s+ATOMIC)\b"
_END = re.compile(r"\bEND\b[\w\s`]*(?:;|\Z)", re.IGNORECASE)
_MYSQL_ERROR = re.compile(
    r"^ERROR(?: (?P<code>\d+))?(?: \(\w+\))? at line (?P<line>\d+): (?P<message>.*)", re.MULTILINE
)
_MYSQL_UNAVAILABLE = {1021, 1040, 1053, 1317, 1927, *range(2000, 3000)}

_BATCH = "Batch after line"
_SQLCMD_ERROR = re.compile(
    r"^Msg \d+, Level (?P<level>1[1-9]|2\d), State \d+(?P<place>.*?)(?:, Line (?P<line>\d+))?\n(?P<message>.*)",
    re.MULTILINE,
)
_HIGHEST_USER_LEVEL = 16


@dataclass(frozen=True)
class Input:
    """What the client is given for one step."""

    text: str
    added_lines: tuple[int, ...] = ()
    """The lines of the text that the user's file does not have."""


class Client(ABC):
    programs: tuple[str, ...]
    """In order of preference."""
    folders: tuple[str, ...] = ()
    """Where it may be, beside the PATH."""
    password_variable: str
    complaint_lines: str
    """A pattern for grep -E. The other lines of the output may quote the SQL, and are never shown."""

    @abstractmethod
    def variables(self, address: Address) -> dict[str, str]:
        """The engine's usual ones, but for the password."""

    @abstractmethod
    def shell(self, address: Address) -> str:
        """Defines `apply FILE TRANSACTION`, which runs $client on $database and leaves its complaints in ./output."""

    @abstractmethod
    def prepare(self, step: Step) -> Input: ...

    @abstractmethod
    def read_complaint(self, exit_code: int, output: str) -> tuple[str, int] | None:
        """The message and the line, or 0 for none. None if the SQL is not at fault."""


class Psql(Client):
    programs = ("psql",)
    password_variable = "PGPASSWORD"
    complaint_lines = "^(psql:|DETAIL:|HINT:)"

    def variables(self, address: Address) -> dict[str, str]:
        return {
            "PGHOST": address.host,
            "PGPORT": str(address.port),
            "PGDATABASE": address.database,
            "PGUSER": address.user,
        }

    def shell(self, address: Address) -> str:
        """Tools wrap a file in a transaction, and people run the exceptions by hand. The server tells which is which.

        The closing COMMIT also keeps a file whose own BEGIN is never closed. PGSERVICE and PGHOSTADDR win over PGHOST.
        """
        return f"""
unset PGSERVICE PGHOSTADDR
export PGCLIENTENCODING=UTF8 PGOPTIONS='-c client_min_messages=error'
echo 'BEGIN;' > begin.sql
echo 'COMMIT;' > commit.sql
session() {{
  PGDATABASE=$database "$client" --no-psqlrc --no-password --quiet --set=ON_ERROR_STOP=1 --set=VERBOSITY=verbose \\
    "$@" --file=commit.sql < /dev/null > /dev/null 2>> output
}}
apply() {{
  if [ "$2" = transaction ]; then
    session --file=begin.sql --file="$1" && return
    code=$?
    grep -qE '^psql:[^ ]* [^ ]+ +({_NEEDS_NO_TRANSACTION}):' output || return $code
  fi
  session --file="$1"
}}"""

    def prepare(self, step: Step) -> Input:
        # In a slice such as a[1:PORT], psql would put in a variable of its own.
        slices = step.find(r"(?<!:):(?=(?-i:[A-Z_]+)\s*\])") if "\\set" not in step.code else ()
        return Input(step.edited((found.span(), ": ") for found in slices).sql)

    def read_complaint(self, exit_code: int, output: str) -> tuple[str, int] | None:
        errors = list(_PSQL_ERROR.finditer(output))
        if exit_code != _SCRIPT_FAILED or not errors:
            return None
        # Of two attempts, the one that got further has the real fault.
        error = max(reversed(errors), key=lambda each: (each["file"] == "commit", int(each["line"])))
        if (error["code"] or "").startswith(_POSTGRES_UNAVAILABLE):
            return None
        return error["message"], int(error["line"]) if error["file"].isdigit() else 0


class Mysql(Client):
    password_variable = "MYSQL_PWD"
    complaint_lines = "^ERROR"

    def __init__(self, *programs: str) -> None:
        self.programs = programs

    def variables(self, address: Address) -> dict[str, str]:
        return {
            "MYSQL_HOST": address.host,
            "MYSQL_TCP_PORT": str(address.port),
            "MYSQL_DATABASE": address.database,
            "MYSQL_USER": address.user,
        }

    def shell(self, address: Address) -> str:
        """There is no transaction to add, since DDL commits. MySQL reads ~/.mylogin.cnf in spite of --no-defaults."""
        options = [*_OPTIONS, f"--host={address.host}", f"--port={address.port}", f"--user={address.user}"]
        return f"""
export MYSQL_TEST_LOGIN_FILE=./no-login-file
apply() {{
  "$client" {shlex.join(options)} --database="$database" < "$1" > /dev/null 2> output && return
  code=$?
  line=$(sed -n 's/^ERROR[^:]* at line \\([0-9]*\\):.*/\\1/p' output | head -n 1)
  return $code
}}"""

    def prepare(self, step: Step) -> Input:
        delimiters = _delimiters(step)
        edits: list[tuple[Span, str]] = []
        added: list[int] = []
        for start, end in [] if delimiters else _routines(step):
            for position, text in ((start, f"\nDELIMITER {_DELIMITER}\n"), (end, f" {_DELIMITER}\nDELIMITER ;\n")):
                line = step.line_at(position) + len(added)
                edits.append(((position, position), text))
                added += [line + 1, line + 2]
        last = delimiters[-1] if delimiters else ";"
        return Input(f"{step.edited(edits).sql}\n{last}\nCOMMIT{last}\n", tuple(added))

    def read_complaint(self, exit_code: int, output: str) -> tuple[str, int] | None:
        error = _MYSQL_ERROR.search(output)
        if not error or int(error["code"] or 0) in _MYSQL_UNAVAILABLE:
            return None
        # That line counts from the start of the statement.
        return re.sub(r" at line \d+$", "", error["message"]), int(error["line"])


def _delimiters(step: Step) -> list[str]:
    """The file's own. In the middle of a statement, the word is a column's name."""
    delimiters, position = [";"], 0
    for found in step.find(r"^[ \t]*DELIMITER[ \t]+(\S+)"):
        before = step.code[position : found.start()].rstrip()
        if not before or before.endswith(delimiters[-1]):
            delimiters.append(found[1])
            position = found.end()
    return delimiters[1:]


def _routines(step: Step) -> list[Span]:
    """Tools send a file whole, so its routines have no DELIMITER, and the client would cut them at each semicolon.

    Each span runs to the last END before the next routine. If that takes in other statements, the server parts them.
    """
    starts = [found.start("start") for found in step.find(_ROUTINE)]
    spans = []
    for start, limit in zip(starts, [*starts, len(step.sql)][1:], strict=True):
        if ends := list(_END.finditer(step.code, start, limit)):
            spans.append((start, ends[-1].start() + len(ends[-1][0].rstrip())))
    return spans


class Sqlcmd(Client):
    programs = ("sqlcmd",)
    folders = ("/opt/mssql-tools18/bin", "/opt/mssql-tools/bin")
    password_variable = "SQLCMDPASSWORD"
    complaint_lines = "."

    def variables(self, address: Address) -> dict[str, str]:
        return {
            "SQLCMDSERVER": f"tcp:{address.host},{address.port}",
            "SQLCMDDBNAME": address.database,
            "SQLCMDUSER": address.user,
        }

    def shell(self, address: Address) -> str:
        """-C trusts the server's own certificate, -b stops at an error, -I quotes names as drivers do.

        -x leaves $(text) alone, in a file that sets no variables.
        """
        return f"""
unset SQLCMDINI SQLCMDERRORLEVEL
apply() {{
  literal=-x
  grep -qi '^ *:setvar' "$1" && literal=
  "$client" -S "$SQLCMDSERVER" -U "$SQLCMDUSER" -d "$database" -C -b -I $literal -i "$1" \\
    < /dev/null > all 2>&1 && return
  code=$?
  {{ grep '^{_BATCH}' all | tail -n 1; sed -n '/^Msg [0-9]/{{N;p;}}; /^Sqlcmd:/p' all | head -n 6; }} > output
  return $code
}}"""

    def prepare(self, step: Step) -> Input:
        """The server counts lines from the start of a batch, so each batch is announced by one of our own."""
        edits, line, position = [], 1, 0
        for found in step.find(r"^[ \t]*GO(?:[ \t]+\d+)?[ \t]*$"):
            line += step.sql.count("\n", position, found.start())
            position = found.start()
            edits.append((found.span(), f"{found[0].strip()}\nPRINT '{_BATCH} {line}'\nGO"))
        return Input(f"{step.edited(edits).sql}\nGO\nWHILE @@TRANCOUNT > 0 COMMIT\nGO\n")

    def read_complaint(self, exit_code: int, output: str) -> tuple[str, int] | None:
        batch = re.search(rf"^{_BATCH} (\d+)", output, re.MULTILINE)
        before = int(batch[1]) if batch else 0
        if own := re.search(r"^Sqlcmd: Error: (Syntax error.*|.*scripting variable.*)", output, re.MULTILINE):
            return own[1], 0
        error = _SQLCMD_ERROR.search(output)
        if not error or int(error["level"]) > _HIGHEST_USER_LEVEL or "Login failed" in output:
            return None
        # Inside a procedure the line is the procedure's, so only the batch is known.
        return error["message"], before + (1 if "Procedure" in error["place"] else int(error["line"] or 1))
