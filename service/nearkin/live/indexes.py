"""The live collections that this process holds: loaded on first use, rebuilt when stale, dropped when idle.

A lookup takes the latest one, and waits only if that lacks a write which was answered. One thread then catches up.
A large write would keep lookups waiting for long. So its answer waits for the index instead, and they go on without it.
"""

import logging
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

from nearkin.analyses.match.fields import ComparedField
from nearkin.live.collection import LiveCollection
from nearkin.live.files import IndexFiles
from nearkin.live.views import View
from nearkin.store.blobs import BlobGoneError
from nearkin.store.collections import Collections, Version
from nearkin.store.connection import Store
from nearkin.store.ids import FEW_IDS

MOST_INDEXES = 256
"""Each keeps a file open."""
IN_USE_SECONDS = 600
"""For so long after a lookup, large writes to its collection wait for the index."""

log = logging.getLogger(__name__)


@dataclass
class _Slot:
    live: LiveCollection | None = None
    read_at: float = 0.0
    """`live` has the writes that were answered before this time."""
    used_at: float = 0.0
    following: threading.Lock = field(default_factory=threading.Lock)
    """Is held to catch up, and to publish."""
    loading: threading.Lock = field(default_factory=threading.Lock)
    """Is held to open an index, and to build it if there is none."""


class LiveIndexes:
    def __init__(self, store: Store) -> None:
        self._collections, self._files = Collections(store), IndexFiles(store)
        self._budget, self._tidied_at = store.settings.index_bytes, time.monotonic()
        self._slots: dict[View, _Slot] = {}

    def current(self, name: str, compared: tuple[ComparedField, ...] = (), *, has_all: bool = False) -> LiveCollection:
        """It has every write that was answered before this call. With `has_all`, it has the unanswered ones too."""
        live = self._current(view := View(name, compared), has_all)
        if slot := self._slots.get(view):
            is_first, slot.used_at = not slot.used_at, time.monotonic()
            if is_first:
                self._files.mark_in_use(view)
        return live

    def absorb(self, name: str, documents: int) -> None:
        """Call this before the answer to a write of up to so many documents. Lookups may pass over it until then."""
        if documents > FEW_IDS and (late := self._collections.unanswered(name)):
            for view in self._files.views_in_use(name, IN_USE_SECONDS):
                try:
                    self._current(view, has_all=True)
                except Exception as error:  # the write stands, and the next lookup says what is wrong
                    log.warning("A large write was not indexed", extra={"reason": repr(error)})
            self._collections.mark_answered(name, late)

    def forget(self, name: str) -> None:
        for view in self._slots.copy():
            if view.name == name:
                self._slots.pop(view, None)
        self._files.remove(name)

    def tidy(self) -> None:
        """A collection that was deleted through another process must not linger in this one, or on its disk."""
        slots, folders, names = self._slots.copy(), self._files.folders(), set(self._collections.names())
        since, self._tidied_at = self._tidied_at, time.monotonic()
        for view, slot in slots.items():
            if view.name not in names:
                self._slots.pop(view, None)
            elif slot.used_at > since:
                self._files.mark_in_use(view)
        self._files.remove_stale(folders, names)

    def _current(self, view: View, has_all: bool) -> LiveCollection:
        while True:
            asked_at, version = time.monotonic(), self._collections.version(view.name)
            slot, late = self._slots.get(view) or self._slots.setdefault(view, _Slot()), version.unanswered
            live, is_good = slot.live, True
            if live and not live.has_answered_writes(version):
                try:
                    live, is_good = self._follow(slot, version, asked_at)
                except BlobGoneError:
                    continue
            if live and is_good:
                if not live.lacks and not (late and live.sequence < late.first):
                    return live
                if not has_all:
                    self._rebuild_aside(slot, live)
                    return live
            # If a large write has come or been answered since, the collection at hand may do after all.
            if self._collections.unanswered(view.name) == late:
                with slot.loading:
                    if slot.live is live:
                        self._load(view, slot)

    def _follow(self, slot: _Slot, version: Version, asked_at: float) -> tuple[LiveCollection, bool]:
        """Gives the slot's latest collection, and whether that has caught up."""
        with slot.following:
            held, read_at = slot.live, time.monotonic()
            assert held
            if held.lacks not in (None, version.unanswered):
                return held, False
            if slot.read_at >= asked_at or held.has_answered_writes(version):  # another thread has just done it
                return held, True
            if (live := self._caught_up(held, may_skip=True)) is None:
                return held, False
            slot.live, slot.read_at = live, read_at
        if live.is_stale:
            self._rebuild_aside(slot, live)
        return live, True

    def _caught_up(self, live: LiveCollection, may_skip: bool) -> LiveCollection | None:
        """Gives None if that would take long, or if the writes do not continue its own, as when Redis lost one."""
        state = self._collections.state_since(live.settings.name, live.stamp, live.sequence)
        if state is None or state.identity != live.identity or live.lacks not in (None, state.unanswered):
            return None
        late, behind = state.unanswered if may_skip else None, state.sequence - live.sequence
        if late and live.sequence < late.first:
            behind -= late.last - late.first + 1
        elif not live.lacks:
            late = None
        if behind > _longest_tail(live.index.documents):
            return None
        return live.caught_up(state, late) if state.stamp != live.stamp else live

    def _rebuild_aside(self, slot: _Slot, stale: LiveCollection) -> None:
        def rebuild() -> None:
            try:
                if (live := slot.live) and live.sealed is stale.sealed:
                    self._load(stale.view, slot, stale.sealed.sequence + 1 if live.is_stale else 0)
            except Exception as error:
                log.warning("An index was not rebuilt, and serves as it is", extra={"reason": repr(error)})
                time.sleep(5)
            finally:
                slot.loading.release()

        if slot.loading.acquire(blocking=False):
            threading.Thread(target=rebuild, name="rebuild", daemon=True).start()

    def _load(self, view: View, slot: _Slot, oldest: int = 0) -> None:
        """Publishes a collection on an index that was sealed at `oldest` or later. The caller holds `loading`."""
        state = self._collections.state(view.name)
        oldest = max(oldest, state.sequence - _longest_tail(state.collection.documents) // 2)
        opened = self._files.open(view, state, oldest)
        if opened is None:
            return
        live, earlier = LiveCollection.of(view, state, *opened), slot.live
        live.documents.prepare(earlier.documents.fields_in_use if earlier else set())
        # It catches up before it is published, so that lookups can go on with the earlier one meanwhile.
        with suppress(BlobGoneError):
            live = self._caught_up(live, may_skip=False) or live
        with slot.following:
            slot.live, slot.read_at = live, 0.0
        self._keep_to_budget(slot)

    def _keep_to_budget(self, newest: _Slot) -> None:
        held = [(view, slot, live.nbytes) for view, slot in self._slots.copy().items() if (live := slot.live)]
        held.sort(key=lambda each: (each[1] is newest, each[1].used_at))
        while len(held) > 1 and (len(held) > MOST_INDEXES or sum(size for _, _, size in held) > self._budget):
            self._slots.pop(held.pop(0)[0], None)


def _longest_tail(documents: int) -> int:
    """More writes than this are quicker to index from scratch, and then all processes share the work."""
    return max(10_000, documents // 4)
