"""Wakes the requests that wait for jobs to end. However many they are, they share one connection to Redis."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from redis import RedisError

from nearkin.store.connection import Store, key

_BLOCK_MILLISECONDS = 2000
"""It stays under the socket's timeout."""


class Endings:
    """Follows the stream `jobs-ended` on a thread, for as long as somebody waits."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiting: dict[threading.Event, str] = {}
        self._is_following = False
        self._lock = threading.Lock()

    @contextmanager
    def watching(self, job_id: str) -> Iterator[threading.Event]:
        """The event is set when the job may have ended, or when Redis fails. It is a hint: the record is the truth."""
        event = threading.Event()
        with self._lock:
            if not self._is_following:
                threading.Thread(target=self._follow, name="endings", daemon=True).start()
            self._waiting[event], self._is_following = job_id, True
        try:
            yield event
        finally:
            with self._lock:
                del self._waiting[event]

    def _follow(self) -> None:
        """It reads from the stream's start, so that it misses no ending while it starts."""
        last, is_needed = b"0", True
        while is_needed:
            ended: set[str] | None = set()
            try:
                streams: Any = self._store.redis.xread({key("jobs-ended"): last}, block=_BLOCK_MILLISECONDS)
                for _, entries in streams:
                    last, ended = entries[-1][0], {fields[b"id"].decode() for _, fields in entries}
            except RedisError:
                ended = None
            with self._lock:
                for event, job_id in self._waiting.items():
                    if ended is None or job_id in ended:
                        event.set()
                is_needed = self._is_following = bool(self._waiting) and ended is not None
