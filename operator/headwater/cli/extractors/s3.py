import re
from dataclasses import replace
from datetime import date
from typing import Annotated

import typer

from headwater.cli.extractors import scans
from headwater.cli.extractors.prepared import Prepared
from headwater.cli.options import from_options
from headwater.model.errors import UsageError

_Prefixes = list[str] | None


def flags(
    *,
    bucket: Annotated[str | None, typer.Option(help="The bucket's name.")] = None,
    uri: Annotated[str | None, typer.Option(help="Or s3://bucket, perhaps with a folder.")] = None,
    endpoint_url: Annotated[str | None, typer.Option(metavar="URL", help="For a store other than AWS's.")] = None,
    region: Annotated[str | None, typer.Option(help="By default, the environment's.")] = None,
    include_prefix: Annotated[_Prefixes, typer.Option(help="Only keys that begin so. Repeatable.")] = None,
    exclude_prefix: Annotated[_Prefixes, typer.Option(help="No keys that begin so. Repeatable.")] = None,
    include: scans.Include = None,
    exclude: scans.Exclude = None,
    lookback_days: Annotated[int, typer.Option(min=1, help="Sample this many days, from an asset's newest.")] = 2,
    recent_file_count: Annotated[int, typer.Option(min=1, max=100, help="How many files of each asset.")] = 3,
    row_sample_count: Annotated[int, typer.Option(min=1, max=1_000_000, help="How many rows of each file.")] = 1000,
    skip_profiling: Annotated[bool, typer.Option("--skip-profiling", help="Keep only names and types.")] = False,
    history: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="FROM TO", help="Only report how schemas changed between two dates."),
    ] = None,
    timeout: scans.Timeout = scans.TIMEOUT,
    force: scans.Force = False,
) -> Prepared:
    """The files in an S3 bucket, as one asset for each pattern of names, with sampled schemas."""
    from headwater.extractors.sdk.credentials import login_from_environment
    from headwater.extractors.sdk.registry import needs_extra
    from headwater.model.uri import parse_uri

    with needs_extra("s3"):
        from headwater.extractors.s3.bucket import Bucket
        from headwater.extractors.s3.extract import Sampling, scan_bucket, schema_history
        from headwater.extractors.s3.patterns import Scope
    if bool(bucket) == bool(uri):
        raise UsageError("Give either --bucket or --uri.")
    place = from_options(parse_uri, uri or f"s3://{str(bucket).removeprefix('s3://')}")
    if place.scheme != "s3" or not re.fullmatch(r"[\w.-]+", place.authority or ""):
        raise UsageError("Name the bucket as in --bucket lake, or --uri s3://lake.")
    folder = f"{place.name}/" if place.name else ""
    included, excluded = (
        [folder + each.lstrip("/") for each in given or ()] for given in (include_prefix, exclude_prefix)
    )
    scope = Scope(included or [folder], excluded, scans.wanted(include, exclude))
    sampling = Sampling(lookback_days, recent_file_count, row_sample_count, profiles=not skip_profiling)

    def connected() -> Bucket:
        return Bucket(str(place.authority), endpoint_url, region, login_from_environment(), timeout)

    # As with a database's schemas, scanning other prefixes does not retract these.
    name = f"{place}?prefix={','.join(sorted(include_prefix))}" if include_prefix else str(place)
    prepared = scans.prepare_scan(
        "s3", name, lambda look_up: scan_bucket(connected(), scope, sampling, look_up), force=force
    )
    if not history:
        return prepared
    start, end = map(_day, history)
    if start > end:
        raise UsageError("Give --history the earlier date first.")
    return replace(prepared, history=lambda: schema_history(connected(), scope, sampling, start, end))


def _day(written: str) -> date:
    try:
        return date.fromisoformat(written.strip("/").replace("/", "-"))
    except ValueError:
        raise UsageError("Write the dates of --history as in 2024-04-06.") from None
