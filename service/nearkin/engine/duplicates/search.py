"""Finds the pairs at or above a threshold, and which documents stay."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.engine.arrays import Array
from nearkin.engine.dense import AnyVectors, DenseVectors
from nearkin.engine.duplicates.dense import DenseSearch
from nearkin.engine.duplicates.keeping import KEPT, Matches, Verifier
from nearkin.engine.duplicates.pairs import best_first, gathered, pairs_of
from nearkin.engine.duplicates.sparse import SparseSearch
from nearkin.engine.join import Join
from nearkin.engine.score import STEP
from nearkin.engine.team import Team
from nearkin.engine.twins import first_copies
from nearkin.engine.verification.review import no_details, review_pairs
from nearkin.engine.verification.wording import Wording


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
    texts_at: Callable[[Array], list[pa.Array]],
    threshold: float,
    max_pairs: int,
    read: Callable[[Array, Array], Wording] | None,
    team: Team,
) -> Duplicates:
    """In a self-join a row is matched with the earlier ones, and a copy with its original alone.

    `texts_at` gives some queries' texts, a column for each field. `read` gives the wording of some rows of a separate
    corpus and then of some queries, by which their pairs are verified. Without it, the score alone decides.
    """
    vectors, first_query = join.vectors.whole.get(), join.queries.start
    everyone, threshold = np.arange(join.queries.stop), max(threshold, STEP)
    originals = first_copies(vectors, texts_at, team) if join.is_self_join else everyone
    suspects = (originals != everyone) & (vectors.squares > 0)
    copies = pairs_of(originals[suspects], everyone[suspects], 1)

    search = _search_for(vectors, first_query, threshold, team)
    found, has_all = gathered(search.find_pairs(everyone[~suspects], max_pairs, suspects, team.during(0, 0.8)))
    pairs = best_first(np.concatenate([copies, found]))
    involved = np.unique(np.append(pairs["a"], pairs["b"])).astype(np.int64) if has_all else everyone
    verifier = Verifier.none()
    if read and len(involved):
        theirs, ours = np.split(involved, [np.searchsorted(involved, first_query)])
        verifier = Verifier.of(read(theirs, ours - first_query), involved, vectors)
    # The pairs may have been cut short, so who stays is decided against an index of the rows kept so far.
    matches = Matches.none(len(everyone))
    rivals = search.keep_firsts(involved, suspects, verifier, matches, team.during(0.8, 0.9))
    pairs, is_truncated = pairs[:max_pairs], len(pairs) > max_pairs
    answers = matches.duplicate_of[first_query:], matches.scores[first_query:]
    if not len(verifier.texts):
        pairs["b"] -= first_query
        return Duplicates(*answers, pairs, is_truncated, pairs[:0], no_details())

    # However few pairs are listed, each row that stays because of a conflict has one.
    spared = np.flatnonzero((rivals.rows != KEPT) & (matches.duplicate_of == KEPT))
    pairs = _with(pairs, pairs_of(rivals.rows[spared], spared, rivals.scores[spared]))
    if not is_truncated:  # a copy is paired with its original alone, which their other fields may set it apart from
        apart = np.flatnonzero((rivals.rows == originals) & (matches.duplicate_of != KEPT))
        pairs = _with(pairs, pairs_of(matches.duplicate_of[apart], apart, matches.scores[apart]))
    a, b = verifier.texts[pairs["a"]], verifier.texts[pairs["b"]]
    review = review_pairs(verifier.wording, a, b, threshold, team.during(0.9, 1), verifier.memo)
    pairs["b"] -= first_query
    return Duplicates(*answers, pairs[review.agrees], is_truncated, pairs[review.conflicts], review.details)


def _search_for(vectors: AnyVectors, first_query: int, threshold: float, team: Team) -> SparseSearch | DenseSearch:
    if isinstance(vectors, DenseVectors):
        return DenseSearch(vectors, first_query, threshold)
    return SparseSearch(vectors, first_query, threshold, team)


def _with(pairs: Array, others: Array) -> Array:
    """Adds those of the others that are not there yet."""
    if not len(others):
        return pairs
    listed, wanted = (pa.array(each["a"].astype(np.int64) << 32 | each["b"]) for each in (pairs, others))
    missing = others[~pc.is_in(wanted, listed).to_numpy(zero_copy_only=False)]
    return best_first(np.append(pairs, missing)) if len(missing) else pairs
