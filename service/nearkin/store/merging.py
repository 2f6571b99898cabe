"""Merges a collection's small batches, and rewrites those that are largely replaced or deleted."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec
import pyarrow as pa

from nearkin.store.batches import BATCH_BYTES, Batch, Snapshot, dead_lists, decode_batches
from nearkin.store.blobs import BlobGoneError, encode, staging
from nearkin.store.connection import Store, key

FEWEST_TO_MERGE = 8
MOST_DEAD_SHARE = 0.25
SMALL_BYTES = 16 << 10


def tidy_collections(store: Store) -> None:
    """Safe in any number of processes at once. A collection is marked again by its next write."""
    names: Any = store.redis.spop(key("untidy"), 32)
    for name in names:
        record = store.run("collection_read", name=name.decode(), after=0).get("collection")
        if record:
            snapshot = Snapshot(store, decode_batches(record["batches"]))
            with suppress(BlobGoneError):  # another process is at it
                for run in _runs(snapshot):
                    if _is_worth_merging(snapshot, run):
                        _merge(snapshot, record["uuid"], run)


def _living_rows(snapshot: Snapshot, batch: Batch) -> int:
    """Counted from its range, since later batches go on listing the dead that a merge has dropped."""
    return min(batch.rows, batch.last - batch.first + 1 - batch.unlisted - len(snapshot.dead_in(batch)))


def _runs(snapshot: Snapshot) -> Iterator[list[Batch]]:
    """Adjacent batches that fit in one. A large one waits for its like, or each write would rewrite it."""
    run: list[Batch] = []
    total = 0.0
    for batch in reversed(snapshot.batches):
        size = batch.bytes * _living_rows(snapshot, batch) / max(batch.rows, 1)
        if run and (total + size > BATCH_BYTES or size > max(SMALL_BYTES, total)):
            yield run[::-1]
            run, total = [], 0.0
        run.append(batch)
        total += size
    if run:
        yield run[::-1]


def _is_worth_merging(snapshot: Snapshot, run: list[Batch]) -> bool:
    dead = sum(batch.rows - _living_rows(snapshot, batch) for batch in run)
    return len(run) >= FEWEST_TO_MERGE or dead > MOST_DEAD_SHARE * sum(batch.rows for batch in run)


def _merge(snapshot: Snapshot, uuid: str, run: list[Batch]) -> None:
    store, first, last = snapshot.store, run[0].first, run[-1].last
    living = snapshot.documents(batches=run)
    table = living.table.select(["id", "document"]).append_column("offset", pa.array(living.sequences() - first))
    dead = dead_lists(store, run)
    earlier = dead[dead < first]
    listed_later = sum(len(snapshot.dead_in(batch)) for batch in run) - (len(dead) - len(earlier))
    unlisted = last - first + 1 - len(table) - listed_later
    with staging(store) as stage:
        ref = stage.add(encode(table.combine_chunks()), len(table), {"dead": msgspec.json.encode(earlier.tolist())})
        stage.flush()
        merged = Batch(**vars(ref), first=first, last=last, bytes=table.nbytes, dead=len(earlier), unlisted=unlisted)
        store.run("batches_merge", uuid=uuid, old=run, merged=merged)
