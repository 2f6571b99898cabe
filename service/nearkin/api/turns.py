"""Lets requests that render whole tables take turns, so that many of them leave room for lookups."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from nearkin.engine.team import ALONE

TURN_SECONDS = 0.25


class Turns:
    """Only `at_once` pieces of work begin together, and at most `most` run.

    One that outlasts its turn goes on beside the next, so that a long one holds nobody up.
    """

    def __init__(self, at_once: int, most: int) -> None:
        self._at_once = at_once
        self._running = threading.Semaphore(most)
        self._first_in_line = threading.Lock()
        self._changed = threading.Condition()
        self._turn_ends: dict[object, float] = {}

    @contextmanager
    def turn(self) -> Iterator[None]:
        ticket, is_crowded = object(), bool(self._turn_ends) or self._first_in_line.locked()
        with self._first_in_line:
            self._running.acquire()
            with self._changed:
                while len(ends := [end for end in self._turn_ends.values() if end > time.monotonic()]) >= self._at_once:
                    self._changed.wait(min(ends) - time.monotonic())
                self._turn_ends[ticket] = time.monotonic() + TURN_SECONDS
        try:
            # Among others it works on its own thread alone, which reads nothing ahead after its turn.
            with ALONE.in_charge() if is_crowded else nullcontext():
                yield
        finally:
            self._running.release()
            with self._changed:
                del self._turn_ends[ticket]
                self._changed.notify()
