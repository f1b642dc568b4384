"""Supabase: the files that its command line runs, and what its platform gives every database beforehand."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import replace

from headwater.extractors.databases.migrations.dialect import MigrationDialect
from headwater.extractors.databases.migrations.layout import Layout, file_name, folder_of, in_top_folder
from headwater.extractors.databases.migrations.script import MigrationError, Step, blank, quoted, script_text
from headwater.extractors.databases.migrations.tools import supabase_platform as platform

CONFIG = "config.toml"
ROLES = "roles.sql"

_MIGRATION = re.compile(r"\d+_.*\.sql")
# Early versions wrote the platform's own schema into the first migration. Later ones skip that file.
_OLD_INIT = re.compile(r"(\d{14})_init\.sql")
_OLD_INIT_BEFORE = 20211209000000

_USES_PLATFORM = re.compile(
    r"""\b(?:auth"?\."?(?:users\b|(?:uid|jwt|role|email)"?\s*\()|storage"?\."?(?:objects|buckets)\b"""
    r"""|supabase_(?:realtime|auth_admin|admin|vault|functions)\b)""",
    re.IGNORECASE,
)
_USES_EXTENSIONS = re.compile(r"""\bSCHEMA\s+"?extensions\b|\bextensions"?\."?\w+"?\s*\(""", re.IGNORECASE)
_CREATES = r"""\bCREATE\s+(?:OR\s+REPLACE\s+)?{}\s+(?:IF\s+NOT\s+EXISTS\s+)?"?{}\b"""
_OWN_PLATFORM = re.compile(
    _CREATES.format(
        "(?:SCHEMA|TABLE|VIEW|FUNCTION)",
        r"""(?:(?:auth|storage)(?!"?\.)|auth"?\."?(?:users|uid)|storage"?\."?(?:objects|buckets))""",
    ),
    re.IGNORECASE,
)
_OWN_EXTENSIONS = re.compile(_CREATES.format("SCHEMA", "extensions"), re.IGNORECASE)
_HOSTED_EXTENSION = re.compile(
    r"\b(?:CREATE\s+EXTENSION(?:\s+IF\s+NOT\s+EXISTS)?|(?:COMMENT\s+ON|DROP|ALTER)\s+EXTENSION)\s+"
    rf""""?(?:{"|".join(platform.HOSTED_EXTENSIONS)})\b[^;]*""",
    re.IGNORECASE,
)


def config_file(files: Mapping[str, bytes]) -> str | None:
    found = (name for name in files if file_name(name) == CONFIG and b"project_id" in files[name].replace(b"\0", b""))
    return min(found, key=len, default=None)


def arrange(names: list[str], files: Mapping[str, bytes]) -> Layout:
    config = config_file(files)
    root = f"{folder_of(config or '')}/".lstrip("/")
    in_folder = [name for name in names if folder_of(name) == f"{root}migrations"]
    order = sorted(in_top_folder(name for name in in_folder or names if _MIGRATION.fullmatch(file_name(name))))
    # Seeds, tests, declared schemas and edge functions.
    unused = [name for name in files if in_folder and not name.startswith(f"{root}migrations/")]
    if order and (init := _OLD_INIT.fullmatch(file_name(order[0]))) and int(init[1]) < _OLD_INIT_BEFORE:
        unused.append(order.pop(0))
    roles = [root + ROLES] if order and root + ROLES in files else []
    return Layout([*roles, *order], [config] if config else [], unused=unused)


def is_assumed(steps: list[Step]) -> bool:
    """Whether migrations, of any tool, use what only Supabase has, and nothing creates that."""

    def has(pattern: re.Pattern[str]) -> bool:
        return any(pattern.search(step.without_comments) for step in steps)

    return (has(_USES_PLATFORM) or (has(_USES_EXTENSIONS) and not has(_OWN_EXTENSIONS))) and not has(_OWN_PLATFORM)


def on_platform(layout: Layout, bootstrap: list[Step], files: Mapping[str, bytes], dialect: MigrationDialect) -> Layout:
    """Adds what is missing of the platform, so that the proxy may also be Supabase's own image."""
    statements = [
        *(
            _unless(f"to_regrole('{name}')", f"CREATE ROLE {name} {options}")
            for name, options in platform.ROLES.items()
        ),
        *(_unless(f"to_regnamespace('{name}')", f"CREATE SCHEMA {name}") for name in platform.SCHEMAS),
        *(f'CREATE EXTENSION IF NOT EXISTS "{name}" SCHEMA extensions;' for name in platform.EXTENSIONS),
        *(
            _unless(f"to_regclass('{name}')", f"CREATE TABLE {name} ({columns})")
            for name, columns in platform.TABLES.items()
        ),
        *(
            _unless(f"to_regtype('{name}')", f"CREATE TYPE {name} AS ({fields})")
            for name, fields in platform.TYPES.items()
        ),
        *(_function(signature, rest) for signature, rest in platform.FUNCTIONS.items()),
        _unless(
            "(SELECT oid FROM pg_publication WHERE pubname = 'supabase_realtime')",
            "CREATE PUBLICATION supabase_realtime",
        ),
        platform.USAGE,
        platform.DEFAULT_GRANTS if _exposes_new_tables(files) else "",
    ]
    by_hand = "\n".join(step.without_comments.replace('"', "") for step in bootstrap)
    made = [name for name in platform.TABLES if not re.search(_CREATES.format("TABLE", name), by_hand, re.IGNORECASE)]
    return replace(
        layout,
        setup=[Step("Supabase's own schemas", "\n".join(statements), dialect), *layout.setup],
        steps=[_in_session(step) for step in layout.steps],
        foreign=[*layout.foreign, *made, *platform.OWN_SCHEMAS],
    )


def remark(files: Mapping[str, bytes]) -> str:
    made = "Made Supabase's roles and schemas, whose tables are not registered"
    grants = "granted new tables in public to anon, authenticated and service_role"
    return f"{made}, and {grants}" if _exposes_new_tables(files) else made


def _unless(found: str, statement: str) -> str:
    return f"SELECT {quoted(statement)} WHERE {found} IS NULL \\gexec"


def _function(signature: str, rest: str) -> str:
    schema, name = signature.partition("(")[0].split(".")
    types = signature.count(",") + (not signature.endswith("()"))
    found = f"proname = '{name}' AND pronamespace = '{schema}'::regnamespace AND pronargs = {types}"
    return _unless(f"(SELECT min(oid) FROM pg_proc WHERE {found})", f"CREATE FUNCTION {signature} RETURNS {rest}")


def _in_session(step: Step) -> Step:
    hosted = (
        found for found in _HOSTED_EXTENSION.finditer(step.without_comments) if step.kind_at(found.start()) == "code"
    )
    step = step.edited((found.span(), blank(found[0])) for found in hosted)
    return replace(step, session=f"{platform.SEARCH_PATH}\n{step.session}")


def _exposes_new_tables(files: Mapping[str, bytes]) -> bool:
    """Older projects do. To assume so can only name too many readers."""
    if not (config := config_file(files)):
        return True
    try:
        api = tomllib.loads(script_text(config, files[config])).get("api")
    except tomllib.TOMLDecodeError:
        raise MigrationError("is not valid TOML", config) from None
    return not (isinstance(api, dict) and api.get("auto_expose_new_tables") is False)
