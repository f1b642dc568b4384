from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from headwater.cli.extractors.files import Files, MoreFiles, RepositoryUrl, prepare_files
from headwater.cli.extractors.prepared import Prepared

if TYPE_CHECKING:
    from headwater.extractors.sdk.git import Repository
    from headwater.extractors.sdk.plan import Extraction

_ImportRoots = Annotated[
    list[Path] | None,
    typer.Option("--import-root", metavar="DIR", help="A folder to find imports in, as protoc's -I. Repeatable."),
]


def protobuf(
    *, files: Files, more_files: MoreFiles = None, import_roots: _ImportRoots = None, repository: RepositoryUrl = None
) -> Prepared:
    """The top-level messages of .proto files."""
    from headwater.extractors.sdk.registry import needs_extra

    with needs_extra("protobuf"):
        from headwater.extractors.protobuf.extract import read_protobuf

    def extract(paths: list[Path], checkout: "Repository") -> "Extraction":
        return read_protobuf(paths, checkout, import_roots or ())

    return prepare_files("protobuf", [*files, *(more_files or ())], (".proto",), repository, extract)
