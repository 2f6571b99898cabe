"""Turns log-odds into accepted pairs, and chooses the pairs to ask about."""

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.identical import first_equals
from nearkin.engine.matching.entities import SUREST
from nearkin.engine.matching.learning import CERTAIN
from nearkin.engine.matching.pairs import Pairs

REVIEWED = 200
_CONSIDERED = 10 * REVIEWED
_JUST = 1e-3


def cut_of(min_probability: float) -> float:
    """Gives the lowest log-odds that are accepted. Answers hold whatever the user's limit is."""
    with np.errstate(divide="ignore"):
        return float(np.clip(np.log(min_probability) - np.log1p(-min_probability), 1 - CERTAIN, CERTAIN - 1))


def in_view_of_entities(pairs: Pairs, log_odds: Array, entities: Array, cut: float) -> Array:
    """Puts each pair on the side of the cut where its entities are, with the average log-odds of the pairs like it."""
    one, other = entities[pairs.a], entities[pairs.b]
    is_overruled = (one == other) != (log_odds >= cut)
    is_concerned = np.zeros(len(entities), np.bool_)
    is_concerned[one[is_overruled]] = True
    if not len(places := np.flatnonzero(is_concerned[one] | is_concerned[other])):
        return log_odds
    one, other = one[places], other[places]
    alike = first_equals(Pairs(np.minimum(one, other), np.maximum(one, other)).keys)
    means = np.bincount(alike, log_odds[places].clip(-SUREST, SUREST))[alike] / np.bincount(alike)[alike]
    # The mean of a whole entity flatters its weakest pair.
    means = np.where(one == other, cut + ((means - cut) / 2).clip(min=_JUST), means.clip(max=cut - _JUST))
    log_odds = log_odds.copy()
    log_odds[places] = np.where(is_overruled[places], means, log_odds[places])
    return log_odds


def worth_asking(pairs: Pairs, log_odds: Array, patterns: Array, cut: float) -> Array:
    """Gives the places of the pairs nearest the cut, which is uncertainty sampling.

    Alike questions teach alike things, so a pair waits for each earlier one that has its record or its pattern.
    """
    distances = np.where((abs(log_odds) < CERTAIN) & (pairs.a != pairs.b), abs(log_odds - np.clip(cut, -4, 4)), np.inf)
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
