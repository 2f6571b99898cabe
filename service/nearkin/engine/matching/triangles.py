"""Finds the pairs that would close a triangle of close records in one list."""

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import kernel
from nearkin.engine.matching.comparison import Comparisons
from nearkin.engine.matching.pairs import NONE, Pairs, best_pairs, is_among
from nearkin.engine.team import Team

_LINKED_NEIGHBORS, _LINKING_COSINE = 6, 0.35


def neighbors_of_neighbors(found: list[Comparisons], rows: int, team: Team) -> Pairs:
    """Gives the missing pairs of records that are both close to a third. They show whether a link is only a chain."""
    a, b, cosines = (np.concatenate(each) for each in zip(*(part[:3] for part in found), strict=True))
    links, cosines = Pairs(a, b).only(cosines >= _LINKING_COSINE), cosines[cosines >= _LINKING_COSINE]
    best, compared = best_pairs(links, cosines, rows, _LINKED_NEIGHBORS), np.sort(Pairs(a, b).keys)

    def missing_from(ends: tuple[Array, ...]) -> Array:
        """Lets the one end of each link meet the other end's best neighbours."""
        keys = np.empty(len(cosines) * _LINKED_NEIGHBORS, np.int64)
        keys = Pairs.of_keys(keys[: _list_thirds(ends[0], ends[1], links, best, keys)]).keys
        return keys[~is_among(keys, compared)]

    return Pairs.of_keys(np.concatenate(team.map(missing_from, [links, links[::-1]])))


@kernel
def _list_thirds(near: Array, far: Array, links: Pairs, best: Array, keys: Array) -> int:
    count = 0
    for link, row in enumerate(near):
        for place in best[far[link]]:
            if place != NONE and place != link:
                third = np.int64(links.a[place]) + links.b[place] - far[link]
                keys[count] = min(row, third) << 32 | max(row, third)
                count += 1
    return count
