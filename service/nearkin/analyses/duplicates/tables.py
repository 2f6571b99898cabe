"""Makes the tables of a `duplicates` job, in partitions."""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.analyses.base import Context, lists
from nearkin.analyses.duplicates.members import Members
from nearkin.analyses.sides import Keys
from nearkin.documents.partitions import PARTITION_ROWS, ResultPartition, ResultRows, result_slices
from nearkin.engine.arrays import Array, offsets_of
from nearkin.engine.duplicates.keeping import KEPT, Matches
from nearkin.engine.duplicates.search import Duplicates
from nearkin.engine.stages import Broadcast, Computed, Deferred, Stages, loaded, task
from nearkin.engine.team import Team, row_ranges


class _Sides(NamedTuple):
    own: Broadcast[Keys]
    searched: Broadcast[Keys]
    is_against: bool


def row_tables(context: Context, matches: Array, members: Members, stages: Stages) -> tuple[ResultRows, ResultRows]:
    """Gives the main table, and `kept`. `matches` has a pair for each duplicate, in their order."""
    starts, keys = context.own.starts, context.own.partition_keys
    shares = [slice(*own) for own in pairwise(matches["b"].searchsorted(starts))]
    partitions = [
        (*own, matches[share], members.places[share]) for *own, share in zip(keys, starts, shares, strict=False)
    ]
    rows, kept = zip(*stages.map(partial(_rows, context.searched.keys, members.texts), partitions), strict=True)
    return rows, kept


def list_tables(
    context: Context, found: Duplicates, matches: Array, stages: Stages
) -> tuple[dict[str, ResultRows], int]:
    """Gives the tables of pairs and of groups, and the number of groups."""
    sides = _Sides(context.own.keys, context.searched.keys, bool(context.reference))
    _, group_of, sizes = np.unique(matches["a"], return_inverse=True, return_counts=True)
    by_group, edges = matches[np.lexsort((group_of, -sizes[group_of]))], offsets_of(-np.sort(-sizes))
    work = [
        *(Computed(_pairs, sides, found.pairs[own]) for own in result_slices(len(found.pairs))),
        *(
            Computed(_conflicts, sides, found.conflicts[own], found.details, found.detail_rows[own])
            for own in result_slices(len(found.conflicts))
        ),
        *(
            Computed(_groups, sides, by_group[edges[start] : edges[stop]], start)
            for start, stop in row_ranges(edges, PARTITION_ROWS)
        ),
    ]
    tables: dict[str, list[ResultPartition]] = {}
    for made in stages.map(loaded, work):
        for name, partition in made.items():
            tables.setdefault(name, []).append(partition)
    return {**tables}, len(sizes)


@task
def _rows(
    searched: Broadcast[Keys],
    texts: Broadcast[pa.Array],
    partition: tuple[Deferred[Keys], int, Array, Array],
    team: Team,
) -> tuple[ResultPartition, ResultPartition]:
    own, start, matches, places = partition
    keys, dropped = own.get(), matches["b"] - start
    (duplicate_of, scores), is_same = Matches.none(len(keys.ids)), np.zeros(len(keys.ids), np.bool_)
    duplicate_of[dropped], scores[dropped] = matches["a"], matches["score"]
    is_same[dropped] = pc.equal(*(texts.get().take(np.ascontiguousarray(end)) for end in places.T))
    kept = duplicate_of == KEPT
    rows = keys.result(
        duplicate_of=searched.get().ids_at(duplicate_of, kept),
        score=pa.array(scores, mask=kept),
        identical=pa.array(is_same, mask=kept),
    )
    return rows, ResultPartition(keys.row_table().filter(kept))


@task
def _pairs(sides: _Sides, pairs: Array, team: Team) -> dict[str, ResultPartition]:
    return {"pairs": _pair_table(sides, pairs, {})}


@task
def _conflicts(
    sides: _Sides, pairs: Array, details: Broadcast[pa.Table], rows: Array, team: Team
) -> dict[str, ResultPartition]:
    reason, *texts = details.get().take(rows).columns
    a_text, b_text = reversed(texts) if sides.is_against else texts
    return {"conflicts": _pair_table(sides, pairs, {"reason": reason, "a_text": a_text, "b_text": b_text})}


def _pair_table(sides: _Sides, pairs: Array, details: dict[str, pa.ChunkedArray]) -> ResultPartition:
    """`a` is the earlier document or, with `against`, the job's own."""
    ends = [(sides.searched.get(), pairs["a"].copy()), (sides.own.get(), pairs["b"].copy())]
    (a_keys, a), (b_keys, b) = reversed(ends) if sides.is_against else ends
    columns = {"a": a_keys.ids_at(a), "b": b_keys.ids_at(b), "score": pairs["score"].copy()}
    documents = {"a_document": a_keys.sequences[a], "b_document": b_keys.sequences[b]}
    return ResultPartition(pa.table(columns | details | documents))


@task
def _groups(sides: _Sides, matches: Array, first_group: int, team: Team) -> dict[str, ResultPartition]:
    """The matches come group by group. A group's members are the kept document, and then its duplicates."""
    own, searched, starts = sides.own.get(), sides.searched.get(), np.flatnonzero(np.diff(matches["a"], prepend=KEPT))
    kept, dropped, sizes = matches["a"][starts], matches["b"].copy(), np.diff(starts, append=len(matches)) + 1
    # The arrays that `order` sorts have the kept documents, and then the dropped ones.
    order = np.insert(len(kept) + np.arange(len(dropped)), starts, np.arange(len(kept)))
    kept_ids, sequences, is_kept = searched.ids.take(kept), searched.sequences[kept], order < len(kept)
    ids = pa.concat_arrays([kept_ids, own.ids.take(dropped)]).take(order)
    groups = {
        "kept": kept_ids,
        "size": sizes,
        "members": lists(offsets_of(sizes), ids),
        "b_document" if sides.is_against else "document": sequences,
    }
    members = {
        "group": first_group + np.cumsum(is_kept) - 1,
        "id": ids,
        "kept": is_kept,
        "score": pa.array(np.append(np.zeros(len(kept)), matches["score"])[order], mask=is_kept),
        "document": np.append(~sequences if sides.is_against else sequences, own.sequences[dropped])[order],
    }
    return {"groups": ResultPartition(pa.table(groups)), "members": ResultPartition(pa.table(members))}
