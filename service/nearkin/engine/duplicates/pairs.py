"""Pairs of rows with their scores, and the list in which a thread keeps the best that it has found."""

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.score import STEP

PAIR = np.dtype([("a", np.int32), ("b", np.int32), ("score", np.float64)])
_LEAST_ROOM = 2048


class Shortlist:
    """Holds at least the best `max_pairs` + 1 pairs. A kernel writes from `size` on, up to `spare` past the `room`."""

    def __init__(self, threshold: float, max_pairs: int, rows: int, spare: int) -> None:
        self.room = max(2 * max_pairs, rows, _LEAST_ROOM)
        self.pairs, self.size = np.empty(self.room + spare, PAIR), 0
        self.has_all = True
        self._max_pairs, self._floor, self._last_row = max_pairs, threshold, np.iinfo(np.int32).max

    def floor(self, row: int) -> float:
        """Gives the lowest score that still counts for a pair whose `b` is at least this row. Later rows lose ties."""
        return self._floor if row <= self._last_row else round(self._floor + STEP, 12)

    def trim(self) -> None:
        if self.size > self.room:
            kept = self._max_pairs + 1
            self.pairs[:kept], self.size, self.has_all = best_first(self.pairs[: self.size])[:kept], kept, False
            last = self.pairs[self._max_pairs]
            self._floor, self._last_row = float(last["score"]) if self._max_pairs else np.inf, int(last["b"])


def gathered(shortlists: list[Shortlist]) -> tuple[Array, bool]:
    """Gives the pairs of all threads, and whether those are all that there are."""
    return np.concatenate([each.pairs[: each.size] for each in shortlists]), all(each.has_all for each in shortlists)


def pairs_of(a: Array, b: Array, scores: Array | float) -> Array:
    pairs = np.empty(len(a), PAIR)
    pairs["a"], pairs["b"], pairs["score"] = a, b, scores
    return pairs


def best_first(pairs: Array) -> Array:
    return pairs[np.lexsort((pairs["a"], pairs["b"], -pairs["score"]))]
