"""The scene of an export: a card for every node and an arrow for every link. Nothing is folded: a file is static."""

from headwater.drawing.icons import icon
from headwater.drawing.labels import name_and_location
from headwater.drawing.lineage_scene import asset_card
from headwater.drawing.network import Network
from headwater.drawing.scene import ARROW_HINTS, Arrow, Card, Scene
from headwater.model.responses.lineage import NetworkLink, Node

_VERBS = {"trigger": "triggers", "contains": "contains", "member": "is a member of", "grant": "may", "deny": "may not"}


def network_scene(network: Network, focus: str | None) -> Scene:
    assets = {asset.uri: asset for asset in network.graph.assets}
    cards = [asset_card(assets[key]) if key in assets else _card(node, network) for key, node in network.nodes.items()]
    for card in cards:
        card.classes += ["focus"] * (card.key == focus)
    arrows = [
        Arrow(link.from_, link.to, describe_link(link, network), ["grant" if link.kind == "member" else link.kind])
        for link in network.links
    ]
    unknown = sum(node.grants_unknown for node in network.nodes.values())
    return Scene(cards, arrows, [f"The grants of {unknown} of {len(assets)} assets are not known."] if unknown else [])


def describe_link(link: NetworkLink, network: Network) -> str:
    tail, head = (network.nodes[key].name for key in (link.from_, link.to))
    sentence = " ".join(filter(None, [tail, _VERBS.get(link.kind, "→"), ", ".join(link.privileges), head]))
    caveat = "From migrations; production may differ" if link.origin == "derived" else None
    notes = [link.transformation, ARROW_HINTS.get(link.kind), link.scope and f"Given on {link.scope}", caveat]
    return "\n".join(filter(None, [sentence, *notes]))


def _card(node: Node, network: Network) -> Card:
    title = f"{node.name} ({node.kind})\n{node.uri}"
    if node.kind == "column":
        name = f"{network.nodes[node.uri].name}.{node.name}"
        return Card(node.id, name, "", title, icon("column", size=20), classes=["placeholder"] * node.placeholder)
    name, location = name_and_location(node.uri)
    kind = "Superuser" if node.superuser else node.kind.title()
    caption = f"{kind} · {name if node.kind == 'principal' else location}"
    return Card(node.id, node.name, caption, title, icon(node.uri if node.kind == "source" else node.kind, size=32))
