"""The task that decides who stays in some whole components, and verifies their pairs."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.engine.arrays import Array
from nearkin.engine.duplicates.keeping import KEPT, Matches, Rivals, Verifier
from nearkin.engine.duplicates.pairing import Search
from nearkin.engine.duplicates.pairs import best_first, keys_of, pairs_of
from nearkin.engine.stages import Broadcast, Deferred, task
from nearkin.engine.team import Team
from nearkin.engine.verification.review import no_details, review_pairs
from nearkin.engine.verification.wording import read_wording
from nearkin.schema.vectorizer import Vectorizer


class Rules(NamedTuple):
    """What holds for all components."""

    threshold: float
    pairs_truncated: bool
    texts: Broadcast[pa.Array] | None  # None if the score alone decides
    vectorizer: Vectorizer | None


class Components(NamedTuple):
    rows: Array  # ascending
    suspects: Array  # bool, beside `rows`: it may match an earlier row
    originals: Array  # beside `rows`: the row of which it is a copy, or itself
    texts: Array  # beside `rows`: its place among the texts
    pairs: Array  # PAIR, best first: those that are to be verified and listed


class Decisions(NamedTuple):
    """All pairs are of a row of the corpus, `a`, and a query, `b`."""

    matches: Array  # PAIR: each duplicate, with the row that stays
    pairs: Array  # PAIR, best first: those that verification let pass
    conflicts: Array  # PAIR, best first: those that it turned down
    details: Deferred[pa.Table]  # beside `conflicts`


@task
def decide_components(search: Broadcast[Search], rules: Rules, components: Components, team: Team) -> Decisions:
    """The pairs may have been cut short, so who stays is decided against an index of the rows kept so far."""
    index, rows, pairs = search.get(team), components.rows, components.pairs
    verifier, matches = Verifier.none(), Matches.none(len(rows))
    if rules.texts and rules.vectorizer:
        texts = rules.texts.get()
        own = texts if len(texts) == len(rows) else texts.take(components.texts)
        verifier = Verifier.of(read_wording(own, rules.vectorizer, team), rows, index.vectors)
    rivals = index.keep_firsts(rows, components.suspects, verifier, matches, team.during(0.3, 0.7))
    dropped = _pairs_where(matches.duplicate_of != KEPT, rows, matches)
    if not rules.texts:
        return Decisions(dropped, pairs, pairs[:0], Deferred(pa.table(no_details())))

    # However few pairs are listed, each row that stays because of a conflict has one.
    has_rival, stays = rivals.rows != KEPT, matches.duplicate_of == KEPT
    pairs = _with(pairs, _pairs_where(has_rival & stays, rows, rivals))
    if not rules.pairs_truncated:
        # A copy is paired with its original alone, which their other fields may set it apart from.
        is_apart = has_rival & (rows[rivals.rows] == components.originals)
        pairs = _with(pairs, _pairs_where(is_apart & ~stays, rows, matches))
    a, b = rows.searchsorted(pairs["a"]), rows.searchsorted(pairs["b"])
    review = review_pairs(verifier.wording, a, b, rules.threshold, team.during(0.7, 1), verifier.memo)
    return Decisions(dropped, pairs[review.agrees], pairs[review.conflicts], Deferred(pa.table(review.details)))


def _pairs_where(chosen: Array, rows: Array, partners: Matches | Rivals) -> Array:
    places, scores = partners
    return pairs_of(rows[places[chosen]], rows[chosen], scores[chosen])


def _with(pairs: Array, others: Array) -> Array:
    """Adds those of the others that are not there yet."""
    if not len(others):
        return pairs
    missing = others[~pc.is_in(pa.array(keys_of(others)), pa.array(keys_of(pairs))).to_numpy(zero_copy_only=False)]
    return best_first(np.append(pairs, missing)) if len(missing) else pairs
