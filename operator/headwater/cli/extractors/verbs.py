"""Registers or checks what an extractor finds. The commands and the Python API both come here."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import NamedTuple, get_args

from headwater import api
from headwater.cli.extractors.prepared import Prepared
from headwater.cli.extractors.registrations import registrations, unchecked_files
from headwater.cli.options import from_options
from headwater.client import ApiClient
from headwater.extractors.sdk.git import Repository
from headwater.model.databases import FailOn
from headwater.model.declaration import Declaration
from headwater.model.errors import UsageError
from headwater.model.responses.check import CheckReport
from headwater.model.uri import parse_uri


class Target(NamedTuple):
    """Whose declaration the extractor's result becomes."""

    registration: api.Registration
    """With nothing in it yet."""
    repository: Repository | None
    """With it, each file is a registration of its own."""


def target_of(prepared: Prepared, workspace: str, name: str | None) -> Target:
    if prepared.history:
        raise UsageError("--history only reports; use it with `register`, which then stores nothing.")
    if not (name or prepared.name):
        raise UsageError("Give a name, such as the code location's; registering again under a name replaces.")
    registration = from_options(
        api.Registration,
        workspace=workspace,
        type=prepared.type,
        name=name or prepared.name,
        declaration=Declaration(),
        scan=api.Scan(force=True) if prepared.scan else None,
    )
    return Target(registration, None if name else prepared.repository)


def register(
    client: ApiClient, prepared: Prepared, target: Target, *, dry_run: bool, on_notes: Callable[[Sequence[str]], None]
) -> api.Report:
    # Learn of a wrong address or token now: after the migrations, the proxy is no longer empty.
    client.register(target.registration, dry_run=True)
    found = prepared.run(client.known_under)
    on_notes(found.notes)
    scan = api.Scan(unseen=found.unseen, force=prepared.force) if prepared.scan else None
    parts = registrations(client, target.registration.model_copy(update={"scan": scan}), found, target.repository)
    return client.register_batch(api.RegistrationBatch(registrations=parts), dry_run=dry_run)


def check(
    client: ApiClient, prepared: Prepared, target: Target | str, *, fail_on: FailOn, allow: Iterable[str]
) -> CheckReport:
    """`target` may be the identity of a DatabaseProxy."""
    allow = sorted({each.strip() for each in allow} - {""})  # CI passes an unset variable as an empty one.
    if len(allow) > api.MAX_ALLOWANCES or not all(each.isprintable() for each in allow):
        raise UsageError(f"Give --allow once for each change, on one line, and at most {api.MAX_ALLOWANCES} times.")
    if fail_on not in get_args(FailOn):
        raise UsageError(f"fail_on must be one of {', '.join(get_args(FailOn))}.")
    selection = prepared.selection
    replaces = target if isinstance(target, str) else target.registration.declarer.identity
    request = api.CheckRequest(declaration=Declaration(), replaces=replaces, fail_on=fail_on, allow=allow)
    # Learn of a wrong address or token now: after the migrations, the proxy is no longer empty.
    # Against nothing, all that is selected counts as dropped. That tells a dropped --table from a mistyped one.
    is_by_name = selection and (selection.schemas or selection.tables or selection.include)
    emptied = client.check(request.model_copy(update={"selection": selection if is_by_name else None}))
    known = [parse_uri(change.asset) for change in emptied.changes if change.kind == "asset-dropped"]
    extract = prepared.extract_to_check or partial(prepared.run, client.known_under)
    found = prepared.extract_knowing(known) if is_by_name and prepared.extract_knowing else extract()
    if isinstance(target, Target) and target.repository:
        parts = registrations(client, target.registration, found, target.repository)
        request = request.model_copy(update={"also_replaces": [each.declarer.identity for each in parts]})
    new = {"declaration": found.declaration, "selection": selection, "unseen": found.unseen}
    report = client.check(request.model_copy(update=new))
    # A migration that was passed over may be the very one that breaks something, so reviewers must see it.
    notes = [*report.notes, *found.notes]
    if isinstance(target, Target) and target.repository:
        notes += unchecked_files(client, target.registration, found, target.repository, report)
    return report.model_copy(update={"notes": notes})
