"""The report of `headwater access`, as text and as CSV."""

import itertools
from collections.abc import Iterator

from headwater.cli.output.terminal import Line, Span, print_lines, print_notes, table_lines
from headwater.model.responses.access import Access, AccessReport, as_csv

_HEADINGS = ("PRINCIPAL", "PRIVILEGES", "COLUMNS", "PATH", "ORIGIN", "STATED BY", "NOTES")


def print_access(report: AccessReport) -> None:
    what = f"column {report.column} of {report.uri}" if report.column else report.uri
    more = ", and everything derived from it" if report.downstream else ""
    lines: list[Line] = [(f"Who can {'change' if report.write else 'read'} {what}{more}", "bold")]
    for (uri, through), group in itertools.groupby(report.access, key=lambda row: (row.uri, row.through)):
        rows = list(group)
        way = f"Through {' > '.join([*through, uri])}" if uri != report.uri else "Directly"
        lines += ["", (way, "bold"), *(["  ", line] for line in _table(rows))]
    if not report.access:
        lines += ["", "Nobody." if report.complete else "Nobody is known to."]
    if not report.complete:
        lines += ["", ("This list may be incomplete.", "bold yellow"), *_gaps(report)]
    print_lines(lines)
    print_notes(report.notes)


def print_access_csv(report: AccessReport) -> None:
    print(as_csv(report), end="")


def _table(rows: list[Access]) -> list[Span]:
    cells = [
        (
            row.principal,
            ", ".join(row.privileges),
            ", ".join(row.columns) or "all",
            row.path,
            row.stated,
            ", ".join(row.declarers),
            "; ".join(row.notes if row.certain else ["possible", *row.notes]),
        )
        for row in rows
    ]
    width = len(_HEADINGS) if any(row[-1] for row in cells) else -1
    return table_lines(_HEADINGS[:width], [row[:width] for row in cells])


def _gaps(report: AccessReport) -> Iterator[Span]:
    gaps = {
        "Grants unknown:": report.unknown,
        "Grants known only from migrations or dbt; production may have other owners and users:": report.from_migrations,
        "Members unknown:": [f"{role.principal} in {role.source}" for role in report.unknown_members],
    }
    for title, items in gaps.items():
        if items:
            yield from [f"  {title}", *(f"    {item}" for item in items)]
    if report.truncated:
        yield "  It was cut off at its limit; narrow it with --column, or ask about an asset further downstream."
