"""Icons: a glyph for what a technology does, on a colour of its own. None is a logo."""

from markupsafe import Markup

from headwater.model.platforms import PLATFORMS
from headwater.model.platforms.base import Icon

# Strokes on a square of 24.
_GLYPHS = {
    "database": "M6 7.5a6 2.5 0 1 0 12 0a6 2.5 0 1 0-12 0v9a6 2.5 0 0 0 12 0v-9M6 12a6 2.5 0 0 0 12 0",
    "warehouse": "M12 5l7 3.5-7 3.5-7-3.5zM5 12l7 3.5 7-3.5M5 15.5l7 3.5 7-3.5",
    "stream": "M5 8q1.75-2 3.5 0t3.5 0 3.5 0 3.5 0M5 12q1.75-2 3.5 0t3.5 0 3.5 0 3.5 0"
    "M5 16q1.75-2 3.5 0t3.5 0 3.5 0 3.5 0",
    "bucket": "M5.5 7.5a6.5 2 0 1 0 13 0a6.5 2 0 1 0-13 0l2 10q4.5 2.5 9 0l2-10",
    "transform": "M5 7h2c4 0 3 5 7 5h5M5 17h2c4 0 3-5 7-5M16 9l3 3-3 3",
    "schedule": "M12 5.5a6.5 6.5 0 1 0 .01 0zM12 8.5V12l2.5 2",
    "compute": "M13 5l-6 8h4.5L11 19l6-8h-4.5z",
    "search": "M11 6a5 5 0 1 0 .01 0zM14.7 14.7l3.8 3.8",
    "chart": "M6 5.5V18h12.5M10 15v-3M13.5 15V7.5M17 15v-5",
    "model": "M11 7l1.7 4.3L17 13l-4.3 1.7L11 19l-1.7-4.3L5 13l4.3-1.7zM17.5 5v3M16 6.5h3",
    "braces": "M10 6C6 6 10 12 6 12c4 0 0 6 4 6M14 6c4 0 0 6 4 6-4 0 0 6-4 6",
    "code": "M8.5 8.5L5 12l3.5 3.5M15.5 8.5L19 12l-3.5 3.5M13 7l-2 10",
    "file": "M7 5.5h6.5L17 9v9.5H7zM13 5.5v4h4",
    "cloud": "M8.5 17a3.5 3.5 0 0 1-.4-7 4.3 4.3 0 0 1 8.2 1 3 3 0 0 1-.3 6z",
    "table": "M5.5 6.5h13v11h-13zM5.5 10.5h13M10.5 10.5v7",
    "steps": "M6 7l5 5-5 5M13 7l5 5-5 5",
    "box": "M12 5l6 3.5v7L12 19l-6-3.5v-7zM6 8.5l6 3.5 6-3.5M12 12v7",
    "folder": "M5.5 7h4.5l2 2h6.5v8h-13z",
    "column": "M9 5.5h6v13H9zM9 10h6M9 14h6",
    "person": "M12 6a2.8 2.8 0 1 0 .01 0zM6.5 18c1-4.5 10-4.5 11 0",
    "more": "M7 12h.5M11.75 12h.5M16.5 12h.5",
}
_ICONS = {platform.scheme: platform.icon for platform in PLATFORMS if platform.icon} | {
    "Dashboard": Icon("chart", "#8b55d6"),
    "MlModel": Icon("model", "#c2479b"),
    "Dataset": Icon("table", "#5673a6"),
    "Pipeline": Icon("steps", "#1f9470"),
    "Generic": Icon("box", "#6b7488"),
    "schema": Icon("folder", "#6b7488"),
    "column": Icon("column", "#7d8699"),
    "principal": Icon("person", "#b0692b"),
    "fold": Icon("more", "#7d8699"),
}


def icon(*names: str | None, size: int = 24) -> Markup:
    """An inline <svg class="hw-icon"> for the first of `names` that has one. It needs no style sheet.

    A name is a URI, its scheme or an asset type: `icon(asset.uri, asset.type)`, `icon("postgres", size=16)`.
    """
    schemes = (name.partition(":")[0] for name in names if name)
    glyph, colour = next((_ICONS[scheme] for scheme in schemes if scheme in _ICONS), _ICONS["Generic"])
    return Markup(
        '<svg class="hw-icon" width="{0}" height="{0}" viewBox="0 0 24 24" aria-hidden="true">'
        '<rect width="24" height="24" rx="6" fill="{1}"/><path d="{2}" fill="none" stroke="#fff" '
        'stroke-width="1.5" stroke-linecap="round" stroke-linejoin="round"/></svg>'
    ).format(size, colour, _GLYPHS[glyph])
