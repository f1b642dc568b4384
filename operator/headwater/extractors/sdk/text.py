"""Makes text from other tools fit to store: with no credentials, and no longer than a manifest could have it."""

import json
import re

from headwater.model.redaction import holds_credential, redact, redact_urls

_SIGN = re.compile(r"""[@='"$]""")
"""Every credential that can be recognised comes with one of these. Few descriptions do."""
_STEMS = ("passw", "pwd", "secret", "token", "credential", "jaas", "identified", "key")
"""The next two patterns are slow on a long query, and neither can match without one of these."""
_SECRET_LITERAL = re.compile(
    r"""((?:password|passwd|pwd|secret|token|credentials?|jaas\.config|identified(?:\s+with\s+\w+)?\s+(?:by|as)"""
    r"""|(?:secret|access|api|account|private|master|symmetric)[_.-]?key(?:_id)?)"""
    r"""['"`]?(?:\s{0,64}(?:=>|=|:)\s{0,64}|\s{1,64}))"""
    r"""(?:E?'(?:[^'\\]|\\.|'')*'?|"(?:[^"\\]|\\.)*"|\$\$.*?\$\$)""",
    re.IGNORECASE | re.DOTALL,
)
_SECRET_SETTING = re.compile(r"((?:secret|access|account)_?key=)[^&;\s'\"]+", re.IGNORECASE)
_HIDDEN_USER = re.compile(r"(?<=://)[^/\s]{0,256}\*\*\*@")
_PARAMETERS = re.compile(r"[;?][\w .-]+=.*|[;?]$", re.DOTALL)
_CONTAINER = re.compile(r"(?:abfs|wasb)s?://[\w$-]+@", re.IGNORECASE)
_USER = re.compile(r"^((?:jdbc:)?[\w+.-]+://|(?:jdbc:)?oracle:\w+:)?.*@", re.DOTALL | re.IGNORECASE)


def safe_text(text: str | None, limit: int = 65536) -> str | None:
    """Redacts and shortens a description or SQL."""
    if not text:
        return None
    redacted = text[: limit * 2]
    if _SIGN.search(redacted):
        redacted = redact(redacted)
        folded = redacted.lower()
        if any(stem in folded for stem in _STEMS) or not redacted.isascii():
            redacted = _SECRET_SETTING.sub(r"\1***", _SECRET_LITERAL.sub(r"\1'***'", redacted))
    return redacted.replace("\0", " ").strip()[:limit] or None


def safe_name(text: str, limit: int = 1024) -> str:
    """Redacts and shortens a name, until it does not even look like a credential, which a URI would refuse."""
    if "@" in text or "=" in text:
        text = _HIDDEN_USER.sub("", redact_urls(text[: limit * 2])).replace("=***", " ***")
    return text.replace("\0", " ")[:limit]


def safe_property(text: str) -> str:
    """Redacts a property. Those are searched as JSON, where an escape can complete the look of a credential."""
    return safe_name(text) if not holds_credential(json.dumps(safe_name(text))) else "***"


def bare_address(address: str) -> str:
    """Drops the user, password and connection parameters. Azure's container stands where a user would, and stays."""
    address = _PARAMETERS.sub("", address.strip()[:8192])
    if _CONTAINER.match(address) and address.count("@") == 1:
        return address
    return _USER.sub(r"\1", address)
