"""Tells whether a request with an `Idempotency-Key` is the one that the key was first used for."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import msgspec
from flask import request

from nearkin.api.guards import bearer_key
from nearkin.store.connection import Idempotency

_SMALL_BYTES = 1 << 16


class Fingerprint(ExitStack):
    """Hashes a large body on another thread, while the rest of it arrives. The `with` block's end waits for that."""

    def __init__(self, options: dict[str, str]) -> None:
        super().__init__()
        self._key = request.headers.get("Idempotency-Key")
        self._hash = hashlib.sha256(msgspec.json.encode([request.path, options], order="sorted"))
        self._thread: ThreadPoolExecutor | None = None

    def add(self, piece: bytes) -> None:
        if not self._key:
            return
        if not self._thread and len(piece) > _SMALL_BYTES:
            self._thread = self.enter_context(ThreadPoolExecutor(1))
        if self._thread:
            self._thread.submit(self._hash.update, piece)
        else:
            self._hash.update(piece)

    def idempotency(self) -> Idempotency | None:
        """Each caller's keys are their own."""
        if not self._key:
            return None
        own_key = hashlib.sha256(msgspec.json.encode([bearer_key(), self._key]))
        return Idempotency(own_key.hexdigest(), self._hash.hexdigest())
