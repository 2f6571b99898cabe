"""The report of a match job: what was compared, records side by side with the evidence, and what stayed unmatched."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.documents.results import Results, Shelf
from nearkin.engine.arrays import Array
from nearkin.engine.matching.pairs import is_among
from nearkin.reports.match_cards import entity_cards, pair_cards, record_lines
from nearkin.reports.page import counted, render_page
from nearkin.reports.passages import evenly
from nearkin.schema.matching import MatchJob
from nearkin.schema.tables import EVIDENCE, MERGED_DOCUMENTS

EXAMPLES, CLOSEST_CALLS, LARGEST_ENTITIES, OTHER_ENTITIES, UNMATCHED = 8, 10, 4, 6, 10
_CONSIDERED = 200
_ENDS = ("a_document", "b_document")


class Accepted(NamedTuple):
    """What the page needs of the table `pairs`, which may be too large to hold."""

    a: Array  # (pairs): sequences
    b: Array
    weights: Array  # (fields): the sum of the evidence, for or against
    shown: pa.Table  # some examples, and then the least likely pairs


class Bar(NamedTuple):
    start: float
    end: float
    pairs: int


def render(results: Results) -> str:
    summary, review, kept = results.summary, results.table("review"), results.table("kept")
    surer = summary["matches"] - min(summary["matches"], np.clip(summary["matches"] // 4, CLOSEST_CALLS, _CONSIDERED))
    examples = evenly(surer, EXAMPLES)
    accepted = _read_pairs(results, np.append(examples, np.arange(surer, summary["matches"])))
    least_sure = accepted.shown[len(examples) :]
    barely = _varied(least_sure.take(np.arange(len(least_sure))[::-1]), results)
    rejected = review.filter(~_are_matched(review, accepted, None if results.against else kept))
    assert isinstance(results.job, MatchJob)
    distances = abs(rejected["probability"].to_numpy() - results.job.min_probability)
    missed = _varied(rejected.take(np.argsort(distances, kind="stable")), results)
    cards = pair_cards(results, pa.concat_tables([accepted.shown[: len(examples)], barely, missed]))
    weights = accepted.weights + _weights(rejected)
    title, figures, context = _two_lists(results, kept, accepted) if results.against else _one_list(results, kept)
    return render_page(
        results,
        "match.html",
        title,
        figures | {"pairs to review": summary["review"] or None},
        shares=sorted(zip(summary["fields"], weights / (weights.sum() or 1), strict=True), key=lambda each: -each[1]),
        bars=_bars(summary["histogram"]),
        examples=cards[: len(examples)],
        barely=cards[len(examples) : len(examples) + len(barely)],
        missed=cards[len(examples) + len(barely) :],
        **context,
    )


def _two_lists(results: Results, kept: pa.Table, accepted: Accepted) -> tuple[str, dict[str, Any], dict[str, Any]]:
    summary = results.summary
    assert results.against
    ours = results.documents.fetch(kept["document"].to_numpy()[:UNMATCHED])
    theirs = results.against.fetch(_unmatched(results.against, accepted.b, summary["against_unmatched"]))
    found = f"Matches for {summary['matched']:,} of" if summary["matched"] else "No matches for"
    figures = {
        "matched": summary["matched"],
        "only in your list": summary["unmatched"],
        "only in the other list": summary["against_unmatched"],
    }
    alone = record_lines(results, ours), record_lines(results, theirs, is_reference=True)
    return f"{found} {counted(summary['documents'], 'record')}", figures, {"alone": alone, "entities": []}


def _one_list(results: Results, kept: pa.Table) -> tuple[str, dict[str, Any], dict[str, Any]]:
    summary, later = results.summary, pc.list_value_length(kept[MERGED_DOCUMENTS]).to_numpy()
    largest_first = np.argsort(-later, kind="stable")[: np.count_nonzero(later)]
    others = largest_first[LARGEST_ENTITIES:]
    shown = np.append(largest_first[:LARGEST_ENTITIES], others[evenly(len(others), OTHER_ENTITIES)])
    single = results.documents.fetch(kept["document"].to_numpy()[later == 0][:UNMATCHED])
    duplicates = summary["documents"] - summary["entities"]
    figures = {
        "records left after merging": summary["entities"],
        "merged from several": len(largest_first),
        "with no match": summary["entities"] - len(largest_first),
    }
    title = f"{counted(duplicates, 'duplicate') if duplicates else 'No duplicates'} in "
    context = {"alone": [record_lines(results, single)], "entities": entity_cards(results, kept.take(shown))}
    return title + counted(summary["documents"], "record"), figures, context


def _read_pairs(results: Results, wanted: Array) -> Accepted:
    ends, weights, shown, start = [], [], [], 0
    for batch in results.rows("pairs").batches():
        ends.append(np.stack([batch[end].to_numpy() for end in _ENDS]))
        weights.append(_weights(batch))
        shown.append(batch.take(wanted[(wanted >= start) & (wanted < start + len(batch))] - start))
        start += len(batch)
    a, b = np.hstack(ends)
    return Accepted(a, b, np.sum(weights, axis=0), pa.Table.from_batches(shown))


def _varied(pairs: pa.Table, results: Results) -> pa.Table:
    """Takes the first pairs, but passes over those that repeat a record, or one doubtful record would fill them all."""
    seen, repeats = set[int](), []
    for a, b in zip(*(pairs[end].to_pylist() for end in _ENDS), strict=True):
        ends = {a, ~b if results.against else b}
        repeats.append(bool(seen & ends))
        seen |= ends
    return pairs.take(np.sort(np.argsort(repeats, kind="stable")[:CLOSEST_CALLS]))


def _weights(pairs: pa.Table | pa.RecordBatch) -> Array:
    return np.array([pc.sum(pc.abs(field), min_count=0).as_py() for field in pairs[EVIDENCE].flatten()])


def _are_matched(pairs: pa.Table, accepted: Accepted, entities: pa.Table | None) -> Array:
    """In one list, two records are also matched if others join them."""
    a, b = (pairs[end].to_numpy() for end in _ENDS)
    if entities is not None:
        same: Array = _entities_of(a, entities) == _entities_of(b, entities)
        return same
    is_near = np.isin(accepted.a, a)
    known = set(zip(accepted.a[is_near].tolist(), accepted.b[is_near].tolist(), strict=True))
    return np.array([pair in known for pair in zip(a.tolist(), b.tolist(), strict=True)], np.bool_)


def _entities_of(sequences: Array, kept: pa.Table) -> Array:
    """Gives the sequence of the first record in each one's entity."""
    later = kept[MERGED_DOCUMENTS].combine_chunks()
    firsts = kept["document"].take(later.value_parent_indices())
    found: Array = pc.coalesce(firsts.take(pc.index_in(sequences, later.flatten())), sequences).to_numpy()
    return found


def _unmatched(side: Shelf, matched: Array, count: int) -> Array:
    """Finds the first few of the `count` sequences that are not `matched`, and reads no further."""
    found, ordered, pieces = np.zeros(0, np.int64), np.sort(matched), iter(side.pieces())
    while len(found) < min(count, UNMATCHED):
        sequences = next(pieces)["sequence"].to_numpy()
        found = np.append(found, sequences[~is_among(sequences, ordered)])
    return found[:UNMATCHED]


def _bars(histogram: dict[str, Any]) -> list[Bar]:
    """Joins the bins in twos, so that each bar has room for its count on a phone."""
    edges, counts = histogram["edges"][::2], np.reshape(histogram["counts"], (-1, 2)).sum(axis=1).tolist()
    return list(map(Bar, edges, edges[1:], counts))
