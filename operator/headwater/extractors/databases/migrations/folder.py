"""Reads the migrations from disk, with the settings and the code that their tool would find around them."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from headwater.extractors.databases.migrations.script import MigrationError
from headwater.extractors.databases.migrations.tools import flyway, flyway_settings, supabase
from headwater.model.base import digest, unique

MAX_FILES = 20_000
MAX_MEBIBYTES = 64

SETTINGS_PATTERNS = (
    *flyway_settings.OWN_FILES,
    *flyway_settings.SPRING_FILES,
    *flyway_settings.VARIANTS,
    supabase.CONFIG,
)
"""All that `find_project` reads in the folders above the migrations."""

_LIKE_FLYWAY = re.compile(r"[A-Za-z]+_?\d|.*__")
_CLASS_FOLDERS = ("java", "kotlin", "scala", "groovy")


@dataclass(frozen=True)
class Project:
    root: Path
    parts: Sequence[Path]
    """Files and folders under the root. Some may not exist."""


def find_project(path: Path, top: Path | None) -> Project:
    """The migrations, and what belongs to them in the folders above, up to `top`."""
    path = Path(os.path.normpath(path.absolute()))
    if not path.is_dir():
        return Project(path.parent, [path])
    above = [folder for folder in path.parents if not top or folder.is_relative_to(top)]
    if above and path.name == "migrations" and supabase.config_file(_read_some(path.parent, [supabase.CONFIG], top)):
        return Project(path.parent, [path, path.parent / supabase.CONFIG, path.parent / supabase.ROLES])
    is_like_flyway = any(_LIKE_FLYWAY.match(name.rpartition("/")[2]) for name in _list([path], path, top))
    if not is_like_flyway or _read_some(path, flyway_settings.OWN_FILES, top):
        return Project(path, [path])
    root, parts = next(
        ((folder, found) for folder in above if (found := _flyway_parts(path, folder, top))), (path, [path])
    )
    if resources := next((folder for folder in above[:-1] if folder.parts[-2:] == ("main", "resources")), None):
        packages = [part.relative_to(resources) for part in parts if resources in part.parents and not part.is_file()]
        parts += [resources.parent / language / package for package in packages for language in _CLASS_FOLDERS]
        root = min(root, resources.parent)
    return Project(root, parts)


def read_project(project: Project, within: Path | None = None) -> tuple[Path, dict[str, bytes]]:
    """The files, and the folder that their names start from. With `within`, no link may lead out of that folder."""
    parts = [part for part in project.parts if os.path.lexists(part)]
    root = parts[0] if len(parts) == 1 and parts[0].is_dir() else project.root
    return root, {name: file.read_bytes() for name, file in _list(parts, root, within).items()}


def read_folder(path: Path, within: Path | None = None) -> dict[str, bytes]:
    return read_project(Project(path.parent, [path]), within)[1]


def files_digest(files: Mapping[str, bytes]) -> str:
    return digest(f"{name} {hashlib.sha256(files[name]).hexdigest()}" for name in visible(files))


def visible(files: Mapping[str, bytes]) -> list[str]:
    return [name for name in sorted(files) if not any(part.startswith(".") for part in name.split("/"))]


def _flyway_parts(path: Path, folder: Path, top: Path | None) -> list[Path]:
    """If the folder has settings for these migrations: the migrations, those settings, and their other locations."""
    files = _read_some(folder, SETTINGS_PATTERNS, top)
    if not (file := flyway_settings.settings_file(files)):
        return []
    parts = [path, folder / file, *(folder / name for name in files if flyway_settings.is_variant(name))]
    try:
        settings = flyway_settings.read_settings(files, {})
        locations, callbacks = (
            [flyway.location_path(item) for item in settings.items(name)] for name in ("locations", "callbackLocations")
        )
    except MigrationError:  # The plan has the user's placeholders, and reports what is still wrong.
        return parts
    relative = path.relative_to(folder).as_posix()
    if not locations:
        return parts if folder == path.parent or re.search(r"(?:^sql|db/migration)(?:/|$)", relative) else []
    own = [f"{relative}/{name}" for name in _list([path], path, top)]
    if not any(flyway.in_location(location, own) for location in locations):
        return []
    others = (re.sub(r"[^/]*[*?].*", "", location) for location in (*locations, *callbacks))
    return unique([*parts, *(folder / other for other in others if other and not other.startswith((".", "/")))])


def _read_some(folder: Path, patterns: Sequence[str], top: Path | None) -> dict[str, bytes]:
    found = [file for pattern in patterns for file in folder.glob(pattern) if file.is_file()]
    return {name: file.read_bytes() for name, file in _list(found, folder, top).items()}


def _list(parts: Sequence[Path], root: Path, within: Path | None) -> dict[str, Path]:
    """The files by their relative path. Hidden ones are left out, and with them a mounted volume's own links."""
    found: dict[str, Path] = {}
    size = 0
    walks = (_walk(part, "" if part == root else part.relative_to(root).as_posix(), (), within) for part in parts)
    for count, (name, entry) in enumerate(entry for walk in walks for entry in walk):
        if count > MAX_FILES:
            raise MigrationError(f"there are over {MAX_FILES:,} files; point at the migrations' own folder")
        if entry.is_file() and name not in found:
            found[name] = entry
            size += entry.stat().st_size
        if size > MAX_MEBIBYTES * 2**20:
            raise MigrationError(f"the files hold over {MAX_MEBIBYTES} MiB; leave the data out of a dump")
    return found


def _walk(path: Path, name: str, above: tuple[Path, ...], within: Path | None) -> Iterator[tuple[str, Path]]:
    if path.is_symlink() and not path.exists():
        raise MigrationError("is a link that leads nowhere", name)
    real = path.resolve(strict=True)
    if within and not real.is_relative_to(within.resolve()):
        raise MigrationError("is a link that leads out of the repository", name)
    if real in above:
        raise MigrationError("is a link to a folder that holds it", name)
    if not (real.is_file() or real.is_dir()):
        raise MigrationError("is neither a file nor a folder", name)
    yield name, real
    if real.is_dir():
        for entry in sorted(real.iterdir()):
            if not entry.name.startswith("."):
                yield from _walk(entry, f"{name}/{entry.name}".lstrip("/"), (*above, real), within)
