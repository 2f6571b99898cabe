"""The exact best rows for one query: an upper bound for every row, then true scores from the highest bound down."""

import numpy as np

from nearkin.engine.arrays import Array, Matrix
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
from nearkin.engine.lookup.prefix import LOWEST_SCORE, TOO_MANY, nominate
from nearkin.engine.lookup.ranking import Query, Ranking, Search, Workspace, offer
from nearkin.engine.lookup.rows import END, Rows
from nearkin.engine.lookup.segment import CHUNK, COSINE
from nearkin.engine.machine import prefetch
from nearkin.engine.score import STEP, row_of
from nearkin.engine.selection import DROPPED
from nearkin.engine.weighting import inverse_frequency


@inlined
def _idf(term: int, ranking: Ranking) -> float:
    if ranking.way == COSINE:
        return float(ranking.idf[term])
    return inverse_frequency(ranking.frequencies[term], ranking.scheme)


@inlined
def _sum_rare_terms(query: Query, ranking: Ranking, rows: Rows, space: Workspace) -> int:
    """Lists the common terms, and gives their number."""
    postings, bounds, common = rows.postings, space.bounds, 0
    impacts = postings.impacts[ranking.way]
    for entry, term in enumerate(query.terms):
        factor = np.float32(query.weights[entry] * _idf(term, ranking))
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
def _highest(values: Array) -> int:
    best, peak = 0, values[0]
    for place in range(1, len(values)):
        if values[place] > peak:
            best, peak = place, values[place]
    return best


@routine
def _scan(query: Query, search: Search, hits: Array) -> int:
    ranking, rows, scales, boosts, min_score, space = search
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
        found = offer(chunk * CHUNK + place, query, search, hits, found)
        own[place] = 0
        space.peaks[chunk] = own[_highest(own)]
    for chunk in range(chunks):
        if found == len(hits):
            floor = (hits[found - 1].rank - (0.0 if len(boosts) else 1000 * STEP)) / slack
        if space.peaks[chunk] > max(floor, 0.0):
            for row in range(chunk * CHUNK, (chunk + 1) * CHUNK):
                if bounds[row] > max(floor, 0.0):
                    found = offer(row, query, search, hits, found)
    return found


@kernel
def best_rows(queries: Matrix, squares: Array, search: Search, hits: Array, found: Array) -> None:
    """Fills each query's `hits` by falling score times boost, then by row, and notes how many it has `found`."""
    ranking, space = search.ranking, search.space
    has_prefix = ranking.way == COSINE and search.min_score >= LOWEST_SCORE and not len(search.boosts)
    for place in range(len(found)):
        terms, weights = row_of(queries, place)
        query = Query(terms, weights, squares[place])
        for entry, term in enumerate(terms):
            space.spread[term] = weights[entry] * (1.0 if ranking.way == COSINE else _idf(term, ranking))
        nominated = nominate(query, search) if has_prefix else TOO_MANY
        found[place] = _scan(query, search, hits[place]) if nominated == TOO_MANY and len(terms) else 0
        for row in space.nominees[: max(nominated, 0)]:
            found[place] = offer(int(np.int64(row)), query, search, hits[place], found[place])
        for term in terms:
            space.spread[term] = 0
