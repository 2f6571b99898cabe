"""Tells whether a request with an `Idempotency-Key` is the one that the key was first used for."""

import hashlib
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack

import msgspec
from flask import request

from nearkin.api.guards import bearer_key
from nearkin.store.connection import Idempotency

_SMALL_BYTES = 1 << 16


class Fingerprint(ExitStack):
    """Hashes each piece of a large body on another thread, while the next arrives."""

    def __init__(self, options: dict[str, str]) -> None:
        super().__init__()
        self.key: str | None = request.environ.get("HTTP_IDEMPOTENCY_KEY")
        if self.key:
            self._hash = hashlib.sha256(msgspec.json.encode([request.path, options], order="sorted"))
        self._thread: ThreadPoolExecutor | None = None
        self._hashed: Future[None] | None = None

    def add(self, piece: bytes) -> bytes:
        """Gives the piece back."""
        if self.key:
            self._wait()
            if len(piece) > _SMALL_BYTES:
                self._thread = self._thread or self.enter_context(ThreadPoolExecutor(1))
                self._hashed = self._thread.submit(self._hash.update, piece)
            else:
                self._hash.update(piece)
        return piece

    def idempotency(self) -> Idempotency | None:
        """Each caller's keys are their own."""
        if not self.key:
            return None
        self._wait()
        own_key = hashlib.sha256(msgspec.json.encode([bearer_key(), self.key]))
        return Idempotency(own_key.hexdigest(), self._hash.hexdigest())

    def _wait(self) -> None:
        if self._hashed:
            self._hashed.result()
