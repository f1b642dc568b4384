"""Scans a bucket: an asset for each pattern of keys, with a schema sampled from its newest files."""

from collections.abc import Sequence
from datetime import date
from typing import NamedTuple

from pydantic import JsonValue

from headwater.extractors.s3.bucket import Bucket, DeniedError, StoredFile
from headwater.extractors.s3.json_keys import MAP_VALUES
from headwater.extractors.s3.listing import Dataset, Listing
from headwater.extractors.s3.profiling import Profiler, Profiles
from headwater.extractors.s3.sampling import Sampler, format_of
from headwater.extractors.s3.spec import CREDENTIALS, S3Options
from headwater.extractors.sdk.naming import NameFilter
from headwater.extractors.sdk.plan import Context, Extraction, Plan
from headwater.extractors.sdk.progress import with_progress
from headwater.model.base import abridged, unique
from headwater.model.declaration import Asset, Declaration
from headwater.model.errors import InvalidInputError
from headwater.model.responses.schema_history import ColumnChange, SchemaHistory, SchemaStep
from headwater.model.scans import SchemaLookup, Unseen, part_by_asset
from headwater.model.schema import Column, Schema
from headwater.model.uri import normalise_uri

_NO_NAME = "Its name is unknown, as no header was found."


def prepare(options: S3Options) -> Plan:
    location = options.location

    def connect() -> Bucket:
        credentials = CREDENTIALS.read(options)
        return Bucket(str(location.authority), options.endpoint_url, options.region, credentials, options.timeout)

    # As with a database's schemas, scanning other prefixes does not retract these.
    name = f"{location}?prefix={','.join(sorted(options.include_prefix))}" if options.include_prefix else str(location)
    days = options.history
    history = (lambda: _schema_history(connect(), options, *days)) if days else None

    def scope(earlier: Declaration) -> Declaration:
        root, names = f"s3://{location.authority}/", NameFilter(options.include)
        return part_by_asset(earlier, lambda uri: names(uri.removeprefix(root)))

    def run(context: Context) -> Extraction:
        return scan_bucket(connect(), options, context.lookup)

    return Plan(name, run, scope=scope if options.include else None, history=history)


def scan_bucket(bucket: Bucket, options: S3Options, lookup: SchemaLookup) -> Extraction:
    listing, datasets = Listing(bucket, options), dict[str, Dataset]()
    for parsed, file in listing:
        if parsed.pattern not in datasets:
            datasets[parsed.pattern] = Dataset(parsed.partitions)
        datasets[parsed.pattern].add(parsed, file, options.recent_file_count)

    profiles: Profiles = "none" if options.skip_profiling else "ranges" if options.profile_ranges else "counts"
    root, assets = f"s3://{bucket.name}", {}
    notes = [f"The prefix {prefix} may not be listed; what was known stays." for prefix in listing.denied]
    denied = tuple(f"{root}/{prefix}" for prefix in listing.denied)
    unseen = [Unseen(uri=uri) for uri in (lookup(root) if denied else ()) if _may_lie_under(uri, denied)]
    with Sampler(bucket, options.row_sample_count, options.csv_header) as sampler:
        for pattern in with_progress(sorted(datasets), "Sampling files"):
            dataset = datasets[pattern]
            try:
                uri = normalise_uri(f"{root}/{pattern}")
            except InvalidInputError as error:
                notes.append(f"Passed over {pattern[:200]!r}: {error}.")
                continue
            files = dataset.to_sample(options.lookback_days) if format_of(pattern) else []
            sample = _sample(sampler, pattern, files, dataset.partitions, notes, profiles)
            unseen += [Unseen(uri=uri, part="schema")] if files and not sample.schema else []
            assets[uri] = _asset(uri, dataset, sample)
    if others := [pattern for pattern in sorted(datasets) if not format_of(pattern)]:
        notes.append(f"Not sampled, as the name does not end in csv, tsv, json, jsonl or parquet: {abridged(others)}.")
    return Extraction(Declaration(assets=list(assets.values())), notes, unseen=unseen)


class _Sample(NamedTuple):
    schema: Schema | None = None
    files: int = 0
    has_names: bool = True


def _sample(
    sampler: Sampler,
    pattern: str,
    files: Sequence[StoredFile],
    partitions: Sequence[str],
    notes: list[str],
    profiles: Profiles,
) -> _Sample:
    """The schema of those files that can be read. What went wrong is appended to `notes`.

    A key may hold somebody's address or id, so a note names a file by its pattern and its time.
    """
    loaded: dict[str, bool] = {}
    for number, file in enumerate(files):
        try:
            loaded[f"file_{number}"] = sampler.load(file, f"file_{number}")
        except (InvalidInputError, DeniedError) as error:
            notes.append(f"{pattern} was not sampled: {error}. This is its file of {file.modified}.")
    if not loaded:
        return _Sample()
    has_names = any(loaded.values())
    tables = [table for table, is_named in loaded.items() if is_named == has_names]
    format = format_of(files[0].key)
    columns = Profiler(sampler.database, tables, infers_types=format != "Parquet", profiles=profiles).columns()
    if len(tables) < len(loaded):
        notes.append(f"{pattern}: no header was found in some files, so only the others were sampled.")
    if not has_names:
        columns = [column.model_copy(update={"description": _NO_NAME}) for column in columns]
        advice = " If its first row is one, give --csv-header present." if sampler.csv_header == "auto" else ""
        notes.append(f"{pattern}: no header was found, so its columns' names are unknown.{advice}")
    if any(MAP_VALUES in sampler.database.table(table).columns for table in tables):
        notes.append(f"{pattern}: its records have keys that are data, such as ids, so those are not columns.")
    if mixed := [f"{column.name} ({column.type})" for column in columns if " | " in (column.type or "")]:
        notes.append(f"Types differ between the files of {pattern}: {abridged(mixed)}.")
    names = {column.name for column in columns}
    columns += (Column(name=key, generated="by its folder") for key in unique(partitions) if key not in names)
    # A sample of JSON may miss a rare field, and numbered columns do not prove that a name is missing.
    return _Sample(Schema(complete=format != "JSON" and has_names, columns=columns), len(tables), has_names)


def _asset(uri: str, dataset: Dataset, sample: _Sample) -> Asset:
    facts: dict[str, JsonValue] = {
        "format": format_of(uri),
        "files": dataset.count,
        "bytes": dataset.size,
        "firstDate": dataset.first.isoformat() if dataset.first else None,
        "lastDate": dataset.last.isoformat() if dataset.last else None,
        "sampledFiles": sample.files,
        "columnNames": None if sample.has_names else "unknown",
    }
    properties = {name: value for name, value in facts.items() if value is not None}
    return Asset(uri=uri, type="Dataset", sub_type="Files", properties=properties, schema_=sample.schema)


def _may_lie_under(uri: str, prefixes: tuple[str, ...]) -> bool:
    """A prefix may end inside what a pattern leaves open."""
    fixed, is_open, _ = uri.partition("{")
    return uri.startswith(prefixes) or bool(is_open and any(prefix.startswith(fixed) for prefix in prefixes))


def _schema_history(bucket: Bucket, options: S3Options, start: date, end: date) -> SchemaHistory:
    """How the schemas changed between two dates. Each date has the files of the last day up to it that has any."""
    listing, datasets, undated = Listing(bucket, options), dict[str, tuple[Dataset, Dataset]](), set()
    for parsed, file in listing:
        if not (parsed.day and format_of(parsed.pattern)):
            undated.add(parsed.pattern)
        elif parsed.day <= end:
            sides = datasets.setdefault(parsed.pattern, (Dataset(parsed.partitions), Dataset(parsed.partitions)))
            for dataset in sides[parsed.day > start :]:
                dataset.add(parsed, file, options.recent_file_count)

    steps = []
    notes = [f"The prefix {prefix} may not be listed." for prefix in listing.denied]
    if undated:
        notes.append(f"Not compared, having no date or no format that is read: {abridged(sorted(undated))}.")
    with Sampler(bucket, options.row_sample_count, options.csv_header) as sampler:
        for pattern, sides in with_progress(sorted(datasets.items()), "Sampling files"):
            before, after = (_sample(sampler, pattern, side.to_sample(1), (), notes, "none").schema for side in sides)
            if after and (before or not sides[0].count):
                uri, changes = f"s3://{bucket.name}/{pattern}", _changes(before or Schema(), after)
                steps.append(SchemaStep(uri=uri, from_=sides[0].last, to=sides[1].last, changes=changes))
    return SchemaHistory(from_=start, to=end, assets=steps, notes=unique(notes))


def _changes(before: Schema, after: Schema) -> list[ColumnChange]:
    old, new = ({column.name: column.type for column in schema.columns} for schema in (before, after))
    retyped = [name for name in new if old.get(name) and new[name] and old[name] != new[name]]
    return [
        *(ColumnChange(column=name, kind="removed", before=old[name]) for name in old if name not in new),
        *(ColumnChange(column=name, kind="added", after=new[name]) for name in new if name not in old),
        *(ColumnChange(column=name, kind="retyped", before=old[name], after=new[name]) for name in retyped),
    ]
