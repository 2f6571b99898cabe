"""Scans the lower triangle of all pairs, or all pairs of a query and a candidate, block by block on all threads."""

import threading
from collections.abc import Callable
from contextlib import nullcontext
from itertools import pairwise

import numpy as np

from nearkin.engine.arrays import Array, offsets_of
from nearkin.engine.dense import AnyVectors, scratch_for
from nearkin.engine.neighbors.heaps import Heaps, best_in_order, settle_all
from nearkin.engine.neighbors.tiles import BLOCK
from nearkin.engine.team import Piece, Team

Scanner = Callable[[int, int], Callable[[int, int], None]]
"""Takes a block's start and stop, and gives a function that offers the heaps its scores with an earlier block."""


def scan_blocks(scanner: Scanner, heaps: Heaps, vectors: AnyVectors, team: Team) -> Piece:
    """Gives each query's best `row`s and their exact `score`s, in order.

    A part is one block of queries. It meets itself and the blocks before it, or else those of the candidates.
    """
    first_query, places, k = heaps.first_query, len(heaps.rows), heaps.entries.shape[1]
    edges = [*range(0, first_query, BLOCK), *range(first_query, places, BLOCK), places]
    blocks, first_block = list(pairwise(edges)), edges.index(first_query)
    locks, parts = [threading.RLock() for _ in blocks], len(blocks) - first_block

    def scan(part: int) -> None:
        block = first_block + part
        partners, meet = range(first_block) or [block, *range(block)], scanner(*blocks[block])
        # A score feeds the heaps of both its blocks. Taking the later block's lock first rules out a deadlock.
        with locks[block]:
            for done, partner in enumerate(partners):
                team.report(((part + done / len(partners)) / parts) ** (1 if first_block else 2))
                with locks[partner] if not first_block else nullcontext():
                    meet(*blocks[partner])

    def settled() -> Piece:
        team.share(
            lambda start, stop: settle_all(heaps, start, stop, vectors, scratch_for(vectors)),
            np.arange(len(heaps.entries) + 1) * k,
        )
        return {name: heaps.entries[name] for name in ("row", "score")}

    pieces = team.divide(scan, parts, settled)
    others, scores = (np.hstack([piece[name] for piece in pieces]) for name in ("row", "score"))
    return best_in_order(others, scores, k)


def representatives(twins: Array, k: int) -> Array:
    """Copies and templated rows tie with each other everywhere, and ties are slow to settle.

    But only the first k + 1 of a set of identical vectors can be anyone's neighbours, and all later ones have the
    neighbours of the last of those. So that one represents them.
    """
    order = np.argsort(twins, kind="stable")
    set_starts = offsets_of(np.bincount(twins))[twins[order]]
    chosen = np.empty_like(twins)
    chosen[order] = order[np.minimum(np.arange(len(twins)), set_starts + k)]
    return chosen
