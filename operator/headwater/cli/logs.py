"""The log of the operator and the server. Every line is searched for credentials, whoever wrote it."""

import json
import logging
from datetime import UTC, datetime

from headwater.model.credentials import redact


class _Formatter(logging.Formatter):
    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "object": getattr(record, "object", None),
            "message": redact(super().format(record)),
        }
        stated = {name: value for name, value in fields.items() if value}
        return json.dumps(stated) if self._as_json else " ".join(stated.values())


def configure_logging(level: str, log_format: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(as_json=log_format == "json"))
    # Libraries log whole objects at their lower levels, and an object can hold anything.
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("headwater").setLevel(level.upper())
    logging.captureWarnings(True)
