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
    """Maximal marginal relevance (Carbonell and Goldstein, 1998): each pick counts against those that resemble it."""
    relevance = np.array([(1 - diversity) * rank for _, _, rank in hits])
    closest = np.zeros(len(hits))
    picked = []
    for _ in range(min(k, len(hits))):
        merits = relevance - diversity * closest
        best = int(merits.argmax())
        picked.append((*hits[best][:2], float(merits[best])))
        relevance[best] = -np.inf
        closest = np.maximum(closest, comparer.scores_with(best))
    return picked
