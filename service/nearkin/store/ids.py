"""A collection's id index, which gives the sequence of the document that has an id. It is a log-structured merge tree.

A script notes each id of a small write in a hash of *recent ids*. Everything else is in immutable *runs*, which
are built here, outside Redis. A run is a blob whose chunks are the buckets of a hash table, so a script finds an id
with one read of each run. The newest entry for an id counts, and the sequence 0 says that it was deleted.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array, offsets_of
from nearkin.store.blobs import BlobRef, Draft, drafting, read_fields
from nearkin.store.connection import Store, key
from nearkin.store.fingerprints import FINGERPRINT, fingerprints_of
from nearkin.store.records import as_json

FEW_IDS = 5000
"""A script looks up so many in a few hundredths of a second."""
_ENTRY = np.dtype([("fingerprint", FINGERPRINT), ("sequence", "<i8")])
_BUCKET_ENTRIES = 100
_BUCKETS_AT_ONCE = 2000


def entries_of(fingerprints: Array, sequences: Array | int) -> Array:
    entries = np.empty(len(fingerprints), _ENTRY)
    entries["fingerprint"], entries["sequence"] = fingerprints, sequences
    return entries


def entries_in(pieces: Iterable[pa.Table]) -> Array:
    some = (entries_of(fingerprints_of(each.id_keys()), each.sequences()) for each in map(Documents, pieces))
    return _joined(some)


def distinct(fingerprints: Array) -> Array:
    return fingerprints.take(_firsts(fingerprints))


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
        entries = _joined([self.recent, *(self._read(run, fingerprints) for run in self.runs)])
        if not len(entries):
            return np.zeros(len(fingerprints), np.int64)
        places = _first_equals(np.concatenate([entries["fingerprint"], fingerprints]))[len(entries) :]
        return np.where(places < len(entries), entries["sequence"].take(places, mode="clip"), 0)

    def drafted_with(self, draft: Draft, newest: Array | None = None) -> str:
        """Gives the list of runs that holds these entries, whose ids differ, and the recent ones too.

        The new run takes in older ones that are not much larger, so that there are never many.
        """
        parts, runs = [self.recent] if newest is None else [newest, self.recent], list(self.runs)
        while runs and runs[0].rows <= 2 * sum(map(len, parts)):
            parts.append(self._read(runs.pop(0)))
        entries = _joined(parts)
        if len(entries) > max(map(len, parts)):
            entries = entries.take(_firsts(entries["fingerprint"]))
        if not runs and not entries["sequence"].all():
            entries = entries.compress(entries["sequence"] > 0)
        return as_json([_draft_run(draft, entries), *runs] if len(entries) else runs)

    def _read(self, run: BlobRef, wanted: Array | None = None) -> Array:
        buckets = range(run.chunks) if wanted is None else np.flatnonzero(np.bincount(_buckets(wanted, run.chunks)))
        fields = [(run, int(bucket)) for bucket in buckets]
        steps = range(0, len(fields), _BUCKETS_AT_ONCE)
        chunks = (chunk for at in steps for chunk in read_fields(self.store, fields[at : at + steps.step]))
        return np.frombuffer(b"".join(chunks), _ENTRY)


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


def _draft_run(draft: Draft, entries: Array) -> BlobRef:
    count = -(-len(entries) // _BUCKET_ENTRIES)
    buckets = _buckets(entries["fingerprint"], count)
    order = np.argsort(buckets.astype(np.min_scalar_type(count)), kind="stable")  # of 16 bits, it is a radix sort
    content = entries.take(order).tobytes()  # redis-py would send each slice of a memoryview by itself
    edges = offsets_of(np.bincount(buckets, minlength=count)) * _ENTRY.itemsize
    return draft.add_chunks([content[start:stop] for start, stop in pairwise(edges.tolist())], len(entries))


def _buckets(fingerprints: Array, count: int) -> Array:
    """As `sequence_of` in `lua/common.lua` does, it scales the first three bytes."""
    leading = np.ascontiguousarray(fingerprints).view("<u4")[::3] & 0xFFFFFF
    buckets: Array = (leading.astype(np.int64) * count) >> 24
    return buckets


def _firsts(fingerprints: Array) -> Array:
    return np.flatnonzero(_first_equals(fingerprints) == np.arange(len(fingerprints)))


def _first_equals(fingerprints: Array) -> Array:
    """Gives the place of the first fingerprint that equals each one.

    It sorts words that hold a fingerprint's leading bits and its place, which is several times as quick as hashing.
    """
    firsts, mask = np.arange(len(fingerprints)), (1 << len(fingerprints).bit_length()) - 1
    halves = np.ascontiguousarray(fingerprints).view([("high", "<i8"), ("low", "<i4")])
    words = np.sort(halves["high"] & ~mask | firsts)
    repeats = np.flatnonzero((words[1:] ^ words[:-1]) & ~mask == 0) + 1
    if len(repeats):
        leaders = np.maximum.accumulate(np.where(np.diff(repeats, prepend=-1) > 1, repeats - 1, 0))
        firsts[words[repeats] & mask] = words[leaders] & mask
        found = halves.take(firsts)
        unlike = np.flatnonzero((found["high"] != halves["high"]) | (found["low"] != halves["low"]))
        firsts[unlike] = unlike[_first_equals(fingerprints[unlike])]  # they share only their leading bits
    return firsts
