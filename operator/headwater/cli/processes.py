"""operator and serve: the commands that keep running."""

from typing import Annotated, Literal

import typer

from headwater.cli.options import CatalogOption, catalog_url
from headwater.model.errors import UsageError

app = typer.Typer()


def _address(text: str) -> tuple[str, int]:
    host, colon, port = text.rpartition(":")
    if not colon or not port.isdecimal() or int(port) > 65535:
        raise UsageError("Give --listen as HOST:PORT, such as 127.0.0.1:8080.")
    return host.strip("[]"), int(port)


def _cluster_name(text: str) -> str:
    import re

    from headwater.model.declarer import LOCAL_CLUSTER
    from headwater.resources.fields import DNS_LABEL

    if text == LOCAL_CLUSTER:
        raise UsageError(f"The cluster name {LOCAL_CLUSTER} is reserved for `headwater apply`; choose another.")
    if len(text) > 63 or not re.fullmatch(DNS_LABEL, text):
        raise UsageError("--cluster must be at most 63 lower-case letters, digits and '-'.")
    return text


Listen = typer.Option(metavar="HOST:PORT", help="Serve the API here.")
AnonymousRead = Annotated[bool, typer.Option("--anonymous-read", help="Let callers without a token read.")]
LogLevel = Annotated[Literal["debug", "info", "warning"], typer.Option(help="The least severe messages to log.")]


@app.command()
def operator(
    cluster: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            parser=_cluster_name,
            help="This cluster's name in the catalog. Needed unless that is SQLite.",
        ),
    ] = None,
    listen: Annotated[str | None, Listen] = None,
    anonymous_read: AnonymousRead = False,
    namespace: Annotated[list[str] | None, typer.Option(help="Watch only this namespace. Repeatable.")] = None,
    job_image: Annotated[str | None, typer.Option(help="Headwater's own image, for Jobs.")] = None,
    result_url: Annotated[str | None, typer.Option(help="The server's address as a Job's pod sees it.")] = None,
    postgres_image: Annotated[str, typer.Option(help="For a DatabaseProxy that names no image.")] = "postgres:17",
    job_timeout: Annotated[int, typer.Option(min=1, metavar="SECONDS", help="How long a Job may take.")] = 900,
    resync: Annotated[float, typer.Option(min=0.1, metavar="SECONDS", help="How often to sweep and repair.")] = 600,
    sweep_hold: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="How long a sweep waits before it retracts most objects.")
    ] = 3600,
    log_level: LogLevel = "info",
    catalog: CatalogOption = None,
) -> None:
    """Run the controller, on the current kubeconfig or in a pod. With --listen, the server too."""
    from headwater.catalog.database import Database
    from headwater.cli import running
    from headwater.controller.settings import JobSettings, OperatorSettings

    database = Database(catalog_url(catalog))
    if cluster is None and not database.is_sqlite:
        raise UsageError("Give --cluster: several clusters can share this catalog, and each needs a name of its own.")
    if bool(job_image) != bool(result_url):
        raise UsageError("Jobs need both --job-image and --result-url.")
    settings = OperatorSettings(
        cluster=cluster or "default",
        namespaces=tuple(namespace or ()),
        resync_seconds=resync,
        sweep_hold_seconds=sweep_hold,
        jobs=JobSettings(job_image, result_url, postgres_image, job_timeout) if job_image and result_url else None,
    )
    running.run(log_level, running.operate(database, settings, _address(listen) if listen else None, anonymous_read))


@app.command()
def serve(
    listen: Annotated[str, Listen],
    anonymous_read: AnonymousRead = False,
    cluster: Annotated[
        str | None,
        typer.Option(metavar="NAME", parser=_cluster_name, help="Also take the results of this cluster's Jobs."),
    ] = None,
    log_level: LogLevel = "info",
    catalog: CatalogOption = None,
) -> None:
    """Run the server alone."""
    from headwater.catalog.database import Database
    from headwater.cli import running

    running.run(
        log_level, running.serve_alone(Database(catalog_url(catalog)), cluster, _address(listen), anonymous_read)
    )
