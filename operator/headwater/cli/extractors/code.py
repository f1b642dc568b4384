"""The flags of the extractors that find events in source code."""

import os
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from headwater.cli.extractors.files import RepositoryUrl
from headwater.cli.extractors.prepared import Prepared
from headwater.cli.extractors.scans import listed
from headwater.model.errors import UsageError

if TYPE_CHECKING:
    from headwater.extractors.sdk.git import Repository
    from headwater.extractors.sdk.plan import Extraction

Library = Literal["segment", "amplitude"]
ProjectRoot = Annotated[Path, typer.Option(metavar="DIR", help="The project's folder.")]
_FILE = typer.Option(metavar="FILE", help="The file that defines the function which emits events.")
_FUNCTION = typer.Option(metavar="NAME", help="That function, or Class.method.")
_PAYLOAD = typer.Option(metavar="NAME", help="Its parameter that takes the event.")
_KEY = typer.Option(metavar="PATH", help="Where the event's name is in that, such as _type or events.[*]._type.")
_Exclude = Annotated[
    list[str] | None, typer.Option(metavar="GLOB", help="Calls in these files do not count. Repeatable.")
]


def python(
    *,
    project_root: ProjectRoot,
    emitter_file_path: Annotated[Path, _FILE],
    emitter_function: Annotated[str, _FUNCTION],
    emitter_payload_parameter: Annotated[str, _PAYLOAD],
    event_name_key: Annotated[str, _KEY],
    exclude: _Exclude = None,
    repository: RepositoryUrl = None,
) -> Prepared:
    """The events that a Python project emits, with their fields and types. The code is not run."""
    from headwater.extractors.code.events import NameKey, declare_events, project_uri
    from headwater.extractors.sdk.registry import needs_extra

    with needs_extra("python"):
        from headwater.extractors.code.python.calls import Emitter, find_emissions
    root, checkout = project(project_root, repository)
    emitter = Emitter(inside(root, emitter_file_path), emitter_function, emitter_payload_parameter)
    uri, key = project_uri("python", root, checkout), NameKey(event_name_key)

    def extract() -> "Extraction":
        emissions, warnings = find_emissions(root, emitter, key, listed(exclude))
        return declare_events(uri, emissions, checkout, [*checkout.notes, *warnings])

    return Prepared("python", f"{uri}?{emitter_function}", extract)


def typescript(
    *,
    project_root: ProjectRoot,
    library: Annotated[Library | None, typer.Option(help="Find the calls of this library.")] = None,
    emitter_file_path: Annotated[Path | None, _FILE] = None,
    emitter_function: Annotated[str | None, _FUNCTION] = None,
    emitter_payload_parameter: Annotated[str | None, _PAYLOAD] = None,
    emitter_name_parameter: Annotated[
        str | None, typer.Option(metavar="NAME", help="Its parameter that takes the name.")
    ] = None,
    event_name_key: Annotated[str | None, _KEY] = None,
    exclude: _Exclude = None,
    repository: RepositoryUrl = None,
) -> Prepared:
    """The events that a TypeScript or JavaScript project emits, with their fields and types. The code is not run."""
    from headwater.extractors.code.events import NameKey, declare_events, project_uri
    from headwater.extractors.code.typescript.extract import Emitter, find_emissions

    own, naming = (
        [emitter_file_path, emitter_function, emitter_payload_parameter],
        [emitter_name_parameter, event_name_key],
    )
    if any([*own, *naming]) if library else not (all(own) and sum(map(bool, naming)) == 1):
        raise UsageError(
            "Give either --library, or --emitter-file-path, --emitter-function and --emitter-payload-parameter "
            "with one of --emitter-name-parameter and --event-name-key."
        )
    root, checkout = project(project_root, repository)
    path = str(inside(root, emitter_file_path)) if emitter_file_path else None
    emitter = Emitter(library, path, emitter_function, emitter_payload_parameter, emitter_name_parameter)
    uri, key = project_uri("typescript", root, checkout), NameKey(event_name_key) if event_name_key else None

    def extract() -> "Extraction":
        emissions, warnings = find_emissions(root, emitter, key, listed(exclude))
        return declare_events(uri, emissions, checkout, [*checkout.notes, *warnings])

    return Prepared("typescript", f"{uri}?{library or emitter_function}", extract)


def project(root: Path, repository: str | None) -> "tuple[Path, Repository]":
    from headwater.extractors.sdk.git import find_repository

    if not root.is_dir():
        raise UsageError(f"--project-root: {root} is not a folder.")
    return root.resolve(), find_repository([root.resolve() / "any"], repository)


def inside(root: Path, file: Path) -> PurePosixPath:
    """The file may be named from the project's root, or from the working directory."""
    is_from_here = not (root / file).exists() and file.exists() and file.resolve().is_relative_to(root)
    return PurePosixPath(Path(os.path.relpath(file.resolve() if is_from_here else root / file, root)).as_posix())
