"""The OpenLineage extractor: reads events from files. The server's route takes them over HTTP."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from headwater.extractors.openlineage.draft import Draft, declarer_of
from headwater.extractors.openlineage.events import Event
from headwater.extractors.openlineage.json_text import parse_json, within_limits
from headwater.extractors.openlineage.reading import ParsedEvent, read_event
from headwater.extractors.openlineage.runs import add_events
from headwater.extractors.openlineage.spec import OpenLineageOptions
from headwater.extractors.sdk.files import decode, find_files, line_of, read_bytes
from headwater.extractors.sdk.plan import Extraction, Plan
from headwater.model.base import ordered_union
from headwater.model.declaration import Asset, Declaration, Edge
from headwater.model.entries import AssetEntry, EdgeEntry
from headwater.model.errors import InvalidInputError, ProblemsError
from headwater.model.job_runs import JobRun
from headwater.model.merge.aliases import resolve_aliases
from headwater.model.merge.entry import merge
from headwater.model.merge.precedence import Ownership
from headwater.model.statement import Statement, Subject, split_by_subject

_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder(parse_int=float)  # It only finds where values end, and an int has a longest length.
_MAX_PROBLEMS = 50


def prepare(options: OpenLineageOptions) -> Plan:
    """`register` posts the events. A Source and `-o yaml` run the plan, which gives one declaration."""
    files = _EventFiles()
    for file in find_files(options.files, (".json", ".jsonl", ".ndjson")):
        files.read(file)
    if files.problems:
        summary = f"Nothing was stored. Problems in the files: {len(files.problems)}."
        raise ProblemsError(summary, *files.problems[:_MAX_PROBLEMS])
    if not files.events:
        raise InvalidInputError("The files hold no events.")
    notes = ordered_union(reading.notes for reading in files.readings)
    return Plan("events", lambda _: Extraction(_combine(files.readings), notes), events=files.events)


class _EventFiles:
    """Reads events from JSON, which holds one or an array, and from JSON Lines. Collects every problem."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.readings: list[ParsedEvent] = []
        self.problems: list[str] = []
        """Each problem begins with its file and line."""

    def read(self, file: Path) -> None:
        try:
            text = decode(read_bytes(file, limit=None))
        except UnicodeDecodeError as error:
            self.problems.append(f"{file}:{line_of(error)}: the text is not UTF-8; save it as that")
            return
        try:
            for line, item in _json_items(text):
                self._add_event(f"{file}:{line}", item)
        except json.JSONDecodeError as error:
            self.problems.append(f"{file}:{error.lineno}: not JSON: {error.msg} (column {error.colno})")

    def _add_event(self, place: str, text: str) -> None:
        try:
            event, reading = read_event(parse_json(text.encode()))
        except InvalidInputError as error:
            self.problems.append(f"{place}: {error}")
        else:
            self.events.append(event)
            self.readings.append(reading)


def _json_items(text: str) -> Iterator[tuple[int, str]]:
    """Each value of the text with its line, and in place of an array each of its items."""
    line, counted = 1, 0
    position = _skip_space(text, 0)
    while position < len(text):
        try:
            _, end = _DECODER.raw_decode(text, position)
        except RecursionError:
            text = text[:position] + within_limits(text[position:])
            _, end = _DECODER.raw_decode(text, position)
        for start, stop in _items(text, position, end) if text[position] == "[" else [(position, end)]:
            line, counted = line + text.count("\n", counted, start), start
            yield line, text[start:stop]
        position = _skip_space(text, end)


def _items(text: str, position: int, end: int) -> Iterator[tuple[int, int]]:
    while (item := _skip_space(text, position + 1)) < end - 1:
        _, item_end = _DECODER.raw_decode(text, item)
        yield item, item_end
        position = _skip_space(text, item_end)


def _skip_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _combine(readings: Iterable[ParsedEvent]) -> Declaration:
    """One declaration of all events, merged as the catalog would, since only one DataAsset may claim a URI."""
    events: dict[str, list[JobRun]] = defaultdict(list)
    for reading in readings:
        events[reading.subject].append(reading.run)
    declarations = {name: Draft(add_events({}, events[name]).values()).declaration() for name in sorted(events)}
    main = {name: asset.uri for part in declarations.values() for asset in part.assets for name in asset.symlinks}

    def rename(uri: str) -> str:
        return main.get(uri, uri)

    statements: dict[Subject, list[Statement[Any]]] = defaultdict(list)
    for name, declaration in declarations.items():
        for subject, placed in resolve_aliases(split_by_subject(declaration), own=rename, mentioned=rename).items():
            statements[subject].append(Statement(declarer_of("", name), placed.body))

    assets, edges = [], []
    for subject in sorted(statements):
        match entry := merge(subject, statements[subject], Ownership(), schema_of=lambda _: None, rules=()):
            case AssetEntry():
                others = {"symlinks": [], "previous_uris": entry.symlinks}
                assets.append(Asset(**{field: getattr(entry, field) for field in Asset.model_fields} | others))
            case EdgeEntry():
                edges.append(Edge(**{field: getattr(entry, field) for field in Edge.model_fields}))
    return Declaration(assets=assets, edges=sorted(edges, key=lambda edge: (edge.from_, edge.to, edge.type)))
