"""The access report: who can read or change an asset."""

import csv
import io
from collections.abc import Iterator
from typing import Literal

from headwater.model.base import Record
from headwater.model.declarer import Origin
from headwater.model.grants import Privilege
from headwater.model.responses.text import escape_within_quotes

ORIGIN_WORDS: dict[Origin, str] = {
    "declared": "declared",
    "derived": "migrations, not production",
    "observed": "observed",
}

_HEADINGS = ("status", "principal", "uri", "privileges", "columns", "path", "through", "origin", "declarers", "notes")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class Access(Record):
    """One principal's way to one asset."""

    principal: str
    uri: str
    """The asset that it uses: the one asked about, or one that shows its data."""
    privileges: list[Privilege]
    columns: list[str] = []
    """Those of `uri` that it gets to. Without any, all."""
    basis: Literal["grant", "owner", "superuser"]
    scope: str | None = None
    """What the grant was given on, if not on the asset itself."""
    roles: list[str] = []
    """The roles that lead from the principal to the grant. The last one holds it."""
    set_role: str | None = None
    """The role that it must switch to first."""
    through: list[str] = []
    """The assets between the one asked about and `uri`."""
    certain: bool = True
    origins: list[Origin]
    """Of the grant and of each membership on the way. With `derived` among them, production may differ."""
    declarers: list[str]
    notes: list[str] = []

    @property
    def path(self) -> str:
        """The roles and the grant, in words."""
        steps = [f"SET ROLE {role}" if role == self.set_role else f"member of {role}" for role in self.roles]
        return " > ".join([*steps, f"{self.basis} on {self.scope}" if self.scope else self.basis])

    @property
    def stated(self) -> str:
        return "; ".join(ORIGIN_WORDS[origin] for origin in self.origins)


class UnknownMembers(Record):
    principal: str
    source: str


class AccessReport(Record):
    uri: str
    column: str | None = None
    write: bool = False
    downstream: bool = False
    access: list[Access]
    """By asset, the nearest first, then by the way to it, and then by principal."""
    complete: bool
    """False if any of the four fields below says that there may be more, or a note does."""
    unknown: list[str] = []
    """Assets whose grants neither their home nor a scan has stated."""
    from_migrations: list[str] = []
    """Assets whose grants are known only from migrations or dbt."""
    unknown_members: list[UnknownMembers] = []
    """Principals of which nobody has said whether they have members."""
    truncated: bool = False
    notes: list[str] = []
    """Why the answer may be missing something, in words."""


def as_csv(report: AccessReport) -> str:
    """A report as CSV. What is not known has rows too, so that the file alone cannot pass for complete."""
    text = io.StringIO()
    writer = csv.DictWriter(text, _HEADINGS, quoting=csv.QUOTE_ALL)
    writer.writeheader()
    writer.writerows({heading: _as_text(cell) for heading, cell in row.items()} for row in _rows(report))
    return text.getvalue()


def _as_text(cell: str) -> str:
    """Quotes a cell that a spreadsheet would run as a formula."""
    cell = escape_within_quotes(cell)
    return f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell


def _rows(report: AccessReport) -> Iterator[dict[str, str]]:
    for row in report.access:
        yield {
            "status": "certain" if row.certain else "possible",
            "principal": row.principal,
            "uri": row.uri,
            "privileges": ", ".join(row.privileges),
            "columns": ", ".join(row.columns),
            "path": row.path,
            "through": " > ".join(row.through),
            "origin": row.stated,
            "declarers": ", ".join(row.declarers),
            "notes": "; ".join(row.notes),
        }
    for uri in report.unknown:
        yield {"status": "unknown", "uri": uri, "notes": "its grants are not known"}
    for uri in report.from_migrations:
        notes = "its grants in production are not known"
        yield {"status": "unknown", "uri": uri, "origin": ORIGIN_WORDS["derived"], "notes": notes}
    for unknown in report.unknown_members:
        notes = "its members, if it has any, are not known"
        yield {"status": "unknown", "principal": unknown.principal, "uri": unknown.source, "notes": notes}
    if report.truncated:
        yield {"status": "unknown", "uri": report.uri, "notes": "the answer was cut off at its limit"}
    for note in report.notes:
        yield {"status": "unknown", "uri": report.uri, "notes": note}
