"""Thins out or reorders the best hits, by how much they resemble each other."""

import numpy as np

from nearkin.engine.lookup.queries import Comparer

Hit = tuple[int, float, float]
"""A row, its score, and what it is ranked by."""


def collapsed(hits: list[Hit], comparer: Comparer, closeness: float, most: int) -> list[Hit]:
    """Without those that are that close to the query, or to a better hit that stays."""
    dropped = np.array([score >= closeness for _, score, _ in hits])
    kept: list[Hit] = []
    for place, hit in enumerate(hits):
        if not dropped[place] and len(kept) < most:
            kept.append(hit)
            dropped |= comparer.scores_with(place) >= closeness
    return kept


def diversified(hits: list[Hit], comparer: Comparer, diversity: float, k: int) -> list[Hit]:
    """Maximal marginal relevance (Carbonell and Goldstein, 1998): each pick counts against those that resemble it.

    Resemblance does not fade with age, and would outweigh a relevance that does. So decay is counted from the
    freshest hit that is left.
    """
    _, scores, ranks = np.array(hits).T
    decays = np.divide(ranks, scores, out=np.zeros(len(hits)), where=scores > 0)
    closest, left = np.zeros(len(hits)), np.arange(len(hits))
    picked, merit = [], np.inf
    for _ in range(min(k, len(hits))):
        merits = (1 - diversity) * (ranks[left] / (decays[left].max() or 1)) - diversity * closest[left]
        best = int(left[merits.argmax()])
        merit = min(merit, float(merits.max()))  # sorting by it must keep this order
        picked.append((*hits[best][:2], merit))
        left = left[left != best]
        closest = np.maximum(closest, comparer.scores_with(best))
    return picked
