"""Short names for cards."""

import re
import unicodedata

from headwater.model.errors import InvalidInputError
from headwater.model.responses.assets import AssetView
from headwater.model.uri import parse_uri

_TYPE_WORDS = {"MlModel": "ML model"}
_PORT = re.compile(r":\d+$")


def name_and_place(uri: str) -> tuple[str, str]:
    """The last part of a URI, and where that lives."""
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
    place, _, name = parsed.name.rpartition("." if parsed.authority is None and "/" not in parsed.name else "/")
    return name or parsed.name, "/".join(filter(None, [host, place])) or parsed.scheme


def short_name(asset: AssetView) -> str:
    return asset.display_name or name_and_place(asset.uri)[0]


def kind_of(asset: AssetView) -> str:
    if asset.placeholder:
        return "Placeholder"
    return asset.sub_type or _TYPE_WORDS.get(asset.type or "", asset.type or "Dataset")


def shortened(text: str, room: float) -> str:
    """One line of about `room` average letters. The end stays, since that is where similar names differ."""
    text = " ".join(text.split())
    if len(text) <= 2 * room and sum(map(_width, text)) <= room:
        return text
    return _beginning(text, room * 0.6 - 1) + "…" + _beginning(text[::-1], room * 0.4 - 0.5)[::-1]


def _beginning(text: str, room: float) -> str:
    for index, letter in enumerate(text):
        room -= _width(letter)
        if room < 0:
            return text[:index]
    return text


def _width(letter: str) -> float:
    if unicodedata.east_asian_width(letter) in "WF":
        return 1.9
    return 1.5 if letter in "mwMW" else 1.2 if letter.isupper() else 0.55 if letter in " .,:·/iljtfr" else 1
