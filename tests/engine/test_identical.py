"""Identical vectors are found across partitions, as a dictionary of the rows finds them."""

import numpy as np
import pytest

from nearkin.engine import identical
from nearkin.engine.arrays import as_matrix
from nearkin.engine.dense import DenseVectors
from nearkin.engine.partitions import PartitionedVectors
from nearkin.engine.score import unit_vectors
from nearkin.engine.team import ALONE
from tests.stages import among_workers

EDGES = [0, 1, 70, 71, 200]


def sparse(values):
    return unit_vectors(as_matrix(values), values.shape[1], ALONE)


@pytest.mark.parametrize("kind", [sparse, lambda values: DenseVectors.of(values, ALONE)])
@pytest.mark.parametrize("width", [1, 6, 40])
def test_each_row_gets_the_first_with_its_vector(kind, width):
    values, firsts = np.random.default_rng(width).integers(2, size=(200, width)).astype(float), {}
    expected = [firsts.setdefault(tuple(line), row) for row, line in enumerate(values)]
    vectors = kind(values)
    assert identical.first_identical(PartitionedVectors.cut(vectors, EDGES), among_workers()).tolist() == expected
    assert identical.first_identical_in(vectors, ALONE).tolist() == expected


def test_an_equal_hash_is_no_proof(monkeypatch):
    monkeypatch.setattr(identical, "_hash_rows", lambda *arguments: arguments[-1].fill(7))
    vectors = PartitionedVectors.cut(sparse(np.array([[1.0, 0], [0, 1], [1, 1], [1, 0]])), [0, 2, 4])
    assert identical.first_identical(vectors, among_workers()).tolist() == [0, 1, 2, 0]
