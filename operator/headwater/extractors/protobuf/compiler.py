"""Compiles .proto files to descriptors with protoc.

protoc has one list of roots and one name for a file, which does not fit a repository whose parts are each compiled in
their own way. So it gets copies of the files under unique names, with their imports rewritten to match.
"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorSet

from headwater.extractors.protobuf.imports import ProtoFile, display_path
from headwater.model.errors import ProblemsError

_BATCH = 200
_MAX_ERRORS = 20
_COPY = re.compile(r"headwater-\d+\.proto")
_ERROR = re.compile(rf"^(?P<file>{_COPY.pattern})(?P<line>:\d+)?(?::\d+)?: (?!warning:)(?P<cause>.*)", re.MULTILINE)

_Batch = tuple[FileDescriptorSet, list[str]]
"""The descriptors, each after those that it imports, and the names among them of the files that were asked for."""


def compile_files(
    files: Sequence[Path], linked: Mapping[Path, ProtoFile], environment: Mapping[str, str]
) -> Iterator[_Batch]:
    """Compiles the files in batches, in their order."""
    names = {path: f"headwater-{number}.proto" for number, path in enumerate(linked)}
    with tempfile.TemporaryDirectory() as folder:
        for path, source in linked.items():
            Path(folder, names[path]).write_bytes(source.with_imports_renamed(names).encode())
        for start in range(0, len(files), _BATCH):
            yield from _compile(files[start : start + _BATCH], names, Path(folder), environment)


def _compile(
    files: Sequence[Path], names: Mapping[Path, str], folder: Path, environment: Mapping[str, str]
) -> Iterator[_Batch]:
    # In a process of its own, since it prints its errors itself.
    protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "-oout", "--include_imports", "--include_source_info"]
    done = subprocess.run(
        [*protoc, *(names[file] for file in files)], cwd=folder, env=environment, capture_output=True, check=False
    )
    if not done.returncode:
        yield FileDescriptorSet.FromString((folder / "out").read_bytes()), [names[file] for file in files]
    elif len(files) > 1:
        # Files that define the same name are each right when compiled apart.
        yield from _compile(files[: len(files) // 2], names, folder, environment)
        yield from _compile(files[len(files) // 2 :], names, folder, environment)
    else:
        raise ProblemsError(*_error_lines(done.stderr.decode(errors="replace"), names[files[0]], names))


def _error_lines(printed: str, compiled: str, names: Mapping[Path, str]) -> list[str]:
    """The errors of the first file that has any. Those of the files that import it only follow from them."""
    errors = list(_ERROR.finditer(printed))
    lines = [f"{error['file']}{error['line'] or ''}: {error['cause']}" for error in errors if error[1] == errors[0][1]]
    lines = [line for line in lines if not line.endswith("was not found or had errors.")] or lines
    lines = lines[:_MAX_ERRORS] or [f"{compiled}: protoc failed: {printed.strip() or 'it gave no reason'}"]
    paths = {name: str(display_path(path)) for path, name in names.items()}
    return [_COPY.sub(lambda copy: paths.get(copy[0], copy[0]), line) for line in lines]
