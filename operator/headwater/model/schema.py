"""The schema of an asset: its columns and constraints, and the marks that extractors keep among their facts."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, JsonValue, model_validator

from headwater.model.base import Record
from headwater.model.errors import InvalidInputError
from headwater.model.redaction.records import Holds, Sql
from headwater.model.uri import normalise_uri

Cut = Literal["cycle", "depth", "size", "unresolved"]
CUT_WORDS: dict[Cut, str] = {
    "cycle": "not expanded: recursive",
    "depth": "not expanded: nested too deep",
    "size": "not expanded: too many columns",
    "unresolved": "not expanded: unresolved reference",
}
_Facts = Annotated[dict[str, JsonValue], Holds.FACTS]
"""What only one format knows and its compatibility rules need, such as a field's number."""

PROFILE = "profile"
"""Among a column's facts: what a scan measured of its values."""

# The marks on the schema of an event that was found in code.
UNKNOWN = "unknown"
"""The type of what could not be inferred."""
SITES = "sites"
"""Among a schema's facts: each FILE:LINE that emits it."""
MISSING_AT = "missingAt"
"""Among a column's facts: the sites that do not always send it."""


class Column(Record):
    """None always means that nobody said, never that the answer is no."""

    name: str
    type: Sql | None = None
    nullable: bool | None = None
    required: bool | None = None
    """Whether it must be present in what encloses it, if only as null."""
    unique: bool | None = None
    default: Sql | None = None
    generated: Sql | None = None
    description: str | None = None
    tags: list[str] = []
    checks: list[Sql] = []
    cut: Cut | None = None
    """Why the fields inside it, or some of them, are not listed."""
    facts: _Facts = {}


class ForeignKey(Record):
    columns: list[str]
    references: Annotated[str, AfterValidator(normalise_uri), Holds.URI]
    referenced_columns: list[str] = []


class Schema(Record):
    complete: bool = False
    """Only a complete schema proves that a column does not exist."""
    columns: list[Column] = []
    primary_key: list[str] = []
    unique_keys: list[list[str]] = []
    foreign_keys: list[ForeignKey] = []
    checks: list[Sql] = []
    facts: _Facts = {}

    @model_validator(mode="after")
    def _columns_differ(self) -> Self:
        if twice := duplicates(column.name for column in self.columns):
            raise InvalidInputError(f"column {twice[0]!r} is listed twice")
        return self


def duplicates(names: Iterable[str]) -> list[str]:
    """The names that occur more than once."""
    listed = list(names)
    return [name for name, count in Counter(listed).items() if count > 1] if len(set(listed)) < len(listed) else []


def expectation_facts(*, strict: bool = False) -> dict[str, JsonValue]:
    """The facts that mark an expectation: a schema that a program holds data to, in the program's own types.

    It is always partial, so a stored schema wins over it. Where the two cannot both hold, that is drift.
    """
    return {"expected": True, "strict": True} if strict else {"expected": True}


def is_expectation(schema: Schema | None) -> bool:
    return schema is not None and schema.facts.get("expected") is True


def refuses_other_columns(schema: Schema) -> bool:
    return is_expectation(schema) and schema.facts.get("strict") is True


def profile_text(column: Column) -> str:
    """What a scan measured of a column's values, as a phrase.

    >>> profile_text(Column(name="n", facts={PROFILE: {"rows": 9, "nulls": 1, "min": 2, "max": 7}}))
    '1 of 9 null, 2 to 7'
    """
    profile = column.facts.get(PROFILE)
    if not isinstance(profile, dict):
        return ""
    phrases = {
        ("nulls", "rows"): "{} of {} null",
        ("distinct",): "{} distinct",
        ("min", "max"): "{} to {}",
        ("minLength", "maxLength"): "{} to {} long",
    }
    return ", ".join(
        text.format(*map(profile.get, keys)) for keys, text in phrases.items() if profile.keys() >= {*keys}
    )
