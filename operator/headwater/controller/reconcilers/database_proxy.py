"""The outcome of a run that is only checked. Each reconcile compares anew, so it follows the catalog.

The SchemaInSync condition of a database's migrations and its scan.

Keeps the catalog holding the result of the proxy's current inputs, by running a Job whenever it does not.
"""

from dataclasses import replace
from functools import partial

from headwater.catalog.check.baseline import production_drift
from headwater.catalog.check.report import check_declaration
from headwater.catalog.state.jobs import Result, Run, get_result
from headwater.catalog.write.replace import Write
from headwater.controller.context import Context
from headwater.controller.jobs import attempts
from headwater.controller.jobs.lifecycle import Runs, Work
from headwater.controller.jobs.proxy_pod import MissingInputError, gather_inputs, proxy_pod
from headwater.controller.jobs.scheduler import NOT_CONFIGURED, converge, stop_running
from headwater.controller.runtime.cache import Watched
from headwater.controller.runtime.conditions import Outcome, Reason, State, Verdict, timestamp
from headwater.kube import Object
from headwater.model.base import few
from headwater.model.declaration import Declaration
from headwater.model.declarer import Declarer, GitPlace
from headwater.model.responses.check import SchemaChange
from headwater.model.scans import Selection
from headwater.resources.database_proxy import DatabaseProxySpec

_MAX_CHANGES = 100
_MAX_LISTED = 20
_MAX_MESSAGE_LENGTH = 1000
_IN_CONDITION = 3

_NAMED_IN_MESSAGE = 20


async def check_outcome(context: Context, declarer: Declarer, spec: DatabaseProxySpec, found: Declaration) -> Outcome:
    report = await context.catalog.read(
        check_declaration,
        found,
        selection=spec.selection,
        replaces=declarer.identity,
        fail_on=spec.check.fail_on,
        allow=spec.check.allow,
    )
    status = {
        "passed": report.passed,
        "total": len(report.changes),
        "changes": [_in_status(change) for change in report.changes[:_MAX_CHANGES]],
        "notes": report.notes[:_MAX_LISTED],
    }
    if report.passed:
        return Outcome(State.READY, Reason.CHECKED, " ".join([report.summary, *report.notes[:1]]), {"check": status})
    failing = [change.id for change in report.changes if change.fails(report.fail_on)]
    named = ", ".join(failing[:_IN_CONDITION]) + (" and more" if failing[_IN_CONDITION:] else "")
    message = f"{report.summary} See {named} in status.check."
    return Outcome(State.STALLED, Reason.BREAKING_CHANGE, message, {"check": status})


def _in_status(change: SchemaChange) -> Object:
    hits = [
        hit.uri + (f" ({hit.column})" if hit.column else "") + ("" if hit.certain else ", possibly")
        for hit in change.hits[:_MAX_LISTED]
    ]
    return {
        "id": change.id,
        "message": change.message[:_MAX_MESSAGE_LENGTH],
        "breaking": change.breaking,
        "allowed": change.allowed,
        "hits": hits,
        "owners": change.owners[:_MAX_LISTED],
    }


async def matches_production(
    context: Context, selection: Selection, proxy: str | None = None
) -> dict[str, Verdict | None]:
    """There is no such condition until both sides are in the catalog."""
    drift = await context.catalog.read(production_drift, selection, proxy) if selection.database.engine else None
    if drift:
        return {"SchemaInSync": Verdict("False", "Drift", few(drift, _NAMED_IN_MESSAGE, "; "))}
    agree = Verdict("True", "InSync", "The migrations agree with the last scan of production.")
    return {"SchemaInSync": None if drift is None else agree}


async def reconcile_database_proxy(
    context: Context, watched: Watched, declarer: Declarer, spec: DatabaseProxySpec
) -> Outcome:
    # Jobs first: one that has succeeded by now posted its result before the catalog is asked below.
    jobs = await attempts.attempts_of(context.kube, watched)
    # Repeating the last good result adopts an orphan, stores a new workspace or policy, and repairs the catalog.
    held = await context.catalog.write(Write(declarer, None, git=watched.git))
    result = await context.catalog.read(get_result, declarer.key)
    input_hash = result.input_hash if spec.mode == "Check" and result else held.input_hash
    if result and result.input_hash != input_hash:
        # The last run was a check, and may have seen a newer commit than the registered one.
        input_hash, result = None, None

    runs = await _prepare(context, watched, declarer, spec)
    if isinstance(runs, Outcome):
        await stop_running(context, watched, declarer.key)
        outcome = runs
    else:
        outcome = await converge(runs, jobs, input_hash, result, partial(_settled, context, declarer, spec, result))
    fields = {
        "tables": sum(subject.kind == "asset" for subject in held.entries),
        "inputHash": input_hash,
        "lastRunAt": timestamp(result.at) if result else None,
        "commit": result.commit if result else None,
        "notes": result.notes if result and result.notes else None,
        "check": None,
        "failure": None,
    }
    in_sync = await matches_production(context, spec.selection, declarer.key)
    return replace(outcome, fields=fields | outcome.fields, conditions=in_sync)


async def _prepare(context: Context, watched: Watched, declarer: Declarer, spec: DatabaseProxySpec) -> Runs | Outcome:
    """An outcome if no Job can be run."""
    settings = context.settings.jobs
    if settings is None:
        return NOT_CONFIGURED
    if spec.engine == "mssql" and not spec.accept_eula:
        message = "SQL Server starts only if you accept Microsoft's licence terms; set spec.acceptEula to true."
        return Outcome(State.STALLED, Reason.EULA_NOT_ACCEPTED, message)
    try:
        inputs = await gather_inputs(context.kube, watched, spec, settings)
    except MissingInputError as error:
        return Outcome(State.RECONCILING, Reason.CONFIG_MAP_NOT_FOUND, str(error))
    git = spec.migrations.git
    place = GitPlace(git.path) if git else watched.git
    run = Run(declarer=declarer, job="", input_hash=inputs.hash, git=place, registers=spec.mode == "Register")
    work = Work(run, lambda job: proxy_pod(job, inputs, settings), spec.interval, git, is_isolated=True, proxy=spec)
    return Runs(context, settings, watched, work)


async def _settled(context: Context, declarer: Declarer, spec: DatabaseProxySpec, result: Result | None) -> Outcome:
    if result and result.unregistered is not None:
        return await check_outcome(context, declarer, spec, result.unregistered)
    return Outcome(State.READY, Reason.SYNCED, "In the catalog")
