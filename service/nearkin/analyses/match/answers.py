"""Finds the records that the user's answers name, and refuses answers that cannot all be obeyed."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order, connected_components

from nearkin.analyses.base import Context
from nearkin.analyses.sides import Loaded, Side
from nearkin.engine.arrays import Array
from nearkin.engine.matching.lists import Answers
from nearkin.engine.stages import task
from nearkin.engine.team import Team
from nearkin.formats.json_text import TEXT
from nearkin.schema.errors import Code, Problem, shown
from nearkin.schema.matching import MatchJob

_UNKNOWN = -1
_LONGEST_CHAIN = 8
Namer = Callable[[int], str]
"""Gives the id of a row that an answer names, as a message shows it."""


def resolve_answers(context: Context, job: MatchJob, groups: Array | None) -> Answers:
    """Gives each answered pair once, in the order of the rows. `groups` are those of `within`."""
    if not job.answers:
        return Answers()
    a_ids, b_ids = [answer.a for answer in job.answers], [answer.b for answer in job.answers]
    if context.reference:
        a, b = _rows_of(context.own, a_ids), _rows_of(context.reference, b_ids)
    else:
        a, b = np.split(_rows_of(context.own, a_ids + b_ids), 2)
    own = "the job's records" + " that pass `filter`" * bool(job.filter)
    _require_known(a, a_ids, "a", own)
    _require_known(b, b_ids, "b", "the records of `against`" if context.reference else own)
    a = a + len(context.reference or ())
    ids = dict(zip([*a.tolist(), *b.tolist()], a_ids + b_ids, strict=True))

    def name(row: int) -> str:
        return shown(ids[int(row)])

    if not context.reference:
        a, b = np.minimum(a, b), np.maximum(a, b)
    if (a == b).any():
        raise _refusal(f"{name(a[(a == b).argmax()])} is paired with itself. Take that answer out.")
    answers = _distinct(Answers(a, b, np.array([answer.match for answer in job.answers])), name)
    if groups is not None:
        _require_one_group(answers, groups, name)
    if not context.reference:
        _require_no_broken_chain(answers, len(context.own), name)
    elif job.one_to_one is True:
        _require_one_to_one(answers, name)
    return answers


def _rows_of(side: Side, ids: list[str | int]) -> Array:
    """Gives each id's row, or _UNKNOWN. 7 and "7" name the same record."""
    wanted = pa.array(list(map(str, ids)), TEXT).dictionary_encode()
    rows = np.full(len(wanted.dictionary), _UNKNOWN, np.int32)
    for start, (own, places) in zip(side.starts, side.map(partial(_named, wanted.dictionary)), strict=False):
        rows[places] = start + own
    found: Array = rows[wanted.indices.to_numpy()]
    return found


@task
def _named(wanted: pa.Array, loaded: Loaded, team: Team) -> tuple[Array, Array]:
    """Gives the rows whose ids are wanted, and the places of those ids."""
    places = pc.index_in(loaded.documents.id_keys(), wanted)
    return np.flatnonzero(places.is_valid()), places.drop_null().to_numpy()


def _require_known(rows: Array, ids: list[str | int], end: str, among: str) -> None:
    if len(unknown := np.flatnonzero(rows == _UNKNOWN)):
        others = f", and {len(unknown) - 1:,} more are unknown" * (len(unknown) > 1)
        detail = f"None of {among} has the id {shown(ids[unknown[0]])}, which an answer has as `{end}`{others}."
        raise _refusal(f"{detail} Use the ids as the table `review` gives them, with the same records and `id_field`.")


def _distinct(answers: Answers, name: Namer) -> Answers:
    a, b, is_match = np.unique(np.array(answers, np.int32), axis=1)
    if len(twice := np.flatnonzero((a[1:] == a[:-1]) & (b[1:] == b[:-1]))):
        pair = f"{name(a[twice[0]])} and {name(b[twice[0]])}"
        raise _refusal(f"The pair of {pair} is answered both as a match and as none. Keep one of these answers.")
    return Answers(np.ascontiguousarray(a), np.ascontiguousarray(b), is_match.astype(np.bool_))


def _require_one_group(answers: Answers, groups: Array, name: Namer) -> None:
    if len(apart := np.flatnonzero(answers.is_match & (groups[answers.a] != groups[answers.b]))):
        pair = f"{name(answers.a[apart[0]])} and {name(answers.b[apart[0]])}"
        raise _refusal(f"{pair} are answered as a match, but `within` keeps them apart. Change one or the other.")


def _require_no_broken_chain(answers: Answers, rows: int, name: Namer) -> None:
    a, b, is_match = answers
    links = coo_array((np.ones(is_match.sum()), (a[is_match], b[is_match])), (rows, rows)).tocsr()
    entities = connected_components(links, directed=False)[1]
    if not len(broken := np.flatnonzero(~is_match & (entities[a] == entities[b]))):
        return
    chain, last = [a[broken[0]]], b[broken[0]]
    towards_last = breadth_first_order(links, last, directed=False)[1]
    while chain[-1] != last:
        chain.append(towards_last[chain[-1]])
    names = list(map(name, chain))
    shortened = names if len(names) <= _LONGEST_CHAIN else [*names[: _LONGEST_CHAIN - 1], "…", names[-1]]
    detail = f"{names[0]} and {names[-1]} are answered as no match, but other answers join them"
    raise _refusal(f"{detail}: {' = '.join(shortened)}. Change one of these answers.")


def _require_one_to_one(answers: Answers, name: Namer) -> None:
    a, b = answers.a[answers.is_match], answers.b[answers.is_match]
    for own, other, where in ((a, b, ""), (b, a, " in `against`")):
        rows, counts = np.unique(own, return_counts=True)
        if len(repeated := rows[counts > 1]):
            first, second = map(name, other[own == repeated[0]][:2])
            detail = f"{name(repeated[0])}{where} is answered as a match of both {first} and {second}"
            raise _refusal(f"{detail}, which `one_to_one` forbids. Change an answer, or give `one_to_one=false`.")


def _refusal(detail: str) -> Problem:
    return Problem(Code.INVALID_PARAMETER, f"`answers`: {detail}")
