"""What each team of the made-up company declares: manifests for a few things, and registrations for the rest."""

import functools
from collections.abc import Iterator
from random import Random
from typing import Any

from dev.bench.company import words
from dev.bench.company.assets import LAYERS, Company, Flow, Node
from headwater.catalog.write.replace import Write
from headwater.model.declaration import ColumnMapping, Declaration
from headwater.model.declarer import REGISTRATION, Declarer
from headwater.model.schema import Column

_TYPES = {"dashboards": "Dashboard", "pipelines": "Pipeline"}
_TAGS = ["production", "tier-2", "tier-1", "certified", "gdpr", "sox", "experimental"]
_TRANSFORMATIONS = ["sum({})", "coalesce({}, 0)", "max({})", "lower(trim({}))", "cast({} as string)"]


def writes_of(company: Company, team: str) -> Iterator[Write]:
    random, workspace, owners = Random(team), f"{team}/data", [f"{team}@acme.io"]

    def manifest(kind: str, name: str, **stated: Any) -> Write:
        declarer = Declarer(
            kind=kind, name=name, workspace=workspace, origin="declared", cluster="prod", namespace=team
        )
        return Write(declarer, Declaration(**stated))

    yield manifest("Workspace", "data", workspaces=[{"name": workspace, "owners": owners}])
    yield manifest("Source", "app", sources=[{"uri": f"postgres://{team}.db.acme.io:5432/app", "owners": owners}])
    for layer in LAYERS[1:]:
        nodes = company.layers[team, layer.name]
        stated = {
            "assets": [_asset(node, random) for node in nodes],
            "edges": [_edge(flow, random) for node in nodes for flow in node.inputs if not flow.is_trigger],
        }
        declarer = Declarer(kind=REGISTRATION, name=layer.name, workspace=workspace, origin="derived")
        yield Write(declarer, Declaration.model_validate(stated))
    for number, mart in enumerate(company.layers[team, "marts"][:20]):
        notes = {"uri": mart.uri, "owners": [f"{random.choice(words.CODE_NAMES)}@acme.io"], "tags": ["certified"]}
        yield manifest("DataAsset", f"mart-{number}", assets=[notes])
    (pipeline,) = company.layers[team, "pipelines"]
    trigger = {"from": pipeline.uri, "to": f"bigquery:acme-{team}.staging.*", "type": "Trigger"}
    yield manifest("DataAsset", "nightly", assets=[{"uri": pipeline.uri, "type": "Pipeline"}], edges=[trigger])


def _asset(node: Node, random: Random) -> dict[str, Any]:
    grants = [{"principal": "app", "privileges": ["read", "insert"]}, {"principal": "etl", "privileges": ["read"]}]
    return {
        "uri": node.uri,
        "type": _TYPES.get(node.layer, "Dataset"),
        "description": words.description(random) if random.random() < 0.7 else None,
        "tags": sorted({words.zipf_choice(random, _TAGS) for _ in range(random.randrange(3))}),
        "schema": {"complete": True, "columns": list(map(_column, node.fields)), "primaryKey": ["id"]},
        "grants": grants if node.layer == "tables" else None,
    }


@functools.lru_cache(maxsize=100_000)
def _column(field: words.Field) -> Column:
    tags = ["pii"] if field.name.endswith(("email", "phone")) else []
    return Column(**field._asdict(), nullable=field.name != "id", tags=tags)


def _edge(flow: Flow, random: Random) -> dict[str, Any]:
    columns = [
        _mapping(read, made, None if read == made else random.choice(_TRANSFORMATIONS)) for read, made in flow.columns
    ]
    joins = [{"from": flow.joined_on, "transformation": "join"}] if flow.joined_on else []
    return {"from": flow.source.uri, "to": flow.target.uri, "columns": columns, "indirectColumns": joins}


@functools.lru_cache(maxsize=100_000)
def _mapping(read: str, made: str, transformation: str | None) -> ColumnMapping:
    return ColumnMapping(from_=read, to=made, transformation=transformation and transformation.format(read))
