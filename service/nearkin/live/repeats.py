"""Finds the documents of a `check` that repeat an earlier one of the same request, as a `duplicates` job would."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.duplicates.keeping import KEPT, Matches, Verifier
from nearkin.engine.duplicates.prefixes import prefixes_of
from nearkin.engine.duplicates.sparse import SparseSearch
from nearkin.engine.score import Vectors
from nearkin.engine.team import ALONE, Team
from nearkin.engine.verification.review import Review, review_pairs
from nearkin.engine.verification.wording import Wording

_PAIRS_PER_ROW = 4
"""Beyond this, there is some huge group, whose pairs would take longer to list than all texts take to read."""


class Conflicts(NamedTuple):
    """Each row's closest conflict with an earlier one that stays."""

    rows: Array
    rivals: Array
    scores: Array
    review: Review


def match_repeats(
    vectors: Vectors, threshold: float, matches: Matches, read: Callable[[Array], Wording] | None, team: Team
) -> Conflicts | None:
    """Changes the `matches` that an earlier row beats. `read` gives the wording of some rows, to verify their pairs."""
    rows = np.flatnonzero(matches.scores < 1)  # the others neither stay nor find a better match
    search = SparseSearch(vectors, prefixes_of(vectors, threshold, team), rows, 0, threshold)
    if not len(involved := _in_pairs(search, rows, threshold)):
        return None
    verifier = Verifier.of(read(involved), involved, vectors) if read else Verifier.none()
    own = Matches(matches.duplicate_of[involved], matches.scores[involved])
    rivals = search.keep_firsts(involved, involved >= 0, verifier, own, ALONE)
    repeats = own.duplicate_of >= 0
    matches.duplicate_of[involved[repeats]] = involved[own.duplicate_of[repeats]]
    matches.scores[involved] = own.scores
    if not len(places := np.flatnonzero(rivals.rows != KEPT)):
        return None
    review = review_pairs(verifier.wording, rivals.rows[places], places, threshold, ALONE)
    return Conflicts(involved[places], involved[rivals.rows[places]], rivals.scores[places], review)


def _in_pairs(search: SparseSearch, rows: Array, threshold: float) -> Array:
    """Gives at least those of the rows that reach the threshold with another."""
    is_paired, count = np.zeros(search.vectors.matrix.rows, np.bool_), 0
    for pairs in search.find_pairs(range(len(rows)), lambda _: threshold, ALONE):
        is_paired[pairs["a"]] = is_paired[pairs["b"]] = True
        if (count := count + len(pairs)) > _PAIRS_PER_ROW * len(rows):
            return rows
    return np.flatnonzero(is_paired)
