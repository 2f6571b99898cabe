"""Finds each query's nearest neighbours exactly, by comparing it with the whole corpus. This is the driver's part."""

from functools import partial, reduce

import numpy as np

from nearkin.engine.arrays import Array, Matrix, offsets_of
from nearkin.engine.dense import AnyVectors
from nearkin.engine.identical import first_identical, first_identical_in
from nearkin.engine.join import Join
from nearkin.engine.neighbors.blocks import (
    Scan,
    cut,
    representatives,
    representing,
    scan_of,
    search_places,
    search_rows,
)
from nearkin.engine.neighbors.found import NOBODY, Found, by_partition
from nearkin.engine.neighbors.heaps import Wanted
from nearkin.engine.neighbors.sparse import Terms
from nearkin.engine.neighbors.tiles import BLOCK
from nearkin.engine.neighbors.triangle import STRIPE_ROWS, Answers, search_triangle, stripes_of
from nearkin.engine.partitions import stacked
from nearkin.engine.score import Vectors
from nearkin.engine.selection import document_frequencies
from nearkin.engine.stages import Broadcast, Deferred, Stages, loaded, task
from nearkin.engine.team import Team

FEW_QUERIES, SMALL_CORPUS = 4096, 16384
"""A side of so few rows goes to the other side's partitions, and no worker needs all the vectors."""
PARTITION_PAIRS = 1 << 27
"""So many take about 0.15 s to compare."""
_MOST_PARTITIONS = 1024
_MOST_MERGED = 1 << 23
"""Neighbours that the driver gets from all partitions together."""


def nearest_neighbors(
    join: Join, k: int, min_score: float, stages: Stages, stripe_rows: int = STRIPE_ROWS
) -> list[Deferred[Matrix]]:
    """Gives each partition of queries its neighbours (as `terms`) and scores, best first and then in input order."""
    wanted = Wanted(min(k, len(join.corpus)), min_score)
    if not join.is_self_join and len(join.corpus) <= SMALL_CORPUS:
        corpus = join.vectors.take(np.arange(len(join.corpus)), stages.during(0, 0)).whole
        search = partial(_in_small_corpus, corpus, terms_of(join), wanted)
        return stages.map(search, join.vectors.partitions[_corpus_partitions(join) :])
    if not join.is_self_join and len(join.queries) <= FEW_QUERIES:
        queries = np.arange(len(join.queries))
        return by_partition(join, [Deferred(neighbors_of(join, queries, wanted, stages))], np.zeros(1, int), queries)
    # Each worker will hold all the vectors, which costs little beside comparing so many pairs.
    terms = terms_of(join)
    firsts = first_identical(join.vectors, stages.during(0, 0.01), terms.compared() if terms else None)
    chosen, stages = representatives(firsts[: len(join.corpus)], wanted.k), stages.during(0.01, 1)
    if join.is_self_join:
        return _among_each_other(join, terms, chosen, wanted, stages, stripe_rows)
    return _in_large_corpus(join, terms, representing(chosen), wanted, stages)


def neighbors_of(join: Join, queries: Array, wanted: Wanted, stages: Stages) -> Found:
    """Finds the neighbours of a few ascending queries, by sending them to each of the corpus's partitions."""
    queries = join.queries.start + queries
    vectors = join.vectors.take(queries, stages.during(0, 0.05)).whole.get(stages.team)
    asked = document_frequencies(vectors.matrix, vectors.width, stages.team) if isinstance(vectors, Vectors) else None
    partitions = list(zip(join.vectors.starts.tolist(), join.vectors.partitions, strict=False))
    del partitions[_corpus_partitions(join) :]
    count = min(len(partitions), _MOST_MERGED // (len(queries) * wanted.k) or 1)
    search = partial(_for_few_queries, vectors, queries, terms_of(join, asked), wanted)
    found = stages.during(0.05, 1).map(search, [partitions[first::count] for first in range(count)])
    return Found.merged(found, wanted.k)


def best_scores(join: Join, queries: Array, stages: Stages) -> Array:
    """Gives the best score of each of a few ascending queries."""
    return neighbors_of(join, queries, Wanted(1, 0.0), stages).scores[:, 0] if len(queries) else np.zeros(0)


def terms_of(join: Join, asked: Array | None = None) -> Terms | None:
    """Chooses the terms of sparse vectors. `asked` counts them in the queries, if only some are to be searched."""
    if join.frequencies is None:
        return None
    corpus, everywhere = join.frequencies
    if asked is None:
        asked = everywhere if join.is_self_join else everywhere - corpus
    return Terms.of(everywhere, join.vectors.rows, (asked > 0) & (corpus > 0))


def _corpus_partitions(join: Join) -> int:
    return int(np.searchsorted(join.vectors.starts, len(join.corpus)))


def _among_each_other(
    join: Join, terms: Terms | None, chosen: Array, wanted: Wanted, stages: Stages, stripe_rows: int
) -> list[Deferred[Matrix]]:
    """Searches for the rows that are `chosen` to stand for all."""
    rows = representing(chosen)
    scan = Broadcast[Scan](_scan_of_whole, join.vectors.whole, terms, rows, 0)
    wanted, stripes = wanted._replace(k=min(wanted.k, len(rows))), stripes_of(len(rows), stripe_rows)
    if len(stripes) > 1:
        answers = search_triangle(scan, stripes, wanted, stages)
    else:
        answers = stages.map(partial(_searched, scan, stripes[0], wanted), stripes)
    return _in_input_order(join, answers, np.searchsorted(rows, chosen))


def _in_large_corpus(
    join: Join, terms: Terms | None, candidates: Array, wanted: Wanted, stages: Stages
) -> list[Deferred[Matrix]]:
    rows = np.append(candidates, np.arange(join.queries.start, join.queries.stop))
    scan = Broadcast[Scan](_scan_of_whole, join.vectors.whole, terms, rows, len(candidates))
    queries = range(len(candidates), len(rows))
    count = min(len(queries) * len(candidates) // PARTITION_PAIRS, len(queries) // BLOCK, _MOST_PARTITIONS)
    answers = stages.map(partial(_searched, scan, range(len(candidates)), wanted), cut(queries, count or 1))
    return _in_input_order(join, answers, slice(None))


def _in_input_order(join: Join, answers: list[Answers], standing_for: Array | slice) -> list[Deferred[Matrix]]:
    """`standing_for` has, for each query, which of the searched ones has its neighbours."""
    lines = np.argsort(np.concatenate([each.order for each in answers]), kind="stable")
    edges = offsets_of(np.array([len(each.order) for each in answers]))
    # A representative may be in any stripe, so a worker keeps those that it has read.
    return by_partition(join, [Broadcast(loaded, each.found) for each in answers], edges, lines[standing_for])


@task
def _scan_of_whole(
    whole: Broadcast[AnyVectors], terms: Terms | None, rows: Array, first_query: int, team: Team
) -> Scan:
    return scan_of(whole.get(team), terms, rows, first_query, team)


@task
def _searched(scan: Broadcast[Scan], candidates: range, wanted: Wanted, queries: range, team: Team) -> Answers:
    return Answers.of(scan.get(team), queries, search_places(scan.get(), candidates, queries, wanted, team))


@task
def _in_small_corpus(
    corpus: Broadcast[AnyVectors], terms: Terms | None, wanted: Wanted, queries: Deferred[AnyVectors], team: Team
) -> Deferred[Matrix]:
    vectors = stacked(corpus.get(team), queries.get(team))
    rows = np.arange(len(corpus.get().squares), len(vectors.squares))
    candidates = _candidates(corpus.get(), terms, wanted, team)
    return Deferred(search_rows(vectors, terms, candidates, rows, wanted, team).as_matrix())


@task
def _for_few_queries(
    queries: AnyVectors,
    rows: Array,
    terms: Terms | None,
    wanted: Wanted,
    partitions: list[tuple[int, Deferred[AnyVectors]]],
    team: Team,
) -> Found:
    """`rows` numbers the queries, and each partition comes with its first row."""

    def search(number: int) -> Found:
        start, corpus = partitions[number][0], partitions[number][1].get(team)
        size, part = len(corpus.squares), team.during(number / len(partitions), (number + 1) / len(partitions))
        # A query that is in this partition goes by its row here, or it would find itself.
        own = np.where((start <= rows) & (rows < start + size), rows - start, size + np.arange(len(rows)))
        found = search_rows(
            stacked(corpus, queries), terms, _candidates(corpus, terms, wanted, team), own, wanted, part
        )
        found.rows[found.rows != NOBODY] += start
        return found

    return reduce(lambda *both: Found.merged(both, wanted.k), map(search, range(len(partitions))))


def _candidates(corpus: AnyVectors, terms: Terms | None, wanted: Wanted, team: Team) -> Array:
    firsts = first_identical_in(corpus, team, terms.compared() if terms else None)
    return representing(representatives(firsts, wanted.k))
