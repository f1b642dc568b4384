"""The declaration of a job, or of a dataset that has events of its own.

All that some events say, as one declaration to write as manifests.

Reads events from JSON, which holds one or an array, and from JSON Lines.
"""

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from pydantic import ValidationError

from headwater.extractors.openlineage.events import Event, complaint
from headwater.extractors.openlineage.facets import DESCRIBING, MAX_COLUMNS, Fields
from headwater.extractors.openlineage.naming import is_storage, job_uri, plain_uri
from headwater.extractors.openlineage.reading import Reading, read_event
from headwater.extractors.openlineage.runs import MAX_FACTS, Draft, add_up, by_aspect, counting, with_events
from headwater.extractors.openlineage.spec import OpenLineageOptions
from headwater.extractors.sdk.files import find_files, read_bytes
from headwater.extractors.sdk.plan import Extraction, Plan
from headwater.model.base import united
from headwater.model.declaration import Asset, Declaration, Edge
from headwater.model.declarer import Declarer
from headwater.model.entries import AssetEntry, EdgeEntry
from headwater.model.errors import InvalidInputError, ProblemsError
from headwater.model.lineage import enclosing
from headwater.model.merge.aliases import place
from headwater.model.merge.entry import merge
from headwater.model.merge.precedence import Ownership
from headwater.model.scans import OPENLINEAGE, JobRun
from headwater.model.statement import Statement, Subject, split_by_subject
from headwater.model.uri import parse_uri

_MAX_NOTES = 20

_Said = dict[str, dict[str, Any]]

_SPACE = re.compile(r"\s*")
_DECODER = json.JSONDecoder()
_MAX_PROBLEMS = 50


def prepare(options: OpenLineageOptions) -> Plan:
    """`register` posts the events. A Source and `-o yaml` run the plan, which states all jobs as one declaration."""
    read = EventFiles()
    for file in find_files(options.files, (".json", ".jsonl", ".ndjson")):
        read.read(str(file), read_bytes(file, limit=None))
    if read.problems:
        summary = f"Nothing was stored. Problems in the files: {len(read.problems)}."
        raise ProblemsError(*read.problems[:_MAX_PROBLEMS], summary)
    if not read.events:
        raise InvalidInputError("The files hold no events.")
    notes = united(reading.notes for reading in read.readings)
    return Plan("events", lambda _: Extraction(combine(read.readings), notes), events=read.events)


def declarer_of(workspace: str, subject: str) -> Declarer:
    return Declarer(kind=OPENLINEAGE, name=subject, workspace=workspace, origin="observed")


def declare(runs: Collection[JobRun]) -> Declaration:
    return draft(runs).declaration()


def draft(runs: Collection[JobRun]) -> Draft:
    counted = counting(runs)
    total = add_up(counted)
    said = defaultdict(dict, by_aspect(total))
    if len(total) == MAX_FACTS:
        said["note"] = {"Its runs name too many datasets; only the newest are kept": True} | said["note"]
    names = _Names(said)
    pipelines = list(_pipelines(said))
    job = pipelines[0]["uri"] if pipelines else None

    drafted = Draft()
    for parent in pipelines[1:]:
        drafted.add_edge(parent["uri"], pipelines[0]["uri"], "Trigger")
    for facts in counted:
        _add_edges(drafted, defaultdict(dict, by_aspect(facts)), job, names)

    accounts: dict[str, list[str]] = defaultdict(list)
    for uri in [*said["input"], *names.existing([*said["dataset"], *said["output"]])]:
        accounts[names.main(uri)].append(uri)
    for main, uris in accounts.items():
        drafted.add_asset(_asset(main, said, uris, symlinks=list(filter(_may_be_joined, names.others(main)))))
    for pipeline in pipelines:
        drafted.add_asset(pipeline)
    return drafted


class _Names:
    """Of a dataset's names, the table's is the main one, and else that of its storage."""

    def __init__(self, said: _Said) -> None:
        self._main: dict[str, str] = {}
        self._others: dict[str, set[str]] = defaultdict(set)
        for uri, links in said["symlinks"].items():
            is_table = {uri: False} | links
            _, main = min((self._rank(name, is_table[name]), name) for name in is_table)
            for name in is_table.keys() - {main}:
                self._others[self._main.setdefault(name, main)].add(name)
        self._dropped = {self.main(uri) for uri, change in said["lifecycleStateChange"].items() if change == "DROP"}

    def main(self, uri: str) -> str:
        return self._main.get(uri, uri)

    def existing(self, uris: Iterable[str]) -> list[str]:
        return [uri for uri in uris if self.main(uri) not in self._dropped]

    def others(self, main: str) -> list[str]:
        return sorted(self._others.get(main, ()))

    @staticmethod
    def _rank(name: str, is_table: bool) -> tuple[bool, bool, bool]:
        uri = parse_uri(name)
        # With no metastore, Spark gives a table its warehouse's folder for a namespace, which makes no real path.
        is_made_up = uri.scheme == "dataset" or (is_table and is_storage(uri))
        return is_made_up, is_storage(uri), not uri.engine


def _may_be_joined(name: str) -> bool:
    """No event can give away the name of a database's table, a topic or a dashboard."""
    uri = parse_uri(name)
    return is_storage(uri) or uri.scheme in ("arn", "dataset")


def _pipelines(said: _Said) -> Iterator[Fields]:
    """The job, and then its parent."""
    if not (job := said["job"].get("")):
        return
    host = said["airflow"].get("")
    uri = job_uri(job[0], job[1], host)
    asset = _asset(uri, said, [""], type="Pipeline", symlinks=sorted({plain_uri(*job)} - {uri}))
    properties = asset.get("properties", {})
    kind = " ".join(str(properties.get(name, "")) for name in ("integration", "jobType"))
    notes = {"notes": list(said["note"])[:_MAX_NOTES]} if said["note"] else {}
    sub_type = kind.replace("_", " ").strip().capitalize() or None
    yield asset | {"subType": sub_type, "properties": properties | notes}

    if (parent := said["parent"].get("")) and parent != job:
        # A DAG's own events do not tell the host. Those of its tasks do, and the symlink brings the two together.
        is_its_dag = job[0] == parent[0] and job[1].startswith(f"{parent[1]}.")
        parent_uri = job_uri(parent[0], parent[1], host if is_its_dag else None)
        if parent_uri != uri:
            yield {"uri": parent_uri, "type": "Pipeline", "symlinks": sorted({plain_uri(*parent)} - {parent_uri})}


def _asset(uri: str, said: _Said, subjects: list[str], **more: Any) -> Fields:
    fields: Fields = {"uri": uri}
    for subject in subjects:
        for aspect in DESCRIBING:
            fields |= said[aspect].get(subject, {})
    if tagged := fields.pop("columnTags", None):
        columns = {column["name"]: column for column in fields.get("schema", {}).get("columns", ())}
        columns |= {name: columns.get(name, {"name": name}) | {"tags": tags} for name, tags in tagged.items()}
        fields["schema"] = {"columns": list(columns.values())[:MAX_COLUMNS]}
    return fields | more


def _add_edges(drafted: Draft, said: _Said, job: str | None, names: _Names) -> None:
    """Those of one run."""
    for role, uris in (("input", list(said["input"])), ("output", names.existing(said["output"]))):
        for uri in uris:
            main = names.main(uri)
            # Where the catalog may not join a table and its path, lineage still leads from one to the other.
            # Where it does, this edge has one end and so is none.
            paths = [name for name in names.others(main) if name == uri or not is_storage(parse_uri(main))]
            for near, far in [(job or main, main), *((main, path) for path in paths)]:
                from_, to = (far, near) if role == "input" else (near, far)
                drafted.add_edge(from_, to)
    for uri in names.existing(said["columnLineage"]):
        lineage = said["columnLineage"][uri]
        untraced = _untraced(lineage, said["schema"].get(uri, {}).get("schema", {}).get("columns", []))
        for source, mappings in lineage["inputs"].items():
            drafted.add_edge(names.main(source), names.main(uri), untracedColumns=untraced, **mappings)


def _untraced(lineage: dict[str, Any], columns: list[dict[str, Any]]) -> list[str]:
    """The facet's silence about a column does not prove that nothing feeds it."""
    traced = {name.lower() for name in lineage["traced"]}
    holding = traced | {outer for name in traced for outer in enclosing(name)}
    silent = (
        column["name"]
        for column in columns
        if column["name"].lower() not in holding and traced.isdisjoint(enclosing(column["name"].lower()))
    )
    return sorted({*silent, *lineage["lost"]})


def combine(readings: Iterable[Reading]) -> Declaration:
    """Merged as the catalog would, since only one DataAsset may claim a URI."""
    events: dict[str, list[JobRun]] = defaultdict(list)
    for reading in readings:
        events[reading.subject].append(reading.run)
    declarations = {subject: declare(with_events({}, events[subject]).values()) for subject in sorted(events)}
    main = {name: asset.uri for each in declarations.values() for asset in each.assets for name in asset.symlinks}

    def rename(uri: str) -> str:
        return main.get(uri, uri)

    statements: dict[Subject, list[Statement[Any]]] = defaultdict(list)
    for name, declaration in declarations.items():
        for subject, placed in place(split_by_subject(declaration), own=rename, mentioned=rename).items():
            statements[subject].append(Statement(declarer_of("", name), placed.body))

    assets, edges = [], []
    for subject in sorted(statements):
        match entry := merge(subject, statements[subject], Ownership(), lend=lambda _: None):
            case AssetEntry():
                others = {"symlinks": [], "previous_uris": entry.symlinks}
                assets.append(Asset(**{field: getattr(entry, field) for field in Asset.model_fields} | others))
            case EdgeEntry():
                edges.append(Edge(**{field: getattr(entry, field) for field in Edge.model_fields}))
    return Declaration(assets=assets, edges=sorted(edges, key=lambda edge: (edge.from_, edge.to, edge.type)))


class EventFiles:
    def __init__(self) -> None:
        self.events: list[Event] = []
        self.readings: list[Reading] = []
        self.problems: list[str] = []
        """Each begins with its file and line."""

    def read(self, file: str, content: bytes) -> None:
        try:
            text = content.decode(json.detect_encoding(content))
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            self.problems.append(f"{file}:{line}: the text is not UTF-8; save it as that")
            return
        line, counted = 1, 0
        try:
            for start, end in _values(text):
                line, counted = line + text.count("\n", counted, start), start
                self._take(f"{file}:{line}", text[start:end])
        except json.JSONDecodeError as error:
            self.problems.append(f"{file}:{error.lineno}: not JSON: {error.msg} (column {error.colno})")
        except (RecursionError, ValueError):
            self.problems.append(f"{file}:{line}: a value here or in the next event is too deep or too long")

    def _take(self, place: str, text: str) -> None:
        try:
            event = Event.model_validate_json(text)
            self.readings.append(read_event(event))
            self.events.append(event)
        except ValidationError as error:
            self.problems.append(f"{place}: {complaint(error)}")
        except InvalidInputError as error:
            self.problems.append(f"{place}: {error}")


def _values(text: str) -> Iterator[tuple[int, int]]:
    """Where each value of the text begins and ends, and in place of an array each of its items."""
    position = _skip(text, 0)
    while position < len(text):
        _, end = _DECODER.raw_decode(text, position)
        if text[position] == "[":
            while (item := _skip(text, position + 1)) < end - 1:
                _, item_end = _DECODER.raw_decode(text, item)
                yield item, item_end
                position = _skip(text, item_end)
        else:
            yield position, end
        position = _skip(text, end)


def _skip(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position
