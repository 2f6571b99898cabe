"""Finds the connected components of the rows that pairs tie together. No component's decisions bear on another's."""

import numpy as np

from nearkin.engine.arrays import Array, offsets_of
from nearkin.engine.compiler import inlined, kernel
from nearkin.engine.verification.review import MOST_CONFLICTS

_LARGEST_POOL, _MOST_SHARE = 1 << 17, 0.75


class Forest:
    """A union-find structure, in which a component's root is its first row."""

    def __init__(self, rows: int) -> None:
        self._gaps = np.zeros(rows, np.int32)
        """How far back each row's parent is. Zeros cost no memory until they are touched."""

    def link(self, pairs: Array) -> Array:
        """Gives those of the pairs that joined two components. They are enough to find the same components again."""
        is_link = np.empty(len(pairs), np.bool_)
        _link(pairs, self._gaps, is_link)
        return pairs[is_link]

    def roots(self, rows: Array) -> Array:
        roots = rows.copy()
        _find_roots(roots, self._gaps)
        return roots


def deal_components(roots: Array, size: int, is_verified: bool) -> Array:
    """Gives each row a partition of about `size` rows, by its component's root. The largest tend to come first.

    Under verification, a component with enough rows may have variants. Those are found by estimates, which depend on
    what other variants there are. So such components are pooled, as far as one worker has the memory.
    """
    sizes = np.bincount(roots)
    is_pooled = is_verified & (sizes >= MOST_CONFLICTS)
    partitions, count = np.zeros(len(sizes), np.int32), 0
    for chosen, most in ((is_pooled, _LARGEST_POOL), ((sizes > 0) & ~is_pooled, size)):
        numbers, own = np.unique(offsets_of(sizes[chosen])[:-1] // most, return_inverse=True)
        partitions[chosen], count = count + own, count + len(numbers)
    dealt = partitions[roots]
    # A lone partition gets all of a worker's threads, which gains more than sharing a small rest would.
    return dealt if np.bincount(dealt).max() <= _MOST_SHARE * len(dealt) else np.zeros_like(dealt)


@inlined
def _root_of(row: int, gaps: Array) -> int:
    """Halves the path on its way."""
    while gaps[row]:
        gaps[row] += gaps[row - gaps[row]]
        row -= gaps[row]
    return row


@kernel
def _link(pairs: Array, gaps: Array, is_link: Array) -> None:
    for place, pair in enumerate(pairs):
        a, b = _root_of(pair.a, gaps), _root_of(pair.b, gaps)
        gaps[max(a, b)], is_link[place] = abs(a - b), a != b


@kernel
def _find_roots(rows: Array, gaps: Array) -> None:
    for place in range(len(rows)):
        rows[place] = _root_of(rows[place], gaps)
