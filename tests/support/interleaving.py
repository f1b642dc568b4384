"""Single steps of the operator, run in the test's process, with another worker's write between any two of them."""

import asyncio
import contextlib
import itertools
import json

from kubernetes.client import Configuration
from kubernetes.config import load_kube_config

from headwater.catalog.write.replace import release
from headwater.controller.context import Context
from headwater.controller.jobs.slots import Slots
from headwater.controller.reconcilers.base import reconcile
from headwater.controller.runtime.cache import CachedObject
from headwater.controller.runtime.events import EventRecorder
from headwater.controller.runtime.lifetimes import Lifetimes
from headwater.controller.runtime.store import AsyncCatalog
from headwater.controller.runtime.watchable import Watchable
from headwater.controller.runtime.workqueue import NotYetError, WorkQueue
from headwater.controller.settings import OperatorSettings, Scope
from headwater.controller.sweep import GarbageCollector, load_holds
from headwater.controller.worker import run_worker
from headwater.kube import Kube
from tests.support.cluster import declare_manifests


class _InterruptedCatalog(AsyncCatalog):
    def __init__(self, catalog, former_selves):
        super().__init__(catalog.database)
        self._releases = [release(declarer, None) for declarer in former_selves]
        self._catalog = catalog
        self.reads_left = -1

    async def read(self, query, *args, **kwargs):
        self.reads_left -= 1
        if self.reads_left == 0:
            self._catalog.write(*self._releases)
        return await super().read(query, *args, **kwargs)


def at_every_read(step, namespace, catalog, former_selves):
    """The results of `step`, when the namespace's objects are new and their former selves go just before a read."""
    configuration = Configuration()
    load_kube_config(str(namespace.cluster.control_plane.kubeconfig), client_configuration=configuration)

    async def attempt(read):
        catalog.write(*(release(declarer, None) for declarer in catalog.declarers()))
        declare_manifests(catalog, "prod", namespace.name, former_selves)
        store, queue = _InterruptedCatalog(catalog, catalog.declarers()), WorkQueue()
        settings = OperatorSettings(Scope("prod", (namespace.name,)), 600, 600, jobs=None, lease=None)
        async with Kube(configuration) as kube:
            watchable, events = Watchable(kube, settings.scope), EventRecorder(kube, queue)
            context = Context(settings, watchable, Lifetimes(kube), kube, store, events, queue, Slots(0, queue.add))
            await load_holds(context)
            for body in namespace.items("headwater"):
                context.cache.put(CachedObject.from_json(json.dumps(body).encode()))
            store.reads_left = read
            return await step(context), store.reads_left <= 0

    results = []
    for read in itertools.count(1):
        result, was_interrupted = asyncio.run(attempt(read))
        if not was_interrupted:
            break
        results.append(result)
    return results


async def reasons_of_reconciles(context):
    """An object that waits for another's reconcile reports none."""
    reasons = set()
    for obj in context.cache:
        with contextlib.suppress(NotYetError):
            reasons.add((await reconcile(context, obj)).reason.value)
    return reasons


async def holds_of_a_sweep(context):
    worker = asyncio.create_task(run_worker(context))
    await GarbageCollector(context).sweep()
    worker.cancel()
    return dict(context.holds)
