"""The files that did not run: which of them may have changed production's schema, and what to say of the rest."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping

from headwater.extractors.databases.migrations import formats
from headwater.extractors.databases.migrations.dialect import MigrationDialect
from headwater.extractors.databases.migrations.layout import Layout, file_name, folder_of
from headwater.extractors.databases.migrations.script import MigrationError
from headwater.extractors.databases.migrations.tools.numbered import has_version
from headwater.model.base import abridged
from headwater.model.databases import MigrationFormat

PROGRAM = re.compile(
    r"\.(java|kts?|scala|groovy|clj|edn|class|go|py|rb|[cm]?[jt]s|rs|php|cs|fs|exs|pl|lua|sh|bash|ps1|bat|cmd|fizz)$",
    re.IGNORECASE,
)
# Versions, Flyway's repeatable migrations and callbacks, and names such as m0001_a.rs and Version20240101.php.
_LIKE_A_MIGRATION = re.compile(
    r"[VvB]?\d+[._-]|R__|(?:before|after)(?:Each|Migrate|Connect|Validate|Versioned|Repeatables)"
    r"|(?i:m|version|migration)?_?\d{3}"
)
_REGISTERS_ITSELF = re.compile(
    rb"\b(?:extends|implements|:) *(?:Base)?JavaMigration\b|\bgoose\.(?:Add\w*|NewGo)Migration"
)
_TEST = re.compile(r"(?:_test\.go|\.(?:test|spec|d)\.[cm]?[jt]s|(?:Test|IT)\.(?:java|kt))$")
_SQL = re.compile(r"\.(\w*sql|ddl)(\.(?!(?:conf|md|bak|orig|old|disabled)$)\w+)?$", re.IGNORECASE)
_DESCRIPTION = re.compile(r"\.(ya?ml|xml|hcl|cql)$", re.IGNORECASE)
_CHANGES_SCHEMA = re.compile(rb"\b(?:CREATE|ALTER|DROP|RENAME|GRANT|REVOKE|CALL|EXEC\w*)\s|\bDO\s+\$", re.IGNORECASE)
# What tools write for themselves, or run only in development.
_NO_MIGRATION = re.compile(r"(?:schema|structure|seeds?)\.sql", re.IGNORECASE)
_MAX_NAMED = 20


def account_for(
    passed_over: list[str],
    files: Mapping[str, bytes],
    layout: Layout,
    tool: MigrationFormat,
    dialect: MigrationDialect,
    *,
    skips_code: bool,
) -> tuple[list[str], list[str]]:
    """Remarks and gaps. Migrations that are code are refused, unless they are to be skipped."""
    ours, unused = set(formats.for_engine(list(files), dialect.labels)), set(layout.unused)
    ran = {step.file for step in layout.steps} & files.keys()
    folders, stems = set(map(folder_of, ran)), set(map(_stem, ran))
    # Where each migration has a folder, a folder beside those is a migration too.
    parents = {folder_of(folder) for folder in folders if has_version(file_name(folder))}

    def is_among_migrations(name: str) -> bool:
        folder = folder_of(name)
        return folder in folders or (has_version(file_name(folder)) and folder_of(folder) in parents)

    def is_code(name: str) -> bool:
        is_in_dump = tool == "dump" and name.endswith(".rb")  # Rails writes structure.sql after its migrations.
        if not PROGRAM.search(name) or _TEST.search(name) or is_in_dump:
            return False
        is_numbered = has_version(file_name(folder_of(name))) or re.search(r"\d{3}", file_name(name))
        return bool(
            _LIKE_A_MIGRATION.match(file_name(name))
            or (is_numbered and is_among_migrations(name))
            or _REGISTERS_ITSELF.search(files[name])
        )

    def may_have_run(name: str) -> bool:
        if file_name(name) == "up.yaml":  # Hasura's early form, which also holds what is not about the schema.
            return b"run_sql" in files[name]
        if _DESCRIPTION.search(name):
            return is_among_migrations(name) and has_version("/".join(name.split("/")[-2:]))
        is_found = is_among_migrations(name) or tool in ("flyway", "numbered")  # These look in sub-folders too.
        has_ddl = _SQL.search(name) and _CHANGES_SCHEMA.search(files[name].replace(b"\0", b""))
        return bool(is_found and has_ddl and not _NO_MIGRATION.fullmatch(file_name(name)))

    def is_only_named_so(name: str) -> bool:
        """Most tools would run 3_import.mysql.sql on any engine, unless a build picks one of several such files."""
        return tool not in ("numbered", "golang-migrate") and folder_of(name) in folders and _stem(name) not in stems

    programs, doubtful = list(layout.programs), []
    # By folder, so that a misnamed migration does not get lost among fixtures.
    other_sql: dict[str, list[str]] = defaultdict(list)
    harmless: dict[str, list[str]] = {"undo files": [], "files for other engines": [], "other files": []}
    for name in passed_over:
        if formats.is_undo(name, files):
            harmless["undo files"].append(name)
        elif name not in ours and not is_only_named_so(name):
            harmless["files for other engines"].append(name)
        elif name in unused:
            harmless["other files"].append(name)
        elif is_code(name):
            programs.append(name)
        elif may_have_run(name):
            doubtful.append(name)
        elif _SQL.search(name):
            other_sql[folder_of(name)].append(name)
        else:
            harmless["other files"].append(name)
    if programs and not skips_code:
        raise _code_error(programs, files)
    why = f"not among the migrations of the format {tool}; if production ran it, its changes are missing"
    gaps = [
        *([f"{_passed_over('programs', programs)}: what code does to the schema is missing"] if programs else []),
        *([f"{_passed_over('files', doubtful)}: {why}"] if doubtful else []),
    ]
    notes = [
        *(
            f"{_passed_over('SQL files', names)}: not among the migrations that this format runs"
            for names in sorted(other_sql.values())
        ),
        *(_passed_over(kind, names) for kind, names in harmless.items() if names),
    ]
    return notes, gaps


def _stem(name: str) -> str:
    return name.rsplit(".", 2)[0]


def _code_error(programs: list[str], files: Collection[str]) -> MigrationError:
    first, *others = programs
    also = f", as {'is' if len(others) == 1 else 'are'} {abridged(others)}" if others else ""
    message = (
        f"is a migration in code{also}, and only SQL can be run. Run the tool itself, in a container or before a "
        "command without --migrations, or accept a partial schema with --skip-code-migrations "
        "(migrations.skipCodeMigrations)"
    )
    return MigrationError(message, first) if first in files else MigrationError(f"{first} {message}")


def _passed_over(kind: str, names: list[str]) -> str:
    if len(names) > _MAX_NAMED:
        return f"Passed over {len(names)} {kind}, from {names[0]} to {names[-1]}"
    return f"Passed over {', '.join(names)}"
