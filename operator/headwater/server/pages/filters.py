"""The Jinja filters of the templates: Markdown, values in words, and diffs."""

import difflib
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token
from markupsafe import Markup
from pydantic import JsonValue

from headwater.model.base import unique
from headwater.model.errors import InvalidInputError
from headwater.model.merge.diff import Difference
from headwater.model.responses.assets import StatedBy
from headwater.model.uri import full_name, is_pattern, parse_uri
from headwater.server.pages.urls import is_linkable

_HEADINGS_ABOVE = 2
_MAX_DIFF_LINES = 500  # difflib can take quadratic time.
_UNITS = (("year", 365 * 86400), ("month", 30 * 86400), ("day", 86400), ("hour", 3600), ("minute", 60))
_FACTS = {
    "display_name": "name",
    "type": "type",
    "sub_type": "subtype",
    "description": "description",
    "owners": "owners",
    "definition": "definition",
    "deprecated": "deprecation",
}

_DiffLine = tuple[Literal["removed", "added", "same"], str]


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return is_linkable(url)


def _fit_into_page(state: StateCore) -> None:
    for block in state.tokens:
        if block.type.startswith("heading_"):
            block.tag = f"h{min(int(block.tag[1]) + _HEADINGS_ABOVE, 6)}"
        if style := block.attrs.pop("style", None):  # A cell's alignment. The content policy forbids the attribute.
            block.attrs["class"] = str(style).replace("text-align:", "align-")
        if block.children:
            block.children = [part for token in block.children for part in _without_image(token)]
            for token in block.children:
                if token.type == "link_open":
                    token.attrs["rel"] = "noreferrer nofollow"


def _without_image(token: Token) -> list[Token]:
    if token.type != "image":
        return [token]
    label = Token("text", "", 0, content=token.content or "image")
    return [Token("link_open", "a", 1, attrs={"href": token.attrs["src"]}), label, Token("link_close", "a", -1)]


_PARSER = _Parser("commonmark", {"html": False}).enable(["table", "strikethrough"])
_PARSER.core.ruler.push("fit_into_page", _fit_into_page)


def markdown(text: str) -> Markup:
    """Raw HTML stays text, an image becomes a link to it, and only safe schemes become links."""
    return Markup(_PARSER.render(text))


def first_paragraph(text: str) -> str:
    """The start of a description as plain text, for lists."""
    blocks = _PARSER.parse(text[:2000])
    inline = next((block for block in blocks if block.children and block.level == 1), None)
    spans = (inline and inline.children) or []
    return "".join(" " if span.type.endswith("break") else span.content for span in spans)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def ago(moment: datetime) -> str:
    seconds = int((datetime.now(UTC) - moment).total_seconds())
    return next((f"{counted(seconds // length, unit)} ago" for unit, length in _UNITS if seconds >= length), "just now")


def as_text(value: JsonValue) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def short_name(uri: str) -> str:
    """A URI without its scheme and host."""
    if is_pattern(uri):
        return uri
    try:
        parsed = parse_uri(uri)
    except InvalidInputError:  # An implied source may be no URI by itself, such as file://.
        return uri
    return full_name(parsed) or parsed.name or parsed.authority or uri


def path_parts(path: str) -> list[str]:
    """Splits a field's path or a type's name where a line may break. A quoted part stays whole."""
    return re.findall(r'(?:"[^"]*"|[^.])+\.?|\.', path)


def facts_by_declarer(stated_by: StatedBy) -> dict[str, list[str]]:
    pairs = [(getattr(stated_by, field), fact) for field, fact in _FACTS.items()]
    pairs += [(declarer, f"tag {tag}") for tag, declarer in stated_by.tags.items()]
    pairs += [(declarer, "schema") for declarer in stated_by.schema_]
    for name, column in stated_by.columns.items():
        pairs.append((column.description, "column descriptions"))
        pairs += [(declarer, f"tag {tag} on {name}") for tag, declarer in column.tags.items()]
    facts = defaultdict(list)
    for declarer, fact in unique(pairs):
        if declarer:
            facts[declarer].append(fact)
    return facts


def diff_lines(difference: Difference) -> Iterator[_DiffLine]:
    """One difference in the history, as a line diff."""
    before, after = _lines(difference.before), _lines(difference.after)
    if max(len(before), len(after)) > _MAX_DIFF_LINES:
        blocks = [("replace", 0, len(before), 0, len(after))]
    else:
        blocks = list(difflib.SequenceMatcher(None, before, after).get_opcodes())
    for action, old_start, old_end, new_start, new_end in blocks:
        if action == "equal":
            yield from (("same", line) for line in before[old_start:old_end])
        else:
            yield from (("removed", line) for line in before[old_start:old_end])
            yield from (("added", line) for line in after[new_start:new_end])


def _lines(value: JsonValue) -> list[str]:
    if value is None:
        return []
    if isinstance(value, list):
        return [_on_one_line(item) for item in value]
    if isinstance(value, dict):
        return [f"{key}: {line}" for key, item in value.items() for line in _lines(item)]
    return as_text(value).splitlines()


def _on_one_line(value: JsonValue) -> str:
    return ", ".join(_lines(value)) if isinstance(value, dict) else as_text(value)
