"""The migration plan: which files of a folder to run, in which order, and what to create before them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from headwater.extractors.databases.migrations import formats, preprocess
from headwater.extractors.databases.migrations.bootstrap import bootstrap_steps, history_table_steps
from headwater.extractors.databases.migrations.dialect import MigrationDialect, load_dialect
from headwater.extractors.databases.migrations.directives import follow_directives
from headwater.extractors.databases.migrations.folder import visible
from headwater.extractors.databases.migrations.layout import Layout, folder_of
from headwater.extractors.databases.migrations.leaks import find_leaks
from headwater.extractors.databases.migrations.outcome import Outcome
from headwater.extractors.databases.migrations.passed_over import PROGRAM, account_for
from headwater.extractors.databases.migrations.script import MigrationError, Step, script_text
from headwater.extractors.databases.migrations.target_database import find_target_database
from headwater.extractors.databases.migrations.tools import supabase
from headwater.model.databases import EngineName, MigrationFormat, Recipe

_PACKED = re.compile(r"\.(gz|bz2|xz|zst|zip|tar|tgz|jar)$", re.IGNORECASE)
_DIESEL_NO_TRANSACTION = re.compile(rb"^\W*run_in_transaction\s*=\s*false", re.MULTILINE)


@dataclass(frozen=True)
class MigrationPlan:
    steps: list[Step]
    passed_over: list[str]
    format: MigrationFormat | None = None
    database: str | None = None
    """The database that the script itself switches to. Every step runs in it, and it is the one to read."""
    needed_databases: list[str] = field(default_factory=list)
    assumed_database: str | None = None
    """What the script takes the database that it starts in to be called."""
    notes: list[str] = field(default_factory=list)
    """Why the tables may differ from production's, the most important first."""
    remarks: list[str] = field(default_factory=list)
    """What else the user may want to know. None of it can hide a change."""
    outcome: Outcome = field(default_factory=Outcome)


def plan_migrations(files: Mapping[str, bytes] | None, recipe: Recipe, engine: EngineName) -> MigrationPlan:
    """Without files, the plan is the bootstrap alone."""
    dialect = load_dialect(engine)
    bootstrap = bootstrap_steps(recipe.bootstrap, dialect)
    if (switch := find_target_database(bootstrap)).name or switch.assumed:
        raise MigrationError("switches to another database; remove that", "bootstrap.sql")
    if files is None:
        return MigrationPlan(bootstrap, [])
    files = {name: files[name] for name in visible(files)}
    tool, layout = _arrange(files, recipe, dialect)
    is_supabase = engine == "postgres" and (
        tool == "supabase" or supabase.is_assumed([*bootstrap, *layout.setup, *layout.steps])
    )
    if is_supabase:
        layout = supabase.on_platform(layout, bootstrap, files, dialect)

    passed_over = sorted(files.keys() - {step.file for step in layout.steps} - {*layout.settings})
    passed, missing = account_for(passed_over, files, layout, tool, dialect, skips_code=recipe.skip_code_migrations)
    migrations = [dialect.confine(dialect.make_portable(step, is_dump=tool == "dump")) for step in layout.steps]
    migrations, leaks = find_leaks(migrations, tool)
    target = find_target_database(migrations)
    prerequisites, created = dialect.prerequisites([*bootstrap, *layout.setup, *target.steps])
    session = migrations[0].session if migrations else ""
    history = history_table_steps([*bootstrap, *target.steps], tool, dialect, session)
    steps = [*bootstrap, *layout.setup, *prerequisites, *history, *target.steps]

    outcome = Outcome(gaps=[*missing, *layout.gaps], gaps_of_tables=leaks, foreign=layout.foreign)
    notes = [*outcome.gaps, *leaks, *layout.warnings]
    remarks = [*([supabase.remark(files)] if is_supabase else []), *created, *passed]
    return MigrationPlan(steps, passed_over, tool, target.name, target.needed, target.assumed, notes, remarks, outcome)


def _arrange(files: Mapping[str, bytes], recipe: Recipe, dialect: MigrationDialect) -> tuple[MigrationFormat, Layout]:
    """The tool, and its layout with every file loaded as a step."""
    names = formats.candidates(files, recipe, dialect)
    tool = recipe.format or formats.detect_format(names, files, recipe)
    layout = formats.arrange(tool, names, files, recipe, dialect)
    # These two refuse a folder that is not theirs, and may well have nothing to run.
    if not (layout.order or layout.steps or tool in ("liquibase", "sqitch")):
        if not names:
            raise MigrationError(f"there is no .sql file for {dialect.engine} among the migrations{_advice(files)}")
        raise MigrationError(f"no file is named as the format {tool} expects; set another format")
    loaded = [_load_step(name, files, tool, recipe, dialect) for name in layout.order]
    warnings = [*layout.warnings, *(warning for _, own in loaded for warning in own)]
    return tool, replace(layout, steps=layout.steps or [step for step, _ in loaded], warnings=warnings)


def _load_step(
    name: str, files: Mapping[str, bytes], tool: MigrationFormat, recipe: Recipe, dialect: MigrationDialect
) -> tuple[Step, list[str]]:
    """The file as its tool would send it, and warnings."""
    step = follow_directives(Step(name, script_text(name, files[name]), dialect), tool)
    step, warnings = preprocess.fill_variables(step, recipe.placeholders)
    step = preprocess.fill_template(step, recipe.placeholders)
    if _DIESEL_NO_TRANSACTION.search(files.get(f"{folder_of(name)}/metadata.toml", b"")):
        step = replace(step, transaction=False)
    if tool == "dump" and not step.sql.strip():
        raise MigrationError("is empty; did the dump fail?", name)
    return step, warnings


def _advice(files: Mapping[str, bytes]) -> str:
    """What to do about a folder that has no SQL."""
    if packed := next(filter(_PACKED.search, files), None):
        return f"; unpack {packed} first"
    if any(map(PROGRAM.search, files)):
        return "; run programs with their own tool, as a container or before a command without --migrations"
    return ""
