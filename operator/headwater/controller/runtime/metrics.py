"""Prometheus metrics and the liveness probe. No metric has a label for each object: there are too many."""

import collections
from collections.abc import Iterable

from prometheus_client import CONTENT_TYPE_LATEST, Counter, Gauge, Histogram, generate_latest
from prometheus_client.metrics_core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from headwater.controller.context import Context
from headwater.controller.runtime.conditions import READY, find_condition, is_ready, reason_in
from headwater.resources.kinds import KINDS

RECONCILES = Counter("headwater_reconciles", "Reconciles, by how they ended.", ["kind", "reason"])
RECONCILE_SECONDS = Histogram("headwater_reconcile_duration_seconds", "How long a reconcile took.", ["kind"])
JOBS_STARTED = Counter("headwater_jobs_started", "Jobs that the operator created.")
LAST_SWEEP = Gauge("headwater_last_sweep_timestamp_seconds", "When the last sweep ended.")
LEADER = Gauge("headwater_leader", "1 in the replica that reconciles.")


class StateCollector(Collector):
    """Counts the cache and the queue when Prometheus asks, so that the counts cannot drift from them."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def collect(self) -> Iterable[Metric]:
        cached = list(self._context.cache)
        objects = GaugeMetricFamily("headwater_objects", "Objects that this replica looks after.", labels=["kind"])
        totals = collections.Counter(obj.key.kind for obj in cached)
        for kind in KINDS:
            objects.add_metric([kind], totals[kind])

        not_ready = GaugeMetricFamily(
            "headwater_objects_not_ready", "Those that are not Ready.", labels=["kind", "reason"]
        )
        reasons = collections.Counter(
            (obj.key.kind, reason_in(find_condition(obj.status, READY)) or "Unseen")
            for obj in cached
            if not is_ready(obj.status)
        )
        for labels, count in reasons.items():
            not_ready.add_metric(labels, count)

        held = len(self._context.holds.deletions())
        unwatched = len(self._context.holds) - held
        return [
            objects,
            not_ready,
            GaugeMetricFamily("headwater_sweep_held_objects", "Deleted objects that are not retracted yet.", held),
            GaugeMetricFamily("headwater_unwatched_objects", "Declared objects that no operator watches.", unwatched),
            GaugeMetricFamily("headwater_jobs_running", "Jobs that have not ended.", len(self._context.slots.jobs)),
            GaugeMetricFamily("headwater_queue_depth", "Keys that wait to be reconciled.", len(self._context.queue)),
        ]


def create_monitoring_app() -> Starlette:
    """Both routes run on the event loop, so a loop that is stuck fails the probe. The database has no part in it."""

    async def healthz(_: Request) -> Response:
        return JSONResponse("ok")

    async def metrics(_: Request) -> Response:
        return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)

    return Starlette(routes=[Route("/healthz", healthz), Route("/metrics", metrics)])
