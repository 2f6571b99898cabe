"""Finds rows that have the same weights on the same terms, and among those, the same text."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined, kernel
from nearkin.engine.dense import AnyVectors
from nearkin.engine.score import Vectors, clear, fixed, row_of, spread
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


def first_identical(vectors: AnyVectors, team: Team) -> Array:
    """Gives, for each row, the first row with the same vector."""
    if isinstance(vectors, Vectors):
        return first_twins(vectors, np.ones(vectors.width, np.bool_), team)
    twins = first_equals(np.ascontiguousarray(vectors.values[:, 0]))
    rows = _in_sets(twins)  # only these can have a twin, and are compared whole
    whole = np.column_stack([vectors.values[rows], vectors.groups[rows]])
    as_bytes = pa.Array.from_buffers(pa.binary(whole.shape[1] * whole.itemsize), len(rows), [None, pa.py_buffer(whole)])
    twins[rows] = rows[first_equals(_codes(as_bytes))]
    return twins


def first_twins(vectors: Vectors, compared: Array, team: Team) -> Array:
    """For each row, the first row that equals it on the `compared` terms. That may be the row itself."""
    hashes = np.empty(vectors.matrix.rows, np.uint64)
    team.share(lambda start, stop: _hash_rows(vectors, compared, start, stop, hashes), vectors.matrix.offsets)
    twins = first_equals(hashes)
    _confirm(vectors, compared, np.zeros(vectors.width), twins)
    return twins


def first_copies(vectors: AnyVectors, texts_at: Callable[[Array], list[pa.Array]], team: Team) -> Array:
    """Gives, for each row, the first row with the same vector and the same texts. `texts_at` reads rows' fields."""
    twins = first_identical(vectors, team)
    rows = _in_sets(twins)
    firsts = twins[rows]
    for field in texts_at(rows):
        firsts = first_equals(firsts * len(rows) + _codes(field))
    twins[rows] = rows[firsts]
    return twins


def _codes(values: pa.Array) -> Array:
    codes: Array = values.dictionary_encode().indices.to_numpy()
    return codes


def _in_sets(twins: Array) -> Array:
    return np.flatnonzero(np.bincount(twins)[twins] > 1)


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
def _confirm(vectors: Vectors, compared: Array, scratch: Array, twins: Array) -> None:
    """An equal hash is no proof."""
    for row, twin in enumerate(twins):
        if twin != row and not (
            vectors.squares[row] == vectors.squares[twin]
            and _is_within(vectors, compared, scratch, row, twin)
            and _is_within(vectors, compared, scratch, twin, row)
        ):
            twins[row] = row
