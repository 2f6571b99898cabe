"""Counts rows by their best score with another row, which shows a user where to put the threshold.

Only the bin matters, so a query looks only for a score that would lift it into a higher one. Its commonest terms
cannot give such a score alone, and are left out of the index. That is MaxScore (Turtle and Flood, 1995), with the
Cauchy-Schwarz inequality as the bound.
"""

from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array, Matrix, offsets_of
from nearkin.engine.compiler import kernel
from nearkin.engine.join import Join
from nearkin.engine.lanes import LANES, aligned_zeros, load_lanes, reaching_either, same_lanes, store
from nearkin.engine.machine import trailing_zeros
from nearkin.engine.neighbors.dense import dense_neighbors
from nearkin.engine.score import Vectors, estimate_errors, row_of, score_rows
from nearkin.engine.team import Team

TAIL_SHARE = 0.5
"""The terms that are left out may add at most this share of the wanted score."""
MOST_MISSES = 1 / 64
"""A query that scores this share of the rows in vain, as the fillings of a form do, has all its terms indexed."""
_FIRST_ROUND, _LONGEST_ROUND = 1024, 65_536
"""Rows. The index is made anew for each round, and gets smaller as the queries' scores rise."""


class _Index(NamedTuple):
    """The queries' terms."""

    lists: Array  # int32 (terms): a row of `postings`. Row 0 is empty.
    postings: Matrix  # its terms are the queries' places, and its values their float32 weights
    rows: Array  # (queries)
    slack: Array  # (queries): the most that a score can lie above its estimate
    edges: Array  # (bins + 1): the lowest score of each bin, and then infinity


class _Tally(NamedTuple):
    """One thread's findings and buffers."""

    bins: Array  # int64 (queries)
    misses: Array  # int64 (queries)
    gaps: Array  # float32 (queries, padded): minus the estimate from which a row is worth scoring
    sums: Array
    places: Array
    rows: Array
    scores: Array
    scratch: Array


def count_best_scores(join: Join, queries: Array, edges: Array, team: Team) -> Array:
    """Counts these queries in each bin, as `numpy.histogram` would. One that matches nothing is in the first."""
    rows, edges = join.queries.start + queries, np.append(edges[:-1], np.inf)
    if isinstance(join.vectors, Vectors):
        bins = _sparse_bins(join.vectors, rows, len(join.corpus), edges, team)
    else:
        best = dense_neighbors(join.vectors, rows, len(join.corpus), 1, 0.0, team)["score"][:, 0]
        bins = np.searchsorted(edges, best, side="right") - 1
    return np.bincount(bins, minlength=len(edges) - 1)


def _sparse_bins(vectors: Vectors, rows: Array, corpus: int, edges: Array, team: Team) -> Array:
    offsets, terms, values = vectors.matrix
    sizes, lists = offsets[rows + 1] - offsets[rows], np.zeros(vectors.width, np.int32)
    owners, starts = np.repeat(np.arange(len(rows), dtype=np.int32), sizes), offsets_of(sizes)
    entries = np.arange(starts[-1]) + (offsets[rows] - starts[:-1])[owners]
    entries = entries[by_term := np.argsort(terms[entries])]
    distinct, numbers, counts = np.unique(terms[entries], return_inverse=True, return_counts=True)
    lists[distinct], owners, weights = 1 + np.arange(len(distinct)), owners[by_term], values[entries]
    tails = _tail_lengths(owners, weights, counts[numbers], starts)

    bins, shares = np.zeros(len(rows), np.int64), np.full(len(rows), TAIL_SHARE)
    start, size = 0, _FIRST_ROUND
    while start < corpus:
        team.report(start / corpus)
        wanted, slack = edges[bins + 1], np.zeros(len(rows))
        left_out = tails <= (shares * np.minimum(wanted, 1))[owners]
        np.maximum.at(slack, owners[left_out], tails[left_out])
        listed = ~left_out & np.isfinite(wanted)[owners]
        postings = Matrix(
            offsets_of(np.bincount(1 + numbers[listed], minlength=1 + len(distinct))),
            owners[listed],
            weights[listed].astype(np.float32),
        )
        index = _Index(lists, postings, rows, slack + 2 * estimate_errors(sizes), edges)
        bins, misses = _run_round(vectors, range(start, min(start + size, corpus)), index, bins, team)
        shares[misses > MOST_MISSES * size] = 0
        start, size = start + size, min(4 * size, _LONGEST_ROUND)
    return bins


def _tail_lengths(owners: Array, weights: Array, counts: Array, starts: Array) -> Array:
    """Gives, for each entry, its query's length on that term and on all that save the index more for their weight."""
    masses = np.square(weights)
    order = np.lexsort((masses / counts**2, owners))
    sums, lengths = np.append(0, np.cumsum(masses[order])), np.empty(len(order))
    lengths[order] = np.sqrt(sums[1:] - sums[starts[owners[order]]])
    return lengths


def _run_round(vectors: Vectors, rows: range, index: _Index, bins: Array, team: Team) -> tuple[Array, Array]:
    def scan(start: int, stop: int) -> _Tally:
        padded = -(-len(bins) // LANES) * LANES
        gaps, sums, (places, others) = aligned_zeros(padded), aligned_zeros(padded), np.empty((2, padded), np.int32)
        gaps[: len(bins)], gaps[len(bins) :] = index.slack - index.edges[bins + 1], -np.inf
        scores, scratch = np.empty(padded), np.zeros(vectors.width)
        tally = _Tally(bins.copy(), np.zeros_like(bins), gaps, sums, places, others, scores, scratch)
        _scan(vectors, rows.start + start, rows.start + stop, index, tally)
        return tally

    tallies = team.share(scan, vectors.matrix.offsets[rows.start : rows.stop + 1])
    return np.max([each.bins for each in tallies], axis=0), np.sum([each.misses for each in tallies], axis=0)


@kernel
def _scan(vectors: Vectors, start: int, stop: int, index: _Index, tally: _Tally) -> None:
    postings, sums, zeros = index.postings, tally.sums, same_lanes(0.0)
    for row in range(start, stop):
        terms, weights = row_of(vectors.matrix, row)
        for entry in range(len(terms)):
            own, weight = np.uintp(index.lists[np.uint32(terms[entry])]), np.float32(weights[entry])
            for at in range(np.uintp(postings.offsets[own]), np.uintp(postings.offsets[own + np.uintp(1)])):
                sums[np.uint32(postings.terms[at])] += weight * postings.values[at]

        count = 0
        for first in range(0, len(sums), LANES):
            high = reaching_either(load_lanes(sums, first) + load_lanes(tally.gaps, first), zeros, zeros)
            store(sums, first, zeros)
            while high:
                place = first + trailing_zeros(high)
                high &= high - np.uint64(1)
                tally.places[count], tally.rows[count] = place, index.rows[place]
                count += index.rows[place] != row
        if not count:
            continue
        score_rows(vectors, row, tally.rows[:count], tally.scratch, tally.scores)
        for nominee in range(count):
            place = tally.places[nominee]
            tally.misses[place] += 1
            while tally.scores[nominee] >= index.edges[tally.bins[place] + 1]:
                tally.bins[place] += 1
                tally.gaps[place] = index.slack[place] - index.edges[tally.bins[place] + 1]
