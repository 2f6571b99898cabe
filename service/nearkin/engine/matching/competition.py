"""Lets the pairs of one record compete, as far as records in these lists tend to have only one match."""

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import kernel
from nearkin.engine.matching.pairs import Pairs

_HIGHEST_ODDS = 1e6


def compete(pairs: Pairs, odds: Array, repeats: Array, rows: int, factors: Array, sweeps: int) -> Array:
    """Gives what each pair's rivals add to its log-odds, by belief propagation (Williams and Lau, 2014).

    A record's first match multiplies the odds of any other by its side's number in `repeats`: 0 is one to one.
    `factors` (pairs, 2) has what each end of a pair multiplies its odds by. It is read and updated.
    """
    if (repeats == 1).all():
        factors[:] = 1
        return np.zeros(len(odds))
    for _ in range(sweeps):
        _propagate(pairs, odds, repeats, np.zeros(rows), factors)
    return np.asarray(np.log(factors[:, 0] * factors[:, 1]))


def one_each(pairs: Pairs, order: Array, rows: int) -> Array:
    """Goes through some places in order, and gives those whose records are both still free."""
    is_chosen = np.zeros(len(order), np.bool_)
    _choose(pairs.a[order], pairs.b[order], np.zeros(rows, np.bool_), is_chosen)
    return order[is_chosen]


@kernel
def _propagate(pairs: Pairs, odds: Array, repeats: Array, totals: Array, factors: Array) -> None:
    for pair in range(len(odds)):
        totals[pairs.a[pair]] += min(odds[pair] * factors[pair, 1], _HIGHEST_ODDS)
        totals[pairs.b[pair]] += min(odds[pair] * factors[pair, 0], _HIGHEST_ODDS)
    for pair in range(len(odds)):
        of_a = max(totals[pairs.a[pair]] - min(odds[pair] * factors[pair, 1], _HIGHEST_ODDS), 0.0)
        of_b = max(totals[pairs.b[pair]] - min(odds[pair] * factors[pair, 0], _HIGHEST_ODDS), 0.0)
        factors[pair, 0] = (1 + repeats[0] * of_a) / (1 + of_a)
        factors[pair, 1] = (1 + repeats[1] * of_b) / (1 + of_b)


@kernel
def _choose(a: Array, b: Array, is_taken: Array, is_chosen: Array) -> None:
    for pair in range(len(a)):
        if not (is_taken[a[pair]] or is_taken[b[pair]]):
            is_chosen[pair] = is_taken[a[pair]] = is_taken[b[pair]] = True
