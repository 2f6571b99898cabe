"""Which documents are held out, and which fold the others are in. Copies of one text always stay together."""

from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array

TEST, UNLABELLED = -1, -2


class Split(NamedTuple):
    places: Array  # int64 (rows): a fold's number, TEST or UNLABELLED
    folds: int

    def rows(self, place: int) -> Array:
        return np.flatnonzero(self.places == place)

    def tuning_rows(self, without: int = TEST) -> Array:
        return np.flatnonzero((self.places >= 0) & (self.places != without))

    def labelled_rows(self, without: int = UNLABELLED) -> Array:
        return np.flatnonzero((self.places != UNLABELLED) & (self.places != without))


def split_rows(groups: Array, strata: Array, labelled: Array, test_size: float, folds: int, seed: int) -> Split:
    """Each stratum is spread evenly. There are at least three labelled groups, and two of them are not held out."""
    _, firsts, group_of, sizes = np.unique(groups[labelled], return_index=True, return_inverse=True, return_counts=True)
    random, strata = np.random.default_rng(seed), strata[labelled][firsts]
    order = random.permutation(len(firsts))
    order = order[np.argsort(strata[order], kind="stable")]
    strata, sizes = strata[order], sizes[order]

    # A group's turn is its place in its stratum, from 0 to 1. The last of each stays, so that its class is learnt.
    counts = np.bincount(strata)
    ranks = np.arange(len(order)) - (np.cumsum(counts) - counts)[strata]
    turns = (ranks + random.random(len(counts))[strata]) / counts[strata] + (ranks == counts[strata] - 1)
    queue = np.argsort(turns, kind="stable")
    wanted = np.ceil(round(test_size * sizes.sum(), 6))
    # A text with more copies than the test has room for would be the whole test.
    queue = queue[np.argsort(sizes[queue] > max(wanted / 2, np.median(sizes)), kind="stable")]
    held_out = min(int(np.searchsorted(np.cumsum(sizes[queue]), wanted)) + 1, len(order) - 2)

    others = np.sort(queue[held_out:])
    folds = min(folds, len(others))
    group_places = np.full(len(order), TEST)
    group_places[order[others]] = np.arange(len(others)) % folds
    places = np.full(len(groups), UNLABELLED)
    places[labelled] = group_places[group_of]
    return Split(places, folds)
