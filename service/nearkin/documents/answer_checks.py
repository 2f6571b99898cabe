"""Refuses answers that cannot all be obeyed. As everywhere, the ids 7 and "7" name the same record."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.documents.fingerprints import as_binary, fingerprints_of
from nearkin.documents.intake import Intake, KeptIntake
from nearkin.engine.arrays import Array
from nearkin.formats.json_text import TEXT
from nearkin.schema.answers import Answer, bad_answers
from nearkin.schema.errors import shown
from nearkin.schema.matching import MatchJob

_LONGEST_CHAIN = 8


def require_consistent(job: MatchJob) -> None:
    """Needs no record, and so comes before any is read."""
    answers, verdicts = job.answers or [], dict[tuple[str, ...], bool]()
    for answer in answers:
        pair = (str(answer.a), str(answer.b))
        if not job.against and pair[0] == pair[1]:
            raise bad_answers(f"{shown(answer.a)} is paired with itself. Take that answer out.")
        if verdicts.setdefault(pair if job.against else tuple(sorted(pair)), answer.match) != answer.match:
            raise bad_answers(
                f"{both_ids(answer)} are answered as a match, and also as none. Keep one of these answers."
            )
    if answers and not job.against:
        _require_no_broken_chain(answers)
    elif job.one_to_one is True:
        _require_one_to_one(answers)


def answered_ids(job: MatchJob) -> pa.Array:
    """Gives each answer's `a` and then its `b`, as `Documents.id_keys` has them."""
    return pa.array([str(id) for answer in job.answers or [] for id in (answer.a, answer.b)], TEXT)


def require_uploaded(job: MatchJob, own: Intake | KeptIntake | None, other: Intake | KeptIntake | None) -> None:
    """Looks for the answers' ids in the sides that came with the job. The job itself looks in a stored side."""
    is_known = np.ones((len(job.answers or []), 2), np.bool_)
    wanted = fingerprints_of(answered_ids(job)).reshape(-1, 2)
    for end, intake in enumerate((own, other if job.against else own)):
        if intake is not None:
            is_known[:, end] = pc.is_in(as_binary(wanted[:, end]), as_binary(intake.fingerprints))
    require_known(job, is_known)


def require_known(job: MatchJob, is_known: Array) -> None:
    """`is_known` has the shape (answers, 2)."""
    if not len(unknown := np.argwhere(~is_known)):
        return
    answer, end = (job.answers or [])[unknown[0, 0]], "ab"[unknown[0, 1]]
    where = "in `against`" if job.against and end == "b" else "of the job" + " that passes `filter`" * bool(job.filter)
    others = f" In all, {len(unknown):,} ids are unknown." * (len(unknown) > 1)
    sides = " `a` is the job's record, and `b` the other side's." * bool(job.against)
    raise bad_answers(
        f"No record {where} has the id {shown(getattr(answer, end))}, which an answer has as `{end}`.{others}{sides} "
        "Give the ids as the table `review` has them, for the same records and the same `id_field`."
    )


def both_ids(answer: Answer) -> str:
    return f"{shown(answer.a)} and {shown(answer.b)}"


def _require_no_broken_chain(answers: list[Answer]) -> None:
    """A match of a match is a match, since they are one entity."""
    from scipy.sparse import coo_array, csgraph

    given = [id for answer in answers for id in (answer.a, answer.b)]
    _, firsts, numbers = np.unique(np.array(list(map(str, given)), object), return_index=True, return_inverse=True)
    (a, b), is_match = numbers.reshape(-1, 2).T, np.array([answer.match for answer in answers])
    links = coo_array((np.ones(is_match.sum()), (a[is_match], b[is_match])), (len(firsts), len(firsts))).tocsr()
    entities = csgraph.connected_components(links, directed=False)[1]
    if not len(broken := np.flatnonzero(~is_match & (entities[a] == entities[b]))):
        return
    chain, last = [a[broken[0]]], b[broken[0]]
    towards_last = csgraph.breadth_first_order(links, last, directed=False)[1]
    while chain[-1] != last:
        chain.append(towards_last[chain[-1]])
    names = [shown(given[firsts[number]]) for number in chain]
    names = names if len(names) <= _LONGEST_CHAIN else [*names[: _LONGEST_CHAIN - 1], "…", names[-1]]
    detail = f"{both_ids(answers[broken[0]])} are answered as no match, but other answers join them"
    raise bad_answers(f"{detail}: {' = '.join(names)}. Change one of these answers.")


def _require_one_to_one(answers: list[Answer]) -> None:
    partners: dict[tuple[str, str], str | int] = {}
    for answer in (answer for answer in answers if answer.match):
        for id, partner, where in ((answer.a, answer.b, ""), (answer.b, answer.a, " in `against`")):
            if str(first := partners.setdefault((where, str(id)), partner)) != str(partner):
                detail = f"{shown(id)}{where} is answered as a match of both {shown(first)} and {shown(partner)}"
                raise bad_answers(f"{detail}, which `one_to_one` forbids. Change one, or give `one_to_one=false`.")
