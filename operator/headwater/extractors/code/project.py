"""A project's root, its URI, and the source files that are its own."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath

from headwater.extractors.sdk.git import Repository, find_repository
from headwater.model.errors import UsageError

_THIRD_PARTY_FOLDERS = ("node_modules", "site-packages", "__pycache__")
_TEST = re.compile(
    r"(?:^|/)(?:tests?|__tests__|__mocks__|e2e|cypress)/"
    r"|(?:^|/)(?:test_[^/]*|[^/]*_test|tests|conftest)\.py$|[.-](?:test|spec)\.[cm]?[jt]sx?$|\.(?:cy|stories)\.[jt]sx?$"
)

FileFilter = Callable[[PurePosixPath], bool]


def find_project(root: Path, repository_url: str | None) -> tuple[Path, Repository]:
    """The project's absolute root, and the repository that it is in."""
    if not root.is_dir():
        raise UsageError(f"--project-root: {root} is not a folder.")
    return root.resolve(), find_repository([root.resolve() / "any"], repository_url)


def path_in_project(root: Path, file: Path) -> PurePosixPath:
    """The file may be named from the project's root, or from the working directory."""
    is_from_here = not (root / file).exists() and file.exists() and file.resolve().is_relative_to(root)
    return PurePosixPath(Path(os.path.relpath(file.resolve() if is_from_here else root / file, root)).as_posix())


def project_uri(scheme: str, root: Path, repository: Repository) -> str:
    path = root.resolve().relative_to(repository.root).parts
    return "/".join([f"{scheme}://{repository.address}", *path])


def project_files(root: Path, suffixes: tuple[str, ...]) -> Iterator[PurePosixPath]:
    """The project's own source files, without hidden folders, virtual environments and installed packages."""
    for folder, folders, names in os.walk(root):
        folders[:] = sorted(
            name
            for name in folders
            if not (name.startswith(".") or name in _THIRD_PARTY_FOLDERS or Path(folder, name, "pyvenv.cfg").exists())
        )
        files = (Path(folder, name) for name in sorted(names) if name.endswith(suffixes))
        yield from (PurePosixPath(file.relative_to(root).as_posix()) for file in files if file.is_file())


def left_out_by(globs: Sequence[str], *, include_tests: bool) -> FileFilter:
    """Whether a file's calls do not count. A call in a test would keep alive an event that is no longer emitted."""
    return lambda path: is_excluded(path, globs) or (not include_tests and bool(_TEST.search(str(path))))


def is_excluded(path: PurePosixPath, globs: Sequence[str]) -> bool:
    """As in a .gitignore, a glob may name a folder, and one without a slash matches at any depth."""
    places = [str(place) for place in (path, *path.parents)]
    patterns = [glob.removeprefix("./").rstrip("/") for glob in globs]
    at_any_depth = [f"*/{pattern}" for pattern in patterns if "/" not in pattern]
    patterns += [pattern.removeprefix("**/") for pattern in patterns] + at_any_depth
    return any(fnmatchcase(place, pattern) for place in places if place != "." for pattern in patterns)
