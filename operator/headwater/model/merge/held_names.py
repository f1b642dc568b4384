"""Which names an alias may take. It must never hide what another workspace has declared, scanned or seen written."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from headwater.model.declaration import Edge
from headwater.model.declarer import Declarer
from headwater.model.merge.aliases import Alias, is_logical_table, is_under
from headwater.model.merge.precedence import Ownership
from headwater.model.merge.source_rules import Rules
from headwater.model.statement import Body, Subject
from headwater.model.uri import is_pattern, normalise_endpoint, parse_uri

_NAMES_WITHOUT_A_SYSTEM = ("arn", "dataset", "job")


class Use(NamedTuple):
    """A workspace has scanned an asset, or states an edge into it."""

    workspace: str
    is_observed: bool
    input: str | None = None
    """Where the edge comes from. None for a scan."""


class Holders(NamedTuple):
    ownership: Ownership
    uses: Sequence[Use]
    rules: Rules


def uses_in(declarer: Declarer, bodies: Mapping[Subject, Body]) -> dict[str, list[Use]]:
    """By URI, as written."""
    uses = defaultdict(list)
    for subject, body in bodies.items():
        if isinstance(body, Edge):
            use = Use(declarer.workspace, declarer.origin == "observed", normalise_endpoint(body.from_))
            uses[normalise_endpoint(body.to)].append(use)
        elif declarer.scans:
            uses[subject.key].append(Use(declarer.workspace, is_observed=True))
    return uses


def may_take(alias: Alias, uri: str, holders: Holders) -> bool:
    if holders.ownership.home not in (None, alias.workspace):
        return False
    if is_logical_table(uri):
        return True
    rule = holders.rules[0] if holders.rules else None
    stays_in_source = rule is not None and is_under(alias.applied_to(uri), rule.uri)
    is_allowed = rule is not None and rule.lets(alias.workspace, "alias")
    if rule and not (is_allowed or stays_in_source):
        return False
    foreign = (use for use in holders.uses if use.workspace != alias.workspace)
    return not any(_holds(use, alias, uri, in_own_source=is_allowed and stays_in_source) for use in foreign)


def _holds(use: Use, alias: Alias, uri: str, *, in_own_source: bool) -> bool:
    """Whether another workspace's use keeps the name where it is."""
    if alias.is_prefix or is_pattern(uri):
        return use.input is None  # Under another prefix, a consumer keeps its name and its edges.
    old, new = parse_uri(uri), parse_uri(alias.target)
    if alias.is_symlink and (old.platform.stores_files or old.scheme in _NAMES_WITHOUT_A_SYSTEM):
        return False  # Joining a table to its files is what a symlink is for.
    if use.input in (None, alias.target):
        return True
    # A rename in place takes the links into the asset along. What a job was seen to write needs the Source's word.
    return not in_own_source and (use.is_observed or (old.scheme, old.authority) != (new.scheme, new.authority))
