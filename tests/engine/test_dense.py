"""Searches among dense vectors, against brute force."""

from functools import lru_cache

import numpy as np
import pyarrow as pa
import pytest

from nearkin.engine.arrays import stack
from nearkin.engine.dense import DenseVectors, Estimates
from nearkin.engine.duplicates.search import find_duplicates
from nearkin.engine.join import Join
from nearkin.engine.neighbors import blocks
from nearkin.engine.neighbors.search import best_scores, nearest_neighbors
from nearkin.engine.stages import Stages
from nearkin.engine.team import ALONE, Team
from tests.local_jobs import run
from tests.oracle import assert_close, zipf_texts
from tests.stages import among_workers

ROWS = 2300
SHAPES = pytest.mark.parametrize(("corpus", "groups"), [(None, 1), (None, 5), (2100, 1), (700, 300)])


@lru_cache(4)
def planted(seed, corpus, groups):
    """Makes clumps of near-copies, equal rows, rows of zeros, and rows that float32 cannot tell apart."""
    random = np.random.default_rng(seed)
    centres = random.standard_normal((ROWS // 3, 40)) * np.linspace(1, 0.2, 40)
    spread = random.choice([0, 1e-5, 0.1, 0.3], (ROWS, 1))
    values = centres[random.integers(len(centres), size=ROWS)] + spread * random.standard_normal((ROWS, 40))
    values[::97] = 0
    labels = random.integers(groups, size=ROWS)
    join = Join.of(DenseVectors.of(values, ALONE), corpus).within(labels, Stages())
    scores = ((values @ values.T) * (labels[:, None] == labels)).round(12)
    np.fill_diagonal(scores, 0)
    return join, scores[join.queries.start :, : join.corpus.stop]


@SHAPES
def test_neighbours_and_best_scores_equal_brute_force(corpus, groups, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK", 700)
    join, scores = planted(1, corpus, groups)
    found = stack(*(each.get() for each in nearest_neighbors(join, 4, 0.0, Stages(Team(3)))))
    best = -np.sort(-scores, axis=1)[:, :4]
    assert np.diff(found.offsets).tolist() == (best > 0).sum(axis=1).tolist()
    assert_close(found.values, best[best > 0])
    rows = np.repeat(np.arange(len(scores)), np.diff(found.offsets))
    assert_close(found.values, scores[rows, found.terms])
    assert np.array_equal(np.lexsort((found.terms, -found.values, rows)), np.arange(len(rows)))
    shared = nearest_neighbors(join, 4, 0.0, among_workers(), stripe_rows=250)
    assert all(map(np.array_equal, found, stack(*(each.get() for each in shared))))
    sample = np.arange(0, len(scores), 7)
    assert_close(best_scores(join, sample, Stages(Team(2))), best[sample, 0].clip(0))


@SHAPES
@pytest.mark.parametrize(("threshold", "max_pairs"), [(0.9, 10**6), (0.3, 500), (0.3, 0), (1.0, 10**6)])
def test_duplicates_equal_brute_force(corpus, groups, threshold, max_pairs):
    join, scores = planted(2, corpus, groups)
    found = find_duplicates(join, lambda rows: [pa.array(rows)], threshold, max_pairs, None, Stages(Team(2)))
    close = np.where(scores >= threshold, scores, 0) if corpus else np.tril(np.where(scores >= threshold, scores, 0))
    stays, best = np.ones(close.shape[1], np.bool_), np.zeros(len(close))
    for row, line in enumerate(close):
        best[row] = (line * stays).max()
        if not corpus:
            stays[row] = not best[row]
    dropped = np.flatnonzero(best)
    assert np.array_equal(found.duplicate_of >= 0, best > 0)
    assert_close(found.scores, best)
    assert_close(scores[dropped, found.duplicate_of[dropped]], best[dropped])
    assert stays[found.duplicate_of[dropped]].all()
    assert_close(found.pairs["score"], -np.sort(-close[close > 0])[:max_pairs])
    assert_close(found.pairs["score"], scores[found.pairs["b"], found.pairs["a"]])
    assert found.pairs_truncated == (np.count_nonzero(close) > max_pairs)


def test_a_cut_among_equal_scores_keeps_the_earliest_pairs_of_any_group():
    join = Join.of(DenseVectors.of(np.ones((3000, 3)), ALONE)).within(-np.arange(3000) % 4, Stages())
    found = find_duplicates(join, lambda rows: [pa.array(rows)], 0.9, 6, None, Stages(Team(2)))
    assert found.pairs[["a", "b"]].tolist() == [(0, 4), (1, 5), (2, 6), (3, 7), (0, 8), (4, 8)]


def test_products_of_shortened_rows_are_upper_bounds():
    join, _ = planted(3, None, 1)
    vectors = join.vectors.whole.get()
    values, bounds = vectors.values, Estimates.bounding(vectors, np.arange(ROWS), 0.9).values
    assert bounds.shape[1] < 40
    assert (bounds @ bounds.T >= values @ values.T - 1e-6).all()


def test_verified_rows_go_with_the_closest_kept_row_that_does_not_conflict():
    prices = [f"Oak desk with two drawers and a lamp, now for {price} euros" for price in range(100, 400)]
    texts = [*zipf_texts(200), *prices, prices[0].upper(), prices[-1] + "!", prices[150]]
    result = run("duplicates", texts, vectorizer={"lsa": 8}, max_pairs=0)
    assert [row["duplicate_of"] for row in result.rows[200:]] == [None] * 300 + [200, 499, 350]
    assert {pair["b"] for pair in result.conflicts} >= set(range(201, 500))


def test_a_huge_group_has_one_row_that_stays():
    template = " ".join(f"word{number}" for number in range(20))
    texts = [f"{template} n{number}" for number in range(20_000)]
    result = run("duplicates", texts, max_pairs=0, verify=False, vectorizer={"lsa": 2}, threshold=0.5)
    assert (result.summary["kept"], result.summary["pairs_truncated"]) == (1, True)
