"""sqlcmd, SQL Server's client. Written from Microsoft's documentation; it has not been run against a server."""

import re

from headwater.extractors.databases.adapter import Address
from headwater.extractors.databases.migrations.client import Client, ClientInput
from headwater.extractors.databases.migrations.script import Step

_BATCH = "Batch after line"
_ERROR = re.compile(
    r"^Msg \d+, Level (?P<level>1[1-9]|2\d), State \d+(?P<place>.*?)(?:, Line (?P<line>\d+))?\n(?P<message>.*)",
    re.MULTILINE,
)
_HIGHEST_USER_LEVEL = 16


class Sqlcmd(Client):
    programs = ("sqlcmd",)
    folders = ("/opt/mssql-tools18/bin", "/opt/mssql-tools/bin")
    address_variables = {"SQLCMDSERVER": "tcp:{host},{port}", "SQLCMDDBNAME": "{database}", "SQLCMDUSER": "{user}"}
    password_variable = "SQLCMDPASSWORD"
    error_lines = "."

    def tls_variables(self, address: Address) -> dict[str, str]:
        return {"SSL_CERT_FILE": address.login.ca_file} if address.login.ca_file else {}

    def shell(self, address: Address) -> str:
        """-N demands verified TLS, and -C trusts the server's own certificate.

        -b stops at an error, -I quotes names as drivers do, and -x leaves $(text) alone in a file without variables.
        """
        tls = "-N" if address.needs_verified_tls else "-C"
        return f"""
unset SQLCMDINI SQLCMDERRORLEVEL
apply() {{
  literal=-x
  grep -qi '^ *:setvar' "$1" && literal=
  "$client" -S "$SQLCMDSERVER" -U "$SQLCMDUSER" -d "$database" {tls} -b -I $literal -i "$1" \\
    < /dev/null > all 2>&1 && return
  code=$?
  {{ grep '^{_BATCH}' all | tail -n 1; sed -n '/^Msg [0-9]/{{N;p;}}; /^Sqlcmd:/p' all | head -n 6; }} > output
  return $code
}}"""

    def prepare(self, step: Step) -> ClientInput:
        """The server counts lines from the start of a batch, so each batch is announced by one of our own."""
        edits, line, position = [], step.first_line, 0
        for found in step.find(r"^[ \t]*GO(?:[ \t]+\d+)?[ \t]*$"):
            line += step.sql.count("\n", position, found.start())
            position = found.start()
            edits.append((found.span(), f"{found[0].strip()}\nPRINT '{_BATCH} {line}'\nGO"))
        start = f"PRINT '{_BATCH} {step.first_line - 1}'\nGO\n" if step.first_line > 1 else ""
        return ClientInput(f"{start}{step.edited(edits).sql}\nGO\nWHILE @@TRANCOUNT > 0 COMMIT\nGO\n")

    def parse_error(self, exit_code: int, output: str) -> tuple[str, int] | None:
        batch = re.search(rf"^{_BATCH} (\d+)", output, re.MULTILINE)
        before = int(batch[1]) if batch else 0
        if own := re.search(r"^Sqlcmd: Error: (Syntax error.*|.*scripting variable.*)", output, re.MULTILINE):
            return own[1], 0
        error = _ERROR.search(output)
        if not error or int(error["level"]) > _HIGHEST_USER_LEVEL or "Login failed" in output:
            return None
        # Inside a procedure the line is the procedure's, so only the batch is known.
        return error["message"], before + (1 if "Procedure" in error["place"] else int(error["line"] or 1))


CLIENTS = {"mssql": Sqlcmd()}
