"""Makes text from other tools fit to store: no longer than a manifest could have it, and accepted by the validators.

It is masked before it is cut, since half a credential cannot be recognised.
"""

import re

from headwater.model.redaction import redact
from headwater.model.redaction.records import redact_property, redact_uri

_PARAMETERS = re.compile(r"[;?][\w .-]+=.*|[;?]$", re.DOTALL)
_CONTAINER = re.compile(r"(?:abfs|wasb)s?://[\w$-]+@", re.IGNORECASE)
_USER = re.compile(r"^((?:jdbc:)?[\w+.-]+://|(?:jdbc:)?oracle:\w+:)?.*@", re.DOTALL | re.IGNORECASE)


def safe_text(text: str | None, limit: int = 65536, *, is_sql: bool = False) -> str | None:
    """A description or SQL."""
    return redact((text or "")[: limit * 2], is_sql=is_sql).replace("\0", " ").strip()[:limit] or None


def safe_name(text: str, limit: int = 1024) -> str:
    """A name, which may become part of a URI."""
    return redact_uri(text[: limit * 2]).replace("\0", " ")[:limit]


def safe_property(text: str, limit: int = 1024) -> str:
    return redact_property(redact(text[: limit * 2]).replace("\0", " ")[:limit])


def bare_address(address: str) -> str:
    """Drops the user, password and connection parameters. Azure's container stands where a user would, and stays."""
    address = _PARAMETERS.sub("", address.strip()[:8192])
    if _CONTAINER.match(address) and address.count("@") == 1:
        return address
    return _USER.sub(r"\1", address)
