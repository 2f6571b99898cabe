"""Finds the rows of the records that the user's answers name."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.analyses.base import Context
from nearkin.analyses.sides import Loaded, Side
from nearkin.documents.answer_checks import answered_ids, both_ids, require_known
from nearkin.engine.arrays import Array
from nearkin.engine.matching.lists import Answers
from nearkin.engine.stages import task
from nearkin.engine.team import Team
from nearkin.schema.answers import bad_answers
from nearkin.schema.matching import MatchJob


def resolve_answers(context: Context, job: MatchJob, groups: Array | None) -> Answers:
    """Gives each answered pair once, in the order of the rows. `groups` are those of `within`."""
    if not job.answers:
        return Answers()
    ids, is_match = answered_ids(job), np.array([answer.match for answer in job.answers])
    ends = [_rows_named(context.own, ids[::2], "a"), _rows_named(context.searched, ids[1::2], "b")]
    require_known(job, np.stack([np.isin(np.arange(len(is_match)), end["answer"]) for end in ends], axis=1))
    pairs = ends[0].join(ends[1], "answer").sort_by([(name, "ascending") for name in ("answer", "a", "b")])
    answer, a, b = (pairs[name].to_numpy() for name in ("answer", "a", "b"))
    a, b = (a + len(context.reference), b) if context.reference else (np.minimum(a, b), np.maximum(a, b))
    is_match = is_match[answer]
    is_apart = np.zeros(len(a), np.bool_) if groups is None else groups[a] != groups[b]
    if len(apart := np.flatnonzero(is_match & is_apart)):
        detail = f"{both_ids(job.answers[answer[apart[0]]])} are answered as a match, but `within` keeps them apart."
        raise bad_answers(f"{detail} Change the answer, or leave `within` out.")
    # A row that was pasted twice has one id. A no holds for all its copies, and a yes for the first.
    is_meant = ~is_match | (np.diff(answer, prepend=-1) > 0)
    # A no across groups holds already. As a candidate, it would lead the engine to other pairs across them.
    is_meant &= ~is_apart
    a, b, is_match = np.unique(np.array([a, b, is_match], np.int32)[:, is_meant], axis=1).copy()
    return Answers(a, b, is_match.astype(np.bool_))


def _rows_named(side: Side, ids: pa.Array, column: str) -> pa.Table:
    """Takes an id for each answer. Gives the rows that have them, each with the number of its `answer`."""
    wanted = ids.dictionary_encode()
    parts, places = zip(*side.map(partial(_named, wanted.dictionary)), strict=True)
    rows = np.concatenate([start + own for start, own in zip(side.starts, parts, strict=False)])
    found = pa.table({column: rows, "id": np.concatenate(places)})
    answers = pa.table({"answer": np.arange(len(ids)), "id": wanted.indices})
    return answers.join(found, "id", join_type="inner").drop_columns("id")


@task
def _named(wanted: pa.Array, loaded: Loaded, team: Team) -> tuple[Array, Array]:
    """Gives the rows whose ids are wanted, and the places of those ids."""
    places = pc.index_in(loaded.documents.id_keys(), wanted)
    return np.flatnonzero(places.is_valid()), places.drop_null().to_numpy()
