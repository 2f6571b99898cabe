"""Group commit (DeWitt and others, 1984): the writes that arrive while one group is being stored become the next."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from cachetools import TTLCache

Write = TypeVar("Write")
Answer = TypeVar("Answer")

MOST_WRITES = 64
PAUSE_SECONDS = 0.002
"""Busy writers come back as soon as they are answered. A group waits for them until none has come for this long."""


@dataclass
class _Group(Generic[Write, Answer]):
    writes: list[Write] = field(default_factory=list)
    answers: Future[list[Answer]] = field(default_factory=Future)
    expected: int = MOST_WRITES
    has_expected: threading.Event = field(default_factory=threading.Event)
    is_open: bool = True


class GroupCommit(Generic[Write, Answer]):
    """A group's first thread stores it for all. A writer that is alone waits for nothing."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._latest: dict[Hashable, _Group[Write, Answer]] = {}
        self._last_sizes: TTLCache[Hashable, int] = TTLCache(256, 25 * PAUSE_SECONDS)

    def submit(self, key: Hashable, write: Write, commit: Callable[[list[Write]], list[Answer]]) -> Answer:
        """Writes with the same key must have the same `commit`. It answers each one, or raises for all."""
        with self._lock:
            group = earlier = self._latest.get(key)
            if not (group and group.is_open and len(group.writes) < MOST_WRITES):
                group = self._latest[key] = _Group()
            place = len(group.writes)
            group.writes.append(write)
            if place + 1 >= group.expected:
                group.has_expected.set()
        if place == 0:
            self._gather(key, group, earlier)
            self._commit(key, group, commit)
        return group.answers.result()[place]

    def _gather(self, key: Hashable, group: _Group[Write, Answer], earlier: _Group[Write, Answer] | None) -> None:
        if earlier:
            earlier.answers.exception()  # waits for it
        with self._lock:
            group.expected = min(self._last_sizes.get(key, 0) + (len(group.writes) if earlier else 0), MOST_WRITES)
        arrived = 0
        while arrived < len(group.writes) < group.expected:
            arrived = len(group.writes)
            group.has_expected.wait(PAUSE_SECONDS)
        with self._lock:
            group.is_open = False

    def _commit(
        self, key: Hashable, group: _Group[Write, Answer], commit: Callable[[list[Write]], list[Answer]]
    ) -> None:
        try:
            try:
                answers = commit(group.writes)
            finally:
                with self._lock:
                    self._last_sizes[key] = len(group.writes)
                    if self._latest.get(key) is group:
                        del self._latest[key]
            group.answers.set_result(answers)
        except Exception as error:
            group.answers.set_exception(error)
