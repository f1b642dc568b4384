"""A client of Confluent's Schema Registry API. The extractors of schema files read what it returns."""

import tempfile
from http import HTTPStatus
from pathlib import Path, PurePosixPath

from pydantic import Field, TypeAdapter

from headwater.extractors.sdk.git import Repository
from headwater.extractors.sdk.http import HttpClient, ResponseModel
from headwater.extractors.sdk.plan import Extraction
from headwater.extractors.sdk.spec import needs_extra
from headwater.model.base import abridged, digest
from headwater.model.compatibility.protobuf_types import ENUM
from headwater.model.declaration import SCHEMA_FORMAT, Asset
from headwater.model.errors import InvalidInputError

_FORMATS = {"AVRO": ("avro", ".avsc"), "PROTOBUF": ("protobuf", ".proto"), "JSON": ("json-schema", ".json")}
_MAX_REFERENCES = 1000


class _Reference(ResponseModel):
    name: str
    subject: str
    version: str


class _Version(ResponseModel):
    text: str = Field(alias="schema")
    type: str | None = Field(None, alias="schemaType")
    version: int
    references: list[_Reference] | None = None


class SchemaRegistry:
    def __init__(self, client: HttpClient) -> None:
        self._client = client
        self.notes: list[str] = []
        self._subjects = set(TypeAdapter(list[str]).validate_python(client.get("/subjects")))

    def with_schema(self, topic: str, asset: Asset) -> Asset:
        """The topic as its subject TOPIC-value describes it. Raises InvalidInputError if that cannot be read."""
        subject = f"{topic}-value"
        if subject not in self._subjects:
            return asset
        latest = self._version(subject, "latest")
        if (latest.type or "AVRO") not in _FORMATS:
            raise InvalidInputError(f"its type {latest.type} is not known")
        format, suffix = _FORMATS[latest.type or "AVRO"]
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder).resolve()
            files = self._write(latest, root / f"{subject}{suffix}", root, format)
            try:
                found = _extract(format, files, Repository("registry/subjects", root)).files[files[0].name].assets
            except InvalidInputError as error:
                raise InvalidInputError(" ".join(str(error).replace(f"{root}/", "").split())) from None
        found = [one for one in found if one.sub_type != ENUM]
        if not found:
            raise InvalidInputError("it is no record or message, so it has no columns")
        facts = asset.properties | {SCHEMA_FORMAT: format, "schemaSubject": subject, "schemaVersion": latest.version}
        main = found[0]  # A Protobuf file's first message is the one that serialisers take by default.
        used = (
            {column.type.rpartition(" ")[2] for column in main.schema_.columns if column.type} if main.schema_ else ()
        )
        messages = [str(other.display_name) for other in found[1:]] if format == "protobuf" else []
        if others := [name for name in messages if not any(f".{name}".endswith(f".{type}") for type in used)]:
            self.notes.append(f"{topic} has the columns of {main.display_name}, but may also carry {abridged(others)}.")
        return asset.model_copy(update={"description": main.description, "schema_": main.schema_, "properties": facts})

    def _version(self, subject: str, version: str) -> _Version:
        refusals = (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)
        if (found := self._client.get_unless(refusals, "/subjects/{}/versions/{}", subject, version)) is None:
            raise InvalidInputError(f"the registry does not show the subject {subject}")
        return _Version.model_validate(found)

    def _write(self, latest: _Version, file: Path, root: Path, format: str) -> list[Path]:
        """Saves the schema and all that it refers to, each under the name that its reference uses."""
        pending, written = [(file, latest)], {file}
        for path, version in pending:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(version.text, encoding="utf-8")
            for reference in version.references or ():
                name = PurePosixPath(reference.name)
                is_path = format != "avro" and not (name.is_absolute() or ".." in name.parts or ":" in reference.name)
                target = root / (name if is_path else f"{digest([reference.name])}{file.suffix}")
                if target not in written and len(written) < _MAX_REFERENCES:
                    written.add(target)
                    pending.append((target, self._version(reference.subject, reference.version)))
        return [path for path, _ in pending]


def _extract(format: str, files: list[Path], repository: Repository) -> Extraction:
    """Each format's library is loaded only when a subject has that format."""
    with needs_extra("kafka"):
        if format == "avro":
            from headwater.extractors.avro.extract import extract_avro

            return extract_avro(files, repository)
        if format == "protobuf":
            from headwater.extractors.protobuf.extract import extract_protobuf

            return extract_protobuf(files[:1], repository, [repository.root])
        from headwater.extractors.json_schema.extract import extract_json_schemas

        return extract_json_schemas(files, repository)
