"""Finds the pairs at or above a threshold, and which documents stay."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import kernel
from nearkin.engine.duplicates.index import Index, Probe, find_matches, insert_all
from nearkin.engine.duplicates.keeping import KEPT, Matches, Verifier, keep_firsts
from nearkin.engine.duplicates.prefixes import Prefixes, prefixes_of
from nearkin.engine.join import Join
from nearkin.engine.neighbors.search import _sparse
from nearkin.engine.score import STEP, Vectors
from nearkin.engine.team import Team
from nearkin.engine.text.counting import Corpus
from nearkin.engine.twins import first_copies
from nearkin.engine.verification.review import no_details, review_pairs
from nearkin.engine.verification.wording import Wording

PAIR = np.dtype([("a", np.int32), ("b", np.int32), ("score", np.float64)])
_CHUNK = 2048


@dataclass(frozen=True)
class Duplicates:
    duplicate_of: Array  # (queries): the best-scoring kept row of the corpus, or KEPT
    scores: Array  # (queries)
    pairs: Array  # PAIR, best first and then in input order: `a` is a row of the corpus, and `b` a query
    pairs_truncated: bool
    conflicts: Array  # PAIR, in the same order: those that verification turned down
    details: dict[str, pa.Array]  # of the conflicts


def find_duplicates(
    join: Join,
    texts: Corpus,
    threshold: float,
    max_pairs: int,
    read: Callable[[Array, Array], Wording] | None,
    team: Team,
) -> Duplicates:
    """In a self-join a row is matched with the earlier ones, and a copy of one of the `texts` with its original alone.

    `read` gives the wording of some rows of a separate corpus and then of some queries, by which their pairs are
    verified. Without it, the score alone decides.
    """
    vectors, first_query = _sparse(join), join.queries.start
    everyone, threshold = np.arange(join.queries.stop), max(threshold, STEP)
    originals = first_copies(texts, vectors, team) if join.is_self_join else everyone
    prefixes = prefixes_of(vectors, threshold, team)
    suspects = (originals != everyone) & (vectors.squares > 0)
    copies = _pairs_of(originals[suspects], everyone[suspects], 1)

    index, rows = Index.empty(prefixes), everyone[~suspects]
    insert_all(index, prefixes, rows[: first_query or None])
    found, has_all = _find_pairs(
        vectors, prefixes, index, rows[first_query:], threshold, max_pairs, suspects, team.stage(0, 0.8)
    )
    del index
    pairs = _best_first(np.concatenate([copies, found]))
    involved = np.unique(np.append(pairs["a"], pairs["b"])).astype(np.int64) if has_all else everyone
    verifier = Verifier.none()
    if read and len(involved):
        theirs, ours = np.split(involved, [np.searchsorted(involved, first_query)])
        verifier = Verifier.of(read(theirs, ours - first_query), involved, vectors)
    # The pairs may have been cut short, so who stays is decided against an index of the rows kept so far.
    matches = Matches.none(len(everyone))
    rivals = keep_firsts(
        vectors, prefixes, threshold, involved, suspects, verifier, matches, team.stage(0.8, 0.9), first_query
    )
    pairs, is_truncated = pairs[:max_pairs], len(pairs) > max_pairs
    answers = matches.duplicate_of[first_query:], matches.scores[first_query:]
    if not len(verifier.texts):
        pairs["b"] -= first_query
        return Duplicates(*answers, pairs, is_truncated, pairs[:0], no_details())

    # However few pairs are listed, each row that stays because of a conflict has one.
    spared = np.flatnonzero((rivals.rows != KEPT) & (matches.duplicate_of == KEPT))
    pairs = _with(pairs, _pairs_of(rivals.rows[spared], spared, rivals.scores[spared]))
    if not is_truncated:  # a copy is paired with its original alone, which their other fields may set it apart from
        apart = np.flatnonzero((rivals.rows == originals) & (matches.duplicate_of != KEPT))
        pairs = _with(pairs, _pairs_of(matches.duplicate_of[apart], apart, matches.scores[apart]))
    a, b = verifier.texts[pairs["a"]], verifier.texts[pairs["b"]]
    review = review_pairs(verifier.wording, a, b, threshold, team.stage(0.9, 1))
    pairs["b"] -= first_query
    return Duplicates(*answers, pairs[review.agrees], is_truncated, pairs[review.conflicts], review.details)


def _pairs_of(a: Array, b: Array, scores: Array | float) -> Array:
    pairs = np.empty(len(a), PAIR)
    pairs["a"], pairs["b"], pairs["score"] = a, b, scores
    return pairs


def _with(pairs: Array, others: Array) -> Array:
    """Adds those of the others that are not there yet."""
    if not len(others):
        return pairs
    listed, wanted = (pa.array(each["a"].astype(np.int64) << 32 | each["b"]) for each in (pairs, others))
    missing = others[~pc.is_in(wanted, listed).to_numpy(zero_copy_only=False)]
    return _best_first(np.append(pairs, missing)) if len(missing) else pairs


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
) -> tuple[Array, bool]:
    """Gives at least the best `max_pairs` + 1 pairs, and whether those are all.

    Marks each row that may match an earlier one as a suspect.
    """
    starts = range(0, len(rows), _CHUNK)
    chunks = iter(starts)  # shared by the threads; each gets its chunks in ascending order
    room = max(2 * max_pairs, len(rows), _CHUNK)

    def search(_: int) -> tuple[Array, bool]:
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
        return pairs[:size], floor == threshold

    found, are_all = zip(*team.map(search, range(min(team.threads, len(starts)))), strict=True)
    return np.concatenate(found), all(are_all)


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
