import contextlib
from typing import TYPE_CHECKING, Annotated

import typer

from headwater.cli.extractors import scans
from headwater.cli.extractors.files import MoreFiles, RepositoryUrl
from headwater.cli.extractors.prepared import Prepared
from headwater.model.errors import UsageError

if TYPE_CHECKING:
    from headwater.extractors.sdk.plan import Extraction
    from headwater.model.scans import SchemaLookup


def flags(
    *,
    uri: Annotated[str | None, typer.Option(help="The cluster, as flink://host:8081.")] = None,
    files: scans.OptionalFiles = None,
    more_files: MoreFiles = None,
    repository: RepositoryUrl = None,
    url: scans.Url = None,
    include: scans.Include = None,
    exclude: scans.Exclude = None,
    timeout: scans.Timeout = scans.TIMEOUT,
    force: scans.Force = False,
) -> Prepared:
    """A Flink cluster's jobs, or with --files the tables and column lineage of Flink SQL."""
    from headwater.extractors.flink.extract import declare_scripts, scan_jobs
    from headwater.extractors.sdk.files import find_files
    from headwater.extractors.sdk.git import find_repository

    paths = find_files([*(files or ()), *(more_files or ())], (".sql",))
    if not (uri or paths):
        raise UsageError("Give --uri, to ask a cluster, or --files.")
    cluster, wanted = scans.server_named(uri or "flink://default", "flink"), scans.wanted(include, exclude)
    checkout = None
    with contextlib.suppress(*() if repository else (UsageError,)):  # It serves only for links.
        checkout = find_repository(paths, repository) if paths else None

    def scan(look_up: "SchemaLookup") -> "Extraction":
        if paths:
            return declare_scripts(cluster, paths, wanted, checkout, look_up)
        with scans.rest_api("Flink", str(uri), url, timeout) as rest:
            return scan_jobs(cluster, rest, wanted)

    name = f"{cluster}?files={checkout.address}" if checkout else f"{cluster}?files" if paths else cluster
    return scans.prepare_scan("flink", name, scan, force=force)
