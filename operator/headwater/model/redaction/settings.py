"""Finds the values of settings whose names say that they are secret, such as `password=x` and `"token": "x"`.

The same words are also the names of columns, and appear in sentences. So most of this tells a value from those.
"""

import bisect
import re
from collections.abc import Iterator

from headwater.model.redaction.secret_names import NAME, NO_VALUE, STEMS, Secrecy, is_harmless, secrecy

MASK = "***"
Span = tuple[int, int]

_FLAGS = re.IGNORECASE | re.VERBOSE | re.DOTALL
_SETTING = re.compile(
    rf"""(?=[pdurasfmelctjib]) (?:
      (?P<name>{NAME}) (?P<quote>\\{{0,3}}["'`]{{1,2}}\]?|\]|\*\*)? (?:
          [ \t]{{0,64}} (?P<equals>=>|:=|==?)
        | [ \t]{{0,64}} (?P<colon>:(?!:)(?:\*\*(?=\ ))?)
        | (?P<tag> >(?=[^<>]{{1,4096}}</) | </name>\s{{0,64}}<value> )
        | (?P<pair> \s{{1,64}}value= | , )
        | (?=\s) )
    | (?P<identified> identified (?:\s{{1,64}}with\s{{1,64}}['"]?\w{{1,64}}['"]?)? \s{{1,64}}(?:by|as)\b )
    ) (?P<gap>\s{{0,64}})""",
    _FLAGS,
)

QUOTED = (
    r"""(?P<opening>''(?=\w)|\\{1,3}["']|\$(?:[a-z]{1,16})?\$|'{3}(?!')|"{3}|(?P<plain>["']))"""
    r"""(?P<inside>(?:(?P=plain){2}|(?!(?P=opening))\\?.)*+)(?:(?P=opening)|\Z)"""
)
"""A string, perhaps itself inside one, so that its quotes are doubled or escaped. If it is not closed, all the rest."""

# Where a value ends.
_QUOTED = re.compile(rf"(?:[ENR]|_utf8\w{{0,3}}|U&)?{QUOTED}", re.IGNORECASE | re.DOTALL)
_CLOSING_QUOTE = re.compile(r"""["'](?:\s|[,)\]}]{1,8}(?:[\s"']|$))""")
_BARE = re.compile(r"""(?:(?![&,][\w.-]{1,64}[=:]|[,.)\]}>]{1,8}(?:[\s;'"]|$)|\\?['"`](?!\w)|\\n|\*/)[^\s;])++""")
_IN_CONNECTION_STRING = re.compile(
    r"""\{(?:[^}\n]|\}\}){1,256}+\}(?![^\s;'"])|[^;='"\n]{1,128}+(?=; ?\w[\w ]{0,32}=)"""
)
"""There a value may have spaces, and in ODBC's braces anything."""
_FOLDER_VALUE = re.compile(r"[^\s/;&]{1,256}+(?=/)")
_TAG_TEXT = re.compile(r"[^<]+")
_BLOCK = re.compile(r"[|>][-+]?\r?\n([ \t]{1,64})(\S[^\n]*(?:\n\1[^\n]*)*)")
_SCHEME = re.compile(r"(?:basic|bearer|token|digest|negotiate|apikey) +", re.IGNORECASE)

# What stands where a value would, and is none.
_STARTS_HARMLESS = re.compile(
    rf"""(?:{NO_VALUE})(?=[,.)\]}}>]{{0,8}}(?:[\s;&'"`\\]|$)|,[\w.-]{{1,64}}[=:]|::)"""
    r"|(?:array|map|struct|list)<|https?://"
    r"|[a-z_][a-z_.]{1,64}\d{0,3}\([^()\n]{0,256}(?:\(|\)(?!\w))|\$\([^()\n]{0,256}\)"  # A call, or a command's output.
    r"""|[\[({](?:[\s'"\[({\])}]|\d{1,9}[\],])""",  # A list or an object.
    re.IGNORECASE,
)
_PLAIN_WORD = re.compile(
    r"""(?:[^\W\d_]{1,15}+(?:[-'/][^\W\d_]{1,15}+){0,3}+|\d{1,3})(?=[,.:;)\]}>'"`]{0,8}(?:\s|$)|,)"""
)

# What lies around a name or a value. Those that end in \Z are for the text before it.
_STARTS_ENTRY = re.compile(r"""(?:^|\n|\\n|[{,])[ \t-]*["']?[\w.-]*\Z""")
_ENDS_ENTRY = re.compile(r"""[ \t]{0,64}(?:\.?(?:$|\r?\n)|[)}\]'"`#]|--|[,;]?\s{0,64}["']?[\w.-]{1,64}["']?[:=])""")
_PART = r"""(?:[a-z_][\w$]{0,128}|"[^"\n]{1,128}"|`[^`\n]{1,128}`|\[[^\]\n]{1,128}\])"""
_COLUMN = re.compile(rf"(?P<table>(?:{_PART}\.){{1,4}})?(?P<column>{_PART})(?![^\s,.):;|'])", re.IGNORECASE)
_VARIABLE = re.compile(r"[(@:]|-?\d{1,3}\b")
_AFTER_KEYWORD = re.compile(
    r"""(?:\b(?:where|and|or|on|set|when|not|select|having|if)\s+|[(,]\s*)[\w."`\[\]]*\Z""", re.IGNORECASE
)
_ABOUT_A_USER = re.compile(r"\b(?:(?:create|alter) (?:user|role)|grant|connect to)\s", re.IGNORECASE)
_IN_FLAG = re.compile(r"(?<!\S)--[\w-]*\Z")
_IN_URI = re.compile(r":[\w./@-]*\Z")
_FOLDER = re.compile(r"/([\w.-]*)\Z")
_AFTER_SETTER = re.compile(r"""(?:option|set|config|put|property)\(\s*["'][\w.-]*\Z""", re.IGNORECASE)
STRING_OR_COMMENT = re.compile(r"'[^']*+(?:''[^']*+)*+'?|--[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_LOOK_BACK = 96


def unquoted(string: re.Match[str]) -> Span | None:
    """What is to be masked of a match of QUOTED."""
    return None if is_harmless(string["inside"]) else string.span("inside")


def setting_values(text: str, is_sql: bool) -> Iterator[Span]:
    if not any(map(text.lower().__contains__, STEMS)):
        return
    edges: list[int] | None = None  # Where SQL's strings and comments begin and end.
    at = 0
    while found := _SETTING.search(text, at):
        if edges is None:
            edges = [edge for part in STRING_OR_COMMENT.finditer(text) for edge in part.span()] if is_sql else []
        at = found.end()
        passed = bisect.bisect(edges, at)
        # In 'password=' || pw, the quote opens no value.
        if passed % 2 and edges[passed] == at + 1 and text[at] == "'" and not text[at + 1 : at + 2].isalnum():
            continue
        span = _value(found, is_code=is_sql and not passed % 2)
        is_sure = span and (not found["doubtful"] or text.endswith(("Bearer ", "Basic "), 0, span[0]))
        if span and (is_sure or Secrecy.DOUBTFUL.hides(text[slice(*span)])):
            yield span
            at = span[1]


def _value(found: re.Match[str], *, is_code: bool) -> Span | None:
    """The value that follows a secret's name. `is_code` is true in SQL, outside its strings and comments."""
    text, at = found.string, found.end()
    before = text[max(found.start() - _LOOK_BACK, 0) : found.start()]
    if found["tag"]:
        inside = _TAG_TEXT.match(text, at)
        return inside.span() if inside and not is_harmless(inside[0].strip()) else None
    if not _introduces_a_value(found, before, is_code):
        return None
    if (is_code or not _CLOSING_QUOTE.match(text, at)) and (string := _QUOTED.match(text, at)):
        return unquoted(string)
    takes_a_word = found["equals"] or found["colon"] or found["identified"] or _IN_FLAG.search(before)
    return _bare_value(found, before, is_code) if takes_a_word and "\n" not in found["gap"] else None


def _introduces_a_value(found: re.Match[str], before: str, is_code: bool) -> bool:
    if found["identified"]:  # A description says that an order is identified by its number.
        return found["identified"].isupper() or bool(_ABOUT_A_USER.search(before))
    if found["equals"]:
        return not _is_compared(found, before, is_code)
    if found["colon"]:  # In kafka://auth-token:9092, it is no setting.
        return bool(found["quote"] or not _IN_URI.search(before))
    if found["pair"]:
        return bool(found["quote"] and (found["pair"] != "," or _AFTER_SETTER.search(before)))
    # Only a space follows, as in PASSWORD 'x'. But Kubernetes says: secret "name" not found.
    word = (found["word"] or found["doubtful"] or "").lower()
    is_telling = word in ("", "credentials") or is_code or found["name"].isupper() or before.endswith(("_", "-"))
    return is_telling and word != "authorization" and not found["quote"] and not before.endswith(".")


def _is_compared(found: re.Match[str], before: str, is_code: bool) -> bool:
    """Whether what follows the equals sign is a column or an expression."""
    text, at = found.string, found.end()
    column = _COLUMN.match(text, at)
    name = column["column"].strip('"`[]') if column else ""
    is_qualified = bool(column and column["table"])
    if is_qualified and name.lower().endswith(found["name"].lower()) and (found["gap"] or before.endswith(".")):
        return True
    if not is_code:
        return False
    if _QUOTED.match(text, at, at + 40):  # In double quotes, it is a column in one dialect and a string in another.
        return bool(column) and (is_qualified or found["quote"] == '"' or bool(secrecy(name)))
    is_a_name = is_qualified or name.replace("_", "").isalpha() or secrecy(name) or _VARIABLE.match(text, at)
    # Any one of these is true of many a connection string too.
    return sum(map(bool, (is_a_name, found["gap"], _AFTER_KEYWORD.search(before)))) >= 2


def _bare_value(found: re.Match[str], before: str, is_code: bool) -> Span | None:
    text, at = found.string, found.end()
    if found["colon"] and (block := _BLOCK.match(text, at)):
        return block.span(2)
    scheme = _SCHEME.match(text, at) if found["word"] or found["doubtful"] else None
    at = scheme.end() if scheme else at + text.startswith("`", at)
    if _STARTS_HARMLESS.match(text, at):
        return None
    if found["equals"] and (folder := _FOLDER.search(before)) and (value := _FOLDER_VALUE.match(text, at)):
        return None if value[0] == f"{{{folder[1]}{found['name']}}}" else value.span()  # token={token} is a pattern.
    if (plain := _PLAIN_WORD.match(text, at)) and not (found["equals"] or found["identified"]):
        # A plain word is a value only where a file of settings would have one: alone in its entry.
        is_label = is_code or (found["word"] and not before.endswith(("_", "-", ".")))
        is_first = found["gap"] and _STARTS_ENTRY.search(before)
        if not _ENDS_ENTRY.match(text, plain.end()) or (is_label and not (is_first or scheme)):
            return None
    value = (found["equals"] and _IN_CONNECTION_STRING.match(text, at)) or _BARE.match(text, at)
    return value.span() if value else None
