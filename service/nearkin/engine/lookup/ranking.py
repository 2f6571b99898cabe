"""What a search is given, and how it scores one row exactly and ranks it among the best so far."""

from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array, grown
from nearkin.engine.compiler import inlined, routine
from nearkin.engine.lookup.rows import Rows, counts_of
from nearkin.engine.lookup.segment import CHUNK, COSINE, padded
from nearkin.engine.score import cosine, scale_to_unit
from nearkin.engine.weighting import Scheme, length_and_highest, term_frequency, weigh_row

HIT = np.dtype([("row", np.int64), ("score", np.float64), ("rank", np.float64)])


class Query(NamedTuple):
    terms: Array  # int32
    weights: Array  # float64: a unit vector for a cosine, and counts for keywords
    square: int


class Ranking(NamedTuple):
    """One way to score, as the collection now stands."""

    way: int
    scheme: Scheme
    idf: Array  # for a cosine; 0 for a dropped term
    frequencies: Array
    slack: float  # how much the mean length's drift may have raised a score above its bound


class Workspace(NamedTuple):
    """The scratch space of one search at a time."""

    bounds: Array  # float32 (rows, padded)
    peaks: Array  # float32 (chunks)
    gains: Array  # float32 (rows), and zeros between searches
    nominees: Array  # uint32 (rows)
    spread: Array  # float64 (terms): the query's weights, and otherwise zeros
    weights: Array  # float64 (the longest row)
    common_starts: Array  # int64 (common terms)
    common_factors: Array  # float32 (common terms)

    @classmethod
    def empty(cls) -> "Workspace":
        kinds = (np.float32, np.float32, np.float32, np.uint32, np.float64, np.float64, np.int64, np.float32)
        return cls(*(np.zeros(0, kind) for kind in kinds))

    def fitting(self, rows: int, terms: int, longest_row: int, common_terms: int) -> "Workspace":
        """The common terms must be the same each time."""
        if rows <= len(self.bounds) and terms <= len(self.spread) and longest_row <= len(self.weights):
            return self
        rows = padded(rows)
        return Workspace(*map(grown, self, (rows, rows // CHUNK, rows, rows, terms, longest_row, *[common_terms] * 2)))


class Search(NamedTuple):
    """All but the query."""

    ranking: Ranking
    rows: Rows
    scales: Array  # float32 (rows, padded), which hold the boosts too; 0 for a row that does not count
    boosts: Array  # float64 (rows), or empty
    min_score: float
    space: Workspace


@inlined
def _score(row: int, query: Query, ranking: Ranking, rows: Rows, space: Workspace) -> float:
    terms, counts = counts_of(rows, row)
    if ranking.way == COSINE:
        weights = space.weights[: len(terms)]
        weigh_row(terms, counts, ranking.idf, ranking.scheme, weights)
        return cosine(terms, weights, int(scale_to_unit(weights)), space.spread, query.square)
    length, highest = length_and_highest(counts)
    total = 0.0
    for entry, term in enumerate(terms):
        if space.spread[term]:
            # On a grid, so that the sum does not depend on the order of the row's words.
            share = space.spread[term] * term_frequency(np.float64(counts[entry]), length, highest, ranking.scheme)
            total += np.rint(share * 2.0**36)
    return float(np.rint(total / 2.0**36 * 1e9) / 1e9)


@routine
def offer(row: int, query: Query, search: Search, hits: Array, found: int) -> int:
    """Puts the row in its place among the `found` hits, and gives their new number. The query must be spread."""
    score = _score(row, query, search.ranking, search.rows, search.space)
    if score <= 0 or score < search.min_score:
        return found
    rank, place = score * (search.boosts[row] if len(search.boosts) else 1.0), found
    while place and (hits[place - 1].rank < rank or (hits[place - 1].rank == rank and hits[place - 1].row > row)):
        if place < len(hits):
            hits[place] = hits[place - 1]
        place -= 1
    if place < len(hits):
        hits[place].row, hits[place].score, hits[place].rank = row, score, rank
    return min(found + 1, len(hits))
