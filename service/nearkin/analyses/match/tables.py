"""Makes the tables of a `match` job, in partitions."""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nearkin.analyses.base import Context, lists
from nearkin.analyses.sides import Keys
from nearkin.documents.partitions import ResultPartition, ResultRows, result_slices
from nearkin.engine.arrays import Array, offsets_of
from nearkin.engine.matching.decisions import Matches
from nearkin.engine.stages import Broadcast, Deferred, Stages, task
from nearkin.engine.team import Team
from nearkin.schema.tables import EVIDENCE, MERGED_DOCUMENTS

_NONE = -1
_EVIDENCE_DECIMALS, _PROBABILITY_DECIMALS = 2, 12


class Decisions(NamedTuple):
    """Has a value for each of the job's own records."""

    partner: Array  # the reference's row that it matches, or _NONE; in one list, the first row of its entity
    probability: Array  # of its likeliest accepted pair
    is_matched: Array
    is_kept: Array


class _Pairs(NamedTuple):
    a: Array  # rows of the job's own side
    b: Array  # rows of the side that was searched
    probability: Array
    evidence: Array


def decisions_of(found: Matches, reference_rows: int, rows: int) -> Decisions:
    ends = [found.a - reference_rows] if reference_rows else [found.a, found.b]
    probability, is_matched = np.zeros(rows), np.zeros(rows, np.bool_)
    for own in ends:
        np.maximum.at(probability, own[found.is_accepted], found.probability[found.is_accepted].astype(np.float64))
        is_matched[own[found.is_accepted]] = True
    if not reference_rows:
        return Decisions(found.entities, probability, is_matched, found.entities == np.arange(rows))
    # A record's pairs come by falling probability, so its first is its best.
    matched, firsts = np.unique(ends[0][found.is_accepted], return_index=True)
    partner = np.full(rows, _NONE, np.int32)
    partner[matched] = found.b[found.is_accepted][firsts]
    return Decisions(partner, probability, is_matched, ~is_matched)


def row_tables(context: Context, decisions: Decisions, stages: Stages) -> tuple[ResultRows, ResultRows]:
    """Gives the main table, and `kept`."""
    own = context.own
    shares = [Decisions(*(column[start:stop] for column in decisions)) for start, stop in pairwise(own.starts)]
    if context.reference:
        made = stages.map(
            partial(_matched_rows, context.reference.keys), [*zip(own.partition_keys, shares, strict=True)]
        )
    else:
        later = np.flatnonzero(~decisions.is_kept)
        later = later[np.argsort(decisions.partner[later], kind="stable")]
        by_partition = np.split(later, decisions.partner[later].searchsorted(own.starts[1:-1]))
        members = [(rows, decisions.partner[rows]) for rows in by_partition]
        made = stages.map(partial(_entity_rows, own.keys), [*zip(own.partition_keys, shares, members, strict=True)])
    rows, kept = zip(*made, strict=True)
    return rows, kept


def pair_tables(context: Context, found: Matches, names: list[str], stages: Stages) -> dict[str, ResultRows]:
    """Gives `pairs`, the likeliest first, and `review`. `names` are those of the compared fields."""
    every = _Pairs(found.a - len(context.reference or ()), found.b, found.probability, found.evidence)
    accepted = np.flatnonzero(found.is_accepted)
    accepted = accepted[np.argsort(-found.probability[accepted], kind="stable")]
    shares = [*(accepted[some] for some in result_slices(len(accepted))), found.review]
    partitions = [_Pairs(*(column[places] for column in every)) for places in shares]
    *pairs, review = stages.map(partial(_pair_rows, context.own.keys, context.searched.keys, names), partitions)
    return {"pairs": pairs, "review": [review]}


@task
def _matched_rows(
    reference: Broadcast[Keys], partition: tuple[Deferred[Keys], Decisions], team: Team
) -> tuple[ResultPartition, ResultPartition]:
    keys, decided, theirs = partition[0].get(), partition[1], reference.get()
    rows = keys.row_table(match=theirs.ids_at(decided.partner, decided.is_kept), probability=_probabilities(decided))
    rows = rows.append_column("b_document", pa.array(theirs.sequences[decided.partner], mask=decided.is_kept))
    return ResultPartition(rows), ResultPartition(keys.row_table().filter(decided.is_kept))


@task
def _entity_rows(
    every: Broadcast[Keys], partition: tuple[Deferred[Keys], Decisions, tuple[Array, Array]], team: Team
) -> tuple[ResultPartition, ResultPartition]:
    """The partition comes with the later records of the entities that begin in it, and the entity of each."""
    keys, decided, (later, entities) = partition[0].get(), partition[1], partition[2]
    rows = keys.result(entity=every.get().ids_at(decided.partner), probability=_probabilities(decided))
    firsts = decided.partner[decided.is_kept]
    sizes = np.bincount(firsts.searchsorted(entities), minlength=len(firsts))
    merged = lists(offsets_of(sizes), pa.array(every.get().sequences[later]))
    return rows, ResultPartition(keys.row_table().filter(decided.is_kept).append_column(MERGED_DOCUMENTS, merged))


def _probabilities(decided: Decisions) -> pa.Array:
    return pa.array(decided.probability.round(_PROBABILITY_DECIMALS), mask=~decided.is_matched)


@task
def _pair_rows(
    own: Broadcast[Keys], searched: Broadcast[Keys], names: list[str], pairs: _Pairs, team: Team
) -> ResultPartition:
    a_keys, b_keys = own.get(), searched.get()
    weights = pairs.evidence.T.astype(np.float64, order="C").round(_EVIDENCE_DECIMALS) + 0.0  # so that none is -0
    columns = {
        "a": a_keys.ids_at(pairs.a),
        "b": b_keys.ids_at(pairs.b),
        "probability": pairs.probability.astype(np.float64).round(_PROBABILITY_DECIMALS),
        EVIDENCE: pa.StructArray.from_arrays(list(weights), names),
        "a_document": a_keys.sequences[pairs.a],
        "b_document": b_keys.sequences[pairs.b],
    }
    return ResultPartition(pa.table(columns))
