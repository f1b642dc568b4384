"""Follows the imports of .proto files to any depth, finding the import roots that the user did not give."""

import os
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.metadata import distribution
from importlib.resources import files as package_files
from pathlib import Path

import yaml
from pydantic import BaseModel, ValidationError

from headwater.extractors.sdk.files import decode, file_error, read_bytes, read_text
from headwater.extractors.sdk.git import Repository
from headwater.model.base import abridged, located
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
_UPSTREAMS = {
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


@dataclass(frozen=True)
class ProtoFile:
    """A .proto file, read just far enough to find its package and imports. protoc does the parsing."""

    path: Path
    text: str
    package: str
    imports: dict[str, int]
    """The line of each import, by the name that it imports."""
    imported: dict[str, Path] = field(default_factory=dict)
    """The file behind each import, except the well-known types, which protoc brings."""

    def with_imports_renamed(self, names: Mapping[Path, str]) -> str:
        """Every line keeps its number, so that protoc's errors point at the original."""

        def renamed(match: re.Match[str]) -> str:
            if not (file := self.imported.get(match["import"])):
                return match[0]
            return self.text[match.start() : match.start("import")] + names[file] + match[0][-1]

        return _STATEMENT.sub(renamed, self.text)


class ImportRoots:
    """Finds the file that an import names.

    Each file has roots of its own, so two services in one repository may each have a common.proto.
    """

    def __init__(self, explicit: Sequence[Path], files: Sequence[Path], repository: Repository) -> None:
        if wrong := [root for root in explicit if not root.is_dir()]:
            raise UsageError(f"--import-root: {wrong[0]} is not a folder.")
        self._explicit = [root.resolve() for root in explicit]
        self._files = files
        self._address = repository.address
        self._checkout = repository.root if repository.is_checkout else None
        self._buf_roots = cache(_buf_roots)
        self._installed: set[Path] = set()
        self.guessed: set[Path] = set()
        """Roots that only a search found."""

    def find(self, name: str, source: ProtoFile) -> Path | None:
        for file in self._candidates(name, source):
            # A status.proto that imports "status.proto" means another one.
            if file.is_file() and file.resolve() != source.path:
                return file.resolve()
        return self._search(name, source) or self._from_googleapis(name)

    def _candidates(self, name: str, source: ProtoFile) -> Iterator[Path]:
        # An installed file must import the project's copy of another, if it has one, or names would be defined twice.
        above = [] if source.path in self._installed else list(source.path.parents)
        if self._checkout in above:
            above = above[: above.index(self._checkout) + 1]
        # Before --import-root, since `buf export` writes copies of a module's own files beside its dependencies.
        yield from (root / name for folder in above for root in self._buf_roots(folder))
        yield from (root / name for root in self._explicit)
        holding = [folder for folder in above if (folder / name).is_file()]
        yield from (root / name for root in sorted(holding, key=lambda root: _root_score(root, source), reverse=True))
        if self._checkout and name.startswith(f"{self._address}/"):  # As Go projects import their own files.
            yield self._checkout / name.removeprefix(f"{self._address}/")

    def _search(self, name: str, source: ProtoFile) -> Path | None:
        """Searches the checkout, for roots such as third_party/googleapis. The match nearest to the importer wins."""
        shared = {
            file: len(set(file.parents) & set(source.path.parents))
            for file in self._by_name.get(Path(name).name, ())
            if file.as_posix().endswith(f"/{name}") and file.resolve() != source.path
        }
        nearest = sorted(file for file in shared if shared[file] == max(shared.values()))
        if len({read_bytes(file) for file in nearest}) > 1:
            candidates = abridged([str(display_path(file)) for file in nearest])
            cause = f'the import "{name}" could be any of {candidates}; choose with --import-root DIR'
            raise file_error(display_path(source.path), cause, source.imports[name])
        if not nearest:
            return None
        self.guessed.add(nearest[0].parents[name.count("/")])
        return nearest[0].resolve()

    def _from_googleapis(self, name: str) -> Path | None:
        """The installed copy of a file such as google/api/annotations.proto, which few projects commit."""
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


def follow_imports(files: Sequence[Path], roots: ImportRoots) -> dict[Path, ProtoFile]:
    """Reads these files and all that they import. An error names every missing import, not only the first."""
    linked: dict[Path, ProtoFile] = {}
    missing: dict[str, str] = {}
    pending = deque(files)
    while pending:
        if (path := pending.popleft()) in linked:
            continue
        source = linked[path] = _read_proto(path)
        for name, line in source.imports.items():
            if "\\" in name or {"", ".", ".."} & set(name.split("/")):
                cause = f'the import "{name}" must be a path from an import root, with no "..", "." or backslash'
                raise file_error(display_path(path), cause, line)
            if (_BUNDLED / name).is_file():
                continue
            if found := roots.find(name, source):
                source.imported[name] = found
                pending.append(found)
            else:
                missing.setdefault(name, _not_found(name, source))
    if missing:
        more = [f"And {len(missing) - _MAX_LISTED} more."] if len(missing) > _MAX_LISTED else []
        raise ProblemsError(*list(missing.values())[:_MAX_LISTED], *more, _ADVICE)
    return linked


def display_path(path: Path) -> Path:
    """The path as messages show it: relative to the working directory, if it is below that."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _read_proto(path: Path) -> ProtoFile:
    content = read_bytes(display_path(path))
    # protoc takes any bytes in a comment, and old files have Latin-1 there.
    text = re.sub(r"\r\n?", "\n", decode(content, errors="replace"))
    matches = list(_STATEMENT.finditer(text))
    package = next((match["package"] for match in matches if match["package"]), "")
    imports = {match["import"]: text.count("\n", 0, match.start()) + 1 for match in matches if match["import"]}
    return ProtoFile(path, text, package, imports)


def _not_found(name: str, source: ProtoFile) -> str:
    hint = next((f"; it comes from {origin}" for prefix, origin in _UPSTREAMS.items() if name.startswith(prefix)), "")
    return located(f'the import "{name}" was not found{hint}', str(display_path(source.path)), source.imports[name])


def _root_score(root: Path, source: ProtoFile) -> tuple[int, bool]:
    """The likeliest root holds most of the file's imports, and has the file in the folder that its package spells."""
    held = sum((root / name).is_file() for name in source.imports)
    return held, root.joinpath(*source.package.split(".")) == source.path.parent


def _proto_files(checkout: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(checkout):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (file for name in names if name.endswith(".proto") and (file := Path(folder, name)).is_file())


class _BufModule(BaseModel):
    path: str = "."


class _BufBuild(BaseModel):
    roots: list[str] | None = None


class _BufConfig(BaseModel):
    directories: list[str] | None = None  # buf.work.yaml
    modules: list[_BufModule] | None = None  # buf.yaml v2
    build: _BufBuild | None = None  # buf.yaml v1beta1


def _buf_roots(folder: Path) -> list[Path]:
    """The import roots that a buf.work.yaml or buf.yaml in this folder configures."""
    files = [file for name in ("buf.work.yaml", "buf.yaml") if (file := folder / name).is_file()]
    return [(folder / root).resolve() for file in files for root in _configured_roots(file)]


def _configured_roots(file: Path) -> list[str]:
    text = read_text(file)
    try:
        config = _BufConfig.model_validate(yaml.safe_load(text) or {})
    except ValidationError:
        raise file_error(file, "its modules, directories or roots are not as buf lists them") from None
    except (yaml.YAMLError, ValueError) as error:  # The second is for a date or number that cannot be.
        mark = getattr(error, "problem_mark", None)
        raise file_error(file, "not YAML, so its import roots are unknown", mark.line + 1 if mark else 0) from None
    modules = [module.path for module in config.modules or ()]
    return config.directories or modules or (config.build and config.build.roots) or ["."]
