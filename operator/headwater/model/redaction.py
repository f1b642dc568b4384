"""Recognises credentials in text, so that they can be refused or hidden."""

import re
from typing import Annotated

from pydantic import AfterValidator, JsonValue

from headwater.model.errors import InvalidInputError

_SECRET_NAME = r"(?:password|passwd|pwd|secret|token|api_?key|sig|signature)"
_IN_URL = re.compile(r"(://[^/:@\s]*:)[^/\s]*(?=@)")
_IN_PARAMETER = re.compile(rf"([?&;:][\w.-]{{0,32}}{_SECRET_NAME}=)[^&;\s'\"]+", re.IGNORECASE)
_TOKEN_AS_USER = re.compile(r"(https?://)[^/:@\s]+(?=@)", re.IGNORECASE)
_IN_URLS = (_IN_URL, _IN_PARAMETER, _TOKEN_AS_USER)
_IN_SETTING = re.compile(r"(\bpassword\s*=\s*)(?:'[^']*'|\S+)", re.IGNORECASE)
_IN_SQL = re.compile(r"(\bpassword\s+)'(?:[^']|'')*'?", re.IGNORECASE)


def holds_credential(url: str) -> bool:
    return any(pattern.search(url) for pattern in _url_patterns(url))


def without_credential(text: str) -> str:
    """A validator that refuses text with a credential in it."""
    if holds_credential(text):
        raise InvalidInputError("it holds a password or token, which every reader of the catalog would see; remove it")
    return text


def redact(text: str) -> str:
    """Hides the credentials in URLs, settings and SQL, for messages and logs.

    >>> redact("cannot reach postgres://app:hunter2@db/shop")
    'cannot reach postgres://app:***@db/shop'
    """
    for pattern in (*_url_patterns(text), _IN_SETTING, _IN_SQL):
        text = pattern.sub(r"\1***", text)
    return text


def redact_urls(text: str) -> str:
    """Hides the credentials in URLs only. It is for text that is kept, where a mention of a password must stay."""
    for pattern in _url_patterns(text):
        text = pattern.sub(r"\1***", text)
    return text


def redact_json(value: JsonValue) -> JsonValue:
    if isinstance(value, dict):
        return {redact_urls(key): redact_json(item) for key, item in value.items()}
    if isinstance(value, list):
        return [redact_json(item) for item in value]
    return redact_urls(value) if isinstance(value, str) else value


Prose = Annotated[str, AfterValidator(redact_urls)]
"""Free text. A URL in it may be an example, so its credential is hidden and not refused."""


def _url_patterns(text: str) -> tuple[re.Pattern[str], ...]:
    """The patterns that could match. Nearly every text of the catalog passes here, and few hold an @ or an =."""
    return _IN_URLS if "@" in text or "=" in text else ()
