"""The result of `headwater validate`, which other commands also print when a manifest is invalid."""

from headwater.cli.options import Format
from headwater.cli.output.terminal import print_json, print_lines
from headwater.model.base import Record, counted
from headwater.resources.files import ManifestSet, Problem


class _Validation(Record):
    valid: int
    skipped: int
    problems: list[Problem]


def print_validation(reading: ManifestSet, output: Format) -> None:
    if output == "json":
        print_json(_Validation(valid=len(reading.manifests), skipped=reading.skipped, problems=reading.problems))
        return
    summary = [counted(len(reading.manifests), "valid manifest")]
    if reading.problems:
        summary.insert(0, counted(len(reading.problems), "problem"))
    if reading.skipped:
        summary.append(f"{counted(reading.skipped, 'object')} of other groups skipped")
    print_lines([*map(str, reading.problems), (", ".join(summary) + ".", "red" if reading.problems else "green")])
