"""Files that are simply numbered, or lie in numbered folders, and the tools that keep a list of them."""

import itertools
import json
import re
from collections.abc import Mapping

from headwater.extractors.databases.migrations.layout import Layout, file_name, folder_of, version_numbers
from headwater.extractors.databases.migrations.script import MigrationError, script_text

# A further number counts only if it stands alone: 1_2fa is version 1. One letter may follow, as in 7b_.
_VERSION = re.compile(r"[Vv]?(?P<numbers>\d+(?:[._-]\d+(?![^\W_]))*)(?P<letter>[a-z](?![^\W_]))?")
_DATE = re.compile(r"^20\d\d[01]\d[0-3]\d\d{0,5}(?!\d)")
_MAY_UNDO = re.compile(r"(?<![a-z])(down|undo|rollback|revert)(?![a-z])", re.IGNORECASE)
_ATLAS_CHECKPOINT = re.compile(r"(?:--.*\n)*?-- atlas:checkpoint\b")
_TEMPORAL_LIST = "SchemaUpdateCqlFiles"
JOURNAL = "meta/_journal.json"


def has_version(name: str) -> bool:
    return bool(_versions(name))


def arrange(names: list[str], files: Mapping[str, bytes], *, pass_over_others: bool) -> Layout:
    if journals := [name for name in files if f"/{name}".endswith(f"/{JOURNAL}")]:
        return _drizzle_layout(journals, files)
    repeatable = sorted((name for name in names if file_name(name).startswith("R__")), key=file_name)
    versioned = [name for name in names if has_version(name) and name not in repeatable]
    for name in names:
        if not (has_version(name) or name in repeatable or pass_over_others):
            advice = "start its name with a version, as in 001_, or set the format to numbered to pass it over"
            raise MigrationError(f"cannot tell when to run it; {advice}", name)
    order, settings, warnings = [], [], []
    for _, group in itertools.groupby(sorted(versioned, key=_key), _key):
        first, *others = equal = list(group)
        manifest = f"{folder_of(first)}/manifest.json".lstrip("/")
        is_listed = manifest in files and (others or _TEMPORAL_LIST.encode() in files[manifest])
        if is_listed and not _VERSION.match(file_name(first)):
            equal = _temporal_order(manifest, files)
            settings.append(manifest)
        elif others:
            _refuse_unless_names_decide(first, others)
            warnings.append(f"{' and '.join(equal)} have the same version, and ran in the order of their names")
        order += equal
    warnings += [
        f"{earlier} ran before {later}, by their dates; a tool that compares plain numbers, as sqlx does, swaps them"
        for earlier, later in itertools.pairwise(order)
        if _key(earlier, pads_dates=False) > _key(later, pads_dates=False)
    ]
    start = last_checkpoint(order, files)
    return Layout(order[start:] + repeatable, settings, warnings, unused=order[:start])


def last_checkpoint(order: list[str], files: Mapping[str, bytes]) -> int:
    """Where Atlas starts on an empty database."""
    marked = (_ATLAS_CHECKPOINT.match(script_text(name, files[name])) for name in order)
    return max((index for index, found in enumerate(marked) if found), default=0)


def _versions(name: str) -> list[re.Match[str]]:
    return [found for part in name.split("/") if (found := _VERSION.match(part))]


def _key(name: str, *, pads_dates: bool = True) -> list[tuple[tuple[int, ...], str]]:
    """A day without a time of day sorts among the timestamps, not before them all."""
    width = 14 if pads_dates else 0
    return [
        (version_numbers(_DATE.sub(lambda date: date[0].ljust(width, "0"), found["numbers"])), found["letter"] or "")
        for found in _versions(name)
    ]


def _refuse_unless_names_decide(first: str, others: list[str]) -> None:
    """Every tool that allows 07_a beside 07_b goes by name. On 7_a and 07_b, or on two folders, they differ."""

    def start(name: str) -> str:
        *_, last = (found for found in re.finditer(rf"(?:^|/){_VERSION.pattern}", name))
        return name[: last.end()]

    for name in others:
        if start(name) != start(first):
            raise MigrationError(f"has the same version as {first}; renumber one", name)
        if _MAY_UNDO.search(f"{file_name(first)} {file_name(name)}"):
            raise MigrationError(f"has the same version as {first}; if one undoes the other, name it .down.sql", name)


def _drizzle_layout(journals: list[str], files: Mapping[str, bytes]) -> Layout:
    journal, *others = journals
    if others:
        raise MigrationError(f"belongs to other migrations than {journal}; point at one folder", others[0])
    try:
        entries = json.loads(script_text(journal, files[journal]))["entries"]
        order = [f"{journal.removesuffix(JOURNAL)}{entry['tag']}.sql" for entry in entries]
        times = [float(entry.get("when", index)) for index, entry in enumerate(entries)]
    except (ValueError, LookupError, TypeError):
        raise MigrationError("is not a journal as Drizzle writes it", journal) from None
    warnings = [
        f"{name} is dated no later than an entry before it in {journal}; Drizzle skips it where that one has run"
        for name, time, latest in zip(order[1:], times[1:], itertools.accumulate(times, max), strict=False)
        if time <= latest
    ]
    return Layout(_existing(order, journal, files), journals, warnings)


def _temporal_order(manifest: str, files: Mapping[str, bytes]) -> list[str]:
    try:
        listed = list(json.loads(script_text(manifest, files[manifest]))[_TEMPORAL_LIST])
    except (json.JSONDecodeError, LookupError, TypeError):
        raise MigrationError("does not give the order of the files beside it; number them", manifest) from None
    return _existing([f"{folder_of(manifest)}/{name}" for name in listed], manifest, files)


def _existing(names: list[str], index: str, files: Mapping[str, bytes]) -> list[str]:
    if missing := [name for name in names if name not in files]:
        raise MigrationError(f"lists {missing[0]}, which is not there", index)
    return names
