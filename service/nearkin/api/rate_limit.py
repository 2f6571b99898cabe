"""A token bucket for each key, in each API process."""

import threading
import time

from nearkin.schema.errors import Code, Problem


class RateLimit:
    def __init__(self, per_second: int) -> None:
        self._per_second = per_second
        self._buckets: dict[str, tuple[float, float]] = {}
        self._lock = threading.Lock()

    def admit(self, key: str) -> None:
        """A bucket holds one second's worth. Only valid keys come here, so there are few buckets."""
        with self._lock:
            now = time.monotonic()
            tokens, last_time = self._buckets.get(key, (self._per_second, now))
            tokens = min(self._per_second, tokens + (now - last_time) * self._per_second)
            self._buckets[key] = (tokens - (tokens >= 1), now)
        if tokens < 1:
            limit = f"{self._per_second:,} requests a second (NEARKIN_MAX_REQUESTS_PER_SECOND)"
            raise Problem(Code.TOO_MANY_REQUESTS, f"This key has passed the limit of {limit}. Slow down.")
