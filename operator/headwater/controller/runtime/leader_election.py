"""Leader election on a Lease.

Clocks differ between machines, so a Lease counts as expired only when we have seen it unchanged for its duration.
"""

import asyncio
import contextlib
import logging
import secrets
import socket
import time
from collections.abc import AsyncIterator
from datetime import UTC, datetime

from headwater.controller.settings import LeaseSettings
from headwater.kube import LEASES, Kube, KubeError, Object
from headwater.model.errors import LeadershipLostError

log = logging.getLogger(__name__)

_RELEASE_TIMEOUT_SECONDS = 5


class LeaderElector:
    def __init__(self, kube: Kube, name: str, settings: LeaseSettings) -> None:
        self.identity = f"{socket.gethostname()}_{secrets.token_hex(4)}"
        self._kube = kube
        self._name = name
        self._namespace = settings.namespace
        self._duration = settings.seconds
        self._retry_seconds = min(2, settings.seconds / 6)
        self._renew_deadline = 0.0
        self._observed_spec: Object = {}
        self._observed_at = 0.0

    def is_leader(self) -> bool:
        return time.monotonic() < self._renew_deadline

    @contextlib.asynccontextmanager
    async def leading(self) -> AsyncIterator[None]:
        """Wait for the Lease. Release it on the way out, so that a standby need not wait for it to expire."""
        log.info("Waiting for the Lease %s/%s as %s", self._namespace, self._name, self.identity)
        while not await self._try_acquire_or_renew():  # noqa: ASYNC110 (no event tells of a Lease's expiry)
            await asyncio.sleep(self._retry_seconds)
        log.info("Leading")
        try:
            yield
        finally:
            await self._release()

    async def keep_renewing(self) -> None:
        while self.is_leader():
            await self._try_acquire_or_renew()
            await asyncio.sleep(min(self._retry_seconds, self._renew_deadline - time.monotonic()))
        raise LeadershipLostError(f"The Lease {self._namespace}/{self._name} could not be renewed in time.")

    async def _try_acquire_or_renew(self) -> bool:
        started = time.monotonic()
        try:
            async with asyncio.timeout(self._duration / 3):
                lease = await self._kube.get(LEASES, self._namespace, self._name)
                if lease and not self._is_ours_or_free(lease):
                    self._renew_deadline = 0
                    return False
                await self._write(lease)
        except (KubeError, TimeoutError) as error:
            log.warning("The Lease was not taken or renewed: %s", str(error) or "timed out")
            return False
        # Give up a third of the duration early, so that we have stopped before anybody else may start.
        self._renew_deadline = started + self._duration * 2 / 3
        return True

    def _is_ours_or_free(self, lease: Object) -> bool:
        spec = lease.get("spec", {})
        if spec != self._observed_spec:
            self._observed_spec, self._observed_at = spec, time.monotonic()
        has_expired = time.monotonic() - self._observed_at > spec.get("leaseDurationSeconds", 0)
        return spec.get("holderIdentity") in (None, "", self.identity) or has_expired

    async def _write(self, lease: Object | None) -> None:
        """The resourceVersion in `lease` makes sure that of two candidates only one succeeds."""
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = lease.get("spec", {}) if lease else {}
        if spec.get("holderIdentity") != self.identity:
            spec = {"acquireTime": now, "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        spec = spec | {"holderIdentity": self.identity, "leaseDurationSeconds": self._duration, "renewTime": now}
        if lease:
            await self._kube.replace(LEASES, lease | {"spec": spec})
        else:
            metadata = {"name": self._name, "namespace": self._namespace}
            await self._kube.create(LEASES, {"metadata": metadata, "spec": spec})

    async def _release(self) -> None:
        self._renew_deadline = 0
        with contextlib.suppress(KubeError, TimeoutError):  # If this fails, the Lease just expires.
            async with asyncio.timeout(_RELEASE_TIMEOUT_SECONDS):
                lease = await self._kube.get(LEASES, self._namespace, self._name)
                if lease and lease["spec"].get("holderIdentity") == self.identity:
                    await self._kube.replace(LEASES, lease | {"spec": lease["spec"] | {"holderIdentity": ""}})
                    log.info("Gave the Lease back")
