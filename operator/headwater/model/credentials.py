"""Recognises credentials in text, so that they can be refused or hidden."""

import re

_SECRET_NAME = r"(?:password|passwd|pwd|secret|token|api_?key)"
_IN_URL = re.compile(r"(://[^/:@\s]*:)[^/\s]*(?=@)")
_IN_PARAMETER = re.compile(rf"([?&;][\w.-]{{0,32}}{_SECRET_NAME}=)[^&;\s]+", re.IGNORECASE)
_IN_SETTING = re.compile(r"(\bpassword\s*=\s*)(?:'[^']*'|\S+)", re.IGNORECASE)
_IN_SQL = re.compile(r"(\bpassword\s+)'(?:[^']|'')*'?", re.IGNORECASE)


def holds_credential(url: str) -> bool:
    return bool(_IN_URL.search(url) or _IN_PARAMETER.search(url))


def redact(text: str) -> str:
    """
    >>> redact("cannot reach postgres://app:hunter2@db/shop")
    'cannot reach postgres://app:***@db/shop'
    """
    for pattern in (_IN_URL, _IN_PARAMETER, _IN_SETTING, _IN_SQL):
        text = pattern.sub(r"\1***", text)
    return text
