"""An upload's records, a piece at a time, so that few of them are in memory at once."""

from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack
from itertools import accumulate, islice
from typing import NamedTuple, TypeVar

import pyarrow as pa

from nearkin.engine.team import ALONE, allowed_threads
from nearkin.formats.overlap import MOST_THREADS
from nearkin.formats.records import Records
from nearkin.formats.spool import after_faults_of
from nearkin.formats.workspace import Workspace
from nearkin.schema.errors import Problem

Outcome = TypeVar("Outcome")
CountCheck = Callable[[int], None]
"""Refuses a number of records."""
COPIES = 5
"""How many times a piece is in memory, roughly, while it is checked and stored."""
_WHOLE_COPIES = 3
"""A route that answers for each document needs several times the memory that reading them takes."""


class Piece(NamedTuple):
    """Holds no records. It reads them again each time."""

    memory: int
    read: Callable[[], Records]


class RecordPieces:
    """Takes at least one piece, and each as late as it can, since the file may still be arriving."""

    def __init__(self, workspace: Workspace, pieces: Iterable[Piece], *checks: CountCheck) -> None:
        self.workspace, self.checks = workspace, list(checks)
        self._rest, self._seen = iter(pieces), list[Piece]()
        self._starts: list[int] = []
        self._only: Records | None = None

    @classmethod
    def of(cls, records: Records, workspace: Workspace | None = None) -> "RecordPieces":
        return cls(workspace or Workspace(), [Piece(0, lambda: records)])

    def only(self) -> Records | None:
        """Gives the records if they are one piece, as most uploads are. They are then read just once."""
        if self._only is None and len(list(islice(self._pieces(), 2))) == 1:
            self.workspace.hold(self._seen[0].memory)
            records = self._seen[0].read()
            self._check(len(records))
            self._only, self._starts = records, [0, len(records)]
        return self._only

    def first(self, work: Callable[[Records], Outcome]) -> Outcome:
        if (only := self.only()) is not None:
            return work(only)
        with after_faults_of(self._finish), self.workspace.share(self._seen[0].memory):
            return work(self._seen[0].read())

    def map(self, work: Callable[[Records, int], Outcome]) -> list[Outcome]:
        """Shows `work` each piece that has records, with the position of its first, on several threads."""
        if (only := self.only()) is not None:
            return [work(only, 0)] if only else []
        with after_faults_of(self._finish):
            done = list(self._done(work))
        self._check(sum(count for count, _ in done))
        self._starts = [0, *accumulate(count for count, _ in done)]
        return [outcome for _, outcomes in done for outcome in outcomes]

    def count(self) -> int:
        if not self._starts:
            self.map(lambda records, start: None)
        return self._starts[-1]

    def place(self, position: int) -> str:
        """Names a record for a message, once all have been read."""
        if (only := self.only()) is not None:
            return only.place(position)
        number = bisect_right(self._starts, position) - 1
        with self.workspace.share(self._seen[number].memory):
            return self._seen[number].read().place(position - self._starts[number])

    def whole(self, *checks: CountCheck) -> Records:
        """Reads all the records into memory. If there are too many for the `checks`, it keeps no more."""
        self.checks += checks
        self._finish()
        self.workspace.hold(_WHOLE_COPIES * sum(piece.memory for piece in self._seen))
        if (only := self.only()) is not None:
            return only
        parts = self.map(lambda records, start: records) or [self._seen[0].read()]
        starts = [0, *accumulate(map(len, parts))]

        def place(position: int) -> str:
            number = bisect_right(starts, position) - 1
            return parts[number].place(position - starts[number])

        rows = pa.chunked_array([chunk for part in parts for chunk in part.rows.chunks], parts[0].rows.type)
        return Records(rows, [chunk for part in parts for chunk in part.chunks], place)

    def _pieces(self) -> Iterator[Piece]:
        yield from self._seen[:]
        for piece in self._rest:
            self._seen.append(piece)
            yield piece

    def _finish(self) -> None:
        self._seen.extend(self._rest)

    def _check(self, count: int) -> None:
        for check in self.checks:
            check(count)

    def _done(self, work: Callable[[Records, int], Outcome]) -> Iterator[tuple[int, list[Outcome]]]:
        """A piece gives its share back by itself, since this thread may be waiting for the sender."""

        def run(piece: Piece, share: ExitStack, start: Future[int], stop: Future[int]) -> tuple[int, list[Outcome]]:
            with share, ALONE.in_charge():
                try:
                    records = piece.read()
                    stop.set_result(start.result() + len(records))
                except BaseException as error:
                    stop.set_exception(error)
                    raise
                try:
                    self._check(stop.result())
                except Problem:  # the rest is only counted, for the message
                    return len(records), []
                return len(records), [work(records, start.result())] if records else []

        threads = min(allowed_threads() + self.workspace.is_bounded, MOST_THREADS)  # one may wait for the store
        running, start = deque[Future[tuple[int, list[Outcome]]]](), Future[int]()
        start.set_result(0)
        with self.workspace.readers(threads) as pool:
            try:
                for piece in self._pieces():
                    if len(running) == threads:
                        yield running.popleft().result()
                    share = self.workspace.share(piece.memory)
                    running.append(pool.submit(run, piece, share, start, start := Future()))
                yield from (each.result() for each in running)
            finally:
                wait(running)  # after a failure, nothing may go on drafting
