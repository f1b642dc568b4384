"""Registers or checks what an extractor finds. The commands and the Python API both come here."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self, get_args

from headwater import api
from headwater.client import ApiClient
from headwater.config import from_options
from headwater.extractors.sdk.fields import ScanOptions
from headwater.extractors.sdk.git import Repository
from headwater.extractors.sdk.options import Options
from headwater.extractors.sdk.plan import Context, Extraction, Plan
from headwater.extractors.sdk.spec import ExtractorSpec
from headwater.model.base import abridged
from headwater.model.databases import FailOn
from headwater.model.declaration import Declaration
from headwater.model.errors import UsageError
from headwater.model.responses.check import CheckReport
from headwater.model.uri import parse_uri


@dataclass(frozen=True, repr=False)
class Extractor:
    """An extractor with its options. Make a new one for each run: it has already looked for its files."""

    spec: ExtractorSpec
    plan: Plan
    force: bool = False

    @classmethod
    def prepare(cls, spec: ExtractorSpec, options: Options) -> Self:
        return cls(spec, spec.plan(options), isinstance(options, ScanOptions) and options.force)


class Target(NamedTuple):
    """The registration that an extractor's result replaces."""

    registration: api.Registration
    """With an empty declaration."""
    repository: Repository | None
    """Makes each file a registration of its own."""


def find_target(extractor: Extractor, workspace: str, name: str | None) -> Target:
    spec, plan = extractor.spec, extractor.plan
    if plan.history:
        raise UsageError("--history only reports; use it with `register`, which then stores nothing.")
    if plan.events and name:
        raise UsageError("Events take no name, since each job is a declarer of its own.")
    if not (name or plan.name):
        raise UsageError("Give a name, such as the code location's; registering again under a name replaces.")
    registration = from_options(
        api.Registration,
        workspace=workspace,
        type=spec.alias_of or spec.name,
        name=name or plan.name,
        declaration=Declaration(),
        scan=api.Scan(force=True) if (plan.origin or spec.origin) == "observed" else None,
        annotates=spec.annotates and not spec.is_built_in,  # Every server knows ours.
    )
    return Target(registration, None if name else plan.repository)


def register(
    client: ApiClient, extractor: Extractor, target: Target, *, dry_run: bool, on_notes: Callable[[Sequence[str]], None]
) -> api.Report:
    if extractor.plan.events:
        report = client.send_events(extractor.plan.events, target.registration.workspace, dry_run=dry_run)
        on_notes(report.notes)
        return report
    # Learn of a wrong address or token now: after the migrations, the proxy is no longer empty.
    client.register(target.registration, dry_run=True)
    found = extractor.plan.run(Context(client.schemas_under))
    on_notes(found.notes)
    scan = api.Scan(unseen=found.unseen, force=extractor.force) if target.registration.scan else None
    parts = _registrations(client, target.registration.model_copy(update={"scan": scan}), target.repository, found)
    return client.register_batch(api.RegistrationBatch(registrations=parts), dry_run=dry_run)


def check(
    client: ApiClient, extractor: Extractor, target: Target | str, *, fail_on: FailOn, allow: Iterable[str]
) -> CheckReport:
    """`target` may be the identity of a DatabaseProxy."""
    if not extractor.spec.checks:
        raise UsageError(f"{extractor.spec.name} can only be registered, and not checked.")
    allow = sorted({change.strip() for change in allow} - {""})  # CI passes an unset variable as an empty one.
    if len(allow) > api.MAX_ALLOWANCES or not all(change.isprintable() for change in allow):
        raise UsageError(f"Give --allow once for each change, on one line, and at most {api.MAX_ALLOWANCES} times.")
    if fail_on not in get_args(FailOn):
        raise UsageError(f"fail_on must be one of {', '.join(get_args(FailOn))}.")
    selection = extractor.plan.selection
    replaces = target if isinstance(target, str) else target.registration.declarer.identity
    request = api.CheckRequest(declaration=Declaration(), replaces=replaces, fail_on=fail_on, allow=allow)

    # Learn of a wrong address or token now: after the migrations, the proxy is no longer empty.
    # Against nothing, all that is selected counts as dropped. That tells a dropped --table from a mistyped one.
    is_by_name = selection and (selection.schemas or selection.tables or selection.include)
    emptied = client.check(request.model_copy(update={"selection": selection if is_by_name else None}))
    dropped = [parse_uri(change.asset) for change in emptied.changes if change.kind == "asset-dropped"]
    found = extractor.plan.run(Context(client.schemas_under, "check", dropped if is_by_name else ()))

    update: dict[str, object] = {"declaration": found.declaration, "selection": selection, "unseen": found.unseen}
    if isinstance(target, Target) and target.repository:
        parts = _registrations(client, target.registration, target.repository, found)
        update["also_replaces"] = [part.declarer.identity for part in parts]
    report = client.check(request.model_copy(update=update))
    # A migration that was passed over may be the very one that breaks something, so reviewers must see it.
    notes = [*report.notes, *found.notes]
    if isinstance(target, Target) and target.repository:
        notes += _unchecked_files(client, target.registration, target.repository, found, report)
    return report.model_copy(update={"notes": notes})


def _registrations(
    client: ApiClient, template: api.Registration, repository: Repository | None, found: Extraction
) -> list[api.Registration]:
    """With a repository, one for each file that was read, and an empty one for each that was deleted."""
    if repository is None:
        return [template.model_copy(update={"declaration": found.declaration})]
    deleted = repository.deleted(_registered_paths(client, template, repository))
    return [
        template.model_copy(update={"name": f"{repository.address}:{path}", "declaration": part})
        for path, part in (dict.fromkeys(deleted, Declaration()) | found.files).items()
    ]


def _unchecked_files(
    client: ApiClient, template: api.Registration, repository: Repository, found: Extraction, report: CheckReport
) -> Iterator[str]:
    """Notes on the registered files that a check did not see, so that it does not seem to have found them fine."""
    paths = _registered_paths(client, template, repository)
    if report.baseline and not paths:
        yield (
            f"None of these files is registered in workspace {template.workspace}, so deleted ones were not looked "
            "for; give the --workspace and --name that they were registered with."
        )
    left_out = sorted(set(paths) - found.files.keys() - set(repository.deleted(paths)))
    if left_out and any(not change.kind.endswith("-added") or change.breaking for change in report.changes):
        yield f"Not among --files, so not checked, though they may use what changed: {abridged(left_out)}."


def _registered_paths(client: ApiClient, template: api.Registration, repository: Repository) -> list[str]:
    prefix = f"{repository.address}:"
    names = client.registration_names(template.workspace, template.type)
    return [name.removeprefix(prefix) for name in names if name.startswith(prefix)]
