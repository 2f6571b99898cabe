"""Neighbours at a given recall: the smallest budget that reaches it on a sample, spent on every row."""

from functools import partial

import numpy as np

from nearkin.engine.arrays import Array, Matrix
from nearkin.engine.join import Join
from nearkin.engine.neighbors.budgeted import Budget, heavy_first, likely_neighbors
from nearkin.engine.neighbors.hubs import Hubs
from nearkin.engine.neighbors.search import as_matrix, nearest_neighbors, neighbors_of
from nearkin.engine.score import Vectors
from nearkin.engine.selection import document_frequencies
from nearkin.engine.team import Piece, Team

SAMPLE = 1500
_PART_ROWS = 8192


class Search:
    """Among the first `candidates` rows, which `frequencies` counts."""

    def __init__(self, vectors: Vectors, frequencies: Array, candidates: int, k: int, min_score: float, team: Team):
        self._vectors, self._k, self._min_score = vectors, k, min_score
        self._index = heavy_first(vectors, frequencies, candidates, team)
        self._hubs = Hubs.of(vectors, candidates, team)

    def __call__(self, budget: Budget, queries: Array, team: Team) -> Piece:
        """On one thread."""
        alone = Team(report=team.report)
        found = likely_neighbors(self._vectors, self._index, self._k, self._min_score, budget, queries, alone)
        self._hubs.improve(found, self._vectors, queries, budget.postings, self._min_score, alone.during(1, 1))
        return found


def approximate_neighbors(join: Join, k: int, min_score: float, recall: float, team: Team) -> tuple[Matrix, float]:
    """As `nearest_neighbors`, with the share of the true neighbours that it finds for a sample."""
    vectors, candidates, queries = (
        join.vectors.whole.get(),
        len(join.corpus),
        np.arange(join.queries.start, join.queries.stop),
    )
    if not isinstance(vectors, Vectors):  # dense vectors have no postings to pass over
        return nearest_neighbors(join, k, min_score, team), 1.0
    frequencies = document_frequencies(vectors.matrix.head(candidates), vectors.width, team)
    if budgets := _budgets_below_exact(frequencies, k, len(queries), candidates, is_triangle=join.is_self_join):
        sample = np.random.default_rng(0).choice(queries, 2 * SAMPLE, replace=False)
        truth = neighbors_of(join, sample - join.queries.start, k, min_score, team.during(0, 0.1))
        search, waiting = Search(vectors, frequencies, candidates, k, min_score, team), team.during(0.1, 0.1)
        for budget in budgets:
            halves = team.map(partial(search, budget, team=waiting), np.split(sample, 2))
            # The first half chooses, with room for its own sampling error. The second is the measurement.
            (tuned, error), (measured, _) = (_recall(halves[half]["score"], truth, half * SAMPLE) for half in (0, 1))
            if tuned - 2 * error >= recall and measured >= recall:
                return _search_all(search, budget, queries, team.during(0.15, 1)), measured
    return nearest_neighbors(join, k, min_score, team), 1.0


def _budgets_below_exact(frequencies: Array, k: int, queries: int, candidates: int, is_triangle: bool) -> list[Budget]:
    """Rising budgets that cost clearly less than the exact search, by rough counts of nanoseconds.

    Counts and not a clock, so that the same request always takes the same path.
    """
    shares = frequencies / candidates
    exact_pair = max(0.3, float(np.minimum(shares / 14, 2.2 * shares**2).sum()))
    calibrating = 6 * SAMPLE / queries  # the samples' truth, and about twice that for the index and the trials
    affordable = 0.8 * candidates * exact_pair * ((0.5 if is_triangle else 1) - calibrating)
    estimates = (int(2 * (k + 10) * 1.2**step) for step in range(60))
    steps = (Budget(8 * count, count) for count in estimates)
    return [
        step
        for step in steps
        if (8 + 3 * exact_pair) * step.postings + (30 + shares.sum()) * step.estimates < affordable
    ]


def _recall(scores: Array, truth: Matrix, first: int) -> tuple[float, float]:
    """And its standard error. A neighbour that ties with the last true one is as good as that."""
    offsets = truth.offsets[first : first + len(scores) + 1]
    wanted = np.diff(offsets)
    if not wanted.any():
        return 0.0, 0.0
    hits = (scores >= np.where(wanted, truth.values[offsets[1:] - 1], np.inf)[:, None]).sum(axis=1)
    recall = hits.sum() / wanted.sum()
    return float(recall), float(np.linalg.norm(hits - recall * wanted) / wanted.sum())


def _search_all(search: Search, budget: Budget, queries: Array, team: Team) -> Matrix:
    parts = np.array_split(queries, max(8, len(queries) // _PART_ROWS))

    def work(part: int) -> Piece:
        return search(budget, parts[part], team.during(part / len(parts), (part + 1) / len(parts)))

    pieces = team.spread(work, len(parts))
    return as_matrix(
        {name: np.concatenate([piece[name] for piece in pieces]) for name in ("row", "score")}, slice(None)
    )
