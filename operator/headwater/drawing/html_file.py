"""The HTML export: one file with the drawing, the details of each node, and the scripts to explore them."""

import base64
import hashlib
from collections import defaultdict
from typing import Any

from headwater.drawing import rendering
from headwater.drawing.network import Network, node_id
from headwater.drawing.network_scene import describe_link, network_scene
from headwater.drawing.svg import render_viewer
from headwater.model.lineage import Carried, ColumnFlow, Direction

_SCRIPTS = ("viewer.js", "column_path.js", "explorer.js")


def html_file(network: Network, focus: str | None) -> str:
    scene = network_scene(network, focus)
    drawing = render_viewer(scene)  # First, since it refuses what is too large.
    numbers = {key: number for number, key in enumerate(network.nodes)}
    nodes = _details(network, numbers)
    script = rendering.read_static(*_SCRIPTS)
    styles = rendering.read_static("graph.css", "explorer.css")
    page = rendering.render(
        "explorer.html",
        title=f"Lineage of {network.nodes[focus].name}" if focus else "Lineage",
        viewer=drawing,
        types=sorted({node["filter"] for node in nodes}),
        data={"nodes": nodes, "flows": [_flows(network, numbers, way) for way in ("upstream", "downstream")]},
        script=script,
        styles=styles,
        policy=f"default-src 'none'; img-src data:; script-src {_csp_hash(script)}; style-src {_csp_hash(styles)}",
    )
    return f"{page}\n"


def _csp_hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _details(network: Network, numbers: dict[str, int]) -> list[dict[str, Any]]:
    details: dict[str, dict[str, Any]] = {
        key: node.compact_dict() | {"filter": node.type or node.kind.title(), "columns": [], "access": []}
        for key, node in network.nodes.items()
    }
    for asset in network.graph.assets:
        declared = network.columns.declared[asset.uri]
        details[asset.uri] |= {
            "description": asset.description,
            "owners": network.graph.owners.get(asset.uri, asset.owners),
            "columns": [
                (declared[name].compact_dict() if name in declared else {"name": name, "placeholder": True})
                | {"node": numbers.get(node_id("column", name, asset.uri))}
                for name in network.columns.of(asset.uri)
            ],
        }
    for link in network.links:
        if link.origin:
            for key in (link.from_, network.nodes[link.to].uri if link.kind != "member" else link.to):
                details[key]["access"].append(describe_link(link, network))
    return list(details.values())


def _flows(network: Network, numbers: dict[str, int], direction: Direction) -> dict[int, dict[int, Any]]:
    """What each edge carries from each column, so that the script needs no rule about names or nested fields."""
    flows: dict[int, dict[int, Any]] = defaultdict(dict)
    columns = network.columns

    def as_json(far: str, carried: list[Carried]) -> list[tuple[str | None, bool, bool]]:
        return [
            (target.column and columns.spelling(far, target.column), target.certain, target.how == "flows")
            for target in carried
        ]

    for edge in network.graph.edges:
        if edge.type == "Data":
            near, far = (edge.from_, edge.to) if direction == "downstream" else (edge.to, edge.from_)
            flow = ColumnFlow(edge, columns.names[near], direction)
            flows[numbers[near]][numbers[far]] = {
                "mapped": flow.is_mapped,
                "jobs": flow.jobs,
                "fromWhole": as_json(far, flow.carries(None)),
                "fromAny": as_json(far, flow.carries("")),
                "from": [(name, as_json(far, named)) for name in columns.of(near) if (named := flow.naming(name))],
            }
    return flows
