"""The names and descriptions of a made-up company: a few words are everywhere, and most are rare."""

import functools
import itertools
import sys
from collections.abc import Sequence
from random import Random
from typing import NamedTuple, TypeVar

T = TypeVar("T")


def _listed(text: str) -> list[str]:
    return text.split()


# Each list has its most common word first.
THINGS = _listed("""
    customer order product user account payment event invoice session item store shipment campaign subscription refund
    supplier employee contract ticket device cart coupon warehouse carrier review lead opportunity ledger budget claim
    policy loan card merchant payout dispute vehicle route driver booking seat listing message survey experiment
    license tariff meter forecast quote voucher pallet recall audit consent referral playlist courier parcel franchise
""")
ASPECTS = _listed("""
    daily history summary details lines status snapshot monthly metrics changes by_region totals funnel retention
    attribution weekly scores cohorts segments balances adjustments exceptions backlog churn margins archive
""")
TEAMS = _listed("""
    sales finance marketing growth logistics support risk payments search pricing people legal retail mobile billing
    identity supply loyalty ads partners
""")
ATTRIBUTES = {
    "bigint": _listed("id count number key version rank"),
    "text": _listed("name status type code country email category description currency channel city phone url reason"),
    "timestamp": _listed("created_at updated_at date started_at closed_at deleted_at"),
    "numeric(12,2)": _listed("amount total price cost discount tax rate score weight"),
    "boolean": _listed("active verified flagged"),
}
_KINDS = ["text", "bigint", "timestamp", "numeric(12,2)", "boolean"]
_SYLLABLES = _listed("ka lo mi ra ven tor sil qua zen bel dor fin gal hex jun nor pel ros tam vik wyn cor")
CODE_NAMES = ["".join(syllables) for syllables in itertools.product(_SYLLABLES, repeat=3)]
"""Of products, projects and vendors."""
_COLUMN_NOTES = [
    "The {what} as it was recorded by the source system.",
    "Latest known {what}. Empty until the {thing} is confirmed.",
    "The {what}, used to reconcile each {thing} with {code}.",
    "Normalised {what} for reporting.",
]
_ASSET_NOTES = [
    "One row for each {thing}, with its {other} and current status. Loaded every hour from {code}.",
    "All {thing} records that the {code} service has seen, joined to the {other} they belong to.",
    "Cleaned and deduplicated {thing} data for {other} reporting. Test accounts are left out.",
    "Tracks how each {thing} changes over time. Replaces the old {code} extract, and feeds the {other} review.",
]


class Field(NamedTuple):
    name: str
    type: str
    description: str | None


def zipf_choice(random: Random, choices: Sequence[T]) -> T:
    """By Zipf's law: the tenth is chosen about a tenth as often as the first."""
    return choices[int((len(choices) + 1) ** random.random()) - 1]


def table_name(random: Random) -> str:
    words = [zipf_choice(random, THINGS)]
    if random.random() < 0.5:
        words.append(random.choice(THINGS))
    if random.random() < 0.2:
        words.insert(0, random.choice(CODE_NAMES))
    return "_".join([*words, zipf_choice(random, ASPECTS)]) if random.random() < 0.6 else "_".join(words) + "s"


def field(random: Random) -> Field:
    kind = zipf_choice(random, _KINDS)
    thing = random.choice(CODE_NAMES) if random.random() < 0.02 else zipf_choice(random, THINGS)
    attribute = zipf_choice(random, ATTRIBUTES[kind])
    name = attribute if random.random() < 0.25 else f"{thing}_{attribute}"
    if random.random() < 0.6:
        return _field(name, kind)
    note, code = random.choice(_COLUMN_NOTES), zipf_choice(random, CODE_NAMES)
    return _field(name, kind, note, thing, code if "{code}" in note else "")


@functools.cache  # A large company has millions of columns, and far fewer different ones.
def _field(name: str, kind: str, note: str = "", thing: str = "", code: str = "") -> Field:
    return Field(sys.intern(name), kind, note.format(what=name.replace("_", " "), thing=thing, code=code) or None)


def team_name(number: int) -> str:
    return f"{TEAMS[number % len(TEAMS)]}-{CODE_NAMES[number * 37 % len(CODE_NAMES)]}"


def description(random: Random) -> str:
    thing, other = zipf_choice(random, THINGS), random.choice(THINGS)
    return random.choice(_ASSET_NOTES).format(thing=thing, other=other, code=zipf_choice(random, CODE_NAMES))
