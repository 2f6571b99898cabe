"""Renews what this process holds for a while, such as a download's batches. A process that dies soon lets go."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from redis import RedisError

from nearkin.schema.errors import Problem

Kind = Literal["blobs", "pins", "erasures"]


class Renewals:
    def __init__(self, run: Callable[..., object], milliseconds: int) -> None:
        self.lifetime, self._run = milliseconds, run
        self._held: dict[object, tuple[Kind, list[str]]] = {}
        self._thread: threading.Thread | None = None
        self._starting, self._closed = threading.Lock(), threading.Event()

    @contextmanager
    def keeping(self, kind: Kind, names: list[str]) -> Iterator[None]:
        """The list may grow meanwhile."""
        with self._starting:
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._renew, name="renewals", daemon=True)
                self._thread.start()
        self._held[ticket := object()] = kind, names
        try:
            yield
        finally:
            del self._held[ticket]

    def close(self) -> None:
        self._closed.set()

    def _renew(self) -> None:
        while not self._closed.wait(min(self.lifetime / 5000, 2)):
            held: dict[str, list[str]] = {}
            for kind, names in self._held.copy().values():
                held.setdefault(kind, []).extend(names)
            if held:
                with suppress(RedisError, Problem):
                    self._run("renew", lifetime=self.lifetime, **held)
