"""What is remembered of a job's runs between their OpenLineage events."""

from typing import NamedTuple


class JobRun(NamedTuple):
    """Times are the events' own, in microseconds since 1970."""

    id: str
    """Job and dataset events belong to no run. Theirs is empty, or @ and the event's time."""
    first_at: int
    last_at: int
    completed_at: int | None
    failed: bool
    facts: str | None
    """JSON. None if it was not loaded, since the run is superseded."""
    superseded: bool = False
    """Later runs have taken the place of all that it says."""

    @property
    def is_static(self) -> bool:
        """Whether it holds job or dataset events."""
        return not self.id or self.id.startswith("@")
