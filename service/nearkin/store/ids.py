"""A collection's id index, which gives the sequence of the document that has an id. It is a log-structured merge tree.

A script notes each id of a small write in a hash of *recent ids*. Everything else is in immutable *runs*, which
are built here, outside Redis. A run is a blob whose chunks are the buckets of a hash table, so a script finds an id
with one read of each run. The newest entry for an id counts, and the sequence 0 says that it was deleted.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from nearkin.documents.fingerprints import FINGERPRINT, distinct_places, fingerprints_of, first_equals
from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array, offsets_of
from nearkin.store.blobs import BlobRef, Draft, drafting, read_fields
from nearkin.store.connection import Store, key
from nearkin.store.records import as_json

FEW_IDS = 5000
"""A script looks up so many in a few hundredths of a second."""
_ENTRY = np.dtype([("fingerprint", FINGERPRINT), ("sequence", "<i8")])
_BUCKET_ENTRIES = 100
_SPACE = 1 << 24
_ENTRIES_AT_ONCE = 50_000
"""Runs are read and written a range of buckets at a time, so that none is ever in memory."""


def entries_of(fingerprints: Array, sequences: Array | int) -> Array:
    entries = np.empty(len(fingerprints), _ENTRY)
    entries["fingerprint"], entries["sequence"] = fingerprints, sequences
    return entries


def entries_in(pieces: Iterable[pa.Table]) -> Array:
    some = (entries_of(fingerprints_of(each.id_keys()), each.sequences()) for each in map(Documents, pieces))
    return _joined(some)


@dataclass(frozen=True)
class IdIndex:
    """What is read here counts only if the collection has not changed when the script that uses it runs."""

    store: Store
    record: dict[str, Any]
    """The collection's. An empty one stands for a collection with no documents."""
    most_recent: int | None = None

    @cached_property
    def runs(self) -> list[BlobRef]:
        """The newest comes first."""
        return msgspec.json.decode(self.record.get("runs", "[]"), type=list[BlobRef])

    @cached_property
    def recent(self) -> Array:
        if not self.record.get("recent_ids"):
            return np.empty(0, _ENTRY)
        scan = self.store.redis.hscan_iter(key("recent-ids", self.record["uuid"]), count=FEW_IDS)
        found = dict(islice(scan, self.most_recent))
        return entries_of(np.frombuffer(b"".join(found), FINGERPRINT), np.array(list(map(int, found.values()))))

    def sequences_of(self, fingerprints: Array) -> Array:
        """Gives 0 for an id that no document has."""
        sequences, wanted = np.zeros(len(fingerprints), np.int64), len(fingerprints)
        read = len(self.recent) + sum(min(run.rows, wanted * _BUCKET_ENTRIES) for run in self.runs)
        edges = np.linspace(0, _SPACE, (read + wanted) // _ENTRIES_AT_ONCE + 2).astype(np.int64)
        recents = _places_between(self.recent["fingerprint"], edges)
        for places, recent in zip(_places_between(fingerprints, edges), recents, strict=True) if read else ():
            own = fingerprints.take(places)
            stored = (self._read(run, np.unique(_buckets(own, run.chunks)).tolist()) for run in self.runs)
            if len(entries := _joined([self.recent.take(recent), *stored])):
                found = first_equals(np.concatenate([entries["fingerprint"], own]))[len(entries) :]
                sequences[places] = np.where(found < len(entries), entries["sequence"].take(found, mode="clip"), 0)
        return sequences

    def drafted_with(self, draft: Draft, newest: Array | None = None) -> str:
        """Gives the list of runs that holds these entries, whose ids differ, and the recent ones too.

        The new run takes in older ones that are not much larger, so that there are never many.
        """
        held, merged, runs = [self.recent] if newest is None else [newest, self.recent], [], list(self.runs)
        most = sum(map(len, held))
        while runs and runs[0].rows <= 2 * most:
            most += runs[0].rows
            merged.append(runs.pop(0))
        if not most:
            return as_json(runs)
        blob, count, rows = draft.add_chunks([], 0).blob, -(-most // _BUCKET_ENTRIES), 0
        first_buckets = np.append(np.arange(0, count, _ENTRIES_AT_ONCE // _BUCKET_ENTRIES), count)
        edges = -(-first_buckets * _SPACE // count)
        places = [_places_between(entries["fingerprint"], edges) for entries in held]
        for buckets, span, *own in zip(pairwise(first_buckets), pairwise(edges), *places, strict=True):
            parts = [*map(np.take, held, own), *(self._between(run, *span) for run in merged)]
            entries = _joined(parts)
            if len(entries) > max(map(len, parts)):
                entries = entries.take(distinct_places(entries["fingerprint"]))
            if not runs:  # no older entry is left for a deletion to hide
                entries = entries.compress(entries["sequence"] > 0)
            draft.add_fields(blob, _in_buckets(entries, count, *buckets))
            rows += len(entries)
        return as_json([BlobRef(blob=blob, rows=rows, chunks=count), *runs] if rows else runs)

    def _between(self, run: BlobRef, low: int, high: int) -> Array:
        entries = self._read(run, range(low * run.chunks // _SPACE, (high - 1) * run.chunks // _SPACE + 1))
        leading = _leading(entries["fingerprint"])
        return entries.compress((leading >= low) & (leading < high))

    def _read(self, run: BlobRef, buckets: Iterable[int]) -> Array:
        return np.frombuffer(b"".join(read_fields(self.store, [(run, bucket) for bucket in buckets])), _ENTRY)


def fold_recent_ids(store: Store, name: str, record: dict[str, Any]) -> None:
    """Moves recent ids into a run, where they take a quarter of the memory. Writes go on meanwhile."""
    index = IdIndex(store, record, most_recent=4 * FEW_IDS)
    with drafting(store) as draft:
        runs = index.drafted_with(draft)
        draft.flush()
        store.run("ids_fold", index.recent.tobytes(), name=name, uuid=record["uuid"], was=record["runs"], runs=runs)


def _joined(parts: Iterable[Array]) -> Array:
    """numpy would copy them field by field."""
    return np.frombuffer(b"".join(part.view(np.uint8).data for part in parts), _ENTRY)


def _in_buckets(entries: Array, count: int, first: int, stop: int) -> dict[int, bytes]:
    """Gives the content of each bucket from `first` to `stop`, in a run of `count`."""
    buckets = (_buckets(entries["fingerprint"], count) - first).astype(np.uint16)  # which makes it a radix sort
    content = entries.take(np.argsort(buckets, kind="stable")).tobytes()
    edges = offsets_of(np.bincount(buckets, minlength=stop - first)) * _ENTRY.itemsize
    return dict(enumerate((content[start:end] for start, end in pairwise(edges.tolist())), int(first)))


def _leading(fingerprints: Array) -> Array:
    """Gives the first three bytes, as a number."""
    leading: Array = fingerprints.view([("first", "<u4"), ("rest", "V8")])["first"] & (_SPACE - 1)
    return leading


def _buckets(fingerprints: Array, count: int) -> Array:
    """As `sequence_of` in `lua/common.lua` does, it scales the first three bytes."""
    return _leading(fingerprints).astype(np.int64) * count // _SPACE


def _places_between(fingerprints: Array, edges: Array) -> Iterator[Array]:
    """Gives, for each two neighbouring edges, the places of the fingerprints whose first bytes lie between them."""
    words = _leading(fingerprints).astype(np.int64) << 32
    words |= np.arange(len(words))
    words.sort()
    return (words[start:stop] & 0xFFFFFFFF for start, stop in pairwise(np.searchsorted(words, edges << 32)))
