"""Weights as users get them."""

import numpy as np

from nearkin.engine.arrays import Array, Matrix, offsets_of
from nearkin.engine.team import Team, row_ranges


def _row_of_each_entry(offsets: Array) -> Array:
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def normalized(weights: Matrix) -> Matrix:
    """Each row sums to 1, or is all zeros."""
    rows = _row_of_each_entry(weights.offsets)
    sums = np.bincount(rows, weights.values)
    return weights._replace(values=weights.values / np.where(sums > 0, sums, 1)[rows])


def heaviest_first(weights: Matrix, term_ranks: Array, most: int, team: Team) -> Matrix:
    """Each row's `most` heaviest terms, in that order. Equal weights go by `term_ranks`."""

    def order_of(block: tuple[int, int]) -> Array:
        offsets = weights.offsets[block[0] : block[1] + 1]
        own, rows = slice(offsets[0], offsets[-1]), _row_of_each_entry(offsets)
        # One sort of packed integers is several times faster than a sort by three keys.
        levels, level = np.unique(-weights.values[own], return_inverse=True)
        order = np.argsort((rows * len(levels) + level) * len(term_ranks) + term_ranks[weights.terms[own]])
        order += own.start
        return order[np.arange(own.start, own.stop) - offsets[rows] < most]

    order = np.concatenate(team.map(order_of, row_ranges(weights.offsets, 1 << 15)))
    return Matrix(offsets_of(np.minimum(np.diff(weights.offsets), most)), weights.terms[order], weights.values[order])
