"""What every write of a declaration shares: a check before it, and its report."""

from collections.abc import Sequence

from headwater import api
from headwater.catalog.write.replace import WriteResult, changes_in_order
from headwater.model.declaration import Declaration
from headwater.model.errors import InvalidInputError


def validate_extracted(declaration: Declaration) -> Declaration:
    if declaration.workspaces or declaration.sources:
        raise InvalidInputError("declaration: an extractor states assets and edges, not workspaces or sources")
    return declaration


def write_report(results: Sequence[WriteResult], unwritten: Sequence[api.Outcome] = (), *, dry_run: bool) -> api.Report:
    outcomes = sorted([*map(_outcome, results), *unwritten], key=lambda outcome: outcome.declarer)
    return api.Report(dry_run=dry_run, outcomes=outcomes, changes=changes_in_order(results, preview=dry_run))


def _outcome(result: WriteResult) -> api.Outcome:
    key = result.declarer.key
    if result.conflict:
        return api.Outcome(declarer=key, reason="Conflict", message=result.conflict)
    if result.declarer.orphaned:
        return api.Outcome(declarer=key, reason="Orphaned")
    return api.Outcome(declarer=key, reason="Synced" if result.entries else "Retracted", message=result.warning or "")
