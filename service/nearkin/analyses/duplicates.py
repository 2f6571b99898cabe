"""Which documents repeat an earlier one, or one of another collection."""

from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.analyses.base import Context, Outcome, lists
from nearkin.analyses.encoding import ENCODING_SHARE, join_sides
from nearkin.analyses.sides import Side
from nearkin.documents.left_out import disagreements, verified_texts
from nearkin.engine.arrays import Array, offsets_of
from nearkin.engine.duplicates.keeping import KEPT
from nearkin.engine.duplicates.search import Duplicates, find_duplicates
from nearkin.engine.join import Join
from nearkin.engine.neighbors.search import best_scores
from nearkin.engine.stages import Stages
from nearkin.engine.team import Team
from nearkin.engine.verification.wording import Wording, read_wording
from nearkin.formats.json_text import TEXT
from nearkin.schema.errors import shown
from nearkin.schema.similarity import DuplicatesJob

WARM_UP = [{"threshold": 0.5, "within": ["label"]}, {"threshold": 0.5, "vectorizer": {"lsa": 2}}]
HISTOGRAM_BINS, HISTOGRAM_SAMPLE = 20, 1000
DISAGREEMENT_SAMPLE, MOST_FIELDS = 5000, 10


def duplicates(context: Context, job: DuplicatesJob) -> Outcome:
    (join, summary), team = join_sides(context, job), context.stages.team.during(ENCODING_SHARE, 1)
    outcome, histogram = _search(context, job, join, team), _histogram(join, team)
    return replace(outcome, summary=summary | outcome.summary | {"histogram": histogram})


def _search(context: Context, job: DuplicatesJob, join: Join, team: Team) -> Outcome:
    read = partial(_wording, context, job) if job.vectorizer.verifies(job.verify) else None
    found = find_duplicates(
        join, lambda rows: context.own.take(rows).text_columns(), job.threshold, job.max_pairs, read, team
    )
    kept = found.duplicate_of == KEPT
    rows = context.own.keys.get().row_table(
        duplicate_of=context.searched.keys.get().ids_at(found.duplicate_of, kept),
        score=pa.array(found.scores, mask=kept),
        identical=pa.array(_has_same_text(context, found.duplicate_of), mask=kept),
    )
    tables = {
        "pairs": _pairs(context, found.pairs, {}),
        "conflicts": _pairs(context, found.conflicts, found.details),
        **_groups(context, found),
        "kept": rows.select(["id", "document"]).filter(kept),
    }
    summary = {
        "duplicates": int((~kept).sum()),
        "kept": int(kept.sum()),
        "groups": len(tables["groups"]),
        "pairs": len(found.pairs),
        "conflicts": len(found.conflicts),
        "pairs_truncated": found.pairs_truncated,
        "disagreements": _disagreements(context, job, found.duplicate_of),
    }
    return Outcome(rows, tables, summary)


def _evenly(rows: Array, most: int) -> Array:
    return rows[:: -(-len(rows) // most) or 1]


def _wording(context: Context, job: DuplicatesJob, theirs: Array, ours: Array) -> Wording:
    sides = (context.searched, theirs, job.against_id_field), (context.own, ours, job.id_field)
    texts = [verified_texts(side.take(rows).documents, side.text_fields, id_field) for side, rows, id_field in sides]
    return read_wording(pa.chunked_array(texts, TEXT).combine_chunks(), job.vectorizer, context.stages.team)


def _disagreements(context: Context, job: DuplicatesJob, duplicate_of: Array) -> dict[str, int]:
    """Counts the duplicates that differ from their kept document in each other field. Many are sampled evenly."""
    dropped = np.flatnonzero(duplicate_of != KEPT)
    sample = _evenly(dropped, DISAGREEMENT_SAMPLE)
    used = [job.id_field or "id", *(field.name for field in context.own.text_fields)]
    sides = context.own.take(sample).documents, context.searched.take(duplicate_of[sample]).documents
    ours, theirs = (chain.from_iterable(documents.decoded()) for documents in sides)
    found = disagreements(zip(ours, theirs, strict=True), used)
    counts = {name: round(count * len(dropped) / len(sample)) for name, count in found.most_common(MOST_FIELDS)}
    if counts:
        about = "about " * (len(sample) < len(dropped))
        listed = ", ".join(f"{shown(name)} ({about}{count:,})" for name, count in counts.items())
        context.warnings.append(
            f"Some duplicates disagree with the document that stays in fields that were not compared: {listed}. "
            "If that makes them different, add the field to `text_fields` or `within`."
        )
    return counts


def _has_same_text(context: Context, duplicate_of: Array) -> Array:
    def whole_texts(side: Side, rows: Array) -> pa.Array:
        # Two sides may keep their text in different fields.
        return pc.utf8_trim(pc.binary_join_element_wise(*side.take(rows).text_columns(), pa.scalar("\0", TEXT)), "\0")

    same, matched = np.zeros(len(duplicate_of), np.bool_), np.flatnonzero(duplicate_of != KEPT)
    same[matched] = pc.equal(whole_texts(context.own, matched), whole_texts(context.searched, duplicate_of[matched]))
    return same


def _pairs(context: Context, pairs: Array, details: dict[str, pa.Array]) -> pa.Table:
    """`a` is the earlier document or, with `against`, the job's own."""
    ends = [(context.searched, pairs["a"].copy()), (context.own, pairs["b"].copy())]
    (a_side, a), (b_side, b) = reversed(ends) if context.reference else ends
    if details and context.reference:
        details = details | {"a_text": details["b_text"], "b_text": details["a_text"]}
    columns = {"a": a_side.keys.get().ids_at(a), "b": b_side.keys.get().ids_at(b), "score": pairs["score"].copy()}
    return pa.table(
        columns | details | {"a_document": a_side.keys.get().sequences[a], "b_document": b_side.keys.get().sequences[b]}
    )


def _groups(context: Context, found: Duplicates) -> dict[str, pa.Table]:
    """Lists the largest first. A group's members are the kept document, and then its duplicates in input order."""
    own, searched, dropped = context.own, context.searched, np.flatnonzero(found.duplicate_of != KEPT)
    kept, group_of, counts = np.unique(found.duplicate_of[dropped], return_inverse=True, return_counts=True)
    # The arrays that `order` sorts have the kept documents, and then the dropped ones.
    group_of = np.append(np.arange(len(kept)), group_of)
    order = np.lexsort((group_of, -counts[group_of]))
    ids = pa.concat_arrays([searched.keys.get().ids.take(kept), own.keys.get().ids.take(dropped)]).take(order)
    sequences, is_kept = searched.keys.get().sequences[kept], order < len(kept)
    largest = order[is_kept]
    groups = {
        "kept": ids.filter(is_kept),
        "size": counts[largest] + 1,
        "members": lists(offsets_of(counts[largest] + 1), ids),
        "b_document" if context.reference else "document": sequences[largest],
    }
    rows = {
        "group": np.cumsum(is_kept) - 1,
        "id": ids,
        "kept": is_kept,
        "score": pa.array(np.append(np.zeros(len(kept)), found.scores[dropped])[order], mask=is_kept),
        "document": np.append(~sequences if context.reference else sequences, own.keys.get().sequences[dropped])[order],
    }
    return {"groups": pa.table(groups), "members": pa.table(rows)}


def _histogram(join: Join, team: Team) -> dict[str, Any]:
    """Counts the documents by their best score, below the threshold too. Many are sampled evenly."""
    sample = _evenly(join.filled_queries(), HISTOGRAM_SAMPLE)
    edges = np.arange(HISTOGRAM_BINS + 1) / HISTOGRAM_BINS
    counts = np.histogram(best_scores(join, sample, Stages(team)), edges)[0]
    return {"edges": edges.tolist(), "counts": counts.tolist(), "documents": len(sample)}
