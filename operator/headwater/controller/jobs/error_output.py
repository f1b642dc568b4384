"""Finds the error in what a container printed last: the exception, without its stack and what wraps it."""

import re
from typing import NamedTuple

_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_PYTHON_FRAME = re.compile(r'\s+File "(?P<file>.+)", line (?P<line>\d+)')
_ERROR = re.compile(
    r"(?:Error|Exception)(?: \[\w+\])?(?::|$)|\b(?i:error|fatal)\]?:|\bERROR\b|^(?:panic|Caused by): |^\w+(?:::\w+)+: "
    r"|\bSQLSTATE\b|\bpq: "
)
# Package managers and build tools only repeat that the command failed.
_WRAPPER = re.compile(
    r"npm (?:ERR!|error)|error Command failed|make(?:\[\d+\])?: \*\*\*"
    r"|\[ERROR\] *(?:$|-> |To see|Re-run|For more|\[Help)"
)
_DETAIL = re.compile(r"\s*(?:DETAIL|HINT|Detail|Hint):")
_PLACE = re.compile(
    r"(?<![\w./@-])"  # Or each place in a long word would be tried.
    r"(?P<file>[\w./@-]*(?:migrat\w*|versions)/[\w./@-]+\.(?:py|rb|[cm]?[jt]s|go))(?:\", line |:)(?P<line>\d+)"
)
_FLYWAY_PLACE = re.compile(r"^Location +: (?P<file>\S+).*\nLine +: (?P<line>\d+)", re.MULTILINE)
_LIBRARY = re.compile(r"-packages/|node_modules/|/gems/|/pkg/mod/")


class ContainerError(NamedTuple):
    message: str
    file: str
    """The migration, if the output names it."""
    line: int


def find_error(output: str) -> ContainerError | None:
    """The last error, which in a chain of exceptions is the one that ended the program, or on a JVM its cause."""
    text = _ESCAPES.sub("", output)
    lines = text.splitlines()
    errors = [
        at for at, line in enumerate(lines) if _ERROR.search(line) and not (line[0].isspace() or _WRAPPER.match(line))
    ]
    frames = [at for at, line in enumerate(lines) if _PYTHON_FRAME.match(line)]
    if frames:  # Python's exception follows its last frame, and may have any name.
        errors = [at for at in range(frames[-1], len(lines)) if lines[at][:1].strip()]
    if not errors:
        return None
    first, *rest = lines[errors[0] if frames else errors[-1] :]
    details = [line.strip() for line in rest[:4] if _DETAIL.match(line)]
    if first.rstrip().endswith(":"):
        details[:0] = [line.strip() for line in rest if line.strip()][:1]
    message = " ".join([re.sub("^(?:Caused by|Message +): ", "", first.strip()), *details])

    places = [found for found in (*_FLYWAY_PLACE.finditer(text), *_PLACE.finditer(text)) if _is_own(found["file"])]
    place = places[-1 if frames else 0] if places else None  # Only Python lists the innermost frame last.
    return ContainerError(message, place["file"] if place else "", int(place["line"]) if place else 0)


def _is_own(file: str) -> bool:
    return not (_LIBRARY.search(file) or file.endswith("/env.py"))
