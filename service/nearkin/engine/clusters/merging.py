"""Joins the clusters that use words most alike: Ward's method on Hellinger distances."""

from typing import Any

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.team import Team

CELLS_AT_ONCE = 1 << 22


def merge_order(counts: Any, team: Team) -> list[tuple[int, int]]:
    """Pairs of rows of the sparse (clusters, features) counts, the most alike first. No row may be empty.

    Each pair joins the groups that its two rows are in by then.
    """
    masses = counts.sum(axis=1).astype(np.float64)
    products = _products(counts, masses, team)
    sizes = np.sqrt(masses)  # at full weight, the halves of a large topic would stay apart while small topics merge
    costs = (np.diag(products)[:, None] + np.diag(products) - 2 * products) / (1 / sizes[:, None] + 1 / sizes)
    np.fill_diagonal(costs, np.inf)

    # The nearest-neighbour chain: two groups that are each other's nearest can be joined at once.
    merges: list[tuple[float, int, int]] = []
    chain = [0]
    while len(merges) < len(sizes) - 1:
        last = chain[-1]
        nearest = int(costs[last].argmin())
        if len(chain) == 1 or costs[last, nearest] < costs[last, chain[-2]]:
            chain.append(nearest)
            continue
        gone, kept = chain.pop(), chain.pop()
        cost = costs[kept, gone]
        merges.append((cost, kept, gone))
        joined = (sizes[kept] + sizes) * costs[kept] + (sizes[gone] + sizes) * costs[gone] - sizes * cost
        sizes[kept] += sizes[gone]
        costs[kept] = costs[:, kept] = joined / (sizes[kept] + sizes)
        costs[gone] = costs[:, gone] = np.inf
        chain = chain or [kept]
    return [(kept, gone) for _, kept, gone in sorted(merges)]


def groups_after(merges: list[tuple[int, int]], k: int) -> Array:
    """Each cluster's group, from 0, once at most `k` groups are left."""
    groups = np.arange(len(merges) + 1)
    for kept, gone in merges[: max(0, len(groups) - k)]:
        groups[groups == groups[gone]] = groups[kept]
    return np.unique(groups, return_inverse=True)[1]


def _products(counts: Any, sizes: Array, team: Team) -> Array:
    """Of the roots of the clusters' distributions, each mixed with the corpus so that rare features count less."""
    by_feature = counts.tocsc()
    background = (0.3 * by_feature.sum(axis=0) / sizes.sum()).astype(np.float32)
    products, step = np.zeros((len(sizes), len(sizes))), max(1, CELLS_AT_ONCE // len(sizes))
    for first in team.tracked(range(0, len(background), step)):
        part, floor = by_feature[:, first : first + step].toarray(), background[first : first + step]
        roots = np.sqrt(part / sizes[:, None].astype(np.float32) + floor) - np.sqrt(floor)
        products += roots @ roots.T
    return products
