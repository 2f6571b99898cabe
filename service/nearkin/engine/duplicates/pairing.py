"""The stages that find the best pairs, and that link each row with all that it matches.

Every worker holds the whole index, and a partition is a range of the queries.
"""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.dense import AnyVectors, DenseVectors, as_sparse
from nearkin.engine.duplicates.components import Forest
from nearkin.engine.duplicates.dense import DenseSearch
from nearkin.engine.duplicates.pairs import PAIR, Shortlist, best_first
from nearkin.engine.duplicates.prefixes import Prefixes, levels_of, prefixes_of, stack_prefixes
from nearkin.engine.duplicates.sparse import SparseSearch
from nearkin.engine.join import Join
from nearkin.engine.stages import Broadcast, Computed, Deferred, Stages, task
from nearkin.engine.team import Team

Search = SparseSearch | DenseSearch

PAIRS_PER_QUERY = 4
"""A partition gives up on finding all its pairs at so many for each of the job's queries, as in a huge group."""
FEWEST_QUERIES, FEWEST_DENSE_QUERIES, MOST_QUERIES = 2048, 256, 1 << 16
"""Of a partition."""
_ENOUGH_PARTITIONS, _MOST_DENSE_PRODUCTS = 32, 1 << 32
_NO_PAIRS = np.empty(0, PAIR)


class Pairing(NamedTuple):
    pairs: Array  # PAIR: at least the best `max_pairs`, and one more if there are more and `links` are known
    links: Array | None  # PAIR: enough to find the components. None if there were too many pairs to find them all.
    suspects: Array | None  # the rows that match an earlier one, if the `links` are known


def search_for(join: Join, is_copy: Array, threshold: float, stages: Stages) -> Broadcast[Search]:
    """Prepares the search among the rows that are no copies."""
    vectors, prefixes = join.vectors, None
    if join.frequencies is not None:
        levels = Broadcast.of(levels_of(join.frequencies.everywhere))
        parts, entries = zip(*stages.map(partial(_cut, levels, threshold), vectors.partitions), strict=True)
        prefixes = Computed(_stacked, parts, vectors.rows, sum(entries), levels)
    return Broadcast(_search, vectors.whole, prefixes, is_copy, join.queries.start, threshold)


def find_pairs(
    join: Join, search: Broadcast[Search], copies: Array, threshold: float, max_pairs: int, stages: Stages
) -> Pairing:
    """`copies` has a pair for each row that the search leaves out. The pairs come best first."""
    shortlist, queries = Broadcast(_shortlist, threshold, max_pairs), len(join.queries) - len(copies)
    found = stages.map(partial(_pair_up, search, shortlist, PAIRS_PER_QUERY * queries), _query_ranges(join, queries))
    pairs, links, suspects = zip(Pairing(copies, copies, copies["b"]), *found, strict=True)
    best = best_first(np.concatenate(pairs))[: max_pairs + 1]
    if any(own is None for own in links):
        return Pairing(best, None, None)
    return Pairing(best, np.concatenate(links), np.concatenate(suspects))


def _query_ranges(join: Join, queries: int) -> list[range]:
    """In a self-join, a later row meets more rows, so later ranges are shorter."""
    fewest, most = FEWEST_QUERIES, MOST_QUERIES
    if join.vectors.is_dense:
        fewest, most = FEWEST_DENSE_QUERIES, _MOST_DENSE_PRODUCTS // len(join.corpus)
    count = max(1, min(queries // fewest, max(_ENOUGH_PARTITIONS, queries // most)))
    edges = queries * np.linspace(0, 1, count + 1) ** (0.7 if join.is_self_join else 1)
    return [range(*own) for own in pairwise(edges.astype(int).tolist())]


@task
def _cut(
    levels: Broadcast[Array], threshold: float, vectors: Deferred[AnyVectors], team: Team
) -> tuple[Deferred[Prefixes], int]:
    prefixes = prefixes_of(as_sparse(vectors.get(team)), threshold, team, levels.get())
    return Deferred(prefixes._replace(levels=prefixes.levels[:0])), len(prefixes.remaining)


@task
def _stacked(
    parts: list[Deferred[Prefixes]], rows: int, entries: int, levels: Broadcast[Array], team: Team
) -> Prefixes:
    return stack_prefixes((part.get() for part in parts), rows, entries, levels.get())


@task
def _search(
    whole: Deferred[AnyVectors],
    prefixes: Deferred[Prefixes] | None,
    is_copy: Array,
    first_query: int,
    threshold: float,
    team: Team,
) -> Search:
    vectors, rows = whole.get(team), np.flatnonzero(~is_copy)
    if isinstance(vectors, DenseVectors):
        return DenseSearch(vectors, rows, first_query, threshold)
    assert prefixes
    return SparseSearch(vectors, prefixes.get(team), rows, first_query, threshold)


@task
def _shortlist(threshold: float, max_pairs: int, team: Team) -> Shortlist:
    return Shortlist(threshold, max_pairs)


@task
def _pair_up(
    search: Broadcast[Search], shortlist: Broadcast[Shortlist], most: int, places: range, team: Team
) -> Pairing:
    """What a worker's other partitions have found spares this one only pairs that would not be listed anyway.

    Whether a job is overrun depends on no worker, since the first partition to be so is overrun by its own pairs.
    """
    index, best, count = search.get(team), shortlist.get(), 0
    forest, pairs, links, suspects = Forest(len(index.vectors.squares)), [_NO_PAIRS], [_NO_PAIRS], [_NO_PAIRS["b"]]
    for found in index.find_pairs(places, best.floor, team):
        pairs.append(best.contenders(found))
        best.offer(pairs[-1])
        if (count + len(found)) // best.room > count // best.room:
            pairs = [best.contenders(np.concatenate(pairs))]
        if (count := count + len(found)) > max(most, best.room):
            best.is_overrun = True
        if not best.is_overrun:
            links.append(forest.link(found))
            suspects.append(found["b"][np.diff(found["b"], prepend=-1) != 0])
    contenders = best.contenders(np.concatenate(pairs))
    if best.is_overrun:
        return Pairing(contenders, None, None)
    return Pairing(contenders, np.concatenate(links), np.concatenate(suspects))
