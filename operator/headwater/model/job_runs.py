"""What is remembered of a job's runs between their OpenLineage events."""

from typing import NamedTuple


class JobRun(NamedTuple):
    """Times are the events' own, in microseconds since 1970."""

    id: str
    """Empty for what job and dataset events say, which belongs to no run."""
    first_at: int
    last_at: int
    completed_at: int | None
    failed: bool
    facts: str | None
    """JSON, which is parsed only for the runs that count. None if it was not loaded, as the run cannot."""
