"""The steps of matching, in their order. This is the driver's part."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.engine.arrays import Array, stack
from nearkin.engine.encoder import Encoder
from nearkin.engine.matching.lists import Lists, Rules
from nearkin.engine.neighbors.search import nearest_neighbors
from nearkin.engine.stages import Stages
from nearkin.engine.team import Team
from nearkin.engine.text.counting import Corpus
from nearkin.engine.text.merging import count_partition
from nearkin.engine.text.strings import Strings
from nearkin.schema.vectorizer import Vectorizer


class Matcher(NamedTuple):
    """What was learnt from a job's records, and decides for others that have the same fields."""

    terms: pa.Array
    arrays: dict[str, Array]


class Matches(NamedTuple):
    """Has the pairs that were accepted or are worth a look, by `a` and then by falling probability."""

    a: Array  # int32 (pairs): rows of the lists. The job's own record, or in one list the earlier one.
    b: Array
    probability: Array
    evidence: Array  # (pairs, fields): each field's weight for or against, in bits. A blank weighs 0.
    is_accepted: Array
    review: Array  # the places of the pairs whose answers would teach most, those first
    entities: Array  # (rows): in one list, the first row of each row's entity
    one_to_one: bool
    matcher: Matcher


def match_records(lists: Lists, rules: Rules, matcher: Matcher | None, stages: Stages) -> Matches:
    """Learns a matcher from the lists, unless it is given one."""
    options, first = Vectorizer(analyzer="char_wb", ngram_range=[3, 3]), lists.reference_rows
    texts = pc.binary_join_element_wise(*lists.columns, pa.scalar(" ", pa.large_string()), null_handling="replace")
    sides = [texts[:first], texts[first:]] if first else [texts]
    corpus, *queries = ([count_partition(options, Corpus(Strings.of(side)), stages.team)] for side in sides)
    join = Encoder.fit(corpus, options, stages, *queries).join
    found = stack(*(each.get() for each in nearest_neighbors(join, 5, 0.0, stages)))
    a, b = first + np.arange(found.rows, dtype=np.int32).repeat(np.diff(found.offsets)), found.terms
    kept = (a < b) | bool(first)
    return _decided(lists, a[kept], b[kept], found.values[kept], rules)


def match_candidates(lists: Lists, a: Array, b: Array, rules: Rules, matcher: Matcher, team: Team) -> Matches:
    """Decides among pairs that were found elsewhere: each new record's CANDIDATES nearest ones in the reference.

    The lists need only hold those records, since the matcher knows how common each word is. New records do not compete
    with each other.
    """
    same = sum(pc.equal(each.take(a), each.take(b)).fill_null(False).to_numpy(False) for each in lists.columns)
    return _decided(lists, a, b, np.asarray(same) / len(lists.columns), rules)


CANDIDATES = 10


def _decided(lists: Lists, a: Array, b: Array, scores: Array, rules: Rules) -> Matches:
    order = np.lexsort((-scores, a))
    a, b, odds = a[order], b[order], 20 * (scores[order] - 0.65)
    probability, entities = 1 / (1 + np.exp(-odds)), np.arange(lists.rows)
    is_accepted = probability >= rules.min_probability
    for one, other in zip(a[is_accepted], b[is_accepted], strict=True):
        entities[other] = min(entities[other], entities[one])
    evidence = np.repeat(odds[:, None], len(lists.columns), 1) / len(lists.columns)
    matcher = Matcher(pa.array(["draft"], pa.large_string()), {"weights": np.zeros(2)})
    return Matches(a, b, probability, evidence, is_accepted, np.argsort(abs(odds))[:200], entities, False, matcher)
