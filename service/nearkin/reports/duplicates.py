"""The report of a duplicates job: groups side by side, with the words that differ marked."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.documents.results import Results
from nearkin.engine.arrays import Array
from nearkin.reports import charts
from nearkin.reports.page import counted, render_page
from nearkin.reports.passages import Passage, Text, differences, passage, texts_in

LARGEST_GROUPS, WEAKEST_MATCHES, CONFLICTS = 30, 10, 20
REASONS = {
    "number": "another number",
    "negation": "a negation",
    "order": "another order",
    "content": "other content",
}
_COPIES_OF_EACH = 3
_WORDS = 90


class Copy(NamedTuple):
    passage: Passage
    score: float
    is_identical: bool


class Group(NamedTuple):
    kept: Passage
    copies: list[Copy]
    size: int


class Conflict(NamedTuple):
    a: Passage
    b: Passage
    score: float
    reason: str
    a_text: str
    b_text: str


def render(results: Results) -> str:
    summary, groups, rows = results.summary, results.table("groups"), results.table("rows")
    copies = rows.filter(pc.is_valid(rows["score"])).combine_chunks()
    owners = pc.index_in(_storage(copies["duplicate_of"]), _storage(groups["kept"])).to_numpy(zero_copy_only=False)
    scores, identical = copies["score"].to_numpy(), copies["identical"].to_numpy()
    least_alike_first = np.lexsort((identical, scores))
    owners_in_order = owners[least_alike_first]

    shown = [
        (number, least_alike_first[owners_in_order == number][:_COPIES_OF_EACH])
        for number in range(min(len(groups), LARGEST_GROUPS))
    ]
    doubtful = least_alike_first[(owners_in_order >= LARGEST_GROUPS) & ~identical[least_alike_first]]
    shown += [(int(owners[place]), np.array([place])) for place in doubtful[:WEAKEST_MATCHES]]
    compared = _compared(results, groups, copies, shown)

    figures = {
        "documents": summary["documents"],
        "duplicates": summary["duplicates"],
        "of them identical": int(identical.sum()),
        "groups": summary["groups"],
        "kept": summary["kept"],
        "close, but different": summary.get("conflicts") or None,
        "without words": summary["empty"] or None,
    }
    edges, counts = np.array(summary["histogram"]["edges"]), summary["histogram"]["counts"]
    best_scores = np.repeat((edges[:-1] + edges[1:]) / 2, counts)
    return render_page(
        results,
        "duplicates.html",
        _title(summary["duplicates"], summary["documents"]),
        figures,
        largest=compared[:LARGEST_GROUPS],
        weakest=compared[LARGEST_GROUPS:],
        conflicts=_conflicts(results) if summary.get("conflicts") else [],
        histogram=charts.histogram(best_scores, "score of the closest document", bins=edges),
    )


def _title(duplicates: int, documents: int) -> str:
    return f"{counted(duplicates, 'duplicate') if duplicates else 'No duplicates'} in {counted(documents, 'document')}"


def _storage(ids: pa.ChunkedArray) -> pa.Array:
    return ids.combine_chunks().storage


def _other_texts(results: Results, sequences: Array) -> list[Text]:
    """Reads the documents that the job's were compared with."""
    if results.against:
        return texts_in(results.against.fetch(sequences), results.against_fields)
    return texts_in(results.documents.fetch(sequences), results.job.text_fields)


def _conflicts(results: Results) -> list[Conflict]:
    """Takes the closest of each reason in turn, so that one large form does not hide the other kinds."""
    table = results.table("conflicts")
    by_reason = [np.flatnonzero(pc.equal(table["reason"], reason).to_numpy())[:CONFLICTS] for reason in REASONS]
    in_turn = sorted((rank, row) for rows in by_reason for rank, row in enumerate(rows.tolist()))
    shown = table.take(sorted(row for _, row in in_turn[:CONFLICTS]))
    ours = texts_in(results.documents.fetch(shown["a_document"].to_numpy()), results.job.text_fields)
    theirs = _other_texts(results, shown["b_document"].to_numpy())
    conflicts = []
    for a, b, row in zip(ours, theirs, shown.select(["score", "reason", "a_text", "b_text"]).to_pylist(), strict=True):
        a_marks, b_marks = differences(a, b)
        row["reason"] = REASONS[row["reason"]]
        conflicts.append(Conflict(passage(a, a_marks, _WORDS), passage(b, b_marks, _WORDS), **row))
    return conflicts


def _compared(results: Results, groups: pa.Table, copies: pa.Table, shown: list[tuple[int, Array]]) -> list[Group]:
    """`shown` has rows of `groups`, each with some rows of `copies`."""
    if not shown:
        return []
    heads = groups.take([number for number, _ in shown])
    kept_texts = _other_texts(results, heads["b_document" if results.against else "document"].to_numpy())
    rows = copies.take(np.concatenate([places for _, places in shown]))
    texts = texts_in(results.documents.fetch(rows["document"].to_numpy()), results.job.text_fields)
    members = zip(texts, rows["score"].to_pylist(), rows["identical"].to_pylist(), strict=True)

    compared = []
    for kept, size, (_, places) in zip(kept_texts, heads["size"].to_pylist(), shown, strict=True):
        kept_marks, own = np.zeros(len(kept.words), np.bool_), []
        for text, score, is_identical in (next(members) for _ in places):
            missing, added = differences(kept, text)
            kept_marks |= np.array(missing, np.bool_)
            own.append(Copy(passage(text, added, _WORDS), score, is_identical))
        compared.append(Group(passage(kept, kept_marks.tolist(), _WORDS), own, size))
    return compared
