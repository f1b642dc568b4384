"""PostgreSQL's migration scripts: psql's commands and variables, pg_dump's output, and schemas that a tool creates."""

import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import replace

from headwater.extractors.databases.migrations import script
from headwater.extractors.databases.migrations.bootstrap import missing_role_steps
from headwater.extractors.databases.migrations.dialect import INCLUDES_A_FILE, RUNS_A_PROGRAM, MigrationDialect, Setting
from headwater.extractors.databases.migrations.script import NAME, Edit, Step, first_schema, lexer, quoted
from headwater.extractors.databases.migrations.target_database import DatabaseEvent, create_drop_events, table_events

_NOT_CODE = rf"""
    (?P<comment>--[^\n]*) | (?P<nested>/\*) | (?P<name>{script.DOUBLE_QUOTED})
  | (?P<string>(?<=\bE){script.ESCAPED_STRING} | {script.PLAIN_STRING} | (?<!\w)(?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag))
  | (?:\\copy\b[^\n]*?)?\bFROM\s+stdin\b[^\n]*\n(?P<rows>.*?^\\\.$) | \\[^\n]*
"""
_PSQL_VARIABLE = re.compile(r"""(?:(?<![:\w])|(?<=::)):(?P<quote>['"]?)(?P<name>[A-Za-z_]\w*)(?P=quote)""")

_NOT_PORTABLE = (
    # Older clients do not know the first, nor older servers the second.
    r"^\\(?:un)?restrict\b.*",
    r"^SET transaction_timeout = 0;",
    r"^SET default_with_oids = true;",
)
_FIRST_OBJECT = re.compile(r"^-- (?:Name: .*; Type: |TOC entry )", re.MULTILINE)

_KIND = r"(?:UNLOGGED\s+|MATERIALIZED\s+)?(?:TABLE|VIEW|TYPE|SEQUENCE|FUNCTION)"
_FILLS_SCHEMA = rf"\bCREATE\s+(?:OR\s+REPLACE\s+)?{_KIND}\s+(?:IF\s+NOT\s+EXISTS\s+)?(?P<schema>{NAME})\."
# Also in a string, which a DO block is. There the name may be put together as it runs.
_CREATES_SCHEMA = re.compile(
    r"""\b(?:CREATE\s+SCHEMA(?:\s+IF\s+NOT\s+EXISTS)?(?:\s+AUTHORIZATION)?|SCHEMA\s+\S+\s+RENAME\s+TO)"""
    r"""\s+(?:"([^"%']+)"|(\w[\w$]*+)(?![%'])|)""",
    re.IGNORECASE,
)
_ALWAYS_THERE = re.compile(r"public|information_schema|pg_.*")

_SETS = (
    rf"(?:\A|;)\s*(?P<stored>ALTER\s+(?:DATABASE|ROLE|USER)\s+{NAME}\s+(?:IN\s+DATABASE\s+{NAME}\s+)?)?"
    r"(?P<verb>SET|RESET)\s+(?:SESSION\s+(?!AUTH))?(?:search_path|SCHEMA|ALL|(?P<role>ROLE|SESSION\s+AUTHORIZATION))\b"
    r"\s*(?:TO\b|=)?(?P<value>[^;]*)"
)
_SET_CONFIG = re.compile(
    r"\bset_config\s*\(\s*'search_path'\s*,\s*(?P<value>[^;]{1,500}?)\s*,\s*false\s*\)", re.IGNORECASE
)
# A dump leaves the search path empty. A file that relied on one could not have run after it in the same session.
_AS_IF_UNSET = re.compile(r"|''|DEFAULT|NONE", re.IGNORECASE)


class PostgresDialect(MigrationDialect):
    not_code = lexer(_NOT_CODE)
    labels = ({"postgres", "postgresql", "pgsql", "pg"},)
    refused_commands = {
        r"(?P<at>\\(?:ir?|include|include_relative)\s)": INCLUDES_A_FILE,
        r"(?P<at>\\(?:!|copy\b.*\bprogram\s+'|(?:[ogw]|gx|out|write)\s.*\||\w.*`))": RUNS_A_PROGRAM,
    }
    ignores_errors = r"\\(?:un)?set[ \t]+(?:ON_ERROR_STOP|VERBOSITY)\b.*"
    system_databases = {"postgres", "template1"}
    switch_reconnects = True

    def database_events(self, step: Step) -> Iterator[DatabaseEvent]:
        yield from table_events(step)
        for found in step.find(r"\\c(?:onnect)?(?![\w])(.*)"):
            if target := _connect_target(step, found):
                yield DatabaseEvent("switch", found.span(), target)
        yield from (event for event, _ in create_drop_events(step))

    def create_database(self, name: str) -> str:
        return _unless_listed(f"CREATE DATABASE {self.quote(name)}", name, "datname FROM pg_database")

    def create_role(self, name: str) -> str:
        return _unless_listed(f"CREATE ROLE {self.quote(name)}", name, "rolname FROM pg_roles")

    def create_schema(self, name: str) -> str:
        return f"CREATE SCHEMA IF NOT EXISTS {self.quote(name)};"

    def use_schema(self, name: str) -> str:
        path = f"{quoted(self.quote(name) + ', ')} || current_setting('search_path')"
        return f"SELECT set_config('search_path', {path}, false);"

    def lasting_settings(self, step: Step) -> Iterator[Setting]:
        def setting(position: int, name: str, value: str) -> Setting:
            return Setting(position, name, None if _AS_IF_UNSET.fullmatch(value) else value)

        for found in step.find(_SETS):
            name = "role" if found["role"] else "default search_path" if found["stored"] else "search_path"
            value = step.without_comments[slice(*found.span("value"))].strip()
            yield setting(found.start("verb"), name, value)
        for found in _SET_CONFIG.finditer(step.without_comments):
            if step.kind_at(found.start()) == "code" or _is_in_do_block(step, found.start()):
                yield setting(found.start(), "search_path", found["value"])

    def create_extension(self, name: str) -> str:
        return f"CREATE EXTENSION IF NOT EXISTS {self.quote(name)} CASCADE;"

    def prerequisites(self, steps: list[Step]) -> tuple[list[Step], list[str]]:
        """A tool creates schemas from its own settings. Each gets a note, since a mistyped name would be made too."""
        made = _missing_schemas(steps)
        sql = "\n".join(map(self.create_schema, made))
        creation = [Step("the schemas that the migrations fill", sql, self)] if sql else []
        notes = [f"Made the schema {name}, which {file} uses and no migration creates" for name, file in made.items()]
        return [*missing_role_steps(steps, self, self.create_role), *creation], notes

    def client_variables(self, step: Step, values: Mapping[str, str]) -> Iterator[Edit]:
        for found in _PSQL_VARIABLE.finditer(step.sql):
            value, quote = values.get(found["name"]), found["quote"]
            # In a string, :"name" is more likely JSON.
            if value is not None and not (quote and step.kind_at(found.start()) != "code"):
                yield found.span(), quoted(value, quote) if quote else value

    def make_portable(self, step: Step, *, is_dump: bool) -> Step:
        step = step.blanked(found.span() for found in step.find("|".join(_NOT_PORTABLE)))
        if not _FIRST_OBJECT.search(step.sql):
            return step
        # Every database has the schema public, and the bootstrap may have made others.
        schemas = step.find(r"^CREATE SCHEMA (?!IF NOT EXISTS)")
        step = step.edited((found.span(), "CREATE SCHEMA IF NOT EXISTS ") for found in schemas)
        return _without_clean(replace(step, transaction=False)) if is_dump else step


DIALECT = PostgresDialect


def _unless_listed(statement: str, name: str, listing: str) -> str:
    return f"SELECT {quoted(statement)} WHERE {quoted(name)} NOT IN (SELECT {listing}) \\gexec"


def _is_in_do_block(step: Step, position: int) -> bool:
    return step.code[step.code.rfind(";", 0, position) + 1 : position].lstrip()[:2].upper() == "DO"


def _missing_schemas(steps: list[Step]) -> dict[str, str]:
    """The schemas that migrations fill and never create, each with the first file that uses it."""
    created = {"".join(found).lower() for step in steps for found in _CREATES_SCHEMA.findall(step.without_comments)}
    if "" in created:
        return {}
    first_use: dict[str, str] = {}
    for step in steps:
        # A schema that a dump fills and does not create is an extension's, which wants to make it itself.
        if _FIRST_OBJECT.search(step.sql):
            continue
        # With one schema on the search path, no table could be made without it.
        paths = (found.value or "" for found in step.dialect.lasting_settings(step) if found.name == "search_path")
        only = [first_schema(path) for path in paths if "," not in path]
        for name in filter(None, [*only, *(step.name_at(found.span("schema")) for found in step.find(_FILLS_SCHEMA))]):
            if name.lower() not in created and not _ALWAYS_THERE.fullmatch(name) and "${" not in name:
                first_use.setdefault(name, step.file)
    return first_use


def _without_clean(step: Step) -> Step:
    """What pg_dump --clean drops before its first object is not there in an empty database."""
    first = _FIRST_OBJECT.search(step.sql)
    if not first or "PostgreSQL database dump" not in step.sql[: first.start()]:
        return step
    drops = step.find(r"^(?:DROP|ALTER|CREATE OR REPLACE VIEW)\b[^;]*;")
    return step.blanked(found.span() for found in drops if found.end() < first.start())


def _connect_target(step: Step, found: re.Match[str]) -> str | None:
    try:
        words = [word for word in shlex.split(found[1].rstrip("; ")) if not word.startswith("-reuse-previous")]
    except ValueError:
        raise step.error("has a \\connect whose quotes are not closed", found.start()) from None
    target, *others = words or ["-"]
    if only_name := re.fullmatch(r"dbname='((?:[^'\\]|\\.)*)'|dbname=(\S+)", target):
        target = re.sub(r"\\(.)", r"\1", only_name[1] or only_name[2] or "-")
    elif re.search(r"=|://|^:", target):
        others = ["-", target]
    if set(others[1:]) - {"-"}:
        raise step.error("may connect to another server; give \\connect only a database's name", found.start())
    return None if target == "-" else target
