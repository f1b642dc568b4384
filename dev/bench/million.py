"""The questions again, of a million assets and of 100,000. It needs about 25 GB of disk and 16 GB of memory."""

from collections.abc import Iterator
from pathlib import Path

from dev.bench.figures import Figure
from dev.bench.questions import measure

SIZE = 1_000_000
_SETTINGS = (
    "shared_buffers=4GB",
    "effective_cache_size=12GB",
    "maintenance_work_mem=512MB",
    "random_page_cost=1.1",
    "max_wal_size=4GB",
    "full_page_writes=off",  # They guard against a crash, as fsync does, which is off.
)


def run(folder: Path) -> Iterator[Figure]:
    print("PostgreSQL has", ", ".join(_SETTINGS))
    return measure(folder, SIZE, *_SETTINGS)
