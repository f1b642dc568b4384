"""Makes the declaration of a job from its runs, or of a dataset from the events of its own."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from pydantic_core import to_json

from headwater.extractors.openlineage.current import Current
from headwater.extractors.openlineage.facets import FACETS, MAX_COLUMNS, Fields
from headwater.extractors.openlineage.facts import MAX_FACTS, by_aspect
from headwater.extractors.openlineage.naming import is_storage, job_uri, plain_job_uri
from headwater.model.base import digest
from headwater.model.column_names import enclosing
from headwater.model.declaration import ANY_COLUMN, Asset, Declaration, Edge, EdgeType
from headwater.model.declarer import OPENLINEAGE, Declarer
from headwater.model.job_runs import JobRun
from headwater.model.merge.edges import unite_columns
from headwater.model.uri import parse_uri

_MAX_NOTES = 20

_Aspects = dict[str, dict[str, Any]]
"""The values of facts, by aspect and then by subject."""


class Draft:
    """A declaration as plain data. Most events change nothing, and its digest shows that before any record is built."""

    def __init__(self) -> None:
        self._assets: dict[str, Fields] = {}
        self._edges: dict[tuple[str, str, EdgeType], list[Fields]] = defaultdict(list)

    def add_asset(self, fields: Fields) -> None:
        self._assets[fields["uri"]] = fields

    def add_edge(self, from_: str, to: str, type_: EdgeType = "Data", **fields: Any) -> None:
        """An edge that repeats another, as a new run's mostly do, leaves the draft as it is."""
        if from_ != to and fields not in (versions := self._edges[from_, to, type_]):
            versions.append(fields)

    def digest(self) -> str:
        return digest([to_json([sorted(self._assets.items()), sorted(self._edges.items())]).decode()])

    def declaration(self) -> Declaration:
        edges = []
        for (from_, to, type_), versions in sorted(self._edges.items()):
            alike = [Edge(from_=from_, to=to, type=type_, **fields) for fields in versions]
            edges.append(alike[0].model_copy(update=unite_columns(alike)))
        return Declaration(assets=[Asset(**self._assets[uri]) for uri in sorted(self._assets)], edges=edges)


def declarer_of(workspace: str, subject: str) -> Declarer:
    return Declarer(kind=OPENLINEAGE, name=subject, workspace=workspace, origin="observed")


def draft(runs: Collection[JobRun]) -> Draft:
    """What a job's runs, or a dataset's own events, add up to."""
    current = Current(runs)
    total = current.total()
    aspects = by_aspect(total)
    if len(total) == MAX_FACTS:
        aspects["note"] = {"Its runs name too many datasets; only the newest are kept": True} | aspects["note"]
    names = _MainNames(aspects)
    pipelines = list(_pipelines(aspects))
    job = pipelines[0]["uri"] if pipelines else None

    drafted = Draft()
    for parent in pipelines[1:]:
        drafted.add_edge(parent["uri"], pipelines[0]["uri"], "Trigger")
    for facts in current.certain:
        _add_edges(drafted, by_aspect(facts), aspects["schema"], job, names)
    for facts in current.possible:
        _add_edges(drafted, by_aspect(facts), aspects["schema"], job, names, possible=True)

    spellings: dict[str, list[str]] = defaultdict(list)
    for uri in [*aspects["input"], *names.existing([*aspects["dataset"], *aspects["output"]])]:
        spellings[names.main(uri)].append(uri)
    for main, uris in spellings.items():
        drafted.add_asset(_asset(main, aspects, uris, symlinks=list(filter(_may_be_symlink, names.others(main)))))
    for pipeline in pipelines:
        drafted.add_asset(pipeline)
    return drafted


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
    return fields | more


def _add_edges(
    drafted: Draft, aspects: _Aspects, schemas: dict[str, Any], job: str | None, names: _MainNames, **fields: bool
) -> None:
    """Adds the edges of one run, each with these `fields`."""
    for role, uris in (("input", list(aspects["input"])), ("output", names.existing(aspects["output"]))):
        for uri in uris:
            main = names.main(uri)
            # Where the catalog may not join a table and its path, lineage still leads from one to the other.
            # Where it does, this edge has one end and so is none.
            paths = [name for name in names.others(main) if name == uri or not is_storage(parse_uri(main))]
            for near, far in [(job or main, main), *((main, path) for path in paths)]:
                from_, to = (far, near) if role == "input" else (near, far)
                drafted.add_edge(from_, to, "Data", **fields)
    for uri in names.existing(aspects["columnLineage"]):
        lineage = aspects["columnLineage"][uri]
        untraced = _untraced(lineage, schemas.get(uri, {}).get("schema", {}).get("columns", []))
        for source, mappings in lineage["inputs"].items():
            drafted.add_edge(
                names.main(source), names.main(uri), "Data", untracedColumns=untraced, **mappings, **fields
            )


def _untraced(lineage: dict[str, Any], columns: list[dict[str, Any]]) -> list[str]:
    """The columns that the facet does not mention, which does not prove that nothing feeds them."""
    traced = {name.lower() for name in lineage["traced"]}
    holding = traced | {outer for name in traced for outer in enclosing(name)}
    names = (column["name"] for column in columns if ANY_COLUMN not in traced)
    silent = (name for name in names if name.lower() not in holding and traced.isdisjoint(enclosing(name.lower())))
    return sorted({*silent, *lineage["lost"]})
