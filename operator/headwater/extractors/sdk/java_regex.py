"""Java's regular expressions, as the settings of Kafka Connect, Flink and OpenSearch hold them.

The `regex` library reads nearly all of Java's syntax. The rest is respelled here, or refused.
"""

import functools
import math
import re

import regex

from headwater.model.errors import InvalidInputError

_MATCH_SECONDS = 1
_MAX_REPEATS = 10_000

_POSIX_CLASSES = "Lower|Upper|Alpha|Digit|Alnum|Punct|Graph|Print|Blank|Cntrl|XDigit|Space"
_DIFFERENCE = re.compile(
    r"\\Q(?P<quoted>.*?)(?:\\E|$)"
    r"|\\k<(?P<group>\w+)>"
    rf"|\\(?P<ascii>[dswDSW]|[pP]\{{(?P<posix>{_POSIX_CLASSES})\}})"
    r"|\\."
    # In a set, the library takes these for operators or a POSIX class, and Java for characters.
    r"|(?P<literal>(?<=-)-|(?<=~)~|(?<=\[):|(?<=\|)\|(?=(?:\\.|[^\[\]\\])*\]))"
)
_REPEAT = re.compile(r"(\)?)\{(\d{1,10})")
_IN_REPLACEMENT = re.compile(r"\\(?P<escaped>.)|\$(?P<number>\d)|\$\{(?P<name>\w+)\}")


class JavaRegex:
    """A pattern that must match a whole name. One that is not understood, or too slow, is an InvalidInputError."""

    def __init__(self, pattern: str, *, ignores_case: bool = False) -> None:
        self._pattern = _compile(pattern, ignores_case)

    def matches(self, name: str) -> bool:
        return self._match(name) is not None

    def rewrite(self, name: str, replacement: str) -> str | None:
        """The replacement with its $1 and ${group} filled in, or None if the name does not match."""
        if not (match := self._match(name)):
            return None
        try:
            return _IN_REPLACEMENT.sub(
                lambda part: part["escaped"] or match[part["name"] or int(part["number"])] or "", replacement
            )
        except IndexError:
            raise InvalidInputError("a replacement names a group that its regular expression lacks") from None

    def _match(self, name: str) -> regex.Match[str] | None:
        try:
            return self._pattern.fullmatch(name, timeout=_MATCH_SECONDS)
        except TimeoutError:
            raise InvalidInputError(f"one of its regular expressions takes over {_MATCH_SECONDS} s on a name") from None


@functools.lru_cache(maxsize=4096)
def _compile(pattern: str, ignores_case: bool) -> regex.Pattern[str]:
    # The library unrolls counted repeats, so a{2000000000} would use up the memory.
    repeats = [(bool(group), int(count) or 1) for group, count in _REPEAT.findall(pattern)]
    longest = max((count for is_group, count in repeats if not is_group), default=1)
    if longest * math.prod(count for is_group, count in repeats if is_group) > _MAX_REPEATS:
        raise InvalidInputError(f"one of its regular expressions repeats something over {_MAX_REPEATS:,} times")
    try:
        # Version 1 has nested sets. It would also take ß for ss, which (?-f) turns off.
        flags = regex.VERSION1 | (regex.IGNORECASE if ignores_case else 0)
        return regex.compile("(?-f)" + _DIFFERENCE.sub(_respell, pattern), flags)
    except regex.error as error:
        cause = error.msg  # type: ignore[attr-defined]
        raise InvalidInputError(f"one of its regular expressions is not understood ({cause})") from None


def _respell(found: re.Match[str]) -> str:
    if found["quoted"] is not None:
        return re.escape(found["quoted"])
    if found["group"]:
        return f"(?P={found['group']})"
    if escape := found["ascii"]:  # In Java, these classes hold only ASCII.
        members = f"[:{found['posix']}:]" if found["posix"] else f"\\{escape.lower()}"
        return rf"[{'^' if escape[0].isupper() else ''}{members}&&[\x00-\x7f]]"
    return f"\\{found[0]}" if found["literal"] else found[0]
