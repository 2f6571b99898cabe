"""Merges a collection's small batches, moves them to the storage, and rewrites those that are largely dead."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, groupby
from typing import Any

import pyarrow as pa

from nearkin.formats.categories import are_spelt_out, concealed
from nearkin.formats.columns import retyped
from nearkin.store.batches import BATCH_BYTES, DEAD_BYTES, Batch, Snapshot, batch_of, dead_lists, draft_dead_list
from nearkin.store.blobs import BlobGoneError, Draft, drafting
from nearkin.store.collections import Collections, State
from nearkin.store.connection import Store, key
from nearkin.store.ids import FEW_IDS, fold_recent_ids

FEWEST_TO_MERGE = 8
MOST_DEAD_SHARE = 0.25
SMALL_BYTES = 16 << 10
FILED_BYTES = 128 << 10
"""From this size, a batch is worth a file of its own."""

Stretch = list[list[Batch]]
"""Adjacent batches that are rewritten together, in groups that each become one batch."""


def tidy_collections(store: Store) -> None:
    """Safe in any number of processes at once. A collection is marked again by its next write."""
    for _ in range(32):
        name: Any = store.redis.spop(key("untidy"))
        if name is None:
            return
        if state := Collections(store).find_state(name.decode()):
            with suppress(BlobGoneError):  # another process is at it
                _tidy(state)


def _tidy(state: State) -> None:
    if state.record["recent_ids"] >= FEW_IDS:
        fold_recent_ids(state.store, state.name, state.record)
    for stretch in _stretches(state.snapshot):
        if _is_worth_merging(state.snapshot, stretch):
            merge(state, stretch)


def _stretches(snapshot: Snapshot) -> list[Stretch]:
    """Batches that share a file are one stretch. Were some left behind, the file would keep the others' text."""
    found: list[Stretch] = []
    for is_shared, blobs in groupby(by_blob(snapshot.batches), lambda batches: len(batches) > 1):
        if is_shared:
            found += [list(_groups(snapshot, batches))[::-1] for batches in blobs]
        else:
            found += [[group] for group in _groups(snapshot, list(chain.from_iterable(blobs)))]
    return found


def by_blob(batches: list[Batch]) -> Iterator[list[Batch]]:
    return (list(own) for _, own in groupby(batches, lambda batch: batch.blob))


def merge(state: State, stretch: Stretch) -> None:
    with drafting(state.store) as draft:
        swap_batches(state, list(chain.from_iterable(stretch)), rewritten(draft, state.snapshot, stretch))


def swap_batches(state: State, old: list[Batch], new: list[Batch], horizon: int | None = None) -> bool:
    """Gives False if another process changed these batches first."""
    seen = {"uuid": state.record["uuid"], "seen_horizon": state.horizon}
    return bool(state.store.run("batches_swap", name=state.name, old=old, new=new, horizon=horizon, **seen)["swapped"])


def rewritten(draft: Draft, snapshot: Snapshot, stretch: Stretch, *, conceal_categories: bool = False) -> list[Batch]:
    """Drafts one batch for each group, with its living documents alone."""
    tables = []
    for group in stretch:
        living = snapshot.documents(batches=group)
        if conceal_categories and are_spelt_out((rows := living.table["document"]).type):
            living = living.with_rows(retyped(rows, pa.struct(map(concealed, rows.type))))
        offsets = pa.array(living.sequences() - group[0].first)
        tables.append(living.table.select(["id", "document"]).append_column("offset", offsets))
    refs = draft.add_tables(tables, is_large=_living_bytes(snapshot, stretch) >= FILED_BYTES)

    batches = []
    for group, table, ref in zip(stretch, tables, refs, strict=True):
        first, last, dead = group[0].first, group[-1].last, dead_lists(snapshot.store, group)
        earlier = dead[dead < first]
        listed_later = len(snapshot.dead_between(first, last)) - (len(dead) - len(earlier))
        unlisted = last - first + 1 - len(table) - listed_later
        typed = {
            "columns": next((batch.columns for batch in group if batch.rows), 0),
            "spells_categories": are_spelt_out(table["document"].type),
        }
        batch = batch_of(ref, first=first, last=last, bytes=table.nbytes, unlisted=unlisted, **typed)
        batches.append(draft_dead_list(draft, batch, earlier))
    draft.flush()
    return batches


def _groups(snapshot: Snapshot, batches: list[Batch]) -> Iterator[list[Batch]]:
    """Gives adjacent batches that fit in one, the newest group first.

    A large batch waits for its like, or each write would rewrite it. Different columns would lose their types.
    """
    group: list[Batch] = []
    total, columns = 0.0, set[int]()
    for batch in reversed(batches):
        size = _living_bytes(snapshot, [[batch]]) + DEAD_BYTES * batch.dead
        own = {batch.columns} if batch.rows else set()
        if group and (total + size > BATCH_BYTES or size > max(SMALL_BYTES, total) or len(columns | own) > 1):
            yield group[::-1]
            group, total, columns = [], 0.0, set()
        group.append(batch)
        total, columns = total + size, columns | own
    if group:
        yield group[::-1]


def _living_bytes(snapshot: Snapshot, stretch: Stretch) -> float:
    return sum(batch.bytes * snapshot.living_rows(batch) / max(batch.rows, 1) for batch in chain.from_iterable(stretch))


def _is_worth_merging(snapshot: Snapshot, stretch: Stretch) -> bool:
    batches = list(chain.from_iterable(stretch))
    rows, living = sum(batch.rows for batch in batches), sum(map(snapshot.living_rows, batches))
    is_misplaced = snapshot.store.storage.url is not None and not any(batch.is_filed for batch in batches)
    return (
        len(stretch[0]) >= FEWEST_TO_MERGE
        or rows - living > MOST_DEAD_SHARE * rows
        or (is_misplaced and _living_bytes(snapshot, stretch) >= FILED_BYTES)
    )
