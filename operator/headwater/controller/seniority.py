"""An object's status remembers since when it has held its place, so that an emptied catalog is rebuilt as it was."""

import contextlib
from datetime import UTC, datetime, timedelta

from headwater.catalog.write.replace import WriteResult
from headwater.controller.runtime.cache import CachedObject
from headwater.controller.runtime.conditions import is_ready
from headwater.kube import Object

HELD_SINCE, SCAN_HELD_SINCE = "heldSince", "scanHeldSince"
_EPOCH, _MICROSECOND = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)
_FAR_FUTURE = datetime(3000, 1, 1, tzinfo=UTC)


def remembered(obj: CachedObject, field: str = HELD_SINCE) -> int | None:
    """In microseconds since 1970. None also if somebody has put there what the operator cannot have."""
    with contextlib.suppress(ValueError, TypeError):
        if _EPOCH < (since := datetime.fromisoformat(obj.status.get(field, ""))) < _FAR_FUTURE:
            return (since - _EPOCH) // _MICROSECOND
    return None


def held_since(obj: CachedObject) -> int | None:
    """Of a manifest's own declaration. An object that has waited only for the operator counts from its creation."""
    is_untouched = obj.generation == 1 and "conditions" not in obj.status
    # Kubernetes gives only the second. Its end is never before the write of an object that really came first.
    created = (obj.created_at + 1) * 1_000_000 if is_untouched or is_ready(obj.status) else None
    return remembered(obj) or created


def to_remember(written: WriteResult, field: str = HELD_SINCE) -> Object:
    """The field for the status. Nothing is forgotten while a Job makes again what the catalog has lost."""
    if written.held_since is None:
        return {}
    return {field: (_EPOCH + written.held_since * _MICROSECOND).strftime("%Y-%m-%dT%H:%M:%S.%fZ")}
