"""The ages of CRDs and namespaces. An object cannot be older than either, so if it is, it was deleted along with it."""

import asyncio
import logging
import math
import time
from http import HTTPStatus

from headwater.kube import CRDS, NAMESPACES, Kube, KubeError, Resource, creation_time
from headwater.resources import GROUP
from headwater.resources.kinds import KINDS

log = logging.getLogger(__name__)

DELETED = math.inf
"""The creation time of what is gone or terminating: any next one is younger than every object."""


class Lifetimes:
    """Each method gives a creation time, `DELETED`, or None if RBAC hides it."""

    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._lock = asyncio.Lock()
        self._crds: dict[str, tuple[float, float | None]] = {}
        """When each kind's CRD was last asked for, and the answer."""

    async def of_crd(self, kind: str, *, as_of: float | None = None) -> float | None:
        """`as_of` is a monotonic time, by default now. A burst of deletions shares the answers that are as recent."""
        as_of = as_of or time.monotonic()
        async with self._lock:
            if kind not in self._crds or self._crds[kind][0] < as_of:
                self._crds[kind] = time.monotonic(), await self._created_at(CRDS, f"{KINDS[kind].plural}.{GROUP}")
            return self._crds[kind][1]

    async def of_namespace(self, name: str) -> float | None:
        return await self._created_at(NAMESPACES, name)

    async def _created_at(self, resource: Resource, name: str) -> float | None:
        try:
            found = await self._kube.get(resource, None, name, only_metadata=True)
        except KubeError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise
            log.warning("Cannot tell whether %s was deleted: %s", name, error)
            return None
        return DELETED if found is None or "deletionTimestamp" in found["metadata"] else creation_time(found)


def went_with(container_created_at: float | None, object_created_at: int | None) -> bool:
    """Whether the CRD or the namespace that an object was created in is known to have been deleted."""
    if container_created_at is None or object_created_at is None:
        return container_created_at == DELETED
    return container_created_at > object_created_at
