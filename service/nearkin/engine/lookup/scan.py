"""The exact best rows for one query: an upper bound for every row, then true scores from the highest bound down."""

from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined, kernel, routine
from nearkin.engine.lanes import (
    LANES,
    larger,
    largest,
    load_bytes_as_lanes,
    load_lanes,
    same_lanes,
    store,
)
from nearkin.engine.lookup.rows import END, Rows, counts_of
from nearkin.engine.lookup.segment import CHUNK, COSINE
from nearkin.engine.machine import prefetch
from nearkin.engine.score import STEP, cosine, scale_to_unit
from nearkin.engine.selection import DROPPED
from nearkin.engine.weighting import Scheme, inverse_frequency, length_and_highest, term_frequency, weigh_row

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
    bounds: Array  # float32 (rows, padded)
    peaks: Array  # float32 (chunks)
    spread: Array  # float64 (terms): the query's weights, and otherwise zeros
    weights: Array  # float64 (the longest row)
    common_starts: Array  # int64 (common terms)
    common_factors: Array  # float32 (common terms)


@inlined
def _sum_rare_terms(query: Query, ranking: Ranking, rows: Rows, space: Workspace) -> int:
    """Also spreads the query. Lists the common terms, and gives their number."""
    postings, bounds, common = rows.postings, space.bounds, 0
    impacts = postings.impacts[ranking.way]
    for entry, term in enumerate(query.terms):
        is_cosine = ranking.way == COSINE
        idf = ranking.idf[term] if is_cosine else inverse_frequency(ranking.frequencies[term], ranking.scheme)
        space.spread[term] = query.weights[entry] * (1.0 if is_cosine else idf)
        factor = np.float32(query.weights[entry] * idf)
        if factor <= 0:
            continue
        if term < len(postings.column_of):
            if postings.column_of[term] != DROPPED:
                space.common_starts[common] = postings.column_of[term] * postings.columns.shape[2]
                space.common_factors[common] = factor
                common += 1
            for at in range(np.uintp(postings.offsets[term]), np.uintp(postings.offsets[term + 1])):
                bounds[postings.rows[at]] += factor * np.float32(impacts[at])
        link = rows.latest[term]
        while link != END:
            bounds[rows.links[link].row] += factor * np.float32(rows.links[link].impacts[ranking.way])
            link = rows.links[link].earlier
    return common


@inlined
def _finish_bounds(columns: Array, common: int, scales: Array, chunks: int, space: Workspace) -> None:
    bounds = space.bounds
    for chunk in range(chunks):
        peak = same_lanes(0.0)
        for at in range(chunk * CHUNK, (chunk + 1) * CHUNK, 2 * LANES):
            left, right = load_lanes(bounds, at), load_lanes(bounds, at + LANES)
            for term in range(common if at < columns.shape[1] else 0):
                factor, start = space.common_factors[term], space.common_starts[term] + at
                prefetch(columns, start + 4 * CHUNK)  # there are more columns than the processor follows unasked
                left += factor * load_bytes_as_lanes(columns, start)
                right += factor * load_bytes_as_lanes(columns, start + LANES)
            left, right = left * load_lanes(scales, at), right * load_lanes(scales, at + LANES)
            store(bounds, at, left)
            store(bounds, at + LANES, right)
            peak = larger(peak, larger(left, right))
        space.peaks[chunk] = largest(peak)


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
def _offer(
    row: int,
    query: Query,
    ranking: Ranking,
    rows: Rows,
    boosts: Array,
    min_score: float,
    space: Workspace,
    hits: Array,
    found: int,
) -> int:
    score = _score(row, query, ranking, rows, space)
    if score <= 0 or score < min_score:
        return found
    rank, place = score * (boosts[row] if len(boosts) else 1.0), found
    while place and (hits[place - 1].rank < rank or (hits[place - 1].rank == rank and hits[place - 1].row > row)):
        if place < len(hits):
            hits[place] = hits[place - 1]
        place -= 1
    if place < len(hits):
        hits[place].row, hits[place].score, hits[place].rank = row, score, rank
    return min(found + 1, len(hits))


@inlined
def _highest(values: Array) -> int:
    best, peak = 0, values[0]
    for place in range(1, len(values)):
        if values[place] > peak:
            best, peak = place, values[place]
    return best


@kernel
def best_rows(
    query: Query,
    ranking: Ranking,
    rows: Rows,
    scales: Array,
    boosts: Array,
    min_score: float,
    space: Workspace,
    hits: Array,
) -> int:
    """Fills `hits` by falling score times boost, then by row, and gives their number. `scales` holds the boosts too."""
    chunks, bounds = -(-rows.size // CHUNK), space.bounds
    for row in range(chunks * CHUNK):
        bounds[row] = 0
    common = _sum_rare_terms(query, ranking, rows, space)
    _finish_bounds(rows.postings.columns[ranking.way], common, scales, chunks, space)
    slack = ranking.slack * (1 + (len(query.terms) + 8) * 2.0**-22)
    floor, found = 0.0 if len(boosts) else (min_score - STEP) / slack, 0

    # The highest bounds first, for a floor that few other rows will reach. Then one sweep for those.
    for _ in range(len(hits) if chunks else 0):
        chunk = _highest(space.peaks[:chunks])
        if space.peaks[chunk] <= max(floor, 0.0):
            break
        own = bounds[chunk * CHUNK : (chunk + 1) * CHUNK]
        place = _highest(own)
        found = _offer(chunk * CHUNK + place, query, ranking, rows, boosts, min_score, space, hits, found)
        own[place] = 0
        space.peaks[chunk] = own[_highest(own)]
    for chunk in range(chunks):
        if found == len(hits):
            floor = (hits[found - 1].rank - (0.0 if len(boosts) else 1000 * STEP)) / slack
        if space.peaks[chunk] > max(floor, 0.0):
            for row in range(chunk * CHUNK, (chunk + 1) * CHUNK):
                if bounds[row] > max(floor, 0.0):
                    found = _offer(row, query, ranking, rows, boosts, min_score, space, hits, found)

    for term in query.terms:
        space.spread[term] = 0
    return found
