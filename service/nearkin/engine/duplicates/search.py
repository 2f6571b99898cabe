"""Finds the pairs at or above a threshold, and which documents stay."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nearkin.engine.arrays import Array
from nearkin.engine.duplicates.components import Forest, deal_components
from nearkin.engine.duplicates.deciding import Components, Rules, decide_components
from nearkin.engine.duplicates.keeping import Matches
from nearkin.engine.duplicates.pairing import Pairing, find_pairs, search_for
from nearkin.engine.duplicates.pairs import pairs_of, ranking
from nearkin.engine.duplicates.texts import TextPartition, shared_texts
from nearkin.engine.identical import first_copies
from nearkin.engine.join import Join
from nearkin.engine.score import STEP
from nearkin.engine.stages import Broadcast, Deferred, Stages, task
from nearkin.engine.team import Team
from nearkin.engine.verification.review import no_details
from nearkin.schema.vectorizer import Vectorizer

FEWEST_ENTRIES, MOST_ENTRIES = 1 << 18, 1 << 21
"""Of the vectors in a partition of components."""
_ENOUGH_PARTITIONS = 64


class Verification(NamedTuple):
    read: Callable[[Array], list[TextPartition]]
    """Gives the texts of some ascending rows of the join."""
    vectorizer: Vectorizer


@dataclass(frozen=True)
class Duplicates:
    duplicate_of: Array  # (queries): the best-scoring kept row of the corpus, or KEPT
    scores: Array  # (queries)
    pairs: Array  # PAIR, best first and then in input order: `a` is a row of the corpus, and `b` a query
    pairs_truncated: bool
    conflicts: Array  # PAIR, in the same order: those that verification turned down
    details: Broadcast[pa.Table]  # of the conflicts, in no order
    detail_rows: Array  # (conflicts)


def find_duplicates(
    join: Join,
    texts_at: Callable[[Array], list[pa.Array]],
    threshold: float,
    max_pairs: int,
    verification: Verification | None,
    stages: Stages,
) -> Duplicates:
    """In a self-join a row is matched with the earlier ones, and a copy with its original alone.

    `texts_at` gives some queries' texts, a column for each field. Without a `verification`, the score alone decides.
    """
    first_query, everyone, threshold = join.queries.start, np.arange(join.vectors.rows), max(threshold, STEP)
    originals = first_copies(join.vectors, texts_at, stages.during(0, 0.05)) if join.is_self_join else everyone
    is_copy = (originals != everyone) & join.vectors.filled
    search = search_for(join, is_copy, threshold, stages.during(0.05, 0.1))
    copies = pairs_of(originals[is_copy], everyone[is_copy], 1)
    pairing = find_pairs(join, search, copies, threshold, max_pairs, stages.during(0.1, 0.75))
    pairs, is_truncated = pairing.pairs[:max_pairs], len(pairing.pairs) > max_pairs or pairing.links is None

    involved, partitions = _partitions(join, pairing, originals, pairs if verification else None)
    rules = Rules(threshold, is_truncated, None, None)
    if verification:
        rules = rules._replace(texts=shared_texts(verification.read(involved)), vectorizer=verification.vectorizer)
    decided = stages.during(0.75, 1).map(partial(decide_components, search, rules), partitions)

    matches = Matches.none(len(join.queries))
    for own in decided:
        dropped = own.matches["b"] - first_query
        matches.duplicate_of[dropped], matches.scores[dropped] = own.matches["a"], own.matches["score"]
    conflicts, detail_rows = _merged([own.conflicts for own in decided] or [pairs[:0]])
    if verification and decided:
        pairs = _merged([own.pairs for own in decided])[0]
    pairs["b"] -= first_query
    conflicts["b"] -= first_query
    details = Broadcast(_joined_details, [own.details for own in decided])
    return Duplicates(*matches, pairs, is_truncated, conflicts, details, detail_rows)


def _partitions(join: Join, pairing: Pairing, originals: Array, listed: Array | None) -> tuple[Array, list[Components]]:
    """Gives the rows that may be in a pair, and deals them out, with the `listed` pairs that are to be verified."""
    rows, pairs = join.vectors.rows, pairing.pairs[:0] if listed is None else listed
    if pairing.links is None:
        everyone = np.arange(rows)
        return everyone, [Components(everyone, everyone >= join.queries.start, originals, everyone, pairs)]
    is_involved, is_suspect = np.zeros((2, rows), np.bool_)
    is_involved[pairing.links["a"]] = is_involved[pairing.links["b"]] = is_suspect[pairing.suspects] = True
    if not len(involved := np.flatnonzero(is_involved)):
        return involved, []

    forest, entries_per_row = Forest(rows), join.vectors.entry_starts[-1] / rows
    forest.link(pairing.links)
    entries = np.clip(len(involved) * entries_per_row / _ENOUGH_PARTITIONS, FEWEST_ENTRIES, MOST_ENTRIES)
    partition_of = np.zeros(rows, np.int32)
    partition_of[involved] = deal_components(
        forest.roots(involved), int(entries / entries_per_row) + 1, listed is not None
    )
    count = int(partition_of.max()) + 1
    shares = zip(_places_by(partition_of[involved], count), _places_by(partition_of[pairs["b"]], count), strict=True)
    return involved, [
        Components(own := involved[places], is_suspect[own], originals[own], places, pairs[own_pairs])
        for places, own_pairs in shares
    ]


def _places_by(partitions: Array, count: int) -> list[Array]:
    """Gives, for each partition, the ascending places that have its number."""
    order = np.argsort(partitions.astype(np.min_scalar_type(count)), kind="stable")  # small integers sort by radix
    return np.split(order, np.bincount(partitions, minlength=count).cumsum()[:-1])


def _merged(lists: list[Array]) -> tuple[Array, Array]:
    """Merges lists of pairs that come best first. Also gives each pair's place in their concatenation."""
    pairs = np.concatenate(lists)
    order = ranking(pairs) if len(lists) > 1 else np.arange(len(pairs))
    return pairs.take(order), order


@task
def _joined_details(tables: list[Deferred[pa.Table]], team: Team) -> pa.Table:
    return pa.concat_tables([pa.table(no_details()), *(table.get() for table in tables)]).combine_chunks()
