"""Reads just enough of a .proto file to find its imports. protoc does the parsing.

The import roots that buf's configuration states.

Finds the file that an import names.

Follows imports to any depth.

Runs protoc.

It gets copies of the files under names of their own, with their imports rewritten to match. protoc has one list of
roots and one name for a file, which does not fit a repository whose parts are each compiled in their own way.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import distribution
from importlib.resources import files as package_files
from pathlib import Path

import yaml
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from pydantic import BaseModel, ValidationError

from headwater.extractors.sdk.files import file_error, read_bytes
from headwater.extractors.sdk.git import Repository
from headwater.model.base import few, located
from headwater.model.errors import ProblemsError, UsageError

_COMMENT = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
_GAP = rf"(?>\s|{_COMMENT})*+"
_STRING = r""""(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?"""
# Comments and strings are matched too, so that what stands in them is passed over.
_STATEMENT = re.compile(
    rf"""\bimport\b{_GAP}(?:(?:public|weak|option)\b{_GAP})?["'](?P<import>[^"'\x00-\x1f]{{1,255}})["']"""
    rf"|\bpackage\b{_GAP}(?P<package>[\w.]+){_GAP};|{_COMMENT}|{_STRING}",
    re.DOTALL,
)

_GOOGLEAPIS = distribution("googleapis-common-protos")
_SHIPPED_AS = {"google/longrunning/operations.proto": "google/longrunning/operations_proto.proto"}

_BUNDLED = package_files("grpc_tools") / "_proto"
_MAX_LISTED = 20
# Where the files come from that many projects import and few commit.
_HOMES = {
    "google/protobuf/": "github.com/protocolbuffers/protobuf",
    "google/": "github.com/googleapis/googleapis",
    "validate/": "github.com/bufbuild/protoc-gen-validate",
    "buf/validate/": "proto/protovalidate in github.com/bufbuild/protovalidate",
    "gogoproto/": "github.com/gogo/protobuf",
    "protoc-gen-openapiv2/": "github.com/grpc-ecosystem/grpc-gateway",
}
_ADVICE = (
    "Add --import-root DIR for each folder that holds such a path. Nothing is downloaded. "
    "With buf, `buf export --output DIR` writes a module's dependencies there."
)

_BATCH = 200
_MAX_ERRORS = 20
_COPY = re.compile(r"headwater-\d+\.proto")
_ERROR = re.compile(rf"^(?P<file>{_COPY.pattern})(?P<line>:\d+)?(?::\d+)?: (?!warning:)(?P<cause>.*)", re.MULTILINE)


@dataclass(frozen=True)
class Source:
    path: Path
    text: str
    package: str
    imports: dict[str, int]
    """The line of each."""

    def importing(self, names: Mapping[str, str]) -> str:
        """The text with these imports renamed. Every line keeps its number."""

        def renamed(match: re.Match[str]) -> str:
            if match["import"] not in names:
                return match[0]
            return self.text[match.start() : match.start("import")] + names[match["import"]] + match[0][-1]

        return _STATEMENT.sub(renamed, self.text)


def shown(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def read_source(path: Path) -> Source:
    content = read_bytes(shown(path))
    # protoc takes any bytes in a comment, and old files have Latin-1 there.
    text = re.sub(r"\r\n?", "\n", content.decode(json.detect_encoding(content), "replace"))
    matches = list(_STATEMENT.finditer(text))
    return Source(
        path,
        text,
        package=next((match["package"] for match in matches if match["package"]), ""),
        imports={match["import"]: text.count("\n", 0, match.start()) + 1 for match in matches if match["import"]},
    )


class _Module(BaseModel):
    path: str = "."


class _Build(BaseModel):
    roots: list[str] | None = None


class _Configuration(BaseModel):
    directories: list[str] | None = None  # buf.work.yaml
    modules: list[_Module] | None = None  # buf.yaml v2
    build: _Build | None = None  # buf.yaml v1beta1

    def roots(self) -> list[str]:
        modules = [module.path for module in self.modules or ()]
        return self.directories or modules or (self.build and self.build.roots) or ["."]


def buf_roots(folder: Path) -> list[Path]:
    """What a buf.work.yaml or buf.yaml in this very folder says."""
    files = [file for name in ("buf.work.yaml", "buf.yaml") if (file := folder / name).is_file()]
    return [(folder / root).resolve() for file in files for root in _read(file).roots()]


def _read(file: Path) -> _Configuration:
    try:
        return _Configuration.model_validate(yaml.safe_load(read_bytes(file)) or {})
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise file_error(file, "not YAML, so its import roots are unknown", mark.line + 1 if mark else 0) from None
    except ValidationError:
        raise file_error(file, "its modules, directories or roots are not as buf lists them") from None


class Roots:
    """Each file has roots of its own, so two services in one repository may each have a common.proto."""

    def __init__(self, stated: Sequence[Path], files: Sequence[Path], repository: Repository) -> None:
        if wrong := [root for root in stated if not root.is_dir()]:
            raise UsageError(f"--import-root: {wrong[0]} is not a folder.")
        self._stated = [root.resolve() for root in stated]
        self._files = files
        self._address = repository.address
        self._checkout = repository.root if (repository.root / ".git").exists() else None
        self._buf_roots = cache(buf_roots)
        self._installed: set[Path] = set()
        self.guessed: set[Path] = set()
        """Roots that only a search found."""

    def find(self, name: str, source: Source) -> Path | None:
        for file in self._places(name, source):
            # A status.proto that imports "status.proto" means another one.
            if file.is_file() and file.resolve() != source.path:
                return file.resolve()
        return self._search(name, source) or self._from_googleapis(name)

    def _places(self, name: str, source: Source) -> Iterator[Path]:
        # An installed file must import the project's copy of another, if it has one, or names would be defined twice.
        above = [] if source.path in self._installed else list(source.path.parents)
        if self._checkout in above:
            above = above[: above.index(self._checkout) + 1]
        # Before the stated roots, since `buf export` writes copies of a module's own files beside its dependencies.
        yield from (root / name for folder in above for root in self._buf_roots(folder))
        yield from (root / name for root in self._stated)
        holding = [folder for folder in above if (folder / name).is_file()]
        yield from (root / name for root in sorted(holding, key=lambda root: _fit(root, source), reverse=True))
        if self._checkout and name.startswith(f"{self._address}/"):  # As Go projects import their own files.
            yield self._checkout / name.removeprefix(f"{self._address}/")

    def _search(self, name: str, source: Source) -> Path | None:
        """For such as third_party/googleapis. Of several, the nearest to the importing file."""
        shared = {
            file: len(set(file.parents) & set(source.path.parents))
            for file in self._by_name.get(Path(name).name, ())
            if file.as_posix().endswith(f"/{name}") and file.resolve() != source.path
        }
        nearest = sorted(file for file in shared if shared[file] == max(shared.values()))
        if len({read_bytes(file) for file in nearest}) > 1:
            candidates = few([str(shown(file)) for file in nearest])
            cause = f'the import "{name}" could be any of {candidates}; choose with --import-root DIR'
            raise file_error(shown(source.path), cause, source.imports[name])
        if not nearest:
            return None
        self.guessed.add(nearest[0].parents[name.count("/")])
        return nearest[0].resolve()

    def _from_googleapis(self, name: str) -> Path | None:
        """Such as google/api/annotations.proto, which many projects import and few commit."""
        file = Path(str(_GOOGLEAPIS.locate_file(_SHIPPED_AS.get(name, name)))).resolve()
        if not name.startswith("google/") or not file.is_file():
            return None
        self._installed.add(file)
        return file

    @cached_property
    def _by_name(self) -> dict[str, list[Path]]:
        files = defaultdict(list)
        for file in _proto_files(self._checkout) if self._checkout else self._files:
            files[file.name].append(file)
        return files


def _fit(root: Path, source: Source) -> tuple[int, bool]:
    """The likeliest root holds most of the file's imports, and has the file in the folder that its package spells."""
    held = sum((root / name).is_file() for name in source.imports)
    return held, root.joinpath(*source.package.split(".")) == source.path.parent


def _proto_files(checkout: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(checkout):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (file for name in names if name.endswith(".proto") and (file := Path(folder, name)).is_file())


@dataclass(frozen=True)
class Linked:
    source: Source
    imports: dict[str, Path]
    """Without the well-known types, which protoc brings."""


def follow_imports(files: Sequence[Path], roots: Roots) -> dict[Path, Linked]:
    """These files and all that they import. Names every import that is missing, not only the first."""
    linked: dict[Path, Linked] = {}
    missing: dict[str, str] = {}
    waiting = deque(files)
    while waiting:
        if (path := waiting.popleft()) in linked:
            continue
        source = read_source(path)
        linked[path] = Linked(source, {})
        for name, line in source.imports.items():
            if "\\" in name or {"", ".", ".."} & set(name.split("/")):
                cause = f'the import "{name}" must be a path from an import root, with no "..", "." or backslash'
                raise file_error(shown(path), cause, line)
            if (_BUNDLED / name).is_file():
                continue
            if found := roots.find(name, source):
                linked[path].imports[name] = found
                waiting.append(found)
            else:
                missing.setdefault(name, _not_found(name, source))
    if missing:
        more = [f"And {len(missing) - _MAX_LISTED} more."] if len(missing) > _MAX_LISTED else []
        raise ProblemsError(*list(missing.values())[:_MAX_LISTED], *more, _ADVICE)
    return linked


def _not_found(name: str, source: Source) -> str:
    home = next((f"; it comes from {home}" for prefix, home in _HOMES.items() if name.startswith(prefix)), "")
    return located(f'the import "{name}" was not found{home}', str(shown(source.path)), source.imports[name])


@dataclass(frozen=True)
class Compiled:
    descriptors: FileDescriptorSet
    """Each file comes after those that it imports."""
    names: list[str]
    """Those of the given files among them."""


def compile_files(files: Sequence[Path], linked: Mapping[Path, Linked]) -> Iterator[Compiled]:
    names = {path: f"headwater-{number}.proto" for number, path in enumerate(linked)}
    with tempfile.TemporaryDirectory() as folder:
        for path, each in linked.items():
            text = each.source.importing({name: names[file] for name, file in each.imports.items()})
            Path(folder, names[path]).write_bytes(text.encode())
        for start in range(0, len(files), _BATCH):
            yield from _compile(files[start : start + _BATCH], names, Path(folder))


def _compile(files: Sequence[Path], names: Mapping[Path, str], folder: Path) -> Iterator[Compiled]:
    # In a process of its own, since it prints its errors itself.
    protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "-oout", "--include_imports", "--include_source_info"]
    done = subprocess.run([*protoc, *(names[file] for file in files)], cwd=folder, capture_output=True, check=False)
    if not done.returncode:
        descriptors = FileDescriptorSet.FromString((folder / "out").read_bytes())
        yield Compiled(descriptors, [names[file] for file in files])
    elif len(files) > 1:
        # Files that define the same name are each right when compiled apart.
        yield from _compile(files[: len(files) // 2], names, folder)
        yield from _compile(files[len(files) // 2 :], names, folder)
    else:
        raise ProblemsError(*_complaints(done.stderr.decode(errors="replace"), names[files[0]], names))


def _complaints(printed: str, compiled: str, names: Mapping[Path, str]) -> list[str]:
    """Only the errors of the first file that has any: those of the files that import it follow from them."""
    errors = list(_ERROR.finditer(printed))
    lines = [f"{each['file']}{each['line'] or ''}: {each['cause']}" for each in errors if each[1] == errors[0][1]]
    lines = [line for line in lines if not line.endswith("was not found or had errors.")] or lines
    lines = lines[:_MAX_ERRORS] or [f"{compiled}: protoc failed: {printed.strip() or 'it gave no reason'}"]
    paths = {name: str(shown(path)) for path, name in names.items()}
    return [_COPY.sub(lambda copy: paths.get(copy[0], copy[0]), line) for line in lines]
