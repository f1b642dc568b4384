"""The file formats of `headwater export`. A reader of DOT or GML gets back every id and name exactly."""

import re
from collections.abc import Iterator, Sequence

from headwater.drawing.html_file import html_file
from headwater.drawing.network import Network, add_principals
from headwater.drawing.network_scene import network_scene
from headwater.drawing.rendering import printable
from headwater.drawing.svg import svg_file
from headwater.model.base import Record
from headwater.model.entries import StatedRoles
from headwater.model.responses.assets import Graph
from headwater.model.responses.lineage import Detail, ExportFormat, FullGraph

_NODE_STYLES = {
    "asset": {},
    "source": {"shape": "cylinder"},
    "schema": {"shape": "folder"},
    "column": {"shape": "plaintext"},
    "principal": {"shape": "ellipse"},
}
_LINK_STYLES = {
    "trigger": {"style": "dashed"},
    "possible": {"style": "dashed"},
    "indirect": {"style": "dotted"},
    "contains": {"color": "gray", "arrowhead": "none"},
    "grant": {"color": "darkorange"},
    "member": {"color": "darkorange", "arrowhead": "empty"},
    "deny": {"color": "red", "arrowhead": "tee"},
}
_DOT_PIECE = 2048  # Graphviz reads at most 16 KB between two quotes.
_BACKSLASH_DOT_CANNOT_QUOTE = re.compile(r'(?<!\\)((?:\\\\)*)\\(?=["\r\n]|\Z)')
_GML_ESCAPED = re.compile(r'[^ -~]|["&]')


def serialize(
    graph: Graph,
    file_format: ExportFormat,
    detail: Detail = "assets",
    roles: Sequence[StatedRoles] = (),
    focus: str | None = None,
) -> str:
    if (file_format, detail) == ("json", "assets"):
        return graph.model_dump_json()
    network = Network(graph)
    if detail == "full":
        network.add_structure()
        add_principals(network, roles)
    match file_format:
        case "json":
            return FullGraph(**dict(graph), nodes=list(network.nodes.values()), links=network.links).model_dump_json()
        case "dot":
            return _dot(network)
        case "gml":
            return _gml(network)
        case "svg":
            return svg_file(network_scene(network, focus))
        case "html":
            return html_file(network, focus)


def _dot(network: Network) -> str:
    lines = ["digraph headwater {", "  rankdir=LR;", "  node [shape=box, style=rounded];"]
    if network.graph.truncated:
        lines.append("  truncated=true;")
    for node in network.nodes.values():
        # Graphviz reads escapes and entities in a label, and in no attribute of ours.
        label = printable(node.name).replace("\\", "\\\\").replace("&", "&amp;").replace("\n", "\\n")
        style = {"label": label, **_NODE_STYLES[node.kind], **({"style": "rounded,dashed"} if node.placeholder else {})}
        lines.append(f"  {_dot_text(node.id)} [{_dot_attributes(node, style)}];")
    for link in network.links:
        attributes = _dot_attributes(link, _LINK_STYLES.get(link.kind, {}))
        lines.append(f"  {_dot_text(link.from_)} -> {_dot_text(link.to)} [{attributes}];")
    return "\n".join([*lines, "}\n"])


def _dot_attributes(record: Record, style: dict[str, str]) -> str:
    return ", ".join(f"{name}={_dot_text(value)}" for name, value in (*_attributes(record), *style.items()))


def _dot_text(text: str) -> str:
    return " + ".join(_dot_piece(text[start : start + _DOT_PIECE]) for start in range(0, len(text) or 1, _DOT_PIECE))


def _dot_piece(text: str) -> str:
    """Between quotes, nothing can escape a backslash before a quote or a line's end. Between < and > none is needed."""
    marked = _BACKSLASH_DOT_CANNOT_QUOTE.sub(lambda match: f"{match[1]}\0", text.replace("\0", "\ufffd"))
    return " + <\\> + ".join('"' + piece.replace('"', '\\"') + '"' for piece in marked.split("\0"))


def _gml(network: Network) -> str:
    lines = ["graph [", "  directed 1", "  multigraph 1"]
    if network.graph.truncated:
        lines.append("  truncated 1")
    numbers = {key: number for number, key in enumerate(network.nodes)}
    for key, node in network.nodes.items():
        lines.append(f"  node [ id {numbers[key]} label {_gml_text(key)} {_gml_attributes(node)} ]")
    for link in network.links:
        lines.append(f"  edge [ source {numbers[link.from_]} target {numbers[link.to]} {_gml_attributes(link)} ]")
    return "\n".join([*lines, "]\n"])


def _gml_attributes(record: Record) -> str:
    return " ".join(f"{name} {_gml_text(value)}" for name, value in _attributes(record))


def _gml_text(text: str) -> str:
    return '"' + _GML_ESCAPED.sub(lambda match: f"&#{ord(match[0])};", text) + '"'


def _attributes(record: Record) -> Iterator[tuple[str, str]]:
    """Every value becomes text, the one type that both formats and all their readers share."""
    for name, value in record.compact_dict().items():
        if name not in ("id", "from", "to"):
            yield name, "true" if value is True else ", ".join(value) if isinstance(value, list) else value
