"""`register s3` on MinIO: its memory with a million keys, and how much of large files it fetches."""

import json
import os
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path

import duckdb

from dev.bench.figures import Figure
from dev.bench.whole_process import headwater, measure
from dev.servers.minio import Minio
from headwater.extractors.s3.bucket import Bucket
from headwater.extractors.s3.extract import scan_bucket
from headwater.extractors.s3.spec import S3Options
from headwater.extractors.sdk.credentials import Credentials

DATASETS, DAYS, PARTS = 100, 100, 100
ROWS = 2_000_000

_FORMATS = {"csv": "csv", "csv.gz": "csv", "jsonl": "json", "parquet": "parquet"}


def run(folder: Path) -> Iterator[Figure]:
    minio = Minio(folder)
    try:
        minio.start()
        yield from _large_files(minio, folder)
        yield from _many_keys(minio, folder)
    finally:
        minio.stop()


def _large_files(minio: Minio, folder: Path) -> Iterator[Figure]:
    minio.client.create_bucket(Bucket="large")
    rows = f"SELECT i AS id, md5(i::VARCHAR) AS text, i / 7 AS amount FROM range({ROWS}) AS numbers(i)"
    for ending, format in _FORMATS.items():
        file = folder / f"rows.{ending}"
        duckdb.execute(f"COPY ({rows}) TO '{file}' (FORMAT {format})")
        minio.client.upload_file(str(file), "large", file.name)
        bucket = Bucket("large", minio.url, "us-east-1", Credentials(minio.key, minio.secret), 60)
        only_it = S3Options(bucket="large", include_prefix=[file.name], exclude_prefix=[f"{file.name}."])
        (asset,) = scan_bucket(bucket, only_it, lambda _: {}).declaration.assets
        if not asset.schema_ or [column.name for column in asset.schema_.columns] != ["id", "text", "amount"]:
            raise RuntimeError(f"The scan does not have the columns of {file.name}")
        megabytes = file.stat().st_size / 1e6
        yield Figure(f"Fetched of {file.name}, which has {megabytes:.0f} MB", bucket.bytes_read / 1e6, "MB")


def _many_keys(minio: Minio, folder: Path) -> Iterator[Figure]:
    """Uploading them would take an hour, so one object of each dataset is linked to its other keys on MinIO's disk."""
    minio.client.create_bucket(Bucket="many")
    for number in range(DATASETS):
        days = (date(2024, 1, 1) + timedelta(day) for day in range(DAYS))
        first, *others = (f"data/set-{number}/{day:%Y/%m/%d}/part-{part}.csv" for day in days for part in range(PARTS))
        minio.client.put_object(Bucket="many", Key=first, Body="id,name\n1,a\n2,b\n")
        for key in others:
            (minio.data / "many" / key).mkdir(parents=True)
            (minio.data / "many" / key / "xl.meta").hardlink_to(minio.data / "many" / first / "xl.meta")
    catalog = f"--catalog=sqlite:///{folder}/catalog.db"
    flags = ("--bucket=many", f"--endpoint-url={minio.url}", catalog)
    scan = measure(headwater(), "register", "s3", *flags, env=os.environ | minio.environment)
    assets = json.loads(measure(headwater(), "export", "--format=json", catalog).output)["assets"]
    if [(asset["properties"]["files"], bool(asset["schema"])) for asset in assets] != [(DAYS * PARTS, True)] * DATASETS:
        raise RuntimeError("The scan did not count every key, or sample every dataset")
    yield Figure(f"register s3, {DATASETS * DAYS * PARTS:,} keys in {DATASETS} datasets, stored", scan.seconds, "s")
    yield Figure("  peak memory", scan.peak_megabytes, "MB", at_most=200)
