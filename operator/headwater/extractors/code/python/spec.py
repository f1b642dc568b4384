"""The options of `register python`."""

from pathlib import Path

from headwater.extractors.code.options import (
    EmitterFile,
    EmitterFunction,
    EventNameKey,
    ExcludedFiles,
    IncludeTests,
    PayloadParameter,
)
from headwater.extractors.sdk.fields import ProjectRoot, RepositoryUrl
from headwater.extractors.sdk.options import Options
from headwater.extractors.sdk.spec import ExtractorSpec


class PythonOptions(Options):
    """The events that a Python project emits, with their fields and types. The code is not run."""

    project_root: ProjectRoot
    emitter_file_path: EmitterFile[Path]
    emitter_function: EmitterFunction[str]
    emitter_payload_parameter: PayloadParameter[str]
    event_name_key: EventNameKey[str]
    exclude: ExcludedFiles = []
    include_tests: IncludeTests = False
    repository: RepositoryUrl = None


SPEC = ExtractorSpec(
    name="python",
    options=PythonOptions,
    prepare="headwater.extractors.code.python.extract:prepare",
    reads=("files",),
    extra="python",
)
