"""Finds the few rows that may reach a high cosine from the query's rarest terms alone, without a look at each row.

For unit vectors q and d with the cosine c, 1 - c² = |q - c·d|². Each term adds at least (q - d)² to that, where d has
less of it than q. So a row is ruled out once it lacks more than 1 - c² of the query's mass, and it must have one of
the terms that make up so much. This is prefix filtering (Bayardo and others, 2007), on the query's side.
"""

import numpy as np

from nearkin.engine.compiler import inlined, routine
from nearkin.engine.lookup.ranking import Query, Search, Workspace
from nearkin.engine.lookup.rows import END, is_common
from nearkin.engine.lookup.segment import COSINE

TOO_MANY = -1
LOWEST_SCORE = 0.5
"""Below this, too few rows are ruled out."""
_POSTINGS_PER_SCORE, _ROWS_PER_SCORE = 32, 256
"""An exact score takes about as long as reading so many postings, or as scanning so many rows."""


@inlined
def _credit(row: int, impact: float, weight: float, may_nominate: bool, search: Search, count: int) -> int:
    """Notes the mass that the row does not lack, of a term that has this weight in the query."""
    gains = search.space.gains
    if gains[row] == 0:
        if not may_nominate or search.scales[row] == 0:
            return count
        search.space.nominees[count] = row
        count += 1
    most = min(weight, impact * search.scales[row])
    gains[row] += max(most * (2 * weight - most), 1e-9)
    return count


@inlined
def _credit_all(term: int, weight: float, may_nominate: bool, search: Search, count: int) -> int:
    rows, postings, factor = search.rows, search.rows.postings, search.ranking.idf[term] * search.ranking.slack
    if term < len(postings.column_of):
        for at in range(np.uintp(postings.offsets[term]), np.uintp(postings.offsets[term + 1])):
            count = _credit(
                postings.rows[at], factor * postings.impacts[COSINE, at], weight, may_nominate, search, count
            )
    link = rows.latest[term]
    while link != END:
        own = rows.links[link]
        count = _credit(own.row, factor * own.impacts[COSINE], weight, may_nominate, search, count)
        link = own.earlier
    return count


@inlined
def _rule_out(count: int, least_gain: float, space: Workspace) -> int:
    left = 0
    for row in space.nominees[:count]:
        stays = space.gains[row] >= least_gain
        space.nominees[left] = row
        space.gains[row] *= stays
        left += stays
    return left


@routine
def nominate(query: Query, search: Search) -> int:
    """Starts the workspace's `nominees` with the rows that may reach `min_score`. Gives their number, or TOO_MANY."""
    allowed = 1 - search.min_score**2 + (len(query.terms) + 8) * 2.0**-20
    mass, count, low, high = 0.0, 0, -1, 1
    # Once the prefix is whole, further terms only rule nominees out, for as long as that is cheaper than scoring them.
    while low < search.rows.size and (mass <= allowed or max(low, 0) < _POSTINGS_PER_SCORE * count):
        for entry, term in enumerate(query.terms):
            weight, frequency = query.weights[entry], search.ranking.frequencies[term]
            is_wanted = mass <= allowed or frequency < _POSTINGS_PER_SCORE * count
            if low < frequency <= high and is_wanted and weight > 0 and not is_common(search.rows, term):
                count = _credit_all(term, weight, mass <= allowed, search, count)
                mass += weight**2
                if mass > allowed:
                    count = _rule_out(count, mass - allowed, search.space)
        low, high = high, 2 * high
    for row in search.space.nominees[:count]:
        search.space.gains[row] = 0
    return count if mass > allowed and count <= 8 + search.rows.size // _ROWS_PER_SCORE else TOO_MANY
