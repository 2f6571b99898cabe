"""Neighbours at a given recall: the smallest budget that reaches it on a sample, spent on every row."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from nearkin.engine.arrays import Array, Matrix, offsets_of
from nearkin.engine.dense import AnyVectors, as_sparse
from nearkin.engine.join import Join
from nearkin.engine.neighbors.blocks import cut
from nearkin.engine.neighbors.budgeted import Budget, likely_neighbors
from nearkin.engine.neighbors.found import Found, by_partition
from nearkin.engine.neighbors.heaps import Wanted
from nearkin.engine.neighbors.heavy_first import HeavyFirst, build_index
from nearkin.engine.neighbors.hubs import Hubs
from nearkin.engine.neighbors.search import nearest_neighbors, neighbors_of, terms_of
from nearkin.engine.neighbors.sparse import Terms
from nearkin.engine.score import Vectors
from nearkin.engine.stages import Broadcast, Deferred, Stages, task
from nearkin.engine.team import Team

SAMPLE = 1500
_STRIDE = 4
"""So many steps double a budget."""
_PARTITION_POSTINGS = 1 << 24
"""A partition that reads so many takes about 0.3 s."""
_MOST_PARTITIONS = 1024


@dataclass(frozen=True)
class Search:
    """What each worker needs to answer any query within a budget."""

    vectors: Vectors
    index: HeavyFirst
    hubs: Hubs
    wanted: Wanted

    def __call__(self, budget: Budget, queries: Array, team: Team) -> Found:
        def search(some: range) -> Found:
            own, alone = queries[some.start : some.stop], Team(report=team.report)
            found = likely_neighbors(self.vectors, self.index, self.wanted, budget, own, alone)
            self.hubs.improve(found, self.vectors, own, budget.postings, self.wanted, alone.during(1, 1))
            return found

        return Found.stacked(team.map(search, cut(range(len(queries)), team.threads)))


def approximate_neighbors(
    join: Join, k: int, min_score: float, recall: float, stages: Stages
) -> tuple[list[Deferred[Matrix]], float]:
    """Is like `nearest_neighbors`, and also gives the share of the true neighbours that it finds for a sample."""
    wanted = Wanted(min(k, len(join.corpus)), min_score)
    # Dense vectors have no postings to pass over.
    if join.frequencies and (budgets := _budgets_below_exact(join, join.frequencies.corpus, k)):
        sample = np.random.default_rng(0).choice(len(join.queries), 2 * SAMPLE, replace=False)
        order = np.argsort(sample)
        truth = neighbors_of(join, sample[order], wanted, stages.during(0, 0.07)).take(np.argsort(order))
        search = prepare_search(join, wanted, budgets[-1], stages.during(0.07, 0.1))
        sample += join.queries.start

        def recall_at(half: int, budget: Budget) -> tuple[float, float]:
            own = slice(half * SAMPLE, (half + 1) * SAMPLE)
            count = min(SAMPLE * budget.postings * 8 // _PARTITION_POSTINGS + 1, 16)
            found = stages.during(0.1, 0.1).map(partial(_scores, search, budget), np.array_split(sample[own], count))
            return _recall(np.concatenate(found), truth.scores[own])

        # The first half chooses, with room for its own sampling error. The second is the measurement.
        def is_enough(budget: Budget) -> bool:
            tuned, error = recall_at(0, budget)
            return tuned - 2 * error >= recall

        for budget in budgets[_first_passing(budgets, is_enough) :]:
            if (measured := recall_at(1, budget)[0]) >= recall:
                return _search_all(join, search, budget, stages.during(0.1, 1)), measured
        stages = stages.during(0.1, 1)
    return nearest_neighbors(join, k, min_score, stages), 1.0


def prepare_search(join: Join, wanted: Wanted, largest: Budget, stages: Stages) -> Broadcast[Search]:
    """Indexes a corpus of sparse vectors for budgets up to the `largest`."""
    assert join.frequencies
    index, totals = build_index(join.vectors.whole, join.frequencies.corpus, len(join.corpus), stages)
    terms = terms_of(join)
    return Broadcast(_search_of, join.vectors.whole, index, totals, terms, wanted, largest)


def _budgets_below_exact(join: Join, frequencies: Array, k: int) -> list[Budget]:
    """Lists rising budgets that cost clearly less than the exact search, by rough counts of nanoseconds.

    They are counts and not a clock, so that the same request always takes the same path.
    """
    candidates = len(join.corpus)
    shares = frequencies / candidates
    exact_pair, row_terms = max(0.3, float(np.minimum(shares / 14, 2.2 * shares**2).sum())), shares.sum()
    # Calibrating takes the samples' truth, and about twice as much again for the index and the trials.
    calibrating = 6 * SAMPLE / len(join.queries)
    affordable = 0.8 * candidates * exact_pair * ((0.5 if join.is_self_join else 1) - calibrating)
    estimates = (int(2 * (k + 10) * 1.2**step) for step in range(60))
    steps = (Budget(8 * count, count) for count in estimates)
    return [
        step for step in steps if (8 + 3 * exact_pair) * step.postings + (30 + row_terms) * step.estimates < affordable
    ]


def _first_passing(budgets: list[Budget], passes: Callable[[Budget], bool]) -> int:
    """Gives its place, or else their number. Large budgets are slow to try, so this is an exponential search."""
    for start in range(0, len(budgets), _STRIDE):
        last = min(start + _STRIDE, len(budgets)) - 1
        if passes(budgets[last]):
            return bisect_left(budgets, True, start, last, key=passes)
    return len(budgets)


def _recall(scores: Array, truth: Array) -> tuple[float, float]:
    """Estimates the recall, and its standard error. A neighbour that ties with the last true one is as good as that."""
    wanted = (truth > 0).sum(axis=1)
    if not wanted.any():
        return 0.0, 0.0
    hits = (scores >= np.where(truth > 0, truth, np.inf).min(axis=1, keepdims=True)).sum(axis=1)
    recall = hits.sum() / wanted.sum()
    return float(recall), float(np.linalg.norm(hits - recall * wanted) / wanted.sum())


def _search_all(join: Join, search: Broadcast[Search], budget: Budget, stages: Stages) -> list[Deferred[Matrix]]:
    count = 1 << (len(join.queries) * budget.postings // _PARTITION_POSTINGS).bit_length()
    partitions = cut(join.queries, min(count, _MOST_PARTITIONS))
    found = stages.map(partial(_searched, search, budget), partitions)
    return by_partition(join, found, offsets_of(np.array(list(map(len, partitions)))), np.arange(len(join.queries)))


@task
def _search_of(
    whole: Broadcast[AnyVectors],
    index: Deferred[HeavyFirst],
    totals: Array,
    terms: Terms,
    wanted: Wanted,
    largest: Budget,
    team: Team,
) -> Search:
    vectors, postings = as_sparse(whole.get(team)), index.get(team)
    return Search(vectors, postings, Hubs.of(vectors, postings.rows, totals, terms, largest.postings), wanted)


@task
def _scores(search: Broadcast[Search], budget: Budget, queries: Array, team: Team) -> Array:
    return search.get(team)(budget, queries, team).scores


@task
def _searched(search: Broadcast[Search], budget: Budget, queries: range, team: Team) -> Deferred[Found]:
    return Deferred(search.get(team)(budget, np.arange(queries.start, queries.stop), team))
