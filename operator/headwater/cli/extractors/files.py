"""The flags of the extractors that read files."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from headwater.cli.extractors.prepared import Prepared

if TYPE_CHECKING:
    from headwater.extractors.sdk.git import Repository
    from headwater.extractors.sdk.plan import Extraction

Files = Annotated[list[str], typer.Option("--files", metavar="PATH...", help="Files, folders or globs, such as a b c.")]
MoreFiles = Annotated[list[str] | None, typer.Argument(hidden=True, metavar="PATH")]
"""An option takes one value, so those after the first arrive as arguments."""
RepositoryUrl = Annotated[
    str | None, typer.Option("--repository", metavar="URL", help="The Git repository. By default, the remote origin.")
]


def prepare_files(
    type: str,
    given: Sequence[str],
    suffixes: Sequence[str],
    repository_url: str | None,
    extract: "Callable[[list[Path], Repository], Extraction]",
) -> Prepared:
    """For an extractor whose assets are named after their files. It gets them in the order of their paths."""
    from headwater.extractors.sdk.files import find_files
    from headwater.extractors.sdk.git import find_repository

    files = find_files(given, suffixes)
    repository = find_repository(files, repository_url)

    def run() -> "Extraction":
        found = extract(sorted(files, key=repository.path_of), repository)
        return replace(found, notes=[*repository.notes, *found.notes])

    return Prepared(type, repository.address, run, repository=repository)
