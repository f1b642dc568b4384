"""Recognises a folder as Liquibase's, finds the changelog to start from, and lays out its steps."""

import contextlib
import re
from collections.abc import Mapping

from headwater.extractors.databases.migrations.dialect import MigrationDialect
from headwater.extractors.databases.migrations.layout import Layout, file_name
from headwater.extractors.databases.migrations.liquibase import settings
from headwater.extractors.databases.migrations.liquibase.changelog import QUOTING, Changelog, suffix
from headwater.extractors.databases.migrations.liquibase.changesets import Translation
from headwater.extractors.databases.migrations.liquibase.database import Database
from headwater.extractors.databases.migrations.liquibase.formatted_sql import HEADER
from headwater.extractors.databases.migrations.preprocess import DATABASE
from headwater.extractors.databases.migrations.script import MigrationError, Step
from headwater.extractors.sdk.files import decode
from headwater.model.base import unique
from headwater.model.databases import Recipe

_YAML = re.compile(r"""^[ \t{]*["']?databaseChangeLog["']?\s*:""", re.MULTILINE)
_MARKS = {".sql": HEADER, ".xml": re.compile(r"<(?:\w+:)?databaseChangeLog\b")} | dict.fromkeys(
    (".yaml", ".yml", ".json"), _YAML
)
_HEAD = 2**16
_NUMBERED = re.compile(r"[Vv]?\d(?!.*(?<![a-z])(?:down|undo|rollback|revert)(?![a-z])).*\.sql", re.IGNORECASE)
_CHOOSE = "name the first changelog in liquibase.properties, or with the placeholder liquibase.changeLogFile"
_HISTORY_COLUMNS = (
    "ID varchar(255) NOT NULL, AUTHOR varchar(255) NOT NULL, FILENAME varchar(255) NOT NULL, DATEEXECUTED {time} "
    "NOT NULL, ORDEREXECUTED int NOT NULL, EXECTYPE varchar(10) NOT NULL, MD5SUM varchar(35), "
    "DESCRIPTION varchar(255), COMMENTS varchar(255), TAG varchar(255), LIQUIBASE varchar(20), CONTEXTS varchar(255), "
    "LABELS varchar(255), DEPLOYMENT_ID varchar(10)"
)
_MAX_NAMED = 5


def recognises(files: Mapping[str, bytes]) -> bool:
    return any(_is_changelog(name, content) for name, content in files.items())


def arrange(files: Mapping[str, bytes], recipe: Recipe, dialect: MigrationDialect) -> Layout:
    file = min((name for name in files if file_name(name) == settings.FILE), key=len, default=None)
    given = settings.read_settings(file, files, recipe.placeholders, dialect.engine)
    history = given.values.get("databasechangelogtablename") or "DATABASECHANGELOG"
    schema = given.default_schema if dialect.engine == "postgres" else ""
    built_in = {
        "database.typename": given.dbms,
        "database.defaultschemaname": schema or dialect.platform.default_schema or DATABASE,
        "database.databasechangelogtablename": history,
        "database.currentdatetimefunction": "GETDATE()" if dialect.engine == "mssql" else "NOW()",
    }
    changelog = Changelog(files, given, built_in)
    found = sorted(name for name, content in files.items() if _is_changelog(name, content))
    roots = _roots(changelog, found)
    changelog.read(roots)

    # Liquibase names its schema in every statement, which matters only once something moves the search path.
    moves = dialect.engine == "postgres" and any(
        re.search(rb"(?i)search_path|set\s+schema\s+'", text) for text in files.values()
    )
    translation = Translation(changelog, dialect, schema or "public" * moves, history.lower())
    steps = list(translation.steps())
    database, setup = Database(dialect, schema, QUOTING[0]), []
    if schema:
        setup.append(Step("Liquibase's default schema", dialect.create_schema(database.stored(schema)), dialect))
    if any(history.lower() in step.without_comments.lower() for step in steps):
        columns = _HISTORY_COLUMNS.format(time=database.type("datetime"))
        setup.append(
            Step(f"the table {history}", f"CREATE TABLE {database.qualified(schema, history)} ({columns});", dialect)
        )

    warnings = [*changelog.warnings, *unique(translation.warnings), *_filter_notes(changelog)]
    unused = [name for name in unique([*found, *_numbered(files)]) if name not in changelog.used]
    if unused and not given.values.get("changelogfile"):
        warnings.append(f"Passed over {_some(unused)}, which {roots[0]} does not include; if that is right, {_CHOOSE}")
    read = [*changelog.used, *filter(None, [file])]
    return Layout([], read, warnings, steps=steps, setup=setup, unused=unused, programs=translation.programs)


def _is_changelog(name: str, content: bytes) -> bool:
    mark = _MARKS.get(suffix(name))
    return bool(mark and mark.search(decode(content[:_HEAD], errors="replace").removeprefix("\ufeff")))


def _roots(changelog: Changelog, found: list[str]) -> list[str]:
    """The changelog that the settings name, or the one that includes the others, or else all of them."""
    values = changelog.settings.values
    if written := values.get("changelogfile"):
        if name := changelog.find(values, "changelogfile"):
            return [name]
        if len(fitting := [name for name in found if settings.may_name(written, name)]) == 1:
            return fitting
        cause = "could be any of several files" if fitting else "is not among the migrations"
        raise values.all("changelogfile")[0].error(f"{written} {cause}")
    includes = {
        name: changelog.parse(name).all("include", "includeAll")
        for name in found
        if suffix(name) != ".sql" and "include" in decode(changelog.files[name], errors="replace")
    }
    masters = {name for name in includes if includes[name]}
    for node in (node for nodes in includes.values() for node in nodes):
        with contextlib.suppress(MigrationError):  # Its path may need a property. If it is wrong, reading will tell.
            masters -= set(changelog.included_by(node))
    changelog.used.clear()
    named = [name for name in masters if "master" in file_name(name).lower()]
    if len(masters) == 1 or len(named) == 1:
        return named or list(masters)
    if any(includes.values()):
        raise MigrationError(
            f"cannot tell which changelog to start from, of {_some(sorted(masters) or found)}; {_CHOOSE}"
        )
    if not found:
        raise MigrationError("there is no Liquibase changelog among the migrations; set another format")
    if len(found) == 1 and suffix(found[0]) != ".sql":
        return found
    numbered = _numbered(changelog.files)
    roots = sorted({*found, *(numbered if all(suffix(name) == ".sql" for name in found) else ())}, key=_in_order)
    if roots != sorted(roots):
        changelog.warnings.append("The changelogs ran in the order of their numbers, which includeAll would not keep")
    return roots


def _numbered(files: Mapping[str, bytes]) -> list[str]:
    return [name for name in files if _NUMBERED.fullmatch(file_name(name))]


def _in_order(name: str) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), name)


def _filter_notes(changelog: Changelog) -> list[str]:
    """Production may be migrated with filters that the folder does not show."""
    return [
        f"No {name} is set, so changesets marked {_some(sorted(marks))} ran as Liquibase runs them without one; "
        f"if production has one, set the placeholder liquibase.{name}"
        for name, marks in changelog.filters.items()
        if marks and not changelog.settings.values.child(name.lower())
    ]


def _some(names: list[str]) -> str:
    return ", ".join(names[:_MAX_NAMED]) + (f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else "")
