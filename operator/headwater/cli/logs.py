"""The log of the operator and the server."""

import logging

from headwater.model.credentials import redact


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


def configure_logging(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter("%(asctime)s %(levelname)s %(object)s %(message)s", defaults={"object": "-"}))
    # Libraries log whole objects at their lower levels, and an object can hold anything.
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("headwater").setLevel(level.upper())
