"""Finds the pairs at or above a threshold, and which documents stay."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import kernel
from nearkin.engine.duplicates.index import Index, Probe, find_matches, insert, insert_all
from nearkin.engine.duplicates.prefixes import Prefixes, prefixes_of
from nearkin.engine.score import STEP, Vectors
from nearkin.engine.team import Team

KEPT = -1
PAIR = np.dtype([("a", np.int32), ("b", np.int32), ("score", np.float64)])
_CHUNK = 2048


class Matches(NamedTuple):
    duplicate_of: Array
    scores: Array


@dataclass(frozen=True)
class Duplicates:
    duplicate_of: Array  # (rows): the best-scoring earlier kept row, or KEPT
    scores: Array  # (rows)
    pairs: Array  # PAIR, best first and then in input order
    pairs_truncated: bool


def find_duplicates(
    vectors: Vectors, originals: Array, threshold: float, max_pairs: int, team: Team, first_query: int = 0
) -> Duplicates:
    """`originals` has, for each row, the first row with the same text. A copy is paired with that row alone.

    With a `first_query`, the rows from there on are matched with the earlier rows, and with nothing else.
    """
    everyone, threshold = np.arange(vectors.matrix.rows), max(threshold, STEP)
    prefixes = prefixes_of(vectors, threshold, team)
    suspects = (originals != everyone) & (vectors.squares > 0) & (not first_query)
    copies = np.empty(suspects.sum(), PAIR)
    copies["a"], copies["b"], copies["score"] = originals[suspects], everyone[suspects], 1

    index, rows = Index.empty(prefixes), everyone[~suspects]
    insert_all(index, prefixes, rows[: first_query or None])
    found = _find_pairs(
        vectors, prefixes, index, rows[first_query:], threshold, max_pairs, suspects, team.stage(0, 0.9)
    )
    pairs = _best_first(np.concatenate([copies, found]))
    # The pairs may have been cut short, so who stays is decided against an index of the rows kept so far.
    matches = Matches(np.full(len(everyone), KEPT, np.int32), np.zeros(len(everyone)))
    keep_firsts(vectors, prefixes, threshold, suspects, matches, team.stage(0.9, 1), first_query)
    return Duplicates(*matches, pairs[:max_pairs], len(pairs) > max_pairs)


def keep_firsts(
    vectors: Vectors,
    prefixes: Prefixes,
    threshold: float,
    suspects: Array,
    matches: Matches,
    team: Team,
    first_query: int = 0,
) -> None:
    """Gives each suspect its best earlier kept row, if that beats the match that it has. A row with none is kept."""
    rows, index, probe = vectors.matrix.rows, Index.empty(prefixes), Probe.of(vectors)
    for start in team.tracked(range(0, rows, _CHUNK)):
        stop = min(start + _CHUNK, rows)
        _keep_firsts(start, stop, first_query or rows, suspects, threshold, vectors, prefixes, index, probe, matches)


def _best_first(pairs: Array) -> Array:
    return pairs[np.lexsort((pairs["a"], pairs["b"], -pairs["score"]))]


def _find_pairs(
    vectors: Vectors,
    prefixes: Prefixes,
    index: Index,
    rows: Array,
    threshold: float,
    max_pairs: int,
    suspects: Array,
    team: Team,
) -> Array:
    """At least the best `max_pairs` + 1 pairs. Marks each row that may match an earlier one as a suspect."""
    starts = range(0, len(rows), _CHUNK)
    chunks = iter(starts)  # shared by the threads; each gets its chunks in ascending order
    room = max(2 * max_pairs, len(rows), _CHUNK)

    def search(_: int) -> Array:
        probe, pairs, size, floor = Probe.of(vectors), np.empty(room + vectors.matrix.rows, PAIR), 0, threshold
        for start in chunks:
            team.report((start / len(rows)) ** 2)
            waiting = rows[start : start + _CHUNK]
            while len(waiting):
                suspects[waiting] = floor > threshold
                done, size = _collect_pairs(
                    waiting, floor, vectors, prefixes, index, probe, suspects, pairs, size, room
                )
                waiting = waiting[done:]
                if size > room:
                    # Later rows lose ties, so from here on only a higher score than the last one's counts.
                    pairs[: max_pairs + 1], size = _best_first(pairs[:size])[: max_pairs + 1], max_pairs + 1
                    floor = round(float(pairs["score"][max_pairs]) + STEP, 12) if max_pairs else np.inf
        return pairs[:size]

    return np.concatenate(team.map(search, range(min(team.threads, len(starts)))))


@kernel
def _collect_pairs(
    rows: Array,
    floor: float,
    vectors: Vectors,
    prefixes: Prefixes,
    index: Index,
    probe: Probe,
    suspects: Array,
    pairs: Array,
    size: int,
    room: int,
) -> tuple[int, int]:
    """Stops once the pairs pass `room`. Gives the number of rows done, and of pairs."""
    for done, row in enumerate(rows):
        if size > room:
            return done, size
        if floor > 1:
            break
        for match in range(find_matches(row, floor, vectors, prefixes, index, probe)):
            pair = pairs[size]
            pair.a, pair.b, pair.score = probe.rows[match], row, probe.scores[match]
            suspects[row] = True
            size += 1
    return len(rows), size


@kernel
def _keep_firsts(
    start: int,
    stop: int,
    indexed: int,
    suspects: Array,
    threshold: float,
    vectors: Vectors,
    prefixes: Prefixes,
    index: Index,
    probe: Probe,
    matches: Matches,
) -> None:
    duplicate_of, scores = matches
    for row in range(start, stop):
        for match in range(find_matches(row, threshold, vectors, prefixes, index, probe) if suspects[row] else 0):
            other, score = probe.rows[match], probe.scores[match]
            if score > scores[row] or (score == scores[row] and other < duplicate_of[row]):
                duplicate_of[row], scores[row] = other, score
        if duplicate_of[row] == KEPT and row < indexed:
            insert(index, prefixes, row)
