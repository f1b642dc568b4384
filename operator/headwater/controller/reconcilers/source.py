"""Keeps the catalog holding a recent scan of a Source."""

import json
from dataclasses import replace

from sqlalchemy import Connection

from headwater import __version__
from headwater.catalog.declarers import get_declarer
from headwater.catalog.query.assets import schemas_under
from headwater.catalog.state.jobs import Result, Run, forget_result, get_result
from headwater.catalog.write.replace import Write, retraction
from headwater.controller.context import Context
from headwater.controller.jobs import attempts
from headwater.controller.jobs.lifecycle import Runs, Work
from headwater.controller.jobs.pod_spec import scan_pod
from headwater.controller.jobs.scheduler import NOT_CONFIGURED, converge, stop_running
from headwater.controller.reconcilers.database_proxy import matches_production
from headwater.controller.reconcilers.declarative import claim_outcome
from headwater.controller.runtime.cache import Watched
from headwater.controller.runtime.conditions import Outcome, Reason, State, timestamp
from headwater.controller.settings import JobSettings
from headwater.model.base import digest
from headwater.model.declarer import Declarer, GitPlace
from headwater.model.entries import SourceEntry
from headwater.model.scans import Selection, digest_of_schemas
from headwater.resources.metadata import REQUESTED_AT
from headwater.resources.source import DiscoverySpec, SourceSpec

_FIELDS = ("assets", "edges", "lastScanAt", "commit", "notes", "job", "failure")
_LOOK_AT_CATALOG_SECONDS = 60
_TURNED_OFF = replace(NOT_CONFIGURED, message="Discovery is turned off in this cluster: the chart's jobs.discovery.")


async def discover(
    context: Context, watched: Watched, scanner: Declarer, spec: SourceSpec, discovery: DiscoverySpec, claimed: Outcome
) -> Outcome:
    """`claimed` is the outcome of the Source's own manifest."""
    # Jobs first: one that has succeeded by now posted its result before the catalog is asked below.
    jobs = await attempts.attempts_of(context.kube, watched)
    held = await context.catalog.write(Write(scanner, None, git=watched.git))
    result = await context.catalog.read(get_result, scanner.key)
    input_hash = result.input_hash if result and result.held_back else held.input_hash

    async def settle() -> Outcome:
        if result and result.held_back:
            message = f"{result.held_back}. If the others are really gone, set the annotation {REQUESTED_AT}."
            return Outcome(State.STALLED, Reason.CONFIRMATION_NEEDED, message)
        return claimed

    settings = context.settings.jobs
    if claimed.state is not State.READY or settings is None or not settings.discovers:
        await stop_running(context, watched, scanner.key)
        outcome = claimed if claimed.state is not State.READY else _TURNED_OFF if settings else NOT_CONFIGURED
    else:
        runs = Runs(context, settings, watched, _work(watched, scanner, spec, discovery, settings, result))
        is_outdated = bool(result and result.looked_up and await context.catalog.read(_has_changed, result))
        outcome = await converge(runs, jobs, input_hash, result, settle, is_outdated=is_outdated)
        if result and result.looked_up and outcome.again_in:
            soon = min(_LOOK_AT_CATALOG_SECONDS, context.settings.resync_seconds)
            outcome = replace(outcome, again_in=min(outcome.again_in, soon))

    kinds = [subject.kind for subject in held.entries]
    fields = {"assets": kinds.count("asset"), "edges": kinds.count("edge"), "failure": None}
    last = {"notes": result.notes or None} if result else {}
    stored = {"lastScanAt": timestamp(result.at), "commit": result.commit} if result and not result.held_back else {}
    selection = Selection(production=spec.uri, include=discovery.include, exclude=discovery.exclude)
    in_sync = await matches_production(context, selection)
    return replace(outcome, fields=claimed.fields | fields | last | stored | outcome.fields, conditions=in_sync)


async def forget_discovery(context: Context, watched: Watched, scanner: Declarer, claimed: Outcome) -> Outcome:
    """For a Source that has none, and may have had one."""
    stored = await context.catalog.read(get_declarer, scanner.key)
    if stored or "assets" in watched.status:
        await stop_running(context, watched, scanner.key)
        await attempts.keep_latest(context.kube, await attempts.attempts_of(context.kube, watched), "")
        await context.catalog.change(forget_result, scanner.key)
        await context.catalog.write(retraction(scanner))
    return replace(claimed, fields=claimed.fields | dict.fromkeys(_FIELDS), conditions={"SchemaInSync": None})


def _work(
    watched: Watched,
    scanner: Declarer,
    spec: SourceSpec,
    discovery: DiscoverySpec,
    settings: JobSettings,
    result: Result | None,
) -> Work:
    inputs = [__version__, spec.uri, discovery.stated("interval"), settings.pod_template.stated(), watched.last_request]
    input_hash = digest([json.dumps(inputs, sort_keys=True)])
    # Only a request that came after a scan was held back confirms it.
    confirmed = (
        result.held_back.found if result and result.held_back and result.request != watched.last_request else None
    )
    run = Run(
        declarer=scanner,
        job="",
        input_hash=input_hash,
        git=GitPlace(discovery.git.path) if discovery.git else watched.git,
        looks_up=spec.discovery_reads_catalog,
        request=watched.last_request,
        confirmed=confirmed,
    )
    return Work(
        run,
        lambda job: scan_pod(job, input_hash, spec, discovery, settings),
        discovery.interval,
        discovery.git,
        is_isolated=bool(discovery.git),
    )


def _has_changed(connection: Connection, result: Result) -> bool:
    return any(
        digest_of_schemas(schemas_under(connection, prefix)) != seen for prefix, seen in result.looked_up.items()
    )


async def reconcile_source(context: Context, watched: Watched, declarer: Declarer, spec: SourceSpec) -> Outcome:
    written = await context.catalog.write(Write(declarer, spec.declaration(declarer.workspace), git=watched.git))
    source = next(entry for entry in written.entries.values() if isinstance(entry, SourceEntry))
    claimed = await claim_outcome(context, written, source, {})
    if spec.discovery:
        return await discover(context, watched, spec.scanner(declarer), spec, spec.discovery, claimed)
    return await forget_discovery(context, watched, spec.scanner(declarer), claimed)
