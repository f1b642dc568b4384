"""Fills in Flyway's placeholders, goose's and psql's variables, and a template's plain values.

The comments by which tools keep both directions in one file, end a statement, or ask for no transaction.

Takes out what ties a dump to the server that it came from. Migrations often begin with a pasted one.

Finds the database that a script creates or switches to.

The runner makes that database if it is missing, and runs every file in it. The script's own CREATE DATABASE and DROP
DATABASE are left out: they would fail on the proxy's database, undo the bootstrap, or ask for production's locale
and paths.
"""

import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from headwater.extractors.databases.migrations.formats import base
from headwater.extractors.databases.migrations.script import NAME, Span, Step, blank
from headwater.model.platforms import platform_of

DATABASE = "${flyway:database}"
USER = "${flyway:user}"
"""These two stay in a plan, which does not know where it will run."""

_PLACEHOLDER = re.compile(r"\$\{(?P<name>[\w.:-]+)\}")
_VARIABLE = re.compile(
    r"\$\{(?P<name>\w+)(?::?-(?P<default>[^}]*)|:?\?[^}]*)?\}|(?<!\$)\$(?P<bare>[A-Za-z_]\w*+)(?!\$)"
)
_ENVSUB = re.compile(
    r"^--\s*\+goose\s+ENVSUB\s+ON\b.*?(?:^--\s*\+goose\s+ENVSUB\s+OFF|\Z)", re.IGNORECASE | re.MULTILINE | re.DOTALL
)
_TEMPLATE_VALUE = re.compile(
    r"""\{\{-?\s*(?:index\s+[.\w]+\s+"(?P<key>\w+)"|\.?(?!(?:end|else)\b)(?P<name>[A-Za-z_][\w.]*))\s*-?\}\}"""
)
_PSQL_VARIABLE = re.compile(r"""(?:(?<![:\w])|(?<=::)):(?P<quote>['"]?)(?P<name>[A-Za-z_]\w*)(?P=quote)""")

_DRIZZLE_BREAK = re.compile(r"--> statement-breakpoint[ \t]*$", re.MULTILINE)

_ACCOUNT_PART = rf"(?:{NAME}|'_*'|[\w.%]+)"
_POSTGRES_ONLY_THERE = (
    # Older clients do not know the first, nor older servers the second.
    r"^\\(?:un)?restrict\b.*",
    r"^SET transaction_timeout = 0;",
    r"^SET default_with_oids = true;",
)
_MYSQL_ONLY_THERE = (
    rf"\bDEFINER\s*=\s*(?:CURRENT_USER(?:\(\))?|{_ACCOUNT_PART}(?:@{_ACCOUNT_PART})?)"
    r"(?=\s+(?:SQL|VIEW|TRIGGER|PROCEDURE|FUNCTION|EVENT|AGGREGATE)\b)",
    r"^SET\s+(?:@@GLOBAL\.GTID_PURGED|GLOBAL\s+gtid_slave_pos)\b[^;]*;",
    r"^CHANGE\s+(?:MASTER|REPLICATION\s+SOURCE)\s+TO\b[^;]*;",
)
_SANDBOX = re.compile(r"/\*M?!999999\\- enable the sandbox mode \*/")
_GONE_MODE = re.compile(r",NO_AUTO_CREATE_USER\b|\bNO_AUTO_CREATE_USER\b,?", re.IGNORECASE)
_FIRST_OBJECT = re.compile(r"^-- (?:Name: .*; Type: |TOC entry )", re.MULTILINE)

_SYSTEM = {"postgres": {"postgres", "template1"}, "mssql": {"master", "msdb", "tempdb"}}
_MYSQL_SYSTEM = {"mysql", "sys", "information_schema"}
_IF = r"(?:IF\s+(?:NOT\s+)?EXISTS\s+)?"
_KIND = r"(?:UNLOGGED\s+|MATERIALIZED\s+)?(?:TABLE|VIEW)"
_TABLE = rf"\bCREATE\s+(?:OR\s+REPLACE\s+)?{_KIND}\s+{_IF}(?!#|ON\b|TO\b)(?P<name>{NAME}(?=\.))?"
_USE = rf"(?:^|(?<=;))[ \t]*(?P<all>USE(?:\s+|(?=[`\[]))(?!(?:INDEX|KEY|HINT|PLAN)\b)(?P<name>{NAME}))"
_SEVERAL = "and only one is read; keep each database's SQL in files of its own, and register each"


def fill_flyway(step: Step, given: Mapping[str, str]) -> tuple[Step, list[str]]:
    """The step, and warnings."""
    values = {
        "flyway:defaultschema": platform_of(step.engine).default_schema or DATABASE,
        "flyway:database": DATABASE,
        "flyway:user": USER,
        "flyway:table": "flyway_schema_history",
        "flyway:filename": base(step.file),
        "flyway:environment": "default",
        "flyway:workingdirectory": ".",
        # The time of the run would make each run look like a change.
        "flyway:timestamp": "2000-01-01 00:00:00",
        **{name.lower(): value for name, value in given.items()},
    }
    found = [(each.span(), each["name"], values.get(each["name"].lower())) for each in _PLACEHOLDER.finditer(step.sql)]
    return _fill(step, found)


def fill_others(step: Step, given: Mapping[str, str]) -> tuple[Step, list[str]]:
    """Where goose is told to, every variable. Elsewhere ${name} may be anything, so only what is given."""
    found: dict[Span, tuple[str, str | None]] = {
        each.span(): (each["name"], given[each["name"]])
        for each in _PLACEHOLDER.finditer(step.sql)
        if each["name"] in given
    }
    for each in _PSQL_VARIABLE.finditer(step.sql) if step.engine == "postgres" else ():
        name, quote = each["name"], each["quote"]
        # In a string, :"name" is more likely JSON.
        if name in given and not (quote and step.kind_at(each.start()) != "code"):
            found[each.span()] = name, quote + (given[name].replace(quote, quote * 2) if quote else given[name]) + quote
    for part in _ENVSUB.finditer(step.sql):
        for each in _VARIABLE.finditer(step.sql, *part.span()):
            name = each["name"] or each["bare"]
            found[each.span()] = name, given.get(name, each["default"])
    return _fill(step, [(span, name, value) for span, (name, value) in found.items()])


def fill_template(step: Step, given: Mapping[str, str]) -> Step:
    """{{ .Name }}, {{ name }} and {{ index .Options "Name" }}. Strings often hold the application's own templates."""
    if "{{" not in step.sql and "{%" not in step.sql:
        return step
    edits = []
    for each in _TEMPLATE_VALUE.finditer(step.sql):
        if (name := each["key"] or each["name"]) in given:
            edits.append((each.span(), given[name]))
        elif step.kind_at(each.start()) in ("code", "name"):
            raise step.error(f"needs a value for {each[0]}; set the placeholder {name}", each.start())
    step = step.edited(edits)
    if logic := next(step.find(r"\{[{%]"), None):
        advice = "render it first, or run the service's own image as a container"
        raise step.error(f"is a template with more than plain values; {advice}", logic.start())
    return step


def _fill(step: Step, found: list[tuple[Span, str, str | None]]) -> tuple[Step, list[str]]:
    warnings = {}
    for (start, _), name, value in found:
        if value is not None or step.kind_at(start) in ("comment", "rows"):
            continue
        if step.kind_at(start) != "string":
            raise step.error(f"needs a value for ${{{name}}}; set the placeholder {name}", start)
        warnings[name] = f"{step.file}: ${{{name}}} has no value and stays as written; set the placeholder {name}"
    return step.edited((span, value) for span, _, value in found if value is not None), list(warnings.values())


def _mark(*patterns: str) -> re.Pattern[str]:
    return re.compile(rf"^[ \t]*(?:--|#(?: ---)?)[ \t]*(?:{'|'.join(patterns)})", re.IGNORECASE | re.MULTILINE)


# goose and sql-migrate, dbmate, Play, then the down marks of tern and MyBatis.
_DIRECTION = _mark(
    r"(?P<up>\+(?:goose|migrate)[ \t]+up\b|migrate:up\b|!Ups\b).*",
    r"(?:\+(?:goose|migrate)[ \t]+down\b|migrate:down\b|!Downs\b|-- create above / drop below|//@UNDO\b).*",
)
# node-pg-migrate's could be anybody's prose, so they count only as a pair.
_PROSE_DIRECTION = _mark(r"(?P<up>up migration)[ \t]*$", r"down migration[ \t]*$")
_NO_TRANSACTION = _mark(
    r"\+goose[ \t]+NO TRANSACTION",
    r"\+migrate[ \t]+up[ \t]+notransaction",
    r"migrate:up\b.*\btransaction:false",
    r"no-transaction",
    r"atlas:txmode none",
    r"morph:nontransactional",
)
_STATEMENT_END = _mark(r"\+(?:goose|migrate)[ \t]+StatementEnd.*")


def up_part(step: Step) -> Step:
    if _NO_TRANSACTION.search(step.sql):
        step = replace(step, transaction=False)
    marks = list(_DIRECTION.finditer(step.sql))
    if not marks and any(mark["up"] for mark in _PROSE_DIRECTION.finditer(step.sql)):
        marks = list(_PROSE_DIRECTION.finditer(step.sql))
    ends = [*(mark.start() for mark in marks), len(step.sql)][1:]
    step = step.blanked(
        (mark.start(), mark.end() if mark["up"] else end) for mark, end in zip(marks, ends, strict=True)
    )
    # A tool sends each part by itself, so a part need not end in a semicolon.
    breaks = [mark.span() for mark in marks[1:] if mark["up"]]
    breaks += [mark.span() for pattern in (_STATEMENT_END, _DRIZZLE_BREAK) for mark in pattern.finditer(step.sql)]
    return step.edited((span, ";") for span in breaks)


def is_pg_dump(step: Step) -> bool:
    return step.engine == "postgres" and bool(_FIRST_OBJECT.search(step.sql))


def portable(step: Step) -> Step:
    if step.engine == "postgres":
        step = step.blanked(found.span() for found in step.find("|".join(_POSTGRES_ONLY_THERE)))
    elif step.engine != "mssql":
        step = step.blanked(found.span() for found in _SANDBOX.finditer(step.sql))
        step = step.blanked(found.span() for found in step.find("|".join(_MYSQL_ONLY_THERE)))
        # MariaDB and MySQL 5.7 dump this mode with each trigger, and MySQL 8 refuses it.
        modes = [found.span() for found in step.find(r"""\bsql_mode\s*=\s*['"]_*""")]
        step = step.edited((span, _GONE_MODE.sub("", step.sql[slice(*span)])) for span in modes)
    if is_pg_dump(step):
        # Every database has the schema public, and the bootstrap may have made others.
        schemas = step.find(r"^CREATE SCHEMA (?!IF NOT EXISTS)")
        step = step.edited((found.span(), "CREATE SCHEMA IF NOT EXISTS ") for found in schemas)
    return step


def without_clean(step: Step) -> Step:
    """What pg_dump --clean drops before its first object is not there in an empty database."""
    first = _FIRST_OBJECT.search(step.sql)
    if not first or "PostgreSQL database dump" not in step.sql[: first.start()]:
        return step
    drops = step.find(r"^(?:DROP|ALTER|CREATE OR REPLACE VIEW)\b[^;]*;")
    return step.blanked(found.span() for found in drops if found.end() < first.start())


@dataclass(frozen=True)
class OwnDatabase:
    steps: list[Step]
    name: str | None
    """Where the tables are, if not in the database that the runner was given."""
    needed: list[str]
    assumed: str | None
    """Tables are made both in this one and in the one that the script starts in, so those must be the same."""


@dataclass(frozen=True)
class _Event:
    kind: Literal["create", "drop", "switch", "table"]
    span: Span
    name: str | None
    replacement: str = ""


def find_own_database(steps: list[Step]) -> OwnDatabase:
    system = _SYSTEM.get(steps[0].engine, _MYSQL_SYSTEM) if steps else set()
    events = [sorted(_events(step), key=lambda event: event.span) for step in steps]
    created = [event.name for each in events for event in each if event.kind == "create" and event.name]
    places: dict[str | None, None] = {}
    current = None
    for step, each in zip(steps, events, strict=True):
        for event in each:
            if event.kind == "switch":
                current = event.name
            if event.kind == "table" or (event.kind == "switch" and str(current).lower() not in system):
                places[_same(event.name or current, places, step)] = None
            named = [place for place in places if place]
            if len(named) > 1 or (len(places) > 1 and (named[0] in created or named[0].lower() in system)):
                both = " and ".join(place or "the one that it starts in" for place in places)
                raise step.error(f"uses several databases, {both}, {_SEVERAL}", event.span[0])
    name = next(iter(places)) if len(places) == 1 else None
    in_system = name is not None and name.lower() in system
    stay = in_system or any(step.engine == "postgres" for step in steps)
    edited = [_edited(step, each, stay) for step, each in zip(steps, events, strict=True)]
    needed = [each for each in dict.fromkeys([*created, name]) if each and each.lower() not in system]
    assumed = next(filter(None, places)) if len(places) > 1 else None
    return OwnDatabase(edited, None if in_system else name, needed, assumed)


def _same(name: str | None, places: dict[str | None, None], step: Step) -> str | None:
    """SQL Server's names do not depend on case."""
    alike = (place for place in places if step.engine == "mssql" and str(place).lower() == str(name).lower())
    return next(alike, name)


def _edited(step: Step, events: list[_Event], stay: bool) -> Step:
    removed = ("create", "drop", "switch") if stay else ("create", "drop")
    return step.edited(
        (event.span, event.replacement or blank(step.sql[slice(*event.span)]))
        for event in events
        if event.kind in removed
    )


def _events(step: Step) -> Iterator[_Event]:
    mysql = step.engine in ("mysql", "mariadb")

    def name(found: re.Match[str]) -> str | None:
        return None if not found["name"] or (written := step.name_at(found.span("name"))) == DATABASE else written

    for found in step.find(_TABLE):
        yield _Event("table", found.span(), name(found) if mysql else None)
    if step.engine == "postgres":
        for found in step.find(r"\\c(?:onnect)?(?![\w])(.*)"):
            if target := _connect_target(step, found):
                yield _Event("switch", found.span(), target)
    else:
        yield from (_Event("switch", found.span("all"), name(found)) for found in step.find(_USE))
    what = "(?:DATABASE|SCHEMA)" if mysql else "DATABASE"
    rest = "" if step.engine == "mssql" else "[^;]*"
    statement = rf"\b(?P<verb>CREATE|DROP)\s+(?:OR\s+REPLACE\s+)?{what}\s+(?!(?:SCOPED|AUDIT|ENCRYPTION|TO)\s){_IF}"
    for found in step.find(rf"{statement}(?P<name>{NAME})(?P<rest>{rest})"):
        creates = found["verb"].upper() == "CREATE"
        span, replacement = found.span(), ""
        if step.engine == "mssql":
            span = _batch(step, found)
        elif mysql and creates and found["rest"].strip():  # Its character set decides how long an index may be.
            lines = "\n" * step.sql.count("\n", found.start(), found.start("name"))
            replacement = f"ALTER DATABASE {lines}{step.sql[found.start('name') : found.end()]}"
        elif mysql:  # It may stand inside a /*! */, which must not be left empty or open.
            lines = "\n" * step.sql.count("\n", *span)
            closes = step.sql.count("*/", *span) > step.sql.count("/*", *span)
            replacement = f"DO 0{lines}{' */' if closes else ''}"
        yield _Event("create" if creates else "drop", span, name(found), replacement)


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


def _batch(step: Step, found: re.Match[str]) -> Span:
    """T-SQL wraps these statements in IF and needs no semicolon, so only a GO or a USE shows where they end."""
    ends = [each.span() for each in step.find(rf"^[ \t]*GO\b.*|{_USE}")]
    start = max((end for _, end in ends if end <= found.start()), default=0)
    end = min((start for start, _ in ends if start >= found.end()), default=len(step.sql))
    if re.search(_TABLE, step.code[start:end], re.IGNORECASE):
        raise step.error("creates or drops a database in one batch with tables; put a GO between them", found.start())
    return start, end
