"""Makes the declaration of a job from its runs, or of a dataset from the events of its own."""

import functools
import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import filterfalse
from typing import Any

import msgspec

from headwater import __version__
from headwater.extractors.openlineage.current import Current
from headwater.extractors.openlineage.facets import FACETS, MAX_COLUMNS, Fields
from headwater.extractors.openlineage.facts import DELETED, MAX_FACTS, by_aspect
from headwater.extractors.openlineage.naming import is_storage, job_uri, plain_job_uri
from headwater.model.column_names import enclosing
from headwater.model.declaration import ANY_COLUMN, Asset, Declaration, Edge, EdgeType
from headwater.model.declarer import OPENLINEAGE, Declarer
from headwater.model.job_runs import JobRun
from headwater.model.merge.edges import unite_columns
from headwater.model.schema import Column
from headwater.model.uri import parse_uri

_MAX_NOTES = 20
_MAX_REPEATED = 50
_LONGEST_SHARED = 256
_MAKE_EDGES = ("input ", "output ", "columnLineage ")

_Aspects = dict[str, dict[str, Any]]
"""The values of facts, by aspect and then by subject."""


class Draft:
    """What a job's runs, or a dataset's own events, add up to.

    Most events change nothing, and the digest shows that before any value is parsed.
    """

    def __init__(self, runs: Collection[JobRun]) -> None:
        current = Current(runs)
        self._total = current.total()
        # Every run that counts adds its edges, while only the newest facet describes an asset.
        self._edge_facts = sorted(
            {
                (name, value, possible)
                for possible, group in ((False, current.certain), (True, current.possible))
                for facts in group
                for name, (_, value) in facts.items()
                if name.startswith(_MAKE_EDGES) and value != DELETED
            }
        )

    def digest(self) -> str:
        """It has the version in it, since another release may make another declaration of the same facts."""
        values = sorted((name, value) for name, (_, value) in self._total.items())
        return hashlib.sha256(msgspec.msgpack.encode([__version__, values, self._edge_facts])).hexdigest()

    def declaration(self) -> Declaration:
        aspects = by_aspect(self._total)
        if len(self._total) == MAX_FACTS:
            aspects["note"] = {"Its runs name too many datasets; only the newest are kept": True} | aspects["note"]
        names = _MainNames(aspects)
        pipelines = list(_pipelines(aspects))

        edges = _Edges(pipelines[0]["uri"] if pipelines else None, names)
        for parent in pipelines[1:]:
            edges.add(parent["uri"], pipelines[0]["uri"], "Trigger")
        for name, value, possible in self._edge_facts:
            aspect, _, uri = name.partition(" ")
            if aspect != "input" and names.is_dropped(uri):
                continue
            if aspect == "columnLineage":
                columns = aspects["schema"].get(uri, {}).get("schema", {}).get("columns", [])
                edges.add_mappings(uri, msgspec.json.decode(value), columns, possible=possible)
            else:
                edges.add_dataset(aspect, uri, possible=possible)

        spellings: dict[str, list[str]] = defaultdict(list)
        for uri in [*aspects["input"], *filterfalse(names.is_dropped, [*aspects["dataset"], *aspects["output"]])]:
            spellings[names.main(uri)].append(uri)
        assets = {
            main: _asset(main, aspects, uris, symlinks=sorted(filter(_may_be_symlink, names.others(main))))
            for main, uris in spellings.items()
        }
        assets |= {pipeline["uri"]: pipeline for pipeline in pipelines}
        return Declaration(assets=[Asset(**assets[uri]) for uri in sorted(assets)], edges=edges.united())


@functools.lru_cache(maxsize=1024)
def declarer_of(workspace: str, subject: str) -> Declarer:
    return Declarer(kind=OPENLINEAGE, name=subject, workspace=workspace, origin="observed")


class _MainNames:
    """Picks the main one of a dataset's names: the table's, or else that of its storage."""

    def __init__(self, aspects: _Aspects) -> None:
        self._main: dict[str, str] = {}
        self._others: dict[str, set[str]] = defaultdict(set)
        for uri, links in aspects["symlinks"].items():
            is_table = {uri: False} | links
            _, main = min((self._rank(name, is_table[name]), name) for name in is_table)
            for name in is_table.keys() - {main}:
                self._others[self._main.setdefault(name, main)].add(name)
        self._dropped = {self.main(uri) for uri, change in aspects["lifecycleStateChange"].items() if change == "DROP"}

    def main(self, uri: str) -> str:
        return self._main.get(uri, uri)

    def is_dropped(self, uri: str) -> bool:
        return self.main(uri) in self._dropped

    def others(self, main: str) -> set[str]:
        return self._others[main]

    @staticmethod
    def _rank(name: str, is_table: bool) -> tuple[bool, bool, bool]:
        uri = parse_uri(name)
        # With no metastore, Spark gives a table its warehouse's folder for a namespace, which makes no real path.
        is_made_up = uri.scheme == "dataset" or (is_table and is_storage(uri))
        return is_made_up, is_storage(uri), not uri.engine


def _may_be_symlink(name: str) -> bool:
    """Whether an event may make this name a symlink. That of a database's table, a topic or a dashboard may not."""
    uri = parse_uri(name)
    return is_storage(uri) or uri.scheme in ("arn", "dataset")


def _pipelines(aspects: _Aspects) -> Iterator[Fields]:
    """The job, and then its parent."""
    if not (job := aspects["job"].get("")):
        return
    host = aspects["airflow"].get("")
    uri = job_uri(job[0], job[1], host)
    asset = _asset(uri, aspects, [""], type="Pipeline", symlinks=sorted({plain_job_uri(*job)} - {uri}))
    properties = asset.get("properties", {})
    kind = " ".join(str(properties.get(name, "")) for name in ("integration", "jobType"))
    notes = {"notes": list(aspects["note"])[:_MAX_NOTES]} if aspects["note"] else {}
    sub_type = kind.replace("_", " ").strip().capitalize() or None
    yield asset | {"subType": sub_type, "properties": properties | notes}

    if (parent := aspects["parent"].get("")) and parent != job:
        # A DAG's own events do not tell the host. Those of its tasks do, and the symlink brings the two together.
        is_its_dag = job[0] == parent[0] and job[1].startswith(f"{parent[1]}.")
        parent_uri = job_uri(parent[0], parent[1], host if is_its_dag else None)
        if parent_uri != uri:
            yield {"uri": parent_uri, "type": "Pipeline", "symlinks": sorted({plain_job_uri(*parent)} - {parent_uri})}


def _asset(uri: str, aspects: _Aspects, subjects: list[str], **more: Any) -> Fields:
    fields: Fields = {"uri": uri}
    for subject in subjects:
        for aspect in FACETS:
            fields |= aspects[aspect].get(subject, {})
    if tagged := fields.pop("columnTags", None):
        columns = {column["name"]: column for column in fields.get("schema", {}).get("columns", ())}
        columns |= {name: columns.get(name, {"name": name}) | {"tags": tags} for name, tags in tagged.items()}
        fields["schema"] = {"columns": list(columns.values())[:MAX_COLUMNS]}
    if "schema" in fields:
        fields["schema"] = {"columns": list(map(_column, fields["schema"]["columns"]))}
    return fields | more


def _column(fields: Fields) -> Column:
    is_short = "tags" not in fields and sum(map(len, fields.values())) < _LONGEST_SHARED
    return _shared_column(**fields) if is_short else Column(**fields)


_shared_column = functools.lru_cache(maxsize=4096)(Column)  # Each job that reads a table repeats its columns.


class _Edges:
    """Collects what each run says of each edge."""

    def __init__(self, job: str | None, names: _MainNames) -> None:
        self._job, self._names = job, names
        self._versions: dict[tuple[str, str, EdgeType], list[Fields]] = defaultdict(list)
        self._joined: set[tuple[str, str, bool]] = set()

    def add(self, from_: str, to: str, type_: EdgeType = "Data", **fields: Any) -> None:
        if from_ != to and fields not in (versions := self._versions[from_, to, type_]):
            versions.append(fields)

    def add_dataset(self, role: str, uri: str, *, possible: bool) -> None:
        main = self._names.main(uri)
        # Where the catalog may not join a table and its path, lineage still leads from one to the other.
        # Where it does, this edge has one end and so is none.
        paths = self._names.others(main)
        if paths and ((role, main, possible) in self._joined or is_storage(parse_uri(main))):
            paths = paths & {uri}
        self._joined.add((role, main, possible))
        for near, far in [(self._job or main, main), *((main, path) for path in paths)]:
            from_, to = (far, near) if role == "input" else (near, far)
            self.add(from_, to, possible=possible)

    def add_mappings(self, uri: str, lineage: Fields, columns: list[Fields], *, possible: bool) -> None:
        untraced = _untraced(lineage, columns)
        if min(len(untraced), len(lineage["inputs"])) > _MAX_REPEATED:
            untraced = [ANY_COLUMN]  # Each input's edge would list them all.
        for source, mappings in lineage["inputs"].items():
            self.add(
                self._names.main(source), self._names.main(uri), untracedColumns=untraced, possible=possible, **mappings
            )

    def united(self) -> list[Edge]:
        edges = []
        for (from_, to, type_), versions in sorted(self._versions.items()):
            first, *others = (Edge(from_=from_, to=to, type=type_, **fields) for fields in versions)
            edges.append(first.model_copy(update=unite_columns([first, *others])) if others else first)
        return edges


def _untraced(lineage: dict[str, Any], columns: list[dict[str, Any]]) -> list[str]:
    """The columns that the facet does not mention, which does not prove that nothing feeds them."""
    traced = {name.lower() for name in lineage["traced"]}
    holding = traced | {outer for name in traced for outer in enclosing(name)}
    names = (column["name"] for column in columns if ANY_COLUMN not in traced)
    silent = (name for name in names if name.lower() not in holding and traced.isdisjoint(enclosing(name.lower())))
    return sorted({*silent, *lineage["lost"]})
