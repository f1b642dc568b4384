"""Type-checks a project with mypy. Installed packages are not looked at, so every machine gives the same answer."""

import importlib.util
import os
import re
import sys
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from mypy import build
from mypy.errors import CompileError
from mypy.modulefinder import BuildSource
from mypy.options import Options

from headwater.extractors.code.project import project_files
from headwater.extractors.code.python.project import Project
from headwater.extractors.sdk.files import read_bytes
from headwater.model.errors import InvalidInputError

_IMPORT = re.compile(r"^[ \t]*(?:from[ \t]+([\w.]+)[ \t]+import[ \t(]+(\w*)|import[ \t]+([\w.]+))", re.MULTILINE)
_MYPY_ERROR = re.compile(r"(?P<file>.+?):(?:(?P<line>\d+):)?(?:\d+:)? error: (?P<cause>.*?)(?:  \[[\w-]+\])?")
_NEWEST_SYNTAX = (3, 14)


@dataclass(frozen=True)
class BrokenFile:
    path: PurePosixPath
    line: int
    cause: str
    text: str


def check_project(root: Path) -> tuple[Project, list[BrokenFile]]:
    texts, broken = {}, []
    for path in project_files(root, (".py", ".pyi")):
        if path.suffix == ".pyi" and (root / path).with_suffix(".py").exists():
            continue  # A stub counts only for a module that is compiled.
        content = read_bytes(root / path)
        try:
            texts[path] = _all_reachable(importlib.util.decode_source(content))
        except (SyntaxError, UnicodeDecodeError):
            text = content.decode(errors="replace")
            broken.append(BrokenFile(path, 0, "it is not in the encoding that it declares", text))
    names = _module_names(texts)
    while True:
        try:
            result = build.build(_sources(root, texts, names), _options(), alt_lib_path=os.devnull)
            return Project({path: result.files[name] for path, name in names.items()}, result.types), broken
        except CompileError as error:
            # mypy stops at a file that it cannot parse, so that one is emptied.
            matches = filter(None, map(_MYPY_ERROR.fullmatch, error.messages[::-1]))
            found = {PurePosixPath(Path(os.path.relpath(match["file"], root)).as_posix()): match for match in matches}
            new = {path: match for path, match in found.items() if texts.get(path)}
            if not new:
                raise InvalidInputError(f"The project cannot be checked: {error.messages[0]}") from None
            for path, match in new.items():
                broken.append(BrokenFile(path, int(match["line"] or 0), match["cause"], texts[path]))
                texts[path] = ""


def _all_reachable(text: str) -> str:
    """mypy passes over a file that a comment tells it to, and over the code for other platforms."""
    return re.sub(r"(?m)^#\s*(?:mypy:|type:\s*ignore)", "#", text).replace("sys.platform", "sys.prefix")


def _sources(root: Path, texts: Mapping[PurePosixPath, str], names: Mapping[PurePosixPath, str]) -> list[BuildSource]:
    sources = [BuildSource(str(root / path), name, texts[path]) for path, name in names.items()]
    packages = {name.rsplit(".", cut)[0] for name in names.values() for cut in range(1, name.count(".") + 1)}
    absent = sorted(packages - set(names.values()))
    return sources + [BuildSource(str(root / ".absent" / name / "__init__.py"), name, "") for name in absent]


def _options() -> Options:
    options = Options()
    options.preserve_asts = options.export_types = options.check_untyped_defs = True
    options.ignore_missing_imports = options.no_site_packages = True
    options.incremental = False
    options.python_executable = None
    options.python_version = _NEWEST_SYNTAX
    options.cache_dir = os.devnull
    return options


def _module_names(texts: Mapping[PurePosixPath, str]) -> dict[PurePosixPath, str]:
    """The name that each file is imported by. A project does not say what is on its path, so its imports must tell."""
    imported = set()
    for text in texts.values():
        for package, member, plain in _IMPORT.findall(text):
            parts = (plain or f"{package}.{member}").split(".")
            imported |= {tuple(parts[:1]), tuple(parts[:2])}
    names: dict[str, PurePosixPath] = {}
    for path in sorted(texts, key=lambda path: (len(path.parts), path)):
        name = _name(path, texts, imported)
        whole = ".".join(re.sub(r"\W", "_", part) for part in ("_project", *_parts(path)))
        names[name if name and name not in names else whole] = path
    return {path: name for name, path in names.items()}


def _name(path: PurePosixPath, paths: Collection[PurePosixPath], imported: set[tuple[str, ...]]) -> str | None:
    parts, folders = _parts(path), path.parent.parts
    # It begins at its outermost package or above, since folders without an __init__.py can be imported too.
    packages = [at for at in range(len(folders)) if PurePosixPath(*folders[: at + 1], "__init__.py") in paths]
    latest = packages[0] if packages else len(parts) - 1
    usable = [
        start
        for start in range(latest + 1)
        if all(map(str.isidentifier, parts[start:-1])) and parts[start] not in sys.stdlib_module_names
    ]
    for is_evident in (
        lambda start: start < latest and (parts[start], parts[start + 1]) in imported,
        lambda start: (parts[start],) in imported and start == latest,
        lambda start: (parts[start],) in imported or (start == latest and bool(packages)),
        lambda start: True,
    ):
        if (found := next(filter(is_evident, usable), None)) is not None:
            return ".".join(parts[found:])
    return None


def _parts(path: PurePosixPath) -> tuple[str, ...]:
    return path.parent.parts if path.stem == "__init__" else path.with_suffix("").parts
