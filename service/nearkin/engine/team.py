"""The threads that share one job, and the way back to whoever watches it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeVar

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.settings import usable_cores

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

SMALLEST_SHARE = 1 << 16
"""Bytes or entries. Below this, a thread takes longer to start than to do the work."""
_threads = ContextVar("threads", default=0)


@dataclass(frozen=True)
class Team:
    threads: int = 1
    report: Callable[[float], None] = lambda share: None
    """Is told, often and from any thread, what share is done. It may raise to stop the work."""
    all_threads: int = 0
    """Those of the whole worker, if this team has only a partition's share of them."""

    def during(self, start: float, end: float) -> "Team":
        """The same team, for a step that takes the work from `start` to `end`."""
        return replace(self, report=lambda share: self.report(start + share * (end - start)))

    def map(self, work: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
        """Starts the items in order, and gives their outcomes in order."""
        if self.threads == 1 or len(items) <= 1:
            return [work(item) for item in items]
        with ThreadPoolExecutor(self.threads) as pool:
            return list(pool.map(work, items))

    @contextmanager
    def in_charge(self) -> Iterator[None]:
        """Holds code that is handed no team, such as a file's reader, to this one's threads."""
        token = _threads.set(self.threads)
        try:
            yield
        finally:
            _threads.reset(token)

    def share(self, work: Callable[[int, int], Outcome], offsets: Array) -> list[Outcome]:
        """Calls `work(start, stop)` on one range of rows for each thread."""
        size = max(SMALLEST_SHARE, -(-int(offsets[-1] - offsets[0]) // self.threads))
        return self.map(lambda rows: work(*rows), row_ranges(offsets, size))

    def tracked(self, items: Sequence[Item]) -> Iterator[Item]:
        for done, item in enumerate(items):
            self.report(done / len(items))
            yield item


ALONE = Team()


def allowed_threads() -> int:
    return _threads.get() or usable_cores()


def row_ranges(offsets: Array, size: int) -> list[tuple[int, int]]:
    """Cuts rows into at least one range, each of about `size` bytes or entries."""
    rows = len(offsets) - 1
    if offsets[-1] - offsets[0] <= size:
        return [(0, rows)]
    cuts: Iterable[int] = np.searchsorted(offsets, np.arange(offsets[0] + size, offsets[-1], size)).tolist()
    return list(pairwise(sorted({0, *cuts, rows})))
