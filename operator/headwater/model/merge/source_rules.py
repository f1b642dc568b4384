"""Source rules: a Source's workspace decides who else may claim, scan or alias what lies under it."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any, Literal, NamedTuple

from headwater.model.declaration import Allow
from headwater.model.statement import Statement

Right = Literal["claim", "scan", "alias"]


class SourceRule(NamedTuple):
    uri: str
    workspace: str
    allow: Allow
    arrival: int

    def lets(self, workspace: str, right: Right) -> bool:
        patterns: list[str] = getattr(self.allow, right)
        return workspace == self.workspace or any(fnmatchcase(workspace, pattern) for pattern in patterns)


Rules = Sequence[SourceRule]
"""Those of the Sources above a URI, the closest first."""


def deciding_rule(rules: Rules, arrival: int) -> SourceRule | None:
    """A Source has no say over what was there before it, or anybody could take a system over by declaring one."""
    return next((rule for rule in rules if rule.arrival <= arrival), None)


def refusing_rule(statement: Statement[Any], rules: Rules) -> SourceRule | None:
    """The rule that makes a statement a guest's. Anybody may annotate, and report what a job has read or written."""
    declarer = statement.declarer
    if not (rules and (statement.makes_home or declarer.scans)):
        return None
    rule = deciding_rule(rules, statement.arrival)
    return None if rule is None or rule.lets(declarer.workspace, "scan" if declarer.scans else "claim") else rule
