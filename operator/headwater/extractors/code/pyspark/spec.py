"""The options of `register pyspark`."""

import contextlib
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from headwater.extractors.sdk.credentials import LOGIN, USER_CODE_CREDENTIALS
from headwater.extractors.sdk.environment import UserCodeOptions
from headwater.extractors.sdk.fields import AssetUri, ProjectRoot, RepositoryUrl, TlsOptions
from headwater.extractors.sdk.options import Metavar
from headwater.extractors.sdk.spec import ExtractorSpec
from headwater.model.errors import InvalidInputError
from headwater.model.uri import parse_uri

CREDENTIALS = replace(USER_CODE_CREDENTIALS, fields=(*LOGIN, "ca_file"))
"""Its fields are for the Thrift server."""


def _check_command(command: str) -> str:
    with contextlib.suppress(ValueError):
        if shlex.split(command):
            return command
    raise InvalidInputError("write it as in 'job.py --day 2024-04-06', and close its quotes")


def _thrift_server(written: str) -> str:
    server = parse_uri(written)
    if server.scheme != "hive":
        raise InvalidInputError("write it as hive://host:10000")
    return str(server if ":" in str(server.authority) else replace(server, authority=f"{server.authority}:10000"))


class PySparkOptions(TlsOptions, UserCodeOptions):
    """A PySpark job's outputs, with column lineage. This runs the job's code, on empty local tables."""

    listed_last = ("insecure", "pass_env")

    project_root: ProjectRoot
    spark_job_entrypoint: Annotated[str, Metavar("'JOB.py ARGS'"), AfterValidator(_check_command)]
    """The job's file and its arguments. The job is really run."""
    csv_schema_file: Annotated[Path | None, Metavar("FILE")] = None
    """A CSV file with the inputs' table_name, column_name and column_type."""
    connection_string: Annotated[Annotated[str, AfterValidator(_thrift_server)] | None, Metavar("hive://HOST:PORT")] = (
        None
    )
    """A Hive Thrift server that knows the inputs' schemas, in place of a CSV file."""
    warehouse: Annotated[AssetUri | None, Metavar("URI")] = None
    """The URI that tables are named after. By default the Thrift server's, or else the repository's."""
    timeout: Annotated[int, Field(ge=1), Metavar("SECONDS")] = 600
    """How long the job may take."""
    repository: RepositoryUrl = None

    @model_validator(mode="after")
    def _has_one_source_of_schemas(self) -> Self:
        if bool(self.csv_schema_file) == bool(self.connection_string):
            raise InvalidInputError("Give either --csv-schema-file or --connection-string.")
        return self


SPEC = ExtractorSpec(
    name="pyspark",
    options=PySparkOptions,
    prepare="headwater.extractors.code.pyspark.extract:prepare",
    reads=("files",),
    credentials=(CREDENTIALS,),
    extra="pyspark",
    image="pyspark",
)
