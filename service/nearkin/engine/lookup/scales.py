"""For each row, the factor that turns a sum of impacts into an upper bound of its score.

For a cosine that takes the row's length, which every write changes a little through the idf. So lengths are
computed from a *low* idf, a little under the true one. A length is then never too high, and a row is only
measured again when the idf of one of its terms has left that margin.
"""

import math
from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined, kernel, routine
from nearkin.engine.lookup.rows import END, Rows, copied, counts_of, is_common
from nearkin.engine.lookup.segment import COSINE, KEYWORDS, Schemes, impact_unit
from nearkin.engine.weighting import length_and_highest, term_frequency

LOW, LOWEST = 0.99, 0.96
_UNBOUNDED = 1e20


class Scales(NamedTuple):
    by_way: tuple[Array, Array]  # float32 (rows, padded); 0 for a row that is gone
    alive: Array  # bool (rows, padded)
    low_idf: Array  # float64 (terms)
    schemes: Schemes  # those that the impacts were made under

    def copied(self, rows: int, terms: int) -> "Scales":
        (cosine, keywords), alive, low_idf, schemes = self
        return Scales(
            (copied(cosine, rows), copied(keywords, rows)), copied(alive, rows), copied(low_idf, terms), schemes
        )


@routine
def _measure(row: int, rows: Rows, scales: Scales) -> None:
    terms, counts = counts_of(rows, row)
    if not scales.alive[row] or not len(terms):
        return
    length, highest = length_and_highest(counts)
    square, scheme = 0.0, scales.schemes[COSINE]
    for entry in range(len(terms)):
        tf = term_frequency(np.float64(counts[entry]), length, highest, scheme)
        square += (tf * scales.low_idf[np.uint32(terms[entry])]) ** 2
    scales.by_way[COSINE][row] = min(impact_unit(length, highest, scheme) / math.sqrt(square), _UNBOUNDED)
    scales.by_way[KEYWORDS][row] = impact_unit(length, highest, scales.schemes[KEYWORDS])


@inlined
def _has_drifted(low: float, idf: float) -> bool:
    return (low > idf) | (low < LOWEST * idf)


@kernel
def update_scales(rows: Rows, measured: int, idf: Array, frequencies: Array, drifted: Array, scales: Scales) -> None:
    """Follows a new idf, and measures the rows from `measured` on, which are new."""
    count, affected, postings = 0, 0, rows.postings
    for term in range(len(idf)):
        if _has_drifted(scales.low_idf[term], idf[term]):
            scales.low_idf[term] = LOW * idf[term]
            drifted[count] = term
            count, affected = count + 1, affected + (rows.size if is_common(rows, term) else frequencies[term])

    everyone = affected >= measured
    for term in drifted[: 0 if everyone else count]:
        if term < len(postings.column_of):
            for row in postings.rows[postings.offsets[term] : postings.offsets[term + 1]]:
                _measure(int(np.int64(row)), rows, scales)
        link = rows.latest[term]
        while link != END:
            _measure(int(np.int64(rows.links[link].row)), rows, scales)
            link = rows.links[link].earlier
    for row in range(0 if everyone else measured, rows.size):
        _measure(row, rows, scales)
