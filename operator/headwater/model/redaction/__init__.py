"""Keeps credentials and data values out of the catalog, and out of messages and logs."""

from headwater.model.redaction.credentials import holds_credential, redact, without_credential

__all__ = ["holds_credential", "redact", "without_credential"]
