"""A made-up company, the same for the same size: teams whose data flows in layers from databases to dashboards."""

from collections import defaultdict
from dataclasses import dataclass, field
from random import Random
from typing import NamedTuple

from dev.bench.company import words
from dev.bench.company.words import Field, zipf_choice

TEAM_SIZE = 500


class Layer(NamedTuple):
    name: str
    prefix: str
    size: int
    reads: tuple[str, ...] = ()
    inputs: tuple[int, int] = (0, 0)
    """The fewest and the most."""


LAYERS = [
    Layer("saas", "salesforce://{team}/", 10),  # Nobody declares these: they are placeholders.
    Layer("tables", "postgres://{team}.db.acme.io:5432/app.public.", 99),
    Layer("topics", "kafka://events.acme.io:9092/{team}.", 20, ("tables",), (1, 1)),
    Layer("raw", "s3://acme-lake/raw/{team}/", 80, ("tables", "tables", "tables", "topics", "saas"), (1, 1)),
    Layer("staging", "bigquery:acme-{team}.staging.stg_", 80, ("raw",), (1, 2)),
    Layer("core", "bigquery:acme-{team}.core.", 80, ("staging",), (2, 10)),
    Layer("marts", "bigquery:acme-{team}.marts.", 70, ("core", "core", "staging"), (3, 13)),
    Layer("dashboards", "looker://bi.acme.io/{team}/", 60, ("marts", "marts", "marts", "core"), (1, 9)),
]
_HUBS = 5
"""So many assets in each of the first team's warehouse layers are read by the whole company."""
_FROM_HUBS = 0.05
_FROM_OTHER_TEAMS = 0.05
_WITHOUT_MAPPINGS = 0.15
_WRITTEN_BACK = 5
"""Marts of each team that are copied into its own database, which closes cycles."""


@dataclass(eq=False, slots=True)
class Node:
    uri: str
    team: str
    layer: str
    fields: list[Field] = field(default_factory=list)
    inputs: list["Flow"] = field(default_factory=list)
    outputs: list["Flow"] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Flow:
    source: Node
    target: Node
    is_trigger: bool = False
    columns: list[tuple[str, str]] = field(default_factory=list)
    joined_on: str | None = None


class Company:
    def __init__(self, size: int) -> None:
        self._random = Random(size)
        self.teams = [words.team_name(number) for number in range(size // TEAM_SIZE)]
        self._pairs: dict[tuple[str, str], tuple[str, str]] = {}
        self.nodes: dict[str, Node] = {}
        self.layers: dict[tuple[str, str], list[Node]] = defaultdict(list)
        """By team and layer."""
        for layer in LAYERS:
            for team in self.teams:
                while len(self.layers[team, layer.name]) < layer.size:
                    uri = layer.prefix.format(team=team) + words.table_name(self._random)
                    if uri not in self.nodes:
                        self._fill(self._add(uri, team, layer.name), layer)
        for team in self.teams:
            self._write_back(team)
            self._schedule(team)
            for node in self.layers[team, "saas"]:
                if not node.outputs:  # A placeholder is in the catalog only while something reads it.
                    _connect(node, self._random.choice(self.layers[team, "raw"]))

    def _add(self, uri: str, team: str, layer: str) -> Node:
        node = self.nodes[uri] = Node(uri, team, layer)
        self.layers[team, layer].append(node)
        return node

    def _fill(self, node: Node, layer: Layer) -> None:
        random = self._random
        sources = dict.fromkeys(self._input_for(node, layer) for _ in range(random.randint(*layer.inputs)))
        flows = [_connect(source, node) for source in sources]
        if layer.name == "saas":
            return
        mapped = [flow for flow in flows if flow.source.fields and random.random() > _WITHOUT_MAPPINGS]
        fields = {"id": Field("id", "bigint", None)}
        width = min(4 + int(random.lognormvariate(2.64, 0.7)), 300)  # Most are narrow, and a few very wide.
        while len(fields) < width:
            flow = random.choice(mapped) if mapped and random.random() < 0.95 else None
            read = random.choice(flow.source.fields) if flow else words.field(random)
            made = read if read.name not in fields and random.random() < 0.8 else words.field(random)
            if made.name not in fields:
                fields[made.name] = made
                if flow:
                    flow.columns.append(self._pairs.setdefault(pair := (read.name, made.name), pair))
        node.fields = list(fields.values())
        for flow in mapped[:1]:
            flow.columns.append(("id", "id"))
        for flow in mapped[1:]:
            flow.joined_on = random.choice(flow.source.fields[:3]).name

    def _input_for(self, node: Node, layer: Layer) -> Node:
        random = self._random
        wanted = random.choice(layer.reads)
        chance = random.random() if layer.inputs[1] > 2 else 1
        if chance < _FROM_HUBS:
            return zipf_choice(random, self.layers[self.teams[0], wanted][:_HUBS])
        team = zipf_choice(random, self.teams) if chance < _FROM_HUBS + _FROM_OTHER_TEAMS else node.team
        return random.choice(self.layers[team, wanted])

    def _write_back(self, team: str) -> None:
        marts, tables = (self._random.sample(self.layers[team, layer], _WRITTEN_BACK) for layer in ("marts", "tables"))
        for mart, table in zip(marts, tables, strict=True):
            _connect(mart, table).columns.append((mart.fields[-1].name, table.fields[-1].name))

    def _schedule(self, team: str) -> None:
        pipeline = self._add(f"airflow://airflow.acme.io:8080/{team}_nightly", team, "pipelines")
        for node in self.layers[team, "staging"]:
            _connect(pipeline, node).is_trigger = True


def _connect(source: Node, target: Node) -> Flow:
    flow = Flow(source, target)
    source.outputs.append(flow)
    target.inputs.append(flow)
    return flow
