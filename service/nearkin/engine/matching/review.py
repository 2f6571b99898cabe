"""Chooses the pairs whose answers would teach most."""

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.matching.learning import CERTAIN
from nearkin.engine.matching.pairs import Pairs

REVIEWED = 200
_CONSIDERED = 10 * REVIEWED


def worth_asking(pairs: Pairs, log_odds: Array, patterns: Array, cut: float) -> Array:
    """Gives the places of the pairs nearest the cut, which is uncertainty sampling.

    Alike questions teach alike things, so a pair waits for each earlier one that has its record or its pattern.
    """
    distances = np.where(abs(log_odds) < CERTAIN, abs(log_odds - np.clip(cut, -4, 4)), np.inf)
    furthest = np.partition(distances, _CONSIDERED)[_CONSIDERED] if len(distances) > _CONSIDERED else np.inf
    places = np.flatnonzero(distances < np.nextafter(furthest, np.inf))
    places = places[np.argsort(distances[places], kind="stable")[:_CONSIDERED]]
    ends = np.column_stack([pairs.a[places], pairs.b[places]]).ravel()
    waits = _earlier(ends).reshape(-1, 2).sum(axis=1) + np.log1p(_earlier(patterns[places])) / 4
    return np.asarray(places[np.argsort(distances[places] + waits, kind="stable")[:REVIEWED]])


def _earlier(values: Array) -> Array:
    """Counts, for each value, the earlier ones that equal it."""
    order, counts = np.argsort(values, kind="stable"), np.empty(len(values))
    counts[order] = np.arange(len(values)) - np.searchsorted(values[order], values[order])
    return counts
