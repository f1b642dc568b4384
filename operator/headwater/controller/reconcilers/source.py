"""The Source reconciler: writes the manifest's declaration and, if it has `discovery`, keeps a recent scan beside it.

The scan has a declarer of its own, the scanner, so that neither declaration replaces the other.
"""

import json
from dataclasses import replace
from functools import partial

from sqlalchemy import Connection

from headwater import __version__
from headwater.catalog.declarers import get_declarer
from headwater.catalog.query.bulk import schemas_under
from headwater.catalog.state.jobs import Result, Run, forget_result, get_result
from headwater.catalog.write.replace import Write, retraction
from headwater.controller.context import Context
from headwater.controller.jobs.job import delete_job, list_jobs
from headwater.controller.jobs.runner import JOBS_NOT_CONFIGURED, JobRunner, JobTemplate, cancel_jobs
from headwater.controller.jobs.scan_pod import is_guarded, scan_pod
from headwater.controller.reconcilers.database_proxy import held_back, production_in_sync
from headwater.controller.reconcilers.declarative import claim_outcome, with_warning, write_declaration
from headwater.controller.runtime.cache import CachedObject
from headwater.controller.runtime.conditions import SCHEMA_IN_SYNC, Outcome, State, timestamp
from headwater.controller.seniority import SCAN_HELD_SINCE, remembered, to_remember
from headwater.controller.settings import JobSettings
from headwater.kube import Object
from headwater.model.base import digest
from headwater.model.declarer import Declarer, GitLocation
from headwater.model.scans import digest_of_schemas
from headwater.model.selection import Selection
from headwater.resources.source import DiscoverySpec, SourceSpec

_SCAN_STATUS_FIELDS = ("assets", "edges", "lastScanAt", "commit", "notes", "job", "failure", SCAN_HELD_SINCE)
_RECHECK_LOOKUPS_SECONDS = 60
_DISCOVERY_DISABLED = replace(
    JOBS_NOT_CONFIGURED, message="Discovery is turned off in this cluster: the chart's jobs.discovery."
)


async def reconcile_source(context: Context, obj: CachedObject, declarer: Declarer, spec: SourceSpec) -> Outcome:
    written = await write_declaration(context, obj, declarer, spec)
    source = next(entry for subject, entry in written.entries.items() if subject.kind == "source")
    claim = await claim_outcome(context, written, source)

    scanner = spec.scanner(declarer)
    if spec.discovery:
        return await _reconcile_scan(context, obj, scanner, spec, spec.discovery, claim)
    await _remove_scan(context, obj, scanner)
    return replace(claim, fields=claim.fields | dict.fromkeys(_SCAN_STATUS_FIELDS), conditions={SCHEMA_IN_SYNC: None})


async def _reconcile_scan(
    context: Context, obj: CachedObject, scanner: Declarer, spec: SourceSpec, discovery: DiscoverySpec, claim: Outcome
) -> Outcome:
    """`claim` is the outcome of the Source's own declaration."""
    # List the Jobs before reading the catalog: one that has succeeded by now has posted its result.
    jobs = await list_jobs(context.kube, obj)
    stored = await context.catalog.write(Write(scanner, None, git=obj.git))
    result = await context.catalog.read(get_result, scanner.key)
    stored_hash = result.input_hash if result and result.held_back else stored.input_hash

    settings = context.settings.jobs
    if claim.state is not State.READY:
        await cancel_jobs(context, obj, scanner.key)
        outcome = claim
    elif settings is None or not settings.discovery_enabled:
        await cancel_jobs(context, obj, scanner.key)
        outcome = _DISCOVERY_DISABLED if settings else JOBS_NOT_CONFIGURED
    else:
        # A scan that traced lineage through schemas in the catalog is stale once those change.
        lookups = result.looked_up if result else {}
        is_stale = bool(lookups) and await context.catalog.read(_have_changed, lookups)
        runner = JobRunner(context, settings, obj, _job_template(obj, scanner, spec, discovery, settings, result))
        result_outcome = partial(_result_outcome, result, claim)
        outcome = await runner.reconcile(jobs, stored_hash, result, result_outcome, is_stale=is_stale)
        if lookups and outcome.requeue_after:
            soon = min(outcome.requeue_after, _RECHECK_LOOKUPS_SECONDS, context.settings.resync_seconds)
            outcome = replace(outcome, requeue_after=soon)

    kinds = [subject.kind for subject in stored.entries]
    fields: Object = claim.fields | {"assets": kinds.count("asset"), "edges": kinds.count("edge"), "failure": None}
    fields |= to_remember(stored, SCAN_HELD_SINCE)
    if result:
        fields["notes"] = result.notes or None
    if result and not result.held_back:
        fields |= {"lastScanAt": timestamp(result.at), "commit": result.commit}
    selection = Selection(production=spec.uri, include=discovery.include, exclude=discovery.exclude)
    in_sync = await production_in_sync(context, selection)
    return replace(with_warning(outcome, stored), fields=fields | outcome.fields, conditions={SCHEMA_IN_SYNC: in_sync})


def _job_template(
    obj: CachedObject,
    scanner: Declarer,
    spec: SourceSpec,
    discovery: DiscoverySpec,
    settings: JobSettings,
    result: Result | None,
) -> JobTemplate:
    guarded = is_guarded(discovery, settings)
    hashed = [__version__, spec.uri, discovery.to_dict("interval"), settings.pod_template.to_dict(), obj.last_request]
    input_hash = digest([json.dumps([*hashed, guarded], sort_keys=True)])
    run = Run(
        declarer=scanner,
        job="",
        input_hash=input_hash,
        git=GitLocation(discovery.git.path) if discovery.git else obj.git,
        looks_up=spec.discovery_reads_catalog,
        request=obj.last_request,
        held_since=remembered(obj, SCAN_HELD_SINCE),
        confirmed=result.confirmed_by(obj.last_request) if result else None,
    )
    return JobTemplate(
        run=run,
        build_pod=lambda job: scan_pod(job, input_hash, spec, discovery, settings),
        interval=discovery.interval,
        git=discovery.git,
        is_isolated=bool(discovery.git),
        is_guarded=guarded,
        polls="interval" not in discovery.model_fields_set,
    )


async def _result_outcome(result: Result | None, claim: Outcome) -> Outcome:
    return held_back(result) or claim


def _have_changed(connection: Connection, lookups: dict[str, str]) -> bool:
    return any(digest_of_schemas(dict(schemas_under(connection, prefix))) != seen for prefix, seen in lookups.items())


async def _remove_scan(context: Context, obj: CachedObject, scanner: Declarer) -> None:
    """If the Source has had a discovery, delete its Jobs and retract what they found."""
    if await context.catalog.read(get_declarer, scanner.key) or "assets" in obj.status:
        await cancel_jobs(context, obj, scanner.key)
        for job in await list_jobs(context.kube, obj):
            await delete_job(context.kube, job)
        await context.catalog.update(forget_result, scanner.key)
        await context.catalog.write(retraction(scanner))
