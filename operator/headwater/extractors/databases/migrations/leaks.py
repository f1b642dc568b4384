"""Settings that outlast the file that makes them.

Most tools run all pending files in one session. So whether a setting reaches a later file depends on whether production
got both in one run, and the files do not tell.
"""

import re
from collections import defaultdict
from dataclasses import replace

from headwater.extractors.databases.migrations.script import NAME, Step, quoted
from headwater.model.databases import MigrationFormat

_CHANGES_TABLE = (
    r"\b(?:CREATE|ALTER|DROP)\s+(?:OR\s+REPLACE\s+)?(?:UNLOGGED\s+|MATERIALIZED\s+)?(?:TABLE|VIEW)\s+"
    rf"(?:IF\s+(?:NOT\s+)?EXISTS\s+)?+(?:ONLY\s+)?+(?P<first>(?>{NAME}))(?:\.(?P<second>{NAME}))?"
)
_STARTS_WITH_PUBLIC = re.compile(r"""['"]*(?:\$user['"]*\s*,\s*['"]*)?public\b""", re.IGNORECASE)
# What a tool puts back before each file, or what its steps hand on by themselves.
_SETTLED = {"flyway": ("search_path", "role"), "supabase": ("search_path", "role")}
_ALWAYS_SETTLED = ("liquibase", "sqitch")


def find_leaks(steps: list[Step], tool: MigrationFormat) -> tuple[list[Step], dict[str, set[str]]]:
    """The steps, and a sentence on each leak with the tables that it may have shaped.

    A leaked search path comes last in the later files' own, so that they find their tables either way.
    """
    if tool in _ALWAYS_SETTLED:
        return steps, {}
    lasting: dict[str, tuple[str, str]] = {}  # For each setting, where it was set, and to what.
    inherited = dict(lasting)  # Those that an earlier session left.
    reached: dict[str, set[str]] = defaultdict(set)
    result = []
    for step in steps:
        inherited = inherited if step.joins else dict(lasting)
        own = sorted(found for found in step.dialect.lasting_settings(step) if found.name not in _SETTLED.get(tool, ()))
        for name, (place, value) in inherited.items():
            is_path = name.endswith("search_path")
            if is_path and ("search_path" in step.session or _STARTS_WITH_PUBLIC.match(value)):
                continue
            end = next((found.position for found in own if name.endswith(found.name)), len(step.sql))
            if tables := _tables(step, end, only_unqualified=is_path):
                reason = (
                    f"{place} sets the {name}. Whether that reaches the later files depends on whether production "
                    "ran them in the same go; here each had a session of its own"
                )
                reached[reason] |= tables
        result.append(_also_searching(step, inherited["search_path"][1]) if "search_path" in inherited else step)
        for position, name, new in {found.name: found for found in own}.values():
            inherited.pop(name, None)
            lasting.pop(name, None)
            if new is not None:
                lasting[name] = f"{step.file}:{step.line_at(position)}", new
    return result, dict(reached)


def _also_searching(step: Step, written: str) -> Step:
    path = written.replace("'", "").strip()
    if not all(re.fullmatch(rf"{NAME}|\$user", schema.strip()) for schema in path.split(",")):
        return step
    longer = f"current_setting('search_path') || {quoted(f', {path}')}"
    return replace(step, session=f"{step.session}\nSELECT set_config('search_path', {longer}, false);")


def _tables(step: Step, end: int, *, only_unqualified: bool) -> set[str]:
    return {
        step.name_at(found.span("second" if found["second"] else "first")).lower()
        for found in step.find(_CHANGES_TABLE)
        if found.start() < end and not (only_unqualified and found["second"])
    }
