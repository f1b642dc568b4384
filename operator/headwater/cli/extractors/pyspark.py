import shlex
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from headwater.cli.extractors.code import ProjectRoot, inside, project
from headwater.cli.extractors.files import RepositoryUrl
from headwater.cli.extractors.prepared import Prepared
from headwater.cli.options import from_options
from headwater.model.errors import UsageError

if TYPE_CHECKING:
    from headwater.extractors.sdk.plan import Extraction


def flags(
    *,
    project_root: ProjectRoot,
    spark_job_entrypoint: Annotated[str, typer.Option(metavar="'JOB.py ARGS'", help="The job. It is really run.")],
    csv_schema_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The inputs' table_name, column_name and column_type.")
    ] = None,
    connection_string: Annotated[
        str | None, typer.Option(metavar="hive://HOST:PORT", help="Or a Thrift server that knows them.")
    ] = None,
    warehouse: Annotated[
        str | None,
        typer.Option(metavar="URI", help="Names the tables. By default that server, or else the repository."),
    ] = None,
    timeout: Annotated[int, typer.Option(min=1, metavar="SECONDS", help="How long the job may take.")] = 600,
    repository: RepositoryUrl = None,
) -> Prepared:
    """A PySpark job's outputs, with column lineage. This runs the job's code, on empty local tables."""
    from headwater.extractors.code.events import project_uri
    from headwater.extractors.code.pyspark.extract import CsvSchemas, HiveSchemas, Schemas, run_job
    from headwater.extractors.sdk.credentials import login_from_environment
    from headwater.extractors.sdk.registry import needs_extra
    from headwater.model.uri import parse_uri

    with needs_extra("pyspark"):
        from headwater.extractors.code.pyspark.extract import Naming, declare_job
    root, checkout = project(project_root, repository)
    try:
        script, *arguments = shlex.split(spark_job_entrypoint)
    except ValueError:
        raise UsageError(
            "Write --spark-job-entrypoint as in 'job.py --day 2024-04-06', and close its quotes."
        ) from None
    if not (job := root / inside(root, Path(script))).is_file():
        raise UsageError(f"--spark-job-entrypoint: the project has no file {script}.")
    if bool(csv_schema_file) == bool(connection_string):
        raise UsageError("Give either --csv-schema-file or --connection-string.")
    server = from_options(parse_uri, connection_string) if connection_string else None
    if server and server.scheme != "hive":
        raise UsageError("Write --connection-string as hive://host:10000.")
    if server and ":" not in str(server.authority):
        server = replace(server, authority=f"{server.authority}:10000")
    naming = Naming(project_uri("pyspark", root, checkout), from_options(parse_uri, warehouse) if warehouse else server)

    def extract() -> "Extraction":
        with ExitStack() as stack:
            if server:
                schemas: Schemas = stack.enter_context(closing(HiveSchemas(server, login_from_environment())))
            else:
                file = csv_schema_file or Path()
                schemas = CsvSchemas(file if file.exists() else root / file)
            return declare_job(job, run_job(root, [str(job), *arguments], schemas, timeout), naming, checkout)

    return Prepared("pyspark", f"{checkout.address}:{checkout.path_of(job)}", extract)
