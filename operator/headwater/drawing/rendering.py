"""The drawings' templates, style sheets and scripts."""

import re
from pathlib import Path

import jinja2
from markupsafe import Markup, escape

STATIC = Path(__file__).with_name("static")
"""A page that shows a viewer serves and links `graph.css` and `viewer.js` (with `defer`) from this folder."""

# XML cannot hold most of these even as references, and the others would hide or reorder the text around them.
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def _format_value(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.1f}".removesuffix(".0")
    return escape(printable(value)) if isinstance(value, str) and not isinstance(value, Markup) else value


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
