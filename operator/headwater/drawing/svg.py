"""A scene as SVG, inside a page or as a file, and the templates, style sheets and scripts of all drawings."""

import re
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

from headwater.drawing.labels import ellipsize
from headwater.drawing.layout import place
from headwater.drawing.scene import CARD_WIDTH, ROW_HEIGHT, Scene
from headwater.model.responses.text import escape_controls

STATIC = Path(__file__).with_name("static")
"""A page that shows a viewer serves and links `graph.css` and `viewer.js` (with `defer`) from this folder."""

# XML cannot hold most of these even as references, and the others would hide or reorder the text around them.
_COLOUR = re.compile(r"(--hw-[\w-]+): light-dark\((#\w+), (#\w+)\);")
_VARIABLE = re.compile(r"var\((--hw-[\w-]+)\)")


def _format_value(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.1f}".removesuffix(".0")
    return escape(escape_controls(value)) if isinstance(value, str) and not isinstance(value, Markup) else value


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    finalize=_format_value,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render(template: str, **values: object) -> Markup:
    return Markup(_TEMPLATES.get_template(template).render(values))


def read_static(*names: str) -> Markup:
    return Markup("\n".join((STATIC / name).read_text(encoding="utf-8") for name in names))


def render_viewer(scene: Scene) -> Markup:
    """A <figure class="hw-viewer"> with the drawing, zoom buttons and a legend, to put in a page as it is.

    The page links graph.css and viewer.js from `STATIC`; nothing here is an inline script or style. Colours follow
    the page's `color-scheme`. Set `height` or any `--hw-*` variable of graph.css on `.hw-viewer` to change them.
    Raises `layout.TooLargeError`, an InvalidInputError whose message is for the reader. It waits for Graphviz, so call
    it from a thread (any number at once) and after the database connection is given back.
    """
    used = {name for arrow in scene.arrows for name in arrow.classes}
    used |= {name for card in scene.cards for name in card.classes}
    return render("viewer.html", svg=render_svg(scene), used=used, notes=scene.notes)


def svg_file(scene: Scene) -> str:
    """A standalone SVG file. Its CSS variables are filled in, since few programs but browsers know them."""
    sheet = str(read_static("graph.css"))
    colours = _COLOUR.findall(sheet)
    rules = sheet.partition("/* The drawing */")[2].partition("/* The viewer */")[0]

    def filled(theme: int) -> str:
        values = {colour[0]: colour[theme] for colour in colours}
        return _VARIABLE.sub(lambda match: values[match[1]], rules)

    styles = Markup(f"{filled(1)}@media (prefers-color-scheme: dark) {{{filled(2)}}}")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{render_svg(scene, styles)}\n'


def render_svg(scene: Scene, styles: Markup | None = None) -> Markup:
    return render(
        "graph.svg",
        picture=place(scene),
        notes=scene.notes,
        styles=styles,
        ellipsize=lambda text, room: ellipsize(escape_controls(text), room),
        width=CARD_WIDTH,
        row_height=ROW_HEIGHT,
    )
