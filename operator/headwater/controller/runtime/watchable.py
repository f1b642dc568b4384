"""What can be watched. CRDs come and go, and a deleted namespace takes its Role along: neither may stop the rest."""

import asyncio
import contextlib
import logging
from collections.abc import Sequence
from http import HTTPStatus

from headwater.controller.runtime.cache import resource_of
from headwater.controller.runtime.lifetimes import DELETED, Lifetimes
from headwater.controller.settings import Scope
from headwater.kube import Kube, KubeError
from headwater.model.errors import UnavailableError
from headwater.resources import API_VERSION
from headwater.resources.kinds import KINDS

log = logging.getLogger(__name__)

_POLL_SECONDS = 2


class Watchable:
    def __init__(self, kube: Kube, scope: Scope) -> None:
        self._kube = kube
        self._scope = scope
        self.kinds = tuple(KINDS)
        """Those that the API server serves."""
        self.namespaces = scope.api_namespaces
        """Those that RBAC allows. None is the whole cluster."""
        self.changed = asyncio.Event()

    async def check_setup(self) -> None:
        """Raise an error if the selector is wrong, or if RBAC allows nothing and no deletion explains that."""
        await self.refresh()
        await self.storage_version(self._scope.selector)
        if not self.namespaces:
            lifetimes = Lifetimes(self._kube)
            if DELETED not in [await lifetimes.of_namespace(name) for name in self._scope.namespaces]:
                raise KubeError("The operator may not list its kinds anywhere. `headwater doctor` says what to fix.")

    async def refresh(self) -> None:
        kinds, namespaces = await self._served_kinds(), await self._allowed(self._scope.api_namespaces)
        if (kinds, namespaces) == (self.kinds, self.namespaces):
            return
        self.kinds, self.namespaces = kinds, namespaces
        self.changed.set()
        for kind in KINDS.keys() - kinds:
            log.warning("Cannot list the kind %s: its CRD is not installed. It is watched as soon as it is.", kind)
        for name in set(self._scope.api_namespaces) - set(namespaces):
            log.warning("Not watching %s for as long as RBAC does not allow it.", name or "the cluster")

    async def poll(self) -> None:
        """Look for what is missing, and ask for nothing while nothing is."""
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            forbidden = [name for name in self._scope.api_namespaces if name not in self.namespaces]
            with contextlib.suppress(UnavailableError):
                kinds_changed = len(self.kinds) < len(KINDS) and await self._served_kinds() != self.kinds
                if kinds_changed or await self._allowed(forbidden):
                    await self.refresh()

    async def storage_version(self, selector: str = "") -> int | None:
        """The current resourceVersion of the cluster's storage. None if there is nothing to ask it of."""
        return await self._list(self.kinds[0], self.namespaces[0], selector) if self.kinds and self.namespaces else None

    async def _served_kinds(self) -> tuple[str, ...]:
        """Ask where kopf does, since it skips in silence a kind that it does not find there."""
        try:
            served = (await self._kube.request("GET", f"/apis/{API_VERSION}"))["resources"]
        except KubeError as error:
            if error.status != HTTPStatus.NOT_FOUND:
                raise
            return ()
        return tuple(name for name in KINDS if any(resource["kind"] == name for resource in served))

    async def _allowed(self, namespaces: Sequence[str | None]) -> tuple[str | None, ...]:
        return tuple([name for name in namespaces if await self._may_list(name)])

    async def _may_list(self, namespace: str | None) -> bool:
        try:
            for kind in KINDS:
                await self._list(kind, namespace)  # RBAC answers even for a kind that is missing.
        except KubeError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise
            return False
        return True

    async def _list(self, kind: str, namespace: str | None, labels: str = "") -> int | None:
        try:
            return await self._kube.current_version(resource_of(kind), namespace, labels=labels)
        except KubeError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            raise
