"""Finds rows that have identical vectors, and among those, the same text."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined, kernel
from nearkin.engine.dense import AnyVectors, DenseVectors
from nearkin.engine.partitions import PartitionedVectors
from nearkin.engine.score import Vectors, clear, fixed, row_of, spread
from nearkin.engine.stages import Deferred, Stages, task
from nearkin.engine.team import Team
from nearkin.engine.text.vocabulary import mixed


def first_equals(values: Array) -> Array:
    """Gives, for each value, the place of the first that equals it."""
    order = np.argsort(values)  # a stable sort takes three times as long
    is_new = np.ones(len(values), np.bool_)
    is_new[1:] = np.diff(values[order]) != 0
    places = np.empty_like(order)
    places[order] = np.minimum.reduceat(order, np.flatnonzero(is_new))[np.cumsum(is_new) - 1]
    return places


def first_identical(vectors: PartitionedVectors, stages: Stages, compared: Array | None = None) -> Array:
    """Gives, for each row, the first row with the same vector. That may be the row itself.

    With `compared`, sparse rows need only agree on those terms, and in length. The partitions are hashed apart, and
    only the rows that share a hash come together.
    """
    hashes = stages.during(0, 0.5).map(partial(_partition_hashes, compared), vectors.partitions)
    firsts = first_equals(np.concatenate(hashes))
    if len(rows := _in_sets(firsts)):
        suspects = vectors.take(rows, stages.during(0.5, 1)).whole.get(stages.team)
        firsts[rows] = rows[_confirmed(suspects, compared, np.searchsorted(rows, firsts[rows]))]
    return firsts


def first_identical_in(vectors: AnyVectors, team: Team, compared: Array | None = None) -> Array:
    """Does the same with vectors that are in memory."""
    return _confirmed(vectors, compared, first_equals(_hashes(vectors, compared, team)))


def first_copies(vectors: PartitionedVectors, texts_at: Callable[[Array], list[pa.Array]], stages: Stages) -> Array:
    """Gives, for each row, the first row with the same vector and the same texts. `texts_at` reads rows' fields."""
    originals = first_identical(vectors, stages)
    rows = _in_sets(originals)
    firsts = originals[rows]
    for field in texts_at(rows) if len(rows) else []:
        firsts = first_equals(firsts * len(rows) + _codes(field))
    originals[rows] = rows[firsts]
    return originals


@task
def _partition_hashes(compared: Array | None, vectors: Deferred[AnyVectors], team: Team) -> Array:
    return _hashes(vectors.get(team), compared, team)


def _hashes(vectors: AnyVectors, compared: Array | None, team: Team) -> Array:
    if isinstance(vectors, DenseVectors):
        return vectors.values[:, 0].copy().view(np.uint64)
    hashes, terms = np.empty(vectors.matrix.rows, np.uint64), _or_all(compared, vectors)
    team.share(lambda start, stop: _hash_rows(vectors, terms, start, stop, hashes), vectors.matrix.offsets)
    return hashes


def _confirmed(vectors: AnyVectors, compared: Array | None, firsts: Array) -> Array:
    """Corrects `firsts`, which has each row's first with the same hash."""
    if isinstance(vectors, Vectors):
        _confirm(vectors, _or_all(compared, vectors), np.zeros(vectors.width), firsts)
        return firsts
    rows = _in_sets(firsts)
    whole = np.column_stack([vectors.values[rows], vectors.groups[rows]])
    as_bytes = pa.Array.from_buffers(pa.binary(whole.shape[1] * whole.itemsize), len(rows), [None, pa.py_buffer(whole)])
    firsts[rows] = rows[first_equals(_codes(as_bytes))]
    return firsts


def _or_all(compared: Array | None, vectors: Vectors) -> Array:
    return np.ones(vectors.width, np.bool_) if compared is None else compared


def _codes(values: pa.Array) -> Array:
    codes: Array = values.dictionary_encode().indices.to_numpy()
    return codes


def _in_sets(firsts: Array) -> Array:
    return np.flatnonzero(np.bincount(firsts)[firsts] > 1)


@kernel
def _hash_rows(vectors: Vectors, compared: Array, start: int, stop: int, hashes: Array) -> None:
    for row in range(start, stop):
        terms, weights = row_of(vectors.matrix, row)
        total = np.uint64(vectors.squares[row])
        for entry in range(len(terms)):
            term = np.uint32(terms[entry])
            total += mixed(np.uint64(fixed(weights[entry])) ^ np.uint64(term)) * np.uint64(compared[term])
        hashes[row] = total


@inlined
def _is_within(vectors: Vectors, compared: Array, scratch: Array, row: int, other: int) -> bool:
    spread(vectors.matrix, other, scratch)
    terms, weights = row_of(vectors.matrix, row)
    within = True
    for entry in range(len(terms)):
        within &= not compared[terms[entry]] or scratch[terms[entry]] == weights[entry]
    clear(vectors.matrix, other, scratch)
    return within


@kernel
def _confirm(vectors: Vectors, compared: Array, scratch: Array, firsts: Array) -> None:
    """An equal hash is no proof."""
    for row, first in enumerate(firsts):
        if first != row and not (
            vectors.squares[row] == vectors.squares[first]
            and _is_within(vectors, compared, scratch, row, first)
            and _is_within(vectors, compared, scratch, first, row)
        ):
            firsts[row] = row
