"""Facts: what events say, in a form that merges to the same result in any order and however often it is repeated."""

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import msgspec

from headwater.model.job_runs import JobRun

Facts = dict[str, tuple[int, bytes]]
"""By aspect and subject, such as `schema s3://lake/orders`: the event's time in ticks, and the value as JSON.

Most values are only compared and stored again, so they are not parsed. A later release must still read them.
"""

DELETED = b"null"
TICKS = 6
"""To a microsecond. They order the facts of one instant."""
MAX_FACTS = 50_000

_STORED = msgspec.json.Decoder(dict[str, tuple[int, msgspec.Raw]])


def fact_key(aspect: str, subject: str = "") -> str:
    """A fact's key. The job itself is the empty subject."""
    return f"{aspect} {subject}"


def merge_facts(all_facts: Iterable[Facts]) -> Facts:
    """Merges facts. A newer facet replaces an older one of its name, as OpenLineage specifies."""
    total: Facts = {}
    for facts in all_facts:
        for name, fact in facts.items():
            keep_newer(total, name, fact)
    if len(total) > MAX_FACTS:
        newest = sorted(total, key=lambda name: (name.endswith(" "), total[name][0], name))[-MAX_FACTS:]
        return {name: total[name] for name in newest}
    return total


def keep_newer(facts: Facts, name: str, fact: tuple[int, bytes]) -> None:
    stored = facts.setdefault(name, fact)
    is_tied = fact[0] == stored[0] and fact[1] != stored[1]
    if fact[0] > stored[0] or (is_tied and _canonical(fact[1]) > _canonical(stored[1])):
        facts[name] = fact


def removes(name: str, value: bytes) -> bool:
    """Whether a fact deletes a facet or drops a dataset."""
    return value == DELETED or (value == b'"DROP"' and name.startswith("lifecycleStateChange "))


def by_aspect(facts: Facts) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = defaultdict(dict)
    for name, (_, value) in sorted(facts.items()):
        if value != DELETED:
            aspect, _, subject = name.partition(" ")
            found[aspect][subject] = msgspec.json.decode(value)
    return found


def facts_json(facts: Facts) -> str:
    return msgspec.json.encode(
        {name: (when, msgspec.Raw(value)) for name, (when, value) in sorted(facts.items())}
    ).decode()


def facts_of(run: JobRun) -> Facts:
    assert run.facts is not None
    return {name: (when, bytes(value)) for name, (when, value) in _STORED.decode(run.facts).items()}


def _canonical(value: bytes) -> str:
    return json.dumps(json.loads(value), sort_keys=True, separators=(",", ":"))
