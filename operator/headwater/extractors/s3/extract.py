"""Makes an asset of each family of files.

How the files' schemas changed between two dates.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

from pydantic import JsonValue

from headwater.extractors.s3.bucket import Bucket, DeniedError, StoredFile
from headwater.extractors.s3.patterns import Family, Listing, Scope
from headwater.extractors.s3.profiling import Columns
from headwater.extractors.s3.sampling import Sampler, format_of
from headwater.extractors.s3.spec import CREDENTIALS, S3Options
from headwater.extractors.sdk.naming import NameFilter
from headwater.extractors.sdk.plan import Extraction, Plan
from headwater.extractors.sdk.progress import with_progress
from headwater.model.base import few
from headwater.model.declaration import Asset, Declaration
from headwater.model.errors import InvalidInputError
from headwater.model.responses.assets import ColumnChange, SchemaHistory, SchemaStep
from headwater.model.scans import SchemaLookup, Unseen
from headwater.model.schema import Column, Schema
from headwater.model.uri import normalise_uri


def prepare(options: S3Options) -> Plan:
    location = options.location
    folder = f"{location.name}/" if location.name else ""
    included = [folder + prefix.lstrip("/") for prefix in options.include_prefix]
    excluded = [folder + prefix.lstrip("/") for prefix in options.exclude_prefix]
    scope = Scope(included or [folder], excluded, NameFilter(options.include, options.exclude))
    sampling = Sampling(
        options.lookback_days, options.recent_file_count, options.row_sample_count, profiles=not options.skip_profiling
    )

    def connect() -> Bucket:
        return Bucket(
            str(location.authority), options.endpoint_url, options.region, CREDENTIALS.read(), options.timeout
        )

    # As with a database's schemas, scanning other prefixes does not retract these.
    name = f"{location}?prefix={','.join(sorted(options.include_prefix))}" if included else str(location)
    days = options.history
    history = (lambda: schema_history(connect(), scope, sampling, *days)) if days else None
    return Plan(name, lambda context: scan_bucket(connect(), scope, sampling, context.lookup), history=history)


@dataclass(frozen=True)
class Sampling:
    lookback_days: int = 2
    files: int = 3
    rows: int = 1000
    profiles: bool = True


class Sampled(NamedTuple):
    schema: Schema | None
    files: list[StoredFile]


def scan_bucket(bucket: Bucket, scope: Scope, sampling: Sampling, look_up: SchemaLookup) -> Extraction:
    listing, families = Listing(bucket, scope), dict[str, Family]()
    for named, file in listing:
        if named.pattern not in families:
            families[named.pattern] = Family(named.partitions)
        families[named.pattern].add(named, file, sampling.files)

    root, assets = f"s3://{bucket.name}", {}
    notes = [f"The prefix {prefix} may not be listed; what was known stays." for prefix in listing.denied]
    denied = tuple(f"{root}/{prefix}" for prefix in listing.denied)
    unseen = [Unseen(uri=uri) for uri in (look_up(root) if denied else ()) if _may_lie_under(uri, denied)]
    with Sampler(bucket, sampling.rows) as sampler:
        for pattern in with_progress(sorted(families), "Sampling files"):
            family = families[pattern]
            try:
                uri = normalise_uri(f"{root}/{pattern}")
            except InvalidInputError as error:
                notes.append(f"Passed over {pattern[:200]!r}: {error}.")
                continue
            files = family.to_sample(sampling.lookback_days) if format_of(pattern) else []
            sampled = sample(sampler, files, family.partitions, notes, profiles=sampling.profiles)
            unseen += [Unseen(uri=uri, part="schema")] if files and not sampled.schema else []
            assets[uri] = _asset(uri, family, sampled)
    if others := [pattern for pattern in sorted(families) if not format_of(pattern)]:
        notes.append(f"Not sampled, as the name does not end in csv, tsv, json, jsonl or parquet: {few(others)}.")
    return Extraction(Declaration(assets=list(assets.values())), notes, unseen=unseen)


def sample(
    sampler: Sampler, files: Sequence[StoredFile], partitions: Sequence[str], notes: list[str], *, profiles: bool
) -> Sampled:
    """It adds to `notes`."""
    read: dict[str, StoredFile] = {}
    for number, file in enumerate(files):
        try:
            sampler.load(file, table := f"file_{number}")
            read[table] = file
        except (InvalidInputError, DeniedError) as error:
            notes.append(f"{file.key} was not sampled: {error}.")
    if not read:
        return Sampled(None, [])
    format = format_of(files[0].key)
    columns = Columns(sampler.database, list(read), guesses=format != "Parquet", profiles=profiles).listed()
    if mixed := [f"{each.name} ({each.type})" for each in columns if " | " in (each.type or "")]:
        notes.append(f"Types differ between {few([each.key for each in read.values()])}: {few(mixed)}.")
    names = {each.name for each in columns}
    columns += (Column(name=key, generated="by its folder") for key in dict.fromkeys(partitions) if key not in names)
    # A sample of JSON may miss a rare field.
    return Sampled(Schema(complete=format != "JSON", columns=columns), list(read.values()))


def _asset(uri: str, family: Family, sampled: Sampled) -> Asset:
    facts: dict[str, JsonValue] = {
        "format": format_of(uri),
        "files": family.count,
        "bytes": family.size,
        "firstDate": family.first.isoformat() if family.first else None,
        "lastDate": family.last.isoformat() if family.last else None,
        "sampledFiles": len(sampled.files),
    }
    properties = {name: value for name, value in facts.items() if value is not None}
    return Asset(uri=uri, type="Dataset", sub_type="Files", properties=properties, schema_=sampled.schema)


def _may_lie_under(uri: str, prefixes: tuple[str, ...]) -> bool:
    """A prefix may end inside what a pattern leaves open."""
    fixed, is_open, _ = uri.partition("{")
    return uri.startswith(prefixes) or bool(is_open and any(each.startswith(fixed) for each in prefixes))


def schema_history(bucket: Bucket, scope: Scope, sampling: Sampling, start: date, end: date) -> SchemaHistory:
    """For each date, the files of the last day up to it that has any."""
    listing, families, undated = Listing(bucket, scope), dict[str, tuple[Family, Family]](), set()
    for named, file in listing:
        if not (named.day and format_of(named.pattern)):
            undated.add(named.pattern)
        elif named.day <= end:
            sides = families.setdefault(named.pattern, (Family(named.partitions), Family(named.partitions)))
            for family in sides[named.day > start :]:
                family.add(named, file, sampling.files)

    steps = []
    notes = [f"The prefix {prefix} may not be listed." for prefix in listing.denied]
    notes += [f"Not compared, having no date or no format that is read: {few(sorted(undated))}."] if undated else []
    with Sampler(bucket, sampling.rows) as sampler:
        for pattern, sides in with_progress(sorted(families.items()), "Sampling files"):
            before, after = (sample(sampler, each.to_sample(1), (), notes, profiles=False).schema for each in sides)
            if after and (before or not sides[0].count):
                uri, changes = f"s3://{bucket.name}/{pattern}", _changes(before or Schema(), after)
                steps.append(SchemaStep(uri=uri, from_=sides[0].last, to=sides[1].last, changes=changes))
    return SchemaHistory(from_=start, to=end, assets=steps, notes=list(dict.fromkeys(notes)))


def _changes(before: Schema, after: Schema) -> list[ColumnChange]:
    old, new = ({each.name: each.type for each in schema.columns} for schema in (before, after))
    return [
        *(ColumnChange(column=name, kind="removed", before=old[name]) for name in old if name not in new),
        *(ColumnChange(column=name, kind="added", after=new[name]) for name in new if name not in old),
        *(
            ColumnChange(column=name, kind="retyped", before=old[name], after=new[name])
            for name in new
            if old.get(name) and new[name] and old[name] != new[name]
        ),
    ]
