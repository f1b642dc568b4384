"""Holds: the objects whose declarations stay in the catalog though the operator does not see them.

When many objects vanish at once, the cluster is more likely coming back from Git than being emptied.
"""

from collections import Counter
from collections.abc import Collection
from datetime import timedelta

from headwater.catalog.state.operator import Trouble
from headwater.catalog.state.sweeps import Hold, HoldCause
from headwater.controller.runtime.cache import Key
from headwater.controller.runtime.conditions import timestamp
from headwater.controller.settings import OperatorSettings

_THRESHOLD = 20
"""At most this many missing objects are no mass deletion."""
_EXPLANATIONS: dict[HoldCause, str] = {
    "CrdDeleted": "It went with the CRD of its kind.",
    "ClusterEmptied": "It is gone, like most objects of most namespaces.",
    "NamespaceEmptied": "It is gone, like most objects of its namespace.",
    "Forbidden": "The operator may not list its namespace. `headwater doctor` says what to fix.",
    "NotWatched": "No operator that runs has it in its namespaces and its selector.",
}


class Holds(dict[Key, Hold]):
    last_statement: int | None = None
    """The newest statement's id at the last sweep, or at the start. None until the stored holds are loaded."""

    @property
    def has_deletions(self) -> bool:
        return any(hold.is_deletion for hold in self.values())

    def deletions(self) -> dict[Key, Hold]:
        return {key: hold for key, hold in self.items() if hold.is_deletion}


def emptied_namespaces(stored: Collection[Key], missing: Collection[Key]) -> dict[str, HoldCause]:
    """The namespaces whose missing objects are a mass deletion: one tenant's own, or the whole cluster's."""
    had, lost = Counter(key.namespace for key in stored), Counter(key.namespace for key in missing)
    mostly_gone = [name for name in lost if lost[name] * 2 > had[name]]
    if len(missing) > _THRESHOLD and len(mostly_gone) > max(1, len(had) / 2):
        return dict.fromkeys(lost, "ClusterEmptied")
    return {name: "NamespaceEmptied" for name in mostly_gone if lost[name] > _THRESHOLD}


def as_trouble(settings: OperatorSettings, key: Key, hold: Hold) -> Trouble:
    """The hold as an entry in the list of what is not Ready, since its object has no status to say it in."""
    if hold.is_deletion:
        end = timestamp(hold.since + timedelta(seconds=settings.sweep_hold_seconds))
        outlook = f"Unless it comes back, its declaration is released at {end}."
    else:
        outlook = "The catalog keeps its last declaration, which may be stale."
    removal = f"To remove that now, run `headwater retract {key.declarer_key(settings.scope.cluster)}`."
    return Trouble(
        cluster=settings.scope.cluster,
        **key._asdict(),
        workspace=hold.workspace,
        reason="DeletionHeld" if hold.is_deletion else "NotWatched",
        message=f"{_EXPLANATIONS[hold.cause]} {outlook} {removal}",
        since=timestamp(hold.since),
    )
