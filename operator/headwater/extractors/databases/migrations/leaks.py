"""Settings that one file leaves in its session, which most tools hand on to the next file of the same run.

Whether two files were in one run depends on how production was deployed, and the files do not tell.
"""

import re
from dataclasses import dataclass, replace

from headwater.extractors.databases.migrations.script import NAME, Step, quoted

_CHANGES_TABLE = (
    r"\b(?:CREATE|ALTER|DROP)\s+(?:OR\s+REPLACE\s+)?(?:UNLOGGED\s+|MATERIALIZED\s+)?(?:TABLE|VIEW)\s+"
    rf"(?:IF\s+(?:NOT\s+)?EXISTS\s+)?+(?:ONLY\s+)?+(?P<first>(?>{NAME}))(?:\.(?P<second>{NAME}))?"
)


@dataclass(frozen=True)
class Leak:
    reason: str
    tables: list[str]
    """The names of those that it may have shaped."""


def find_leaks(steps: list[Step]) -> tuple[list[Step], list[Leak]]:
    """A leaked search path comes last in the later files' own, so that they find their tables either way."""
    lasting: dict[str, tuple[str, str]] = {}  # For each setting, where it was set, and to what.
    inherited = dict(lasting)  # Those that an earlier session left.
    reached: dict[tuple[str, str], tuple[str, list[str]]] = {}
    result = []
    for step in steps:
        inherited = inherited if step.joins else dict(lasting)
        own = sorted(step.dialect.lasting_settings(step))
        for name, (place, _) in inherited.items():
            end = next((setting.position for setting in own if setting.name == name), len(step.sql))
            if tables := _tables(step, end, only_unqualified=name == "search_path"):
                reached.setdefault((name, place), (step.file, []))[1].extend(tables)
        result.append(_also_searching(step, inherited["search_path"][1]) if "search_path" in inherited else step)
        for position, name, value in own:
            inherited.pop(name, None)
            lasting.pop(name, None)
            if value is not None:
                lasting[name] = f"{step.file}:{step.line_at(position)}", value
    return result, [
        Leak(
            f"{place} sets {name}, which also holds for {later} if production ran both in one go; here it did not. "
            f"Reset it at the end of its file, or set it in each file that needs it",
            tables,
        )
        for (name, place), (later, tables) in reached.items()
    ]


def _also_searching(step: Step, written: str) -> Step:
    path = written.replace("'", "").strip()
    if not all(re.fullmatch(rf"{NAME}|\$user", schema.strip()) for schema in path.split(",")):
        return step
    longer = f"current_setting('search_path') || {quoted(f', {path}')}"
    return replace(step, session=f"{step.session}\nSELECT set_config('search_path', {longer}, false);")


def _tables(step: Step, end: int, *, only_unqualified: bool) -> list[str]:
    return [
        step.name_at(found.span("second" if found["second"] else "first"))
        for found in step.find(_CHANGES_TABLE)
        if found.start() < end and not (only_unqualified and found["second"])
    ]
