"""Changes to row-level security. They break no query, but its readers may get other rows."""

from collections.abc import Iterator

from headwater.model.base import abridged
from headwater.model.compatibility.base import Finding
from headwater.model.compatibility.tables.facts import Policy, TableFacts

_SWITCHES = {
    "off": "Row-level security switched off",
    "on": "Row-level security switched on, for all but the owner",
    "forced": "Row-level security forced, for the owner too",
}


def policy_changes(before: TableFacts, after: TableFacts) -> Iterator[Finding]:
    clauses = []
    if before.row_security != after.row_security:
        hides_all = before.row_security == "off" and all(policy.restrictive for policy in after.policies)
        clauses.append(_SWITCHES[after.row_security] + (", and no policy allows a row" if hides_all else ""))
    old, new = ({policy.name: _text(policy) for policy in side.policies} for side in (before, after))
    # One that was only renamed lets the same rows through.
    same = set(old.values()) & set(new.values())
    clauses += [
        f"Policy {name} {'is now' if name in old else 'added'}: {text}"
        for name, text in new.items()
        if text not in same
    ]
    clauses += [f"Policy {name} dropped" for name in old if old[name] not in same and new.get(name) in (None, *same)]
    if clauses:
        yield Finding("policy-changed", None, abridged(clauses, separator=". "))


def _text(policy: Policy) -> str:
    parts = [
        "restrictive" if policy.restrictive else None,
        f"for {policy.command}",
        policy.roles and f"to {', '.join(policy.roles)}",
        policy.using and f"using ({policy.using})",
        policy.check and f"with check ({policy.check})",
    ]
    return " ".join(part for part in parts if isinstance(part, str) and part)
