"""One HTML file that holds the drawing, what is known of each node, and the scripts to explore them."""

import base64
import hashlib
from collections import defaultdict
from typing import Any

from headwater.drawing import files
from headwater.drawing.network import Network, part_id
from headwater.drawing.network_scene import in_words, network_scene
from headwater.drawing.svg import viewer
from headwater.model.lineage import Carried, ColumnFlow, Direction

_SCRIPTS = ("viewer.js", "column_path.js", "explorer.js")


def html_file(network: Network, focus: str | None) -> str:
    scene = network_scene(network, focus)
    drawing = viewer(scene)  # First, since it refuses what is too large.
    numbers = {key: number for number, key in enumerate(network.nodes)}
    nodes = _details(network, numbers)
    script = files.static(*_SCRIPTS)
    styles = files.static("graph.css", "explorer.css")
    page = files.render(
        "explorer.html",
        title=f"Lineage of {network.nodes[focus].name}" if focus else "Lineage",
        viewer=drawing,
        types=sorted({node["filter"] for node in nodes}),
        data={"nodes": nodes, "flows": [_flows(network, numbers, way) for way in ("upstream", "downstream")]},
        script=script,
        styles=styles,
        policy=f"default-src 'none'; img-src data:; script-src {_hash(script)}; style-src {_hash(styles)}",
    )
    return f"{page}\n"


def _hash(text: str) -> str:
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
                | {"node": numbers.get(part_id("column", name, asset.uri))}
                for name in network.columns.of(asset.uri)
            ],
        }
    for link in network.links:
        if link.origin:
            for key in (link.from_, network.nodes[link.to].uri if link.kind != "member" else link.to):
                details[key]["access"].append(in_words(link, network))
    return list(details.values())


def _flows(network: Network, numbers: dict[str, int], direction: Direction) -> dict[int, dict[int, Any]]:
    """What each edge carries from each column, so that the script needs no rule about names or nested fields."""
    flows: dict[int, dict[int, Any]] = defaultdict(dict)
    columns = network.columns

    def written(far: str, carried: list[Carried]) -> list[tuple[str | None, bool, bool]]:
        return [
            (each.column and columns.spelling(far, each.column), each.certain, each.how == "flows") for each in carried
        ]

    for edge in network.graph.edges:
        if edge.type == "Data":
            near, far = (edge.from_, edge.to) if direction == "downstream" else (edge.to, edge.from_)
            flow = ColumnFlow(edge, columns.names[near], direction)
            flows[numbers[near]][numbers[far]] = {
                "mapped": flow.is_mapped,
                "jobs": flow.jobs,
                "fromWhole": written(far, flow.carries(None)),
                "fromAny": written(far, flow.carries("")),
                "from": [(name, written(far, named)) for name in columns.of(near) if (named := flow.naming(name))],
            }
    return flows
