"""The text on cards: short names, type labels, and truncation to a card's width."""

import re
import unicodedata

from headwater.model.errors import InvalidInputError
from headwater.model.responses.assets import AssetView
from headwater.model.uri import parse_uri

_TYPE_WORDS = {"MlModel": "ML model"}
_PORT = re.compile(r":\d+$")


def name_and_location(uri: str) -> tuple[str, str]:
    """The last part of a URI, and the schema, folder or host that holds it."""
    try:
        parsed = parse_uri(uri)
    except InvalidInputError:  # An implied source may be no URI by itself, such as file://.
        return uri, uri.partition(":")[0]
    host = _PORT.sub("", parsed.authority or "")
    if not parsed.name:
        return host, parsed.scheme
    if parsed.engine:
        *outer, name = parsed.parts
        return name, ".".join(outer) or host or parsed.scheme
    # Behind a host a dot is part of the name, as in a topic or a file.
    folder, _, name = parsed.name.rpartition("." if parsed.authority is None and "/" not in parsed.name else "/")
    return name or parsed.name, "/".join(filter(None, [host, folder])) or parsed.scheme


def short_name(asset: AssetView) -> str:
    return asset.display_name or name_and_location(asset.uri)[0]


def type_label(asset: AssetView) -> str:
    if asset.placeholder:
        return "Placeholder"
    return asset.sub_type or _TYPE_WORDS.get(asset.type or "", asset.type or "Dataset")


def ellipsize(text: str, width: float) -> str:
    """One line of about `width` average letters. The end stays, since that is where similar names differ."""
    text = " ".join(text.split())
    if len(text) <= 2 * width and sum(map(_width, text)) <= width:
        return text
    return _prefix(text, width * 0.6 - 1) + "…" + _prefix(text[::-1], width * 0.4 - 0.5)[::-1]


def _prefix(text: str, width: float) -> str:
    for index, letter in enumerate(text):
        width -= _width(letter)
        if width < 0:
            return text[:index]
    return text


def _width(letter: str) -> float:
    if unicodedata.east_asian_width(letter) in "WF":
        return 1.9
    return 1.5 if letter in "mwMW" else 1.2 if letter.isupper() else 0.55 if letter in " .,:·/iljtfr" else 1
