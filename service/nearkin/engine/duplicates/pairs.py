"""Pairs of rows with their scores, and the list in which a worker keeps the best that it has found."""

import threading

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.score import STEP

PAIR = np.dtype([("a", np.int32), ("b", np.int32), ("score", np.float64)])
_LEAST_ROOM = 2048


class Shortlist:
    """Learns from the pairs that it is offered which others cannot be among the best `max_pairs` + 1."""

    def __init__(self, threshold: float, max_pairs: int) -> None:
        self.room = max(2 * max_pairs, _LEAST_ROOM)
        self.is_overrun = False
        """Is set once there are too many pairs to find them all. Only then does the floor rise."""
        self._threshold, self._max_pairs = threshold, max_pairs
        self._lock, self._offered, self._size = threading.Lock(), list[Array](), 0
        self._last = threshold, int(np.iinfo(np.int32).max)
        """The score and the `b` of a pair that has `max_pairs` before it."""

    def floor(self, row: int) -> float:
        """Gives the lowest score that still counts for a pair whose `b` is at least this row. Later rows lose ties."""
        if not self.is_overrun:
            return self._threshold
        score, last_row = self._last
        return np.inf if not self._max_pairs else score if row <= last_row else round(score + STEP, 12)

    def contenders(self, pairs: Array) -> Array:
        """Leaves out the pairs that are known to be beyond the best."""
        score, last_row = self._last
        return pairs.compress((pairs["score"] > score) | (pairs["score"] == score) & (pairs["b"] <= last_row))

    def offer(self, pairs: Array) -> None:
        with self._lock:
            self._offered.append(pairs)
            self._size += len(pairs)
            if self._size > self.room:
                found = best_first(np.concatenate(self._offered))
                found = found[np.append(True, np.diff(keys_of(found)) != 0)]  # a partition may run here twice
                found = found[: self._max_pairs + 1]
                self._offered, self._size = [found], len(found)
                if len(found) > self._max_pairs:
                    self._last = float(found[-1]["score"]), int(found[-1]["b"])


def pairs_of(a: Array, b: Array, scores: Array | float) -> Array:
    pairs = np.empty(len(a), PAIR)
    pairs["a"], pairs["b"], pairs["score"] = a, b, scores
    return pairs


def keys_of(pairs: Array) -> Array:
    """Gives each pair one number, which sorts by `b` and then by `a`."""
    keys: Array = pairs["b"].astype(np.int64) << 32 | pairs["a"]
    return keys


def ranking(pairs: Array) -> Array:
    return np.lexsort((keys_of(pairs), -pairs["score"]))


def best_first(pairs: Array) -> Array:
    return pairs.take(ranking(pairs))
