"""Shares the lower triangle of all pairs among workers.

The rows are cut into *stripes*, and a partition compares two of them. With no floors, it would nominate k neighbours
for each of its rows. So there are a few rounds, each of which at least doubles the rows that a row has met. Between
them, a stripe's nominations are merged, and its k-th best scores become the floors of the next round.
"""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.neighbors.blocks import Scan, compare, cut, settled
from nearkin.engine.neighbors.found import Found
from nearkin.engine.neighbors.heaps import Heaps, Wanted, empty_heaps, nominations_in, take_in
from nearkin.engine.stages import Broadcast, Deferred, Stages, task
from nearkin.engine.team import Team

STRIPE_ROWS = 11_000
"""At the least. Two such stripes take about 0.15 s to compare."""
_FEWEST_STRIPES, _ENOUGH_STRIPES, _MOST_STRIPES = 4, 16, 64


class Answers(NamedTuple):
    """What a search of some places gives the driver."""

    order: Array  # as in their scan
    found: Deferred[Found]

    @classmethod
    def of(cls, scan: Scan, places: range, found: Found) -> "Answers":
        return cls(scan.order[places.start : places.stop].astype(np.int32), Deferred(found))


class _Stripe(NamedTuple):
    places: range
    floors: Deferred[Array]
    nominations: list[Deferred[Array]]


class _Pairing(NamedTuple):
    earlier: int
    later: int
    places: range  # of the later stripe


def stripes_of(rows: int, least: int) -> list[range]:
    """Gives a power of two of them, which comes out even on most numbers of threads, and one for a small job."""
    most = max(min(rows // least, _ENOUGH_STRIPES), min(rows // (2 * least), _MOST_STRIPES))
    return cut(range(rows), 2 ** (most.bit_length() - 1) if most >= _FEWEST_STRIPES else 1)


def search_triangle(scan: Broadcast[Scan], places: list[range], wanted: Wanted, stages: Stages) -> list[Answers]:
    """Takes the places of each stripe, and gives its answers."""
    count = len(places)
    stripes = stages.during(0, 1 / count).map(partial(_compared_within, scan, wanted), places)
    distances = [*(2**step for step in range(max(count // 4, 1).bit_length())), count // 2 + 1]
    for near, far in pairwise(distances):
        start, end = (2 * near - 1) / count, min((2 * far - 1) / count, 1)
        if near > 1:
            stripes = stages.during(start, start).map(partial(_merged, scan, wanted), stripes)
        pairings = [pairing for distance in range(near, far) for pairing in _pairings(places, distance)]
        bare = [stripe._replace(nominations=[]) for stripe in stripes]
        partitions = [(bare[earlier], bare[later], own) for earlier, later, own in pairings]
        nominated = stages.during(start, end).map(partial(_compared, scan, wanted), partitions)
        for pairing, (of_earlier, of_later) in zip(pairings, nominated, strict=True):
            stripes[pairing.earlier].nominations.append(of_earlier)
            stripes[pairing.later].nominations.append(of_later)
        del nominated, of_earlier, of_later  # or a process that stores nothing would hold two rounds
    return stages.during(1, 1).map(partial(_settled, scan, wanted), stripes)


def _pairings(places: list[range], distance: int) -> list[_Pairing]:
    """Pairs each stripe with the one that is so far ahead in a circle. Two that face each other take half each."""
    count = len(places)
    if 2 * distance == count:
        return [_Pairing(a, a + distance, half) for a in range(distance) for half in cut(places[a + distance], 2)]
    pairs = (sorted((number, (number + distance) % count)) for number in range(count))
    return [_Pairing(earlier, later, places[later]) for earlier, later in pairs]


@task
def _compared_within(scan: Broadcast[Scan], wanted: Wanted, places: range, team: Team) -> _Stripe:
    heaps = empty_heaps(scan.get(team).places, [places], wanted)
    compare(scan.get(), places, places, heaps, team)
    return _stripe_in(heaps, places)


@task
def _compared(
    scan: Broadcast[Scan], wanted: Wanted, partition: tuple[_Stripe, _Stripe, range], team: Team
) -> tuple[Deferred[Array], Deferred[Array]]:
    earlier, later, own = partition
    heaps = _heaps_for(scan.get(team), wanted, earlier, later)
    compare(scan.get(), earlier.places, own, heaps, team)
    return Deferred(nominations_in(heaps, earlier.places)), Deferred(nominations_in(heaps, own))


@task
def _merged(scan: Broadcast[Scan], wanted: Wanted, stripe: _Stripe, team: Team) -> _Stripe:
    return _stripe_in(_heaps_for(scan.get(team), wanted, stripe), stripe.places)


@task
def _settled(scan: Broadcast[Scan], wanted: Wanted, stripe: _Stripe, team: Team) -> Answers:
    heaps = _heaps_for(scan.get(team), wanted, stripe)
    return Answers.of(scan.get(), stripe.places, settled(scan.get(), stripe.places, heaps, team))


def _heaps_for(scan: Scan, wanted: Wanted, *stripes: _Stripe) -> Heaps:
    heaps = empty_heaps(scan.places, [stripe.places for stripe in stripes], wanted)
    for places, floors, nominations in stripes:
        heaps.floors[places.start : places.stop] = floors.get()
        for some in nominations:
            take_in(some.get(), heaps, scan.places.vectors)
    return heaps


def _stripe_in(heaps: Heaps, places: range) -> _Stripe:
    floors = heaps.floors[places.start : places.stop].copy()
    return _Stripe(places, Deferred(floors), [Deferred(nominations_in(heaps, places))])
