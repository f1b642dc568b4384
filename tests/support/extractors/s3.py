"""Looks inside a scan of a bucket."""

from collections import Counter

from headwater.extractors.s3 import listing
from headwater.extractors.s3.bucket import Bucket


def count_fetched_bytes(monkeypatch):
    """Gives a counter, by key, that later scans add to."""
    fetched, read = Counter(), Bucket.read

    def counting(bucket, key, start, end):
        fetched[key] += end - start
        return read(bucket, key, start, end)

    monkeypatch.setattr(Bucket, "read", counting)
    return fetched


def limit_patterns(monkeypatch, count):
    monkeypatch.setattr(listing, "MAX_PATTERNS", count)
