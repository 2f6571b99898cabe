"""Finds the duplicates among dense vectors. Products of float32 matrices nominate them, a tile at a time."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined, kernel
from nearkin.engine.dense import DenseVectors, Estimates, dense_score, multiply, tile_room
from nearkin.engine.duplicates.keeping import (
    KEPT,
    Findings,
    Matches,
    Rivals,
    Verifier,
    beats,
    decide,
    keep_in_rounds,
    kept_equal,
)
from nearkin.engine.duplicates.pairs import PAIR
from nearkin.engine.lanes import LANES, load_lanes, reaching_either
from nearkin.engine.machine import trailing_zeros
from nearkin.engine.score import estimate_errors
from nearkin.engine.team import Team
from nearkin.engine.verification.comparison import Workspace
from nearkin.engine.verification.review import MOST_CONFLICTS

CROWDED = 0.999
"""A row that stays despite MOST_CONFLICTS rows this close is found again only by its very words. Estimates cannot tell
such rows apart, so each later one would have to be scored with them all."""
_TILE_ROWS, _TILE_COLUMNS = 256, 1024
_LARGEST_TILE = 1 << 24


class _Scan(NamedTuple):
    vectors: DenseVectors
    threshold: float
    error: float  # of an estimate
    indexed: int  # rows from here on are only queries

    @classmethod
    def of(cls, vectors: DenseVectors, first_query: int, threshold: float) -> "_Scan":
        rows, dimensions = vectors.values.shape
        return cls(vectors, threshold, float(estimate_errors(np.array(dimensions))), first_query or rows)


class DenseSearch:
    """Searches among some `rows`. With a `first_query`, those from there on are matched with those before it alone."""

    def __init__(self, vectors: DenseVectors, rows: Array, first_query: int, threshold: float) -> None:
        self.vectors, self._first_query, self._threshold = vectors, first_query, threshold
        self._rows = np.append(vectors.by_group(rows[:first_query]), vectors.by_group(rows[first_query:]))
        self._estimates = Estimates.bounding(vectors, self._rows, threshold)

    def find_pairs(self, places: range, floor: Callable[[int], float], team: Team) -> Iterator[Array]:
        """Gives the pairs of these of the queries, some at a time. `floor` has the lowest score that a row needs."""
        rows, estimates, first_query = self._rows, self._estimates, self._first_query
        tile, scan = tile_room(_TILE_ROWS, _TILE_COLUMNS), _Scan.of(self.vectors, first_query, self._threshold)
        pairs, places = np.empty(len(tile), PAIR), range(first_query, len(rows))[places.start : places.stop]
        for start in team.tracked(places[::_TILE_ROWS]):
            own = range(start, min(start + _TILE_ROWS, places.stop))
            partners, queries = estimates.partners(own, range(first_query or own.stop)), rows[start : own.stop]
            for first in partners[::_TILE_COLUMNS]:
                if (least := floor(queries.min())) > 1:
                    break
                others = slice(first, min(first + _TILE_COLUMNS, partners.stop))
                multiply(estimates.values[start : own.stop], estimates.values[others], tile)
                if size := _collect_pairs(tile, queries, rows[others], scan._replace(threshold=least), pairs):
                    yield pairs[:size].copy()

    def keep_firsts(self, involved: Array, suspects: Array, verifier: Verifier, matches: Matches, team: Team) -> Rivals:
        """Decides on the `involved` rows, which all else knows by their places.

        Each block of them meets the rows that have stayed, and itself.
        """
        vectors = DenseVectors(*(array[involved] for array in self.vectors))
        scan = _Scan.of(vectors, int(involved.searchsorted(self._first_query)), self._threshold)
        rows = vectors.by_group(np.arange(len(involved)))
        estimates = Estimates.bounding(scan.vectors, rows, scan.threshold)
        step = int(np.clip(_LARGEST_TILE // max(len(rows), 1), LANES, _TILE_ROWS))
        tile, wanted = tile_room(step, len(rows)), MOST_CONFLICTS if len(verifier.first_equals) else 1

        def run(space: Workspace, found: Findings, team: Team) -> None:
            nominees = _Nominees(
                np.empty(wanted + 1, np.int32), np.empty(wanted + 1), np.zeros(len(suspects), np.bool_)
            )
            # The first `size` of these are the rows that have stayed. Each block is put behind them for its turn.
            columns, values, size = np.empty_like(rows), np.empty_like(estimates.values), 0
            for start in team.tracked(range(0, len(rows), step)):
                block, own = rows[start : start + step], estimates.values[start : start + step]
                stop = size + len(block)
                columns[size:stop], values[size:stop] = block, own
                first = bisect_left(columns, estimates.groups[start], hi=size, key=scan.vectors.groups.__getitem__)
                multiply(own[suspects[block]], values[first:stop], tile, team)
                _keep_firsts(tile, block, suspects, columns[first:stop], scan, nominees, verifier, space, found)
                stays = nominees.is_indexed[block]
                stop = size + int(stays.sum())
                columns[size:stop], values[size:stop], size = block[stays], own[stays], stop

        return keep_in_rounds(run, verifier, matches, team)


@kernel
def _collect_pairs(tile: Array, rows: Array, others: Array, scan: _Scan, pairs: Array) -> int:
    """Gives the number of pairs."""
    least, size = scan.threshold - scan.error, 0
    for place, row in enumerate(rows):
        line = tile[place * len(others) :]
        for first in range(0, len(others), LANES):
            high = reaching_either(load_lanes(line, first), least, least)
            while high:
                column = first + trailing_zeros(high)
                high &= high - np.uint64(1)
                if column < len(others) and others[column] < row:
                    pair = pairs[size]
                    pair.a, pair.b, pair.score = others[column], row, dense_score(scan.vectors, row, others[column])
                    size += pair.score >= scan.threshold
    return size


class _Nominees(NamedTuple):
    rows: Array  # the closest first, with a place to spare
    scores: Array
    is_indexed: Array  # bool (rows): it has stayed, and later rows can find it


@inlined
def _nominate(row: int, line: Array, columns: Array, scan: _Scan, nominees: _Nominees) -> int:
    """Lists the closest of the indexed rows that reach the threshold, and gives their number."""
    (rows, scores, is_indexed), wanted = nominees, len(nominees.rows) - 1
    count, least = 0, scan.threshold - scan.error
    for first in range(0, len(columns), LANES):
        high = reaching_either(load_lanes(line, first), least, least)
        while high:
            column = first + trailing_zeros(high)
            high &= high - np.uint64(1)
            if column >= len(columns) or not is_indexed[columns[column]]:
                continue
            other, place = columns[column], count
            score = dense_score(scan.vectors, row, other)
            if score < scan.threshold:
                continue
            while place and beats(other, score, rows[place - 1], scores[place - 1]):
                rows[place], scores[place], place = rows[place - 1], scores[place - 1], place - 1
            rows[place], scores[place], count = other, score, min(count + 1, wanted)
            if count == wanted:
                least = scores[wanted - 1] - scan.error
    return count


@kernel
def _keep_firsts(
    tile: Array,
    block: Array,
    suspects: Array,
    columns: Array,
    scan: _Scan,
    nominees: _Nominees,
    verifier: Verifier,
    space: Workspace,
    found: Findings,
) -> None:
    """`tile` has a line for each of the block's suspects."""
    start = 0
    for row in block:
        is_crowded = False
        if suspects[row]:
            count, start = _nominate(row, tile[start:], columns, scan, nominees), start + len(columns)
            is_crowded = count == MOST_CONFLICTS and nominees.scores[count - 1] >= CROWDED
            equal = kept_equal(row, scan.indexed, verifier, found)
            if equal != KEPT:
                nominees.rows[count], nominees.scores[count] = equal, dense_score(scan.vectors, row, equal)
                count += nominees.scores[count] >= scan.threshold
            decide(row, equal, nominees.rows[:count], nominees.scores, scan.threshold, verifier, space, found)
        nominees.is_indexed[row] = found.matches.duplicate_of[row] == KEPT and row < scan.indexed and not is_crowded
