"""The options of `register typescript`."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import model_validator

from headwater.extractors.code.options import (
    EmitterFile,
    EmitterFunction,
    EventNameKey,
    ExcludedFiles,
    IncludeTests,
    PayloadParameter,
)
from headwater.extractors.sdk.environment import UserCodeOptions
from headwater.extractors.sdk.fields import ProjectRoot, RepositoryUrl
from headwater.extractors.sdk.options import Metavar
from headwater.extractors.sdk.spec import ExtractorSpec
from headwater.model.errors import InvalidInputError


class TypeScriptOptions(UserCodeOptions):
    """The events that a TypeScript or JavaScript project emits, with their fields and types. The code is not run."""

    project_root: ProjectRoot
    library: Literal["segment", "amplitude"] | None = None
    """Find the calls of this library."""
    emitter_file_path: EmitterFile[Path | None] = None
    emitter_function: EmitterFunction[str | None] = None
    emitter_payload_parameter: PayloadParameter[str | None] = None
    emitter_name_parameter: Annotated[str | None, Metavar("NAME")] = None
    """The emitter's parameter that takes the event's name."""
    event_name_key: EventNameKey[str | None] = None
    exclude: ExcludedFiles = []
    include_tests: IncludeTests = False
    repository: RepositoryUrl = None

    @model_validator(mode="after")
    def _has_one_emitter(self) -> Self:
        function = [self.emitter_file_path, self.emitter_function, self.emitter_payload_parameter]
        naming = [self.emitter_name_parameter, self.event_name_key]
        if any([*function, *naming]) if self.library else not (all(function) and sum(map(bool, naming)) == 1):
            raise InvalidInputError(
                "Give either --library, or --emitter-file-path, --emitter-function and --emitter-payload-parameter "
                "with one of --emitter-name-parameter and --event-name-key."
            )
        return self


SPEC = ExtractorSpec(
    name="typescript",
    options=TypeScriptOptions,
    prepare="headwater.extractors.code.typescript.extract:prepare",
    reads=("files",),
    image="typescript",
)
