"""The Protobuf extractor's options."""

from pathlib import Path
from typing import Annotated

from headwater.extractors.sdk.environment import UserCodeOptions
from headwater.extractors.sdk.fields import FileOptions
from headwater.extractors.sdk.options import Metavar
from headwater.extractors.sdk.spec import ExtractorSpec


class ProtobufOptions(UserCodeOptions, FileOptions):
    """The top-level messages of .proto files."""

    import_root: Annotated[list[Path], Metavar("DIR")] = []
    """A folder to find imports in, as protoc's -I. Repeatable."""


SPEC = ExtractorSpec(
    name="protobuf",
    options=ProtobufOptions,
    prepare="headwater.extractors.protobuf.extract:prepare",
    reads=("files",),
    extra="protobuf",
)
