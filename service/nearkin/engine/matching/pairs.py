"""Pairs of rows, as the edges of a graph."""

from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import kernel

NONE = -1


class Pairs(NamedTuple):
    """With two lists, `a` is the job's own record. In one list it is the earlier one."""

    a: Array  # int32
    b: Array

    @classmethod
    def of_keys(cls, keys: Array) -> "Pairs":
        """Gives each pair once, in order."""
        keys = np.sort(keys)
        keys = keys[np.diff(keys, prepend=-1) != 0]
        return cls((keys >> 32).astype(np.int32), keys.astype(np.int32))

    @property
    def keys(self) -> Array:
        return np.asarray(self.a.astype(np.int64) << 32 | self.b)

    def only(self, chosen: Array) -> "Pairs":
        return Pairs(self.a[chosen], self.b[chosen])


def keys_of(one: Array, other: Array, are_two_lists: bool) -> Array:
    """Gives the keys of pairs whose rows may be in either order."""
    earlier, later = np.minimum(one, other), np.maximum(one, other)
    return (Pairs(later, earlier) if are_two_lists else Pairs(earlier, later)).keys


def is_among(keys: Array, ascending: Array) -> Array:
    if not len(ascending):
        return np.zeros(len(keys), np.bool_)
    return np.asarray(ascending[np.searchsorted(ascending, keys).clip(max=len(ascending) - 1)] == keys)


def best_scores(pairs: Pairs, scores: Array, rows: int, most: int, lowest: float) -> Array:
    """Gives each row's highest scores among its pairs: (rows, most), best first, and none below the `lowest`."""
    best = np.full((rows, most), lowest, np.float32)
    _keep_highest(pairs.a, pairs.b, scores, best)
    return best


def best_pairs(pairs: Pairs, scores: Array, rows: int, most: int) -> Array:
    """Gives, for each row, the places of its best pairs: (rows, most), best first, and filled up with NONE."""
    places = np.full((rows, most), NONE, np.int32)
    _rank(pairs.a, pairs.b, np.ascontiguousarray(scores, np.float32), places)
    return places


@kernel
def _keep_highest(a: Array, b: Array, scores: Array, highest: Array) -> None:
    for pair in range(len(scores)):
        for row in (a[pair], b[pair]):
            score = scores[pair]
            for rank in range(highest.shape[1]):
                highest[row, rank], score = max(highest[row, rank], score), min(highest[row, rank], score)


@kernel
def _rank(a: Array, b: Array, scores: Array, places: Array) -> None:
    for pair, score in enumerate(scores):
        for row in (a[pair], b[pair]):
            best, rank = places[row], places.shape[1]
            while rank > 0 and (best[rank - 1] == NONE or scores[best[rank - 1]] < score):
                rank -= 1
                if rank + 1 < len(best):
                    best[rank + 1] = best[rank]
            if rank < len(best):
                best[rank] = pair
