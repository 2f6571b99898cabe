"""A token bucket for each key, in each API process."""

import threading
import time

from nearkin.schema.errors import Code, Problem


class RateLimit:
    def __init__(self, per_second: int) -> None:
        self._per_second = per_second
        self._buckets: dict[tuple[str, str], tuple[float, float]] = {}
        self._lock = threading.Lock()

    def admit(self, key: str) -> None:
        self._take(key, 1, self._per_second, "requests a second (NEARKIN_MAX_REQUESTS_PER_SECOND)")

    def admit_site_queries(self, key: str, queries: int, per_second: int) -> None:
        self._take(key, queries, per_second, "queries a second (NEARKIN_MAX_SITE_QUERIES_PER_SECOND)")

    def _take(self, key: str, cost: int, per_second: int, limit: str) -> None:
        """A bucket holds one second's worth. Only valid keys come here, so there are few buckets.

        One token admits a request of any cost, and the rest is owed. Otherwise a low rate would bar arrays for good.
        """
        with self._lock:
            now = time.monotonic()
            tokens, last_time = self._buckets.get((key, limit), (per_second, now))
            tokens = min(per_second, tokens + (now - last_time) * per_second)
            self._buckets[key, limit] = (tokens - cost if tokens >= 1 else tokens, now)
        if tokens < 1:
            detail = f"This key has passed the limit of {per_second:,} {limit}. Slow down."
            raise Problem(Code.TOO_MANY_REQUESTS, detail)
