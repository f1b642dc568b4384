"""The cap on Jobs at once, with namespaces taking turns."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterable

from headwater.controller.runtime.cache import Key

JobName = tuple[str, str]
"""With its namespace first."""


class Slots:
    """A Job whose pod cannot start counts only against its own namespace, so that it starves nobody else."""

    def __init__(self, limit: int, wake: Callable[[Key], None]) -> None:
        self._limit = limit
        self._wake = wake
        self._is_stuck: dict[JobName, bool] = {}
        self._waiting: dict[str, dict[Key, None]] = {}
        self._last_turn: dict[str, int] = {}
        self._turns = itertools.count(1)

    @property
    def taken(self) -> int:
        return len(self._is_stuck)

    def take(self, key: Key, job: str) -> bool:
        """If it is not yet its turn, the key is woken when it is."""
        self._waiting.setdefault(key.namespace, {})[key] = None
        if self._next() != key:
            return False
        self._is_stuck[key.namespace, job] = False
        self._last_turn[key.namespace] = next(self._turns)
        self.stop_waiting(key)
        return True

    def stop_waiting(self, key: Key) -> None:
        if key in self._waiting.get(key.namespace, ()):
            del self._waiting[key.namespace][key]
            if not self._waiting[key.namespace]:
                del self._waiting[key.namespace]
            self._wake_next()

    def occupy(self, job: JobName) -> None:
        self._is_stuck.setdefault(job, False)

    def is_stuck(self, job: JobName) -> bool:
        return self._is_stuck.get(job, False)

    def mark(self, job: JobName, *, stuck: bool) -> None:
        if self._is_stuck.get(job, stuck) != stuck:
            self._is_stuck[job] = stuck
            self._wake_next()

    def free(self, job: JobName) -> None:
        if self._is_stuck.pop(job, None) is not None:
            self._wake_next()

    def occupants(self) -> Iterable[JobName]:
        return list(self._is_stuck)

    def _next(self) -> Key | None:
        if sum(not stuck for stuck in self._is_stuck.values()) >= self._limit:
            return None
        held = Counter(namespace for namespace, _ in self._is_stuck)
        eligible = (namespace for namespace in self._waiting if held[namespace] < self._limit)
        namespace = min(eligible, key=lambda each: (held[each], self._last_turn.get(each, 0)), default=None)
        return next(iter(self._waiting[namespace])) if namespace else None

    def _wake_next(self) -> None:
        if key := self._next():
            self._wake(key)
