"""The outcome for a kind that claims a URI."""

from headwater.catalog.write import Written
from headwater.controller.outcome import Outcome, Reason, State, Verdict


def claim_outcome(written: Written, uri: str, conditions: dict[str, Verdict | None]) -> Outcome:
    if written.conflict:
        message = f"{written.conflict}; this object takes over when that one goes."
        return Outcome(State.RECONCILING, Reason.CONFLICT, message, {"uri": uri}, dict.fromkeys(conditions))
    return Outcome(State.READY, Reason.SYNCED, "In the catalog", {"uri": uri}, conditions)
