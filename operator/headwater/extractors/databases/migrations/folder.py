"""Reads the migrations from disk, with the settings and the code that their tool would find around them."""

import hashlib
import itertools
import os
import re
import stat
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from headwater.extractors.databases.migrations.layout import file_name
from headwater.extractors.databases.migrations.liquibase import settings as liquibase_settings
from headwater.extractors.databases.migrations.script import MigrationError
from headwater.extractors.databases.migrations.tools import flyway, flyway_settings, sqitch, supabase
from headwater.extractors.sdk.git import checkout_root
from headwater.model.base import digest, unique

MAX_FILES = 20_000
MAX_MEBIBYTES = 64

_SETTINGS = (*flyway_settings.OWN_FILES, *flyway_settings.SPRING_FILES, *flyway_settings.VARIANTS)
_CLASS_FOLDERS = ("java", "kotlin", "scala", "groovy")
_CLASSES = tuple(f"{language}/**/{start}__*.*" for language in _CLASS_FOLDERS for start in ("V[0-9]*", "R"))
_ARE_SETTINGS_FOR = {liquibase_settings.FILE: liquibase_settings.names_one_of, sqitch.CONFIG: sqitch.names_one_of}
NEARBY_PATTERNS = (*_SETTINGS, *_CLASSES, supabase.CONFIG, *_ARE_SETTINGS_FOR)
"""All that `find_project` looks for in the folders above the migrations."""

_LIKE_FLYWAY = re.compile(r"[A-Za-z]+_?\d|.*__")


@dataclass(frozen=True)
class Project:
    root: Path
    parts: Sequence[Path]
    """Files and folders under the root. Some may not exist."""


def find_project(path: Path, within: Path | None = None) -> Project:
    """The migrations, and what belongs to them in the folders above. With `within`, nothing outside it is read."""
    path = path.resolve() if ".." in path.parts else path.absolute()
    if not path.is_dir():
        return Project(path.parent, [path])
    top = within or checkout_root(path)
    # Anybody may have put a file into a folder such as /tmp.
    unshared = itertools.takewhile(lambda folder: not folder.stat().st_mode & stat.S_ISVTX, path.parents)
    above = [folder for folder in unshared if not top or folder.is_relative_to(top)]
    if above and path.name == "migrations" and supabase.config_file(_read_some(above[0], [supabase.CONFIG], within)):
        return Project(path.parent, [path, path.parent / supabase.CONFIG, path.parent / supabase.ROLES])
    names = list(_list([path], path, within))
    for folder in above if set(names).isdisjoint(_ARE_SETTINGS_FOR) else ():
        for file, content in _read_some(folder, list(_ARE_SETTINGS_FOR), within).items():
            if _ARE_SETTINGS_FOR[file](content, [(path / name).relative_to(folder).as_posix() for name in names]):
                return Project(folder, [path, folder / file])
    if not any(_LIKE_FLYWAY.match(file_name(name)) for name in names):
        return Project(path, [path])
    root, parts = path, [path]
    for folder in above if set(names).isdisjoint(flyway_settings.OWN_FILES) else ():
        if found := _flyway_parts(path, names, folder, within):
            root, parts = folder, found
            break
    # Maven and Gradle keep the migrations that are classes in a tree beside the others.
    if resources := next((folder for folder in above[:-1] if folder.parts[-2:] == ("main", "resources")), None):
        packages = [part.relative_to(resources) for part in parts if resources in part.parents and not part.is_file()]
        parts += [resources.parent / language / package for package in packages for language in _CLASS_FOLDERS]
        parts += [file for pattern in _CLASSES for file in resources.parent.glob(pattern)]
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


def _flyway_parts(path: Path, names: list[str], folder: Path, within: Path | None) -> list[Path]:
    """If the folder has settings for these migrations: the migrations, those settings, and their other locations."""
    files = _read_some(folder, _SETTINGS, within)
    if not (file := flyway_settings.settings_file(files)):
        return []
    parts = [path, folder / file, *(folder / name for name in files if flyway_settings.is_variant(name))]
    try:
        settings = flyway_settings.read_settings(files, {})
        locations, callbacks = settings.items("locations"), settings.items("callbackLocations")
    except MigrationError:  # The plan has the user's placeholders, and reports what is still wrong.
        return parts
    relative = path.relative_to(folder).as_posix()
    if not locations:
        return parts if folder == path.parent or re.search(r"(?:^sql|db/migration)(?:/|$)", relative) else []
    # Flyway may be started further up, and be told where its settings are.
    for start in (folder, *folder.parents):
        own = [(path / name).relative_to(start).as_posix() for name in names]
        if any(flyway.in_location(location, own) for location in locations):
            others = (re.sub(r"[^/]*[*?].*", "", flyway.location_path(other)) for other in (*locations, *callbacks))
            found = (start / other for other in others if not other.startswith(".."))
            return unique([*parts, *(other for other in found if folder in other.parents)])
    # A container may mount the folder beside the settings under any name.
    is_mounted = folder == path.parent and all(location.startswith("filesystem:/") for location in locations)
    return parts if is_mounted else []


def _read_some(folder: Path, patterns: Sequence[str], within: Path | None) -> dict[str, bytes]:
    found = [file for pattern in patterns for file in folder.glob(pattern) if file.is_file()]
    return {name: file.read_bytes() for name, file in _list(found, folder, within).items()}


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
