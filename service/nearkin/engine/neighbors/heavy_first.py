"""An inverted index whose postings are ordered by impact: each term's heaviest come first.

A posting's *impact* is weight^(3/4) / frequency^(1/16), which favours light weights and rare terms a little. A row with
a light weight has other terms, and one that shares a rare term with a query is likely to share those too.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array, Matrix, offsets_of
from nearkin.engine.compiler import kernel
from nearkin.engine.dense import AnyVectors, as_sparse
from nearkin.engine.score import row_of
from nearkin.engine.spilling import concatenated, large_array
from nearkin.engine.stages import Broadcast, Computed, Deferred, Stages, task
from nearkin.engine.team import Team, row_ranges

FIRST_READ = 32
"""Postings that are read from a term at once, at the least. A shorter list needs no order."""
WEIGHT_BITS = 10
SLOTS, FULL_WEIGHT = 1 << 32 - WEIGHT_BITS, (1 << WEIGHT_BITS) - 1
PARTITION_POSTINGS = 1 << 21
_ENOUGH_PARTITIONS = 8
"""Each reads the terms of all rows, so beyond this number they first grow to eight times their size."""
_POSTING = np.dtype([("row", np.uint32), ("impact", np.float32)])


class HeavyFirst(NamedTuple):
    offsets: Array  # int64 (terms + 1)
    postings: Array  # _POSTING, each term's by falling impact
    rounded: Array  # uint32 (entries): a term's slot and its weight. A third of the size, so a third of the wait.
    rows: int


def build_index(
    whole: Broadcast[AnyVectors], frequencies: Array, rows: int, stages: Stages
) -> tuple[Deferred[HeavyFirst], Array]:
    """Indexes the first `rows` rows, which `frequencies` counts, and sums their weights by term. None is negative."""
    offsets = offsets_of(frequencies)
    size = int(np.clip(-(-offsets[-1] // _ENOUGH_PARTITIONS), PARTITION_POSTINGS, 8 * PARTITION_POSTINGS))
    partitions = [(first, frequencies[first:last]) for first, last in row_ranges(offsets, size)]
    postings, totals = zip(*stages.map(partial(_postings, whole, rows), partitions), strict=True)
    return Computed(_joined, whole, frequencies, list(postings), rows), np.concatenate(totals)


@task
def _postings(
    whole: Broadcast[AnyVectors], rows: int, terms: tuple[int, Array], team: Team
) -> tuple[Deferred[Array], Array]:
    """Gives the postings and the summed weights of a range of `terms`, which comes as its first and its frequencies."""
    first, frequencies = terms
    offsets, totals = offsets_of(frequencies), np.zeros(len(frequencies))
    postings = np.empty(offsets[-1], _POSTING)
    _transpose(as_sparse(whole.get(team)).matrix.head(rows), first, offsets[:-1].copy(), postings, totals)
    rarities, roots = 1 / _root(np.maximum(frequencies, 1).astype(np.float32), 4), _root(postings["impact"], 2)
    postings["impact"] = roots * roots * roots * rarities.repeat(frequencies)
    keys = postings.view(np.int64)  # a positive float's bits sort as it does
    for term in np.flatnonzero(frequencies > FIRST_READ).tolist():
        own = keys[offsets[term] : offsets[term + 1]]
        own[:] = np.sort(own)[::-1]
    return Deferred(keys), totals


def _root(values: Array, times: int) -> Array:
    """Takes the square root several times. Unlike a power, that gives the same bits on every machine."""
    return _root(np.sqrt(values), times - 1) if times else values


@task
def _joined(
    whole: Broadcast[AnyVectors], frequencies: Array, partitions: list[Deferred[Array]], rows: int, team: Team
) -> HeavyFirst:
    matrix, offsets = as_sparse(whole.get(team)).matrix, offsets_of(frequencies)
    postings = concatenated((partition.get() for partition in partitions), int(offsets[-1]), np.int64)
    # Common terms get neighbouring slots, which then stay in the cache.
    slots, rounded = np.empty(len(frequencies), np.uint32), large_array(len(matrix.terms), np.uint32, is_hot=True)
    slots[np.argsort(-frequencies, kind="stable")] = np.arange(len(slots)) % SLOTS
    team.share(lambda start, stop: _round(matrix, start, stop, slots, rounded), matrix.offsets)
    return HeavyFirst(offsets, postings.view(_POSTING), rounded, rows)


@kernel
def _transpose(matrix: Matrix, first: int, ends: Array, postings: Array, totals: Array) -> None:
    for row in range(len(matrix.offsets) - 1):
        terms, weights = row_of(matrix, row)
        for entry in range(len(terms)):
            own = np.uintp(terms[entry] - first)
            if own < np.uintp(len(ends)):
                postings[ends[own]].row, postings[ends[own]].impact = row, weights[entry]
                ends[own] += 1
                totals[own] += weights[entry]


@kernel
def _round(matrix: Matrix, start: int, stop: int, slots: Array, rounded: Array) -> None:
    for entry in range(matrix.offsets[start], matrix.offsets[stop]):
        rounded[entry] = slots[matrix.terms[entry]] << WEIGHT_BITS | int(matrix.values[entry] * FULL_WEIGHT + 0.5)
