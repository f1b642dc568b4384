"""The DatabaseProxy reconciler: runs the migrations in a Job, and reports the tables or the check that came of it."""

from dataclasses import replace
from functools import partial

from headwater.catalog.check.production_drift import production_drift
from headwater.catalog.check.report import check_declaration
from headwater.catalog.state.jobs import Result, Run, get_result
from headwater.catalog.write.replace import Write
from headwater.controller.context import Context
from headwater.controller.jobs.database_sidecar import licence_notice
from headwater.controller.jobs.job import list_jobs
from headwater.controller.jobs.proxy_pod import MissingInputError, proxy_pod, resolve_inputs
from headwater.controller.jobs.runner import JOBS_NOT_CONFIGURED, JobRunner, JobTemplate, cancel_jobs
from headwater.controller.reconcilers.declarative import with_warning
from headwater.controller.runtime.cache import CachedObject
from headwater.controller.runtime.conditions import SCHEMA_IN_SYNC, SYNCED, Condition, Outcome, Reason, State, timestamp
from headwater.controller.seniority import remembered, to_remember
from headwater.kube import Object
from headwater.model.base import abridged
from headwater.model.declarer import Declarer, GitLocation
from headwater.model.responses.check import SchemaChange
from headwater.model.selection import Selection
from headwater.resources.database_proxy import DatabaseProxySpec
from headwater.resources.metadata import REQUESTED_AT

# Limits that keep the status small.
_MAX_CHANGES = 100
_MAX_LIST_ITEMS = 20
_MAX_CHANGE_LENGTH = 1000
_MAX_CHANGES_IN_MESSAGE = 3


async def reconcile_database_proxy(
    context: Context, obj: CachedObject, declarer: Declarer, spec: DatabaseProxySpec
) -> Outcome:
    # List the Jobs before reading the catalog: one that has succeeded by now has posted its result.
    jobs = await list_jobs(context.kube, obj)
    # Repeating the last good result adopts an orphan, stores a new workspace or policy, and repairs the catalog.
    stored = await context.catalog.write(Write(declarer, None, git=obj.git))
    result = await context.catalog.read(get_result, declarer.key)
    stored_hash = result.input_hash if result and (spec.mode == "Check" or result.held_back) else stored.input_hash
    if result and result.input_hash != stored_hash:
        # The last run was a check, and may have seen a newer commit than the registered one.
        stored_hash, result = None, None

    runner = await _job_runner(context, obj, declarer, spec, result)
    if isinstance(runner, Outcome):
        await cancel_jobs(context, obj, declarer.key)
        outcome = runner
    else:
        result_outcome = partial(_result_outcome, context, declarer, spec, result)
        outcome = await runner.reconcile(jobs, stored_hash, result, result_outcome)

    fields = to_remember(stored) | {
        "tables": sum(subject.kind == "asset" for subject in stored.entries),
        "inputHash": stored_hash,
        "lastRunAt": timestamp(result.at) if result else None,
        "commit": result.commit if result else None,
        "notes": result.notes if result and result.notes else None,
        "check": None,
        "failure": None,
    }
    in_sync = await production_in_sync(context, spec.selection, declarer.key)
    return replace(with_warning(outcome, stored), fields=fields | outcome.fields, conditions={SCHEMA_IN_SYNC: in_sync})


def held_back(result: Result | None) -> Outcome | None:
    """The server holds back a run that lost most of its assets, until somebody confirms it."""
    if not (result and result.held_back):
        return None
    message = f"{result.held_back}. If the others are really gone, set the annotation {REQUESTED_AT}."
    return Outcome(State.STALLED, Reason.CONFIRMATION_NEEDED, message)


async def production_in_sync(context: Context, selection: Selection, proxy: str | None = None) -> Condition | None:
    """Whether a database's migrations agree with its last scan. None until both are in the catalog."""
    drift = await context.catalog.read(production_drift, selection, proxy) if selection.database.engine else None
    if drift is None:
        return None
    if drift:
        return Condition("False", "Drift", abridged(drift, _MAX_LIST_ITEMS, "; "))
    return Condition("True", "InSync", "The migrations agree with the last scan of production.")


async def _job_runner(
    context: Context, obj: CachedObject, declarer: Declarer, spec: DatabaseProxySpec, result: Result | None
) -> JobRunner | Outcome:
    """The runner of the proxy's Jobs, or an outcome that says why none can run."""
    settings = context.settings.jobs
    if settings is None:
        return JOBS_NOT_CONFIGURED
    if not spec.accept_eula and (notice := licence_notice(spec.engine)):
        return Outcome(State.STALLED, Reason.EULA_NOT_ACCEPTED, notice)
    try:
        inputs = await resolve_inputs(context.kube, obj, spec, settings)
    except MissingInputError as error:
        return Outcome(State.RECONCILING, Reason.CONFIG_MAP_NOT_FOUND, str(error))

    git = spec.migrations.git
    location = GitLocation(git.path) if git else obj.git
    template = JobTemplate(
        run=Run(
            declarer=declarer,
            job="",
            input_hash=inputs.hash,
            git=location,
            registers=spec.mode == "Register",
            request=obj.last_request,
            held_since=remembered(obj),
            confirmed=result.confirmed_by(obj.last_request) if result else None,
        ),
        build_pod=lambda job: proxy_pod(job, inputs, settings),
        interval=spec.interval,
        git=git,
        is_isolated=True,
        is_guarded=inputs.is_guarded,
        polls=spec.interval is None,
        proxy=spec,
    )
    return JobRunner(context, settings, obj, template)


async def _result_outcome(
    context: Context, declarer: Declarer, spec: DatabaseProxySpec, result: Result | None
) -> Outcome:
    """In the mode Check, each reconcile compares the result with the catalog anew, so the status follows it."""
    if result is None or result.unregistered is None:
        return held_back(result) or SYNCED
    report = await context.catalog.read(
        check_declaration,
        result.unregistered,
        selection=spec.selection,
        replaces=declarer.identity,
        fail_on=spec.check.fail_on,
        allow=spec.check.allow,
    )
    check = {
        "passed": report.passed,
        "total": len(report.changes),
        "changes": [_change_status(change) for change in report.changes[:_MAX_CHANGES]],
        "notes": report.notes[:_MAX_LIST_ITEMS],
    }
    if report.passed:
        return Outcome(State.READY, Reason.CHECKED, " ".join([report.summary, *report.notes[:1]]), {"check": check})
    failing = [change.id for change in report.changes if change.fails(report.fail_on)]
    more = " and more" if len(failing) > _MAX_CHANGES_IN_MESSAGE else ""
    message = f"{report.summary} See {', '.join(failing[:_MAX_CHANGES_IN_MESSAGE])}{more} in status.check."
    return Outcome(State.STALLED, Reason.BREAKING_CHANGE, message, {"check": check})


def _change_status(change: SchemaChange) -> Object:
    hits = [
        hit.uri + (f" ({hit.column})" if hit.column else "") + ("" if hit.certain else ", possibly")
        for hit in change.hits[:_MAX_LIST_ITEMS]
    ]
    return {
        "id": change.id,
        "message": change.message[:_MAX_CHANGE_LENGTH],
        "breaking": change.breaking,
        "allowed": change.allowed,
        "hits": hits,
        "owners": change.owners[:_MAX_LIST_ITEMS],
    }
