"""mysql and mariadb, the clients that run those servers' migrations."""

import re
import shlex

from headwater.extractors.databases.adapter import Address
from headwater.extractors.databases.migrations.client import Client, ClientInput
from headwater.extractors.databases.migrations.script import Edit, Span, Step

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
)
# Each client knows one of a pair. A throw-away server signs its own certificate.
_UNVERIFIED = ("--loose-skip-ssl-verify-server-cert", "--loose-get-server-public-key")
_VERIFIED = ("--loose-ssl-verify-server-cert", "--loose-ssl-mode=VERIFY_IDENTITY")
_DELIMITER = "$headwater$"
_CREATE_ROUTINE = r"CREATE\s+(?:OR\s+REPLACE\s+)?(?:AGGREGATE\s+)?(?:PROCEDURE|FUNCTION|TRIGGER|EVENT)"
_ROUTINE = rf"(?:\A|(?<=;))\s*+(?P<start>{_CREATE_ROUTINE}|BEGIN\s+NOT\s+ATOMIC)\b"
_END = re.compile(r"\bEND\b[\w\s`]*(?:;|\Z)", re.IGNORECASE)
_ERROR = re.compile(r"^ERROR(?: (?P<code>\d+))?(?: \(\w+\))? at line (?P<line>\d+): (?P<message>.*)", re.MULTILINE)
# Outside a routine, this is the only way for a script to fail with a message of its own.
_HALTED = re.compile(r"^Variable 'sql_mode' can't be set to the value of '(precondition .*)'$")
_UNAVAILABLE = {1021, 1040, 1053, 1317, 1927, *range(2000, 3000)}
_ADVICE = {
    r"Unknown collation: 'utf8mb4_(?:0900|uca1400)": (
        "MySQL has the 0900 collations and MariaDB the uca1400 ones; use production's server and version as the proxy."
    )
}


class Mysql(Client):
    address_variables = {
        "MYSQL_HOST": "{host}",
        "MYSQL_TCP_PORT": "{port}",
        "MYSQL_DATABASE": "{database}",
        "MYSQL_USER": "{user}",
    }
    password_variable = "MYSQL_PWD"
    error_lines = "^ERROR"
    advice = _ADVICE

    def __init__(self, *programs: str) -> None:
        self.programs = programs

    def shell(self, address: Address) -> str:
        """There is no transaction to add, since DDL commits. MySQL reads ~/.mylogin.cnf in spite of --no-defaults."""
        tls = [*_VERIFIED, f"--ssl-ca={address.login.authorities or ''}"] if address.needs_verified_tls else _UNVERIFIED
        options = [*_OPTIONS, *tls, f"--host={address.host}", f"--port={address.port}", f"--user={address.user}"]
        return f"""
export MYSQL_TEST_LOGIN_FILE=./no-login-file
apply() {{
  "$client" {shlex.join(options)} --database="$database" < "$1" > /dev/null 2> output && return
  code=$?
  line=$(sed -n 's/^ERROR[^:]* at line \\([0-9]*\\):.*/\\1/p' output | head -n 1)
  return $code
}}"""

    def prepare(self, step: Step) -> ClientInput:
        delimiters = _delimiters(step)
        edits: list[Edit] = []
        added: list[int] = []
        for start, end in [] if delimiters else _routines(step):
            for position, text in ((start, f"\nDELIMITER {_DELIMITER}\n"), (end, f" {_DELIMITER}\nDELIMITER ;\n")):
                line = step.line_at(position) + len(added)
                edits.append(((position, position), text))
                added += [line + 1, line + 2]
        last = delimiters[-1] if delimiters else ";"
        return ClientInput(f"{step.edited(edits).sql}\n{last}\nCOMMIT{last}\nDELIMITER ;\n", tuple(added))

    def parse_error(self, exit_code: int, output: str) -> tuple[str, int] | None:
        error = _ERROR.search(output)
        if not error or int(error["code"] or 0) in _UNAVAILABLE:
            return None
        # That line counts from the start of the statement.
        message = re.sub(r" at line \d+$", "", error["message"])
        return _HALTED.sub(r"\1", message), int(error["line"])


def _delimiters(step: Step) -> list[str]:
    """The delimiters that the file sets. In the middle of a statement, the word is a column's name."""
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


# Each can stand in for the other.
CLIENTS = {"mysql": Mysql("mysql", "mariadb"), "mariadb": Mysql("mariadb", "mysql")}
