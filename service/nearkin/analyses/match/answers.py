"""Finds the rows of the records that the user's answers name."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.analyses.base import Context
from nearkin.analyses.sides import Loaded, Side
from nearkin.documents.answer_checks import answered_ids, both, require_known
from nearkin.engine.arrays import Array
from nearkin.engine.matching.lists import Answers
from nearkin.engine.stages import task
from nearkin.engine.team import Team
from nearkin.schema.answers import bad_answers
from nearkin.schema.matching import MatchJob

_UNKNOWN = -1


def resolve_answers(context: Context, job: MatchJob, groups: Array | None) -> Answers:
    """Gives each answered pair once, in the order of the rows. `groups` are those of `within`."""
    if not job.answers:
        return Answers()
    ids = answered_ids(job)
    if context.reference:
        pairs = np.stack([_rows_of(context.own, ids[::2]), _rows_of(context.reference, ids[1::2])], axis=1)
    else:
        pairs = _rows_of(context.own, ids).reshape(-1, 2)
    require_known(job, pairs != _UNKNOWN)
    a, b = (np.add(pairs, [len(context.reference), 0]) if context.reference else np.sort(pairs)).T
    is_match = np.array([answer.match for answer in job.answers])
    if groups is not None and len(apart := np.flatnonzero(is_match & (groups[a] != groups[b]))):
        detail = f"{both(job.answers[apart[0]])} are answered as a match, but `within` keeps them apart."
        raise bad_answers(f"{detail} Change the answer, or leave `within` out.")
    a, b, is_match = np.unique(np.array([a, b, is_match], np.int32), axis=1).copy()
    return Answers(a, b, is_match.astype(np.bool_))


def _rows_of(side: Side, ids: pa.Array) -> Array:
    """Gives each id's row, or _UNKNOWN."""
    wanted = ids.dictionary_encode()
    rows = np.full(len(wanted.dictionary), _UNKNOWN)
    for start, (own, places) in zip(side.starts, side.map(partial(_named, wanted.dictionary)), strict=False):
        rows[places] = start + own
    found: Array = rows[wanted.indices.to_numpy()]
    return found


@task
def _named(wanted: pa.Array, loaded: Loaded, team: Team) -> tuple[Array, Array]:
    """Gives the rows whose ids are wanted, and the places of those ids."""
    places = pc.index_in(loaded.documents.id_keys(), wanted)
    return np.flatnonzero(places.is_valid()), places.drop_null().to_numpy()
