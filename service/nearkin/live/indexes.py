"""The live collections that this process holds: loaded on first use, sealed anew when worn, dropped when idle."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from nearkin.live.collection import LiveCollection
from nearkin.live.files import IndexFiles
from nearkin.schema.errors import Code, Problem
from nearkin.store.blobs import BlobGoneError
from nearkin.store.collections import Collections, State
from nearkin.store.connection import Store

MOST_INDEXES = 256
"""Each keeps a file open."""

log = logging.getLogger(__name__)


class LiveIndexes:
    def __init__(self, store: Store, waiting_room: threading.Semaphore) -> None:
        self._collections, self._files = Collections(store), IndexFiles(store)
        self._budget, self._waiting_room = store.settings.index_bytes, waiting_room
        self._held: dict[str, LiveCollection] = {}
        self._last_used: dict[str, float] = {}
        self._loading: dict[str, threading.Lock] = {}

    def current(self, name: str) -> LiveCollection:
        """It has seen every write that was answered before this call."""
        while True:
            identity, stamp, sequence = self._collections.version(name)
            live = self._held.get(name)
            if live is None or live.identity != identity:
                self._load(name, live)
            elif live.stamp == stamp or self._catch_up(name, live, stamp, sequence):
                self._last_used[name] = time.monotonic()
                return live

    def forget(self, name: str) -> None:
        self._drop(name)
        self._files.remove(name)

    def tidy(self) -> None:
        """A collection that was deleted through another process must not linger in this one, or on its disk."""
        held, folders, names = {*self._held, *self._loading}, self._files.folders(), self._collections.names()
        for name in held - set(names):
            self._drop(name)
            self._loading.pop(name, None)
        self._files.remove_stale(folders, names)

    def _catch_up(self, name: str, live: LiveCollection, stamp: str, sequence: int) -> bool:
        """False if the caller should start over."""
        try:
            can_follow = sequence - live.sequence <= _longest_tail(live.index.documents) and self._follow(live, stamp)
        except BlobGoneError:
            return False
        if not can_follow:
            self._load(name, live)
        elif live.is_worn and (loading := self._lock_for(name)).acquire(blocking=False):
            threading.Thread(target=self._reseal, args=[name, live, loading], name="reseal", daemon=True).start()
        return can_follow

    def _follow(self, live: LiveCollection, stamp: str) -> bool:
        """False if the collection's writes do not continue those that the index has, as when Redis lost one."""
        with live.lock:
            if live.stamp != stamp:
                state = self._collections.state_since(live.settings.name, live.stamp, live.sequence)
                if state is None or state.identity != live.identity:
                    return False
                live.catch_up(state)
        return True

    def _load(self, name: str, outdated: LiveCollection | None) -> None:
        with self._seat(), self._lock_for(name):
            if self._held.get(name) is outdated:
                state = self._collections.state(name)
                self._replace(state, state.sequence - _longest_tail(state.collection.documents) // 2, set())

    def _reseal(self, name: str, worn: LiveCollection, loading: threading.Lock) -> None:
        try:
            if self._held.get(name) is worn:
                self._replace(self._collections.state(name), worn.sealed.sequence + 1, worn.documents.fields_in_use)
        except Exception as error:
            log.warning("An index was not sealed anew, and serves as it is", extra={"reason": repr(error)})
            time.sleep(5)
        finally:
            loading.release()

    def _replace(self, state: State, oldest: int, fields: set[str]) -> None:
        opened = self._files.open(state, oldest)
        if opened is None:
            return
        live = LiveCollection(state, *opened)
        live.documents.prepare(fields)
        self._held[state.name], self._last_used[state.name] = live, time.monotonic()
        idlest_first = sorted(self._held.copy().items(), key=lambda held: self._last_used.get(held[0], 0))
        while len(idlest_first) > 1 and (
            len(idlest_first) > MOST_INDEXES or sum(each.nbytes for _, each in idlest_first) > self._budget
        ):
            self._drop(idlest_first.pop(0)[0])

    def _drop(self, name: str) -> None:
        self._held.pop(name, None)
        self._last_used.pop(name, None)

    def _lock_for(self, name: str) -> threading.Lock:
        return self._loading.setdefault(name, threading.Lock())

    @contextmanager
    def _seat(self) -> Iterator[None]:
        """Requests that wait for an index must not take every thread."""
        if not self._waiting_room.acquire(timeout=0.2):
            raise Problem(Code.UNAVAILABLE, "This collection's index is being loaded. Try again shortly.")
        try:
            yield
        finally:
            self._waiting_room.release()


def _longest_tail(documents: int) -> int:
    """More writes than this are quicker to index from scratch, and then all processes share the work."""
    return max(10_000, documents // 4)
