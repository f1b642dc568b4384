"""Decides whether a CSV file's first row is its header.

If it is not, its cells are somebody's data, and must not become column names. So it takes evidence, and in doubt the
answer is no. DuckDB's sniffer says yes for any file of text.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from headwater.model.redaction import redact
from headwater.model.redaction.field_names import is_a_common_name, is_a_value, may_be_a_person
from headwater.model.redaction.values import without_personal_values

_STANDS_FOR_NOTHING = re.compile(
    r"(?:n/?a|nan|nil|null|none|not|no|un(?:known|listed|set|available|disclosed)|missing|pending|tbd|empty|invalid"
    r"|withheld|declined|refused)\b.*",
    re.IGNORECASE,
)
_HAS_A_FORMAT = re.compile(r"[\d@]|://|^(?:true|false)$", re.IGNORECASE)
_LABEL = re.compile(r"[^\W\d][^\d@]*(?:\d{1,4}[^\d@]*)?")
_LOWER_CASE_NAME = re.compile(r"[a-z][a-z_]*")


class Candidate(NamedTuple):
    """A cell of the first row, and what is under it."""

    cell: str
    values: Sequence[str]
    is_typed: bool
    """The values are numbers, times or flags."""

    def mostly(self, test: Callable[[str], object], share: float = 0.5) -> bool:
        return bool(self.values) and sum(bool(test(value)) for value in self.values) >= share * len(self.values)


def is_header(row: Sequence[Candidate]) -> bool:
    """`row` has the cells that are not empty."""
    if any(without_personal_values(one.cell) != one.cell or redact(one.cell) != one.cell for one in row):
        return False
    labels = [one.cell for one in row if _labels_its_values(one)]
    # By itself, a label with a digit may as well be a code, such as A17 above 18 and 19.
    contrasts = 0 if len(labels) == 1 and _HAS_A_FORMAT.search(labels[0]) else len(labels)
    names = sum(is_a_common_name(one.cell) and not one.mostly(is_a_common_name) for one in row)
    against = sum(is_a_value(one.cell) or (one.cell in one.values and not is_a_common_name(one.cell)) for one in row)
    # A label such as Planet looks like its values. Beside a label in the same case, that says nothing.
    is_one_style = contrasts and len({one.cell[0].isupper() for one in row}) == 1
    against += sum(_looks_like_its_values(one) for one in row if not is_one_style or may_be_a_person(one.cell))
    if contrasts or (names and names * 2 >= len(row)):
        return contrasts + names > against
    return len(row) > 1 and not against and all(map(_is_spelt_apart, row))


def _labels_its_values(one: Candidate) -> bool:
    """Whether a word stands above numbers, dates, addresses or codes."""
    if not _LABEL.fullmatch(one.cell) or _STANDS_FOR_NOTHING.fullmatch(one.cell) or one.cell in one.values:
        return False
    if one.is_typed:
        return bool(one.values)
    # In a column of text, one odd cell may be a slip. So there it must be a known word, or stand above several.
    is_telling = is_a_common_name(one.cell) or (len(one.values) >= 3 and one.cell.isidentifier())
    return is_telling and not _HAS_A_FORMAT.search(one.cell) and one.mostly(_HAS_A_FORMAT.search, 0.9)


def _looks_like_its_values(one: Candidate) -> bool:
    return not is_a_common_name(one.cell) and one.mostly(lambda value: _shape(value) == _shape(one.cell))


def _is_spelt_apart(one: Candidate) -> bool:
    """Whether an identifier stands above several values that all begin with a capital."""
    are_capitalised = len(one.values) >= 2 and one.mostly(lambda value: value[0].isupper(), 1)
    return are_capitalised and bool(_LOWER_CASE_NAME.fullmatch(one.cell))


def _shape(text: str) -> str:
    """Ann Lee and Bob Ray both give `Aa Aa`."""
    kinds = ("9" if c.isdigit() else "A" if c.isupper() else "a" if c.isalpha() else c for c in text[:64])
    return re.sub(r"(.)\1+", r"\1", "".join(kinds))
