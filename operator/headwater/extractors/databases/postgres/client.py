"""psql, the client that runs PostgreSQL's migrations."""

import re

from headwater.extractors.databases.adapter import Address
from headwater.extractors.databases.migrations.client import Client, ClientInput
from headwater.extractors.databases.migrations.script import Step
from headwater.extractors.databases.postgres.tls import tls_settings

_SCRIPT_FAILED = 3
# Not allowed in one; uses a new enum value; commits in a procedure; has pending triggers; takes too many locks.
_NEEDS_NO_TRANSACTION = "25001|55P04|2D000|55006|53200"
_ERROR = re.compile(
    r"^psql:(?P<file>\w+)\.sql:(?P<line>\d+): (?:(?!WARNING|NOTICE|INFO)\w+: +(?P<code>[0-9A-Z]{5})|error): +"
    r"(?P<message>.*(?:\n(?:DETAIL|HINT): .*)*)",
    re.MULTILINE,
)
_UNAVAILABLE = ("08", "53100", "53300", "57P", "58030")

_EXTENSION_OBJECTS = {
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
_ADVICE = {
    r'extension "(?P<name>[^"]+)" is not available|extension control file "[^"]*/(?P<file>[^"/]+)\.control"': (
        "Use a proxy whose image has the extension {name}."
    ),
    r'role "(?P<name>[^"]+)" does not exist': "If production has it, add {name} to bootstrap.roles (--bootstrap-role).",
    r'schema "(?P<name>[^"]+)" does not exist': (
        "If production has it, create {name} in bootstrap.sql (--bootstrap-sql)."
    ),
    r'syntax error at or near ":"': "If that is a variable such as :name, set the placeholder name (--placeholder).",
    **{
        rf'(?:function|type|operator class) "?(?:\w+\.)?(?:{names})(?:\[\])?(?:"|\(.*?\)) does not exist': (
            f"If production has that extension, add {extension} to bootstrap.extensions (--bootstrap-extension)."
        )
        for extension, names in _EXTENSION_OBJECTS.items()
    },
}


class Psql(Client):
    programs = ("psql",)
    address_variables = {"PGHOST": "{host}", "PGPORT": "{port}", "PGDATABASE": "{database}", "PGUSER": "{user}"}
    password_variable = "PGPASSWORD"
    error_lines = "^(psql:|DETAIL:|HINT:)"
    advice = _ADVICE

    def tls_variables(self, address: Address) -> dict[str, str]:
        return {f"PG{keyword.replace('_', '').upper()}": value for keyword, value in tls_settings(address).items()}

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

    def prepare(self, step: Step) -> ClientInput:
        # In a slice such as a[1:PORT], psql would put in a variable of its own.
        slices = step.find(r"(?<!:):(?=(?-i:[A-Z_]+)\s*\])") if "\\set" not in step.code else ()
        edits = [(found.span(), ": ") for found in slices]
        code = step.code.rstrip()
        if not code.endswith(";") and "\\" not in code.rpartition("\n")[2]:
            edits.append(((len(code), len(code)), ";"))
        return ClientInput(f"{step.edited(edits).sql}\n")

    def parse_error(self, exit_code: int, output: str) -> tuple[str, int] | None:
        errors = list(_ERROR.finditer(output))
        if exit_code != _SCRIPT_FAILED or not errors:
            return None
        # Of two attempts, the one that got further has the real fault.
        error = max(reversed(errors), key=lambda found: (found["file"] == "commit", int(found["line"])))
        if (error["code"] or "").startswith(_UNAVAILABLE):
            return None
        return error["message"], int(error["line"]) if error["file"].isdigit() else 0


CLIENTS = {"postgres": Psql()}
