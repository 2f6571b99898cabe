"""Compares two ranges of rows, or one with itself, block by block on all of one worker's threads."""

import threading
from collections.abc import Callable
from contextlib import nullcontext
from typing import Protocol

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.dense import AnyVectors, DenseVectors
from nearkin.engine.neighbors.dense import DenseScan
from nearkin.engine.neighbors.found import NOBODY, Found
from nearkin.engine.neighbors.heaps import Heaps, Places, Wanted, empty_heaps
from nearkin.engine.neighbors.sparse import SparseScan, Terms
from nearkin.engine.neighbors.tiles import BLOCK, STRIP
from nearkin.engine.team import Team


class Scan(Protocol):
    """Has rows in the form in which their scores are estimated."""

    places: Places
    order: Array
    """For each place, where its row was among those given. The candidates stay before the queries."""

    def meeting(self, block: range, heaps: Heaps) -> Callable[[range], None]:
        """Gives a function that offers the heaps this block's scores with itself, or with an earlier block."""

    def score(self, rows: Array, others: Array, scores: Array) -> None:
        """Writes each row's exact scores with its line of `others`, in which NOBODY comes last."""


def scan_of(vectors: AnyVectors, terms: Terms | None, rows: Array, first_query: int, team: Team) -> Scan:
    if isinstance(vectors, DenseVectors):
        return DenseScan(vectors, rows, first_query)
    assert terms is not None
    return SparseScan(vectors, terms, rows, team)


def cut(places: range, count: int, multiple: int = 1) -> list[range]:
    """Cuts into at most so many even ranges."""
    size = -(-len(places) // (count * multiple)) * multiple
    return [places[start : start + size] for start in range(0, len(places), size)]


def blocks_of(places: range) -> list[range]:
    return cut(places, round(len(places) / BLOCK) or 1, STRIP)


def compare(scan: Scan, earlier: range, later: range, heaps: Heaps, team: Team) -> None:
    """Offers the heaps each pair's score once. The two ranges are the same, or else apart."""
    blocks, partners, is_triangle = blocks_of(later), blocks_of(earlier), earlier == later
    with_heaps = (block for block in (*partners, *blocks) if np.isfinite(heaps.floors[block.start]))
    locks = {block: threading.RLock() for block in with_heaps}

    def meet_all(number: int) -> None:
        block = blocks[number]
        own, meet = [block, *blocks[:number]] if is_triangle else partners, scan.meeting(block, heaps)
        # A score feeds the heaps of both its blocks. Taking the later block's lock first rules out a deadlock.
        with locks[block]:
            for done, partner in enumerate(own):
                team.report(((number + done / len(own)) / len(blocks)) ** (2 if is_triangle else 1))
                with locks.get(partner, nullcontext()):
                    meet(partner)

    team.map(meet_all, range(len(blocks)))


def search_places(scan: Scan, candidates: range, queries: range, wanted: Wanted, team: Team) -> Found:
    heaps = empty_heaps(scan.places, [queries], wanted)
    compare(scan, candidates, queries, heaps, team)
    return settled(scan, queries, heaps, team)


def settled(scan: Scan, places: range, heaps: Heaps, team: Team) -> Found:
    """Gives the neighbours of these places, which are the only ones with heaps."""
    k, rows = heaps.entries.shape[1], scan.places.rows

    def settle(start: int, stop: int) -> Found:
        entries = heaps.entries["other"][start:stop]
        others = -np.sort(np.where(entries == NOBODY, -NOBODY, -rows[entries]).astype(np.int32))
        scan.score(rows[places.start + start : places.start + stop], others, scores := np.zeros(others.shape))
        return Found.best_of(others, scores, k)

    return Found.stacked(team.share(settle, np.arange(len(places) + 1) * k))


def search_rows(
    vectors: AnyVectors, terms: Terms | None, candidates: Array, queries: Array, wanted: Wanted, team: Team
) -> Found:
    """Finds some rows' neighbours among others. A query may be a candidate too, but is not its own neighbour."""
    scan = scan_of(vectors, terms, np.append(candidates, queries), len(candidates), team)
    asking = range(len(candidates), len(scan.order))
    # Where the queries are too few for the threads, those share the candidates as well.
    shares = cut(range(len(candidates)), min(-(-len(candidates) // BLOCK), team.threads // len(blocks_of(asking))) or 1)
    each = Team(team.threads // len(shares), team.report)
    found = Found.merged(team.map(lambda share: search_places(scan, share, asking, wanted, each), shares), wanted.k)
    return found.take(np.argsort(scan.order[asking.start :]))


def representatives(firsts: Array, k: int) -> Array:
    """Gives the row that stands for each row. `firsts` has each one's first with an identical vector.

    Copies and templated rows tie with each other everywhere, and ties are slow to settle. But only the first k + 1 of
    a set of identical vectors can be anyone's neighbours, and all later ones have the neighbours of the last of those.
    """
    chosen = np.arange(len(firsts))
    rows = np.flatnonzero(np.bincount(firsts)[firsts] > k + 1)
    rows = rows[np.argsort(firsts[rows], kind="stable")]
    set_starts = np.searchsorted(firsts[rows], firsts[rows])
    chosen[rows] = rows[np.minimum(np.arange(len(rows)), set_starts + k)]
    return chosen


def representing(chosen: Array) -> Array:
    """Lists the rows that `representatives` chose."""
    return np.flatnonzero(chosen == np.arange(len(chosen)))
