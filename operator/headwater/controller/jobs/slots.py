"""The limit on concurrent Jobs. Namespaces take turns at the free slots.

A stuck Job, whose pod cannot start, counts only against its own namespace, so that it starves no other.
"""

import itertools
from collections import Counter
from collections.abc import Callable

from headwater.controller.jobs.job import JobKey
from headwater.controller.runtime.cache import Key


class Slots:
    def __init__(self, limit: int, wake: Callable[[Key], None]) -> None:
        self._limit = limit
        self._wake = wake
        self._is_stuck: dict[JobKey, bool] = {}
        """An entry for each Job that has a slot."""
        self._waiting: dict[str, dict[Key, None]] = {}
        """For each namespace, the objects that wait for a slot, in order."""
        self._last_turn: dict[str, int] = {}
        self._turns = itertools.count(1)

    @property
    def jobs(self) -> list[JobKey]:
        return list(self._is_stuck)

    def try_acquire(self, owner: Key, job_name: str) -> bool:
        """If it is not the owner's turn, it waits in line and is woken when it is."""
        self._waiting.setdefault(owner.namespace, {})[owner] = None
        if self._next_in_line() != owner:
            return False
        self._is_stuck[owner.namespace, job_name] = False
        self._last_turn[owner.namespace] = next(self._turns)
        self.stop_waiting(owner)
        return True

    def stop_waiting(self, owner: Key) -> None:
        if owner in self._waiting.get(owner.namespace, ()):
            del self._waiting[owner.namespace][owner]
            if not self._waiting[owner.namespace]:
                del self._waiting[owner.namespace]
            self._wake_next()

    def occupy(self, job: JobKey) -> None:
        """Count a Job that is running already, even beyond the limit."""
        self._is_stuck.setdefault(job, False)

    def release(self, job: JobKey) -> None:
        if self._is_stuck.pop(job, None) is not None:
            self._wake_next()

    def is_stuck(self, job: JobKey) -> bool:
        return self._is_stuck.get(job, False)

    def set_stuck(self, job: JobKey, *, stuck: bool) -> None:
        if self._is_stuck.get(job, stuck) != stuck:
            self._is_stuck[job] = stuck
            self._wake_next()

    def _next_in_line(self) -> Key | None:
        """The first owner in the namespace that has the fewest Jobs and, among those, has waited longest."""
        if sum(not stuck for stuck in self._is_stuck.values()) >= self._limit:
            return None
        jobs_in = Counter(namespace for namespace, _ in self._is_stuck)
        eligible = (namespace for namespace in self._waiting if jobs_in[namespace] < self._limit)
        namespace = min(eligible, key=lambda name: (jobs_in[name], self._last_turn.get(name, 0)), default=None)
        return next(iter(self._waiting[namespace])) if namespace else None

    def _wake_next(self) -> None:
        if owner := self._next_in_line():
            self._wake(owner)
