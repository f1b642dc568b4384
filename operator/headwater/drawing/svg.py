"""A scene as SVG: inside a page, or as a file."""

import re

from markupsafe import Markup

from headwater.drawing import rendering
from headwater.drawing.labels import ellipsize
from headwater.drawing.layout import place
from headwater.drawing.scene import CARD_WIDTH, ROW_HEIGHT, Scene

_COLOUR = re.compile(r"(--hw-[\w-]+): light-dark\((#\w+), (#\w+)\);")
_VARIABLE = re.compile(r"var\((--hw-[\w-]+)\)")


def render_viewer(scene: Scene) -> Markup:
    """A <figure class="hw-viewer"> with the drawing, zoom buttons and a legend, to put in a page as it is.

    The page links graph.css and viewer.js from `rendering.STATIC`; nothing here is an inline script or style. Colours
    follow the page's `color-scheme`. Set `height` or any `--hw-*` variable of graph.css on `.hw-viewer` to change them.
    Raises `layout.TooLargeError`, an InvalidInputError whose message is for the reader. It waits for Graphviz, so call
    it from a thread (any number at once) and after the database connection is given back.
    """
    used = {name for arrow in scene.arrows for name in arrow.classes}
    used |= {name for card in scene.cards for name in card.classes}
    return rendering.render("viewer.html", svg=render_svg(scene), used=used, notes=scene.notes)


def svg_file(scene: Scene) -> str:
    """A standalone SVG file. Its CSS variables are filled in, since few programs but browsers know them."""
    sheet = str(rendering.read_static("graph.css"))
    colours = _COLOUR.findall(sheet)
    rules = sheet.partition("/* The drawing */")[2].partition("/* The viewer */")[0]

    def filled(theme: int) -> str:
        values = {colour[0]: colour[theme] for colour in colours}
        return _VARIABLE.sub(lambda match: values[match[1]], rules)

    styles = Markup(f"{filled(1)}@media (prefers-color-scheme: dark) {{{filled(2)}}}")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{render_svg(scene, styles)}\n'


def render_svg(scene: Scene, styles: Markup | None = None) -> Markup:
    return rendering.render(
        "graph.svg",
        picture=place(scene),
        notes=scene.notes,
        styles=styles,
        ellipsize=lambda text, room: ellipsize(rendering.printable(text), room),
        width=CARD_WIDTH,
        row_height=ROW_HEIGHT,
    )
