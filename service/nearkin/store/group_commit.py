"""Group commit (DeWitt and others, 1984): the writes that arrive while one group is being stored become the next."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Generic, TypeVar

Write = TypeVar("Write")
Answer = TypeVar("Answer")

MOST_WRITES = 64


@dataclass
class _Group(Generic[Write, Answer]):
    writes: list[Write] = field(default_factory=list)
    answers: Future[list[Answer]] = field(default_factory=Future)
    is_open: bool = True


class GroupCommit(Generic[Write, Answer]):
    """A group's first thread stores it for all. A write that is alone waits for nothing."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._latest: dict[Hashable, _Group[Write, Answer]] = {}

    def submit(self, key: Hashable, write: Write, commit: Callable[[list[Write]], list[Answer]]) -> Answer:
        """Writes with the same key must have the same `commit`. It answers each one, or raises for all."""
        with self._lock:
            group = earlier = self._latest.get(key)
            if not (group and group.is_open and len(group.writes) < MOST_WRITES):
                group = self._latest[key] = _Group()
            place = len(group.writes)
            group.writes.append(write)
        if place == 0:
            self._lead(key, group, earlier, commit)
        return group.answers.result()[place]

    def _lead(
        self,
        key: Hashable,
        group: _Group[Write, Answer],
        earlier: _Group[Write, Answer] | None,
        commit: Callable[[list[Write]], list[Answer]],
    ) -> None:
        if earlier:
            earlier.answers.exception()  # waits for it
        with self._lock:
            group.is_open = False
        try:
            group.answers.set_result(commit(group.writes))
        except Exception as error:
            group.answers.set_exception(error)
        with self._lock:
            if self._latest.get(key) is group:
                del self._latest[key]
