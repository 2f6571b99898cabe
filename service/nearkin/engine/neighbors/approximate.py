"""Neighbours at a given recall: the smallest budget that reaches it on a sample, spent on every row."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from nearkin.engine.arrays import Array, Matrix
from nearkin.engine.neighbors.budgeted import Budget, heavy_first, likely_neighbors
from nearkin.engine.neighbors.search import as_matrix, nearest_neighbors, neighbors_of
from nearkin.engine.score import Vectors
from nearkin.engine.selection import document_frequencies
from nearkin.engine.team import Piece, Team

SAMPLE = 2000
_PART_ROWS = 2048

Search = Callable[[Budget, Array], Piece]


def approximate_neighbors(
    vectors: Vectors, k: int, min_score: float, recall: float, team: Team, first_query: int = 0
) -> tuple[Matrix, float]:
    """As `nearest_neighbors`, with the share of the true neighbours that it finds for a sample."""
    candidates, queries = first_query or vectors.matrix.rows, np.arange(first_query, vectors.matrix.rows)
    frequencies = document_frequencies(vectors.matrix.head(candidates), vectors.width, team)
    budgets = _budgets_below_exact(frequencies, k, len(queries), candidates, is_triangle=not first_query)
    if budgets and vectors.matrix.values.min() >= 0:
        sample = np.random.default_rng(0).choice(queries, 2 * SAMPLE, replace=False)
        truth = neighbors_of(vectors, sample, candidates, k, min_score, replace(team.stage(0, 0.1), pool=None))
        search = partial(likely_neighbors, vectors, heavy_first(vectors, frequencies, candidates, team), k, min_score)
        for budget in team.stage(0.1, 0.15).tracked(budgets):
            halves = team.map(partial(search, budget), np.split(sample, 2))
            # The first half chooses, with room for its own sampling error. The second is the measurement.
            (tuned, error), (measured, _) = (_recall(halves[half]["score"], truth, half * SAMPLE) for half in (0, 1))
            if tuned - 2 * error >= recall and measured >= recall:
                return _search_all(search, budget, queries, team.stage(0.15, 1)), measured
    return nearest_neighbors(vectors, k, min_score, team, first_query), 1.0


def _budgets_below_exact(frequencies: Array, k: int, queries: int, candidates: int, is_triangle: bool) -> list[Budget]:
    """Rising budgets that cost clearly less than the exact search, by rough counts of nanoseconds.

    Counts and not a clock, so that the same request always takes the same path.
    """
    shares = frequencies / candidates
    exact_query = candidates * max(0.3, float(np.minimum(shares / 14, 2.2 * shares**2).sum()))
    affordable = 0.7 * exact_query * ((0.5 if is_triangle else 1) - 2 * SAMPLE / queries)
    steps = (Budget(int(24 * (k + 10) * 1.2**step), int(2 * (k + 10) * 1.2**step)) for step in range(60))
    return [step for step in steps if 6 * step.postings + (60 + 2 * shares.sum()) * step.candidates < affordable]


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
    parts = np.split(queries, range(_PART_ROWS, len(queries), _PART_ROWS))

    def work(part: int) -> Piece:
        team.report(part / len(parts))
        return search(budget, parts[part])

    pieces = team.spread(work, len(parts))
    return as_matrix(
        {name: np.concatenate([piece[name] for piece in pieces]) for name in ("row", "score")}, slice(None)
    )
