"""Which documents repeat an earlier one, or one of another collection."""

from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.analyses.base import Outcome, Study, lists
from nearkin.documents.left_out import disagreements, verified_texts
from nearkin.engine.arrays import Array, offsets_of
from nearkin.engine.duplicates.keeping import KEPT
from nearkin.engine.duplicates.search import Duplicates, find_duplicates
from nearkin.engine.neighbors.search import best_scores
from nearkin.engine.score import Vectors
from nearkin.engine.twins import first_copies
from nearkin.engine.verification.wording import Wording, read_wording
from nearkin.formats.json_text import TEXT
from nearkin.schema.errors import shown
from nearkin.schema.similarity import DuplicatesJob

WARM_UP = [{"threshold": 0.5, "within": ["label"]}]
HISTOGRAM_BINS, HISTOGRAM_SAMPLE = 20, 1000
DISAGREEMENT_SAMPLE, MOST_FIELDS = 5000, 10


def duplicates(study: Study, job: DuplicatesJob) -> Outcome:
    vectors, own = study.vectors_within(job.within), slice(study.first_own, None)
    originals = first_copies(study.texts, vectors, study.team)
    read = partial(_wording, study, job) if job.vectorizer.verifies(job.verify) else None
    found = find_duplicates(
        vectors, originals, job.threshold, job.max_pairs, read, study.team.stage(0, 0.8), study.first_own
    )
    kept = found.duplicate_of[own] == KEPT
    rows = study.row_table(
        duplicate_of=study.ids.take(pa.array(found.duplicate_of[own], mask=kept)),
        score=pa.array(found.scores[own], mask=kept),
        identical=pa.array(_has_same_text(study, found.duplicate_of)[own], mask=kept),
    )
    tables = {
        "pairs": _pairs(study, found.pairs, {}),
        "conflicts": _pairs(study, found.conflicts, found.details),
        **_groups(study, found),
        "kept": rows.select(["id", "document"]).filter(kept),
    }
    summary = {
        "duplicates": int((~kept).sum()),
        "kept": int(kept.sum()),
        "groups": len(tables["groups"]),
        "pairs": len(found.pairs),
        "conflicts": len(found.conflicts),
        "pairs_truncated": found.pairs_truncated,
        "disagreements": _disagreements(study, job, found.duplicate_of),
        "histogram": _histogram(study, vectors),
    }
    return Outcome(rows, tables, summary)


def _wording(study: Study, job: DuplicatesJob, rows: Array) -> Wording:
    theirs, ours = np.split(rows, [np.searchsorted(rows, study.first_own)])
    sides = (theirs, study.against_fields, job.against_id_field), (ours, study.text_fields, job.id_field)
    texts = [verified_texts(study.documents_at(own), fields, id_field) for own, fields, id_field in sides]
    return read_wording(pa.chunked_array(texts, TEXT).combine_chunks(), job.vectorizer, study.team)


def _disagreements(study: Study, job: DuplicatesJob, duplicate_of: Array) -> dict[str, int]:
    """Counts the duplicates that differ from their kept document in each other field. Many are sampled evenly."""
    dropped = np.flatnonzero(duplicate_of != KEPT)
    sample = dropped[:: -(-len(dropped) // DISAGREEMENT_SAMPLE) or 1]
    used = [job.id_field or "id", *(field.name for field in study.text_fields)]
    ours, theirs = (chain.from_iterable(study.documents_at(rows).decoded()) for rows in (sample, duplicate_of[sample]))
    found = disagreements(zip(ours, theirs, strict=True), used)
    counts = {name: round(count * len(dropped) / len(sample)) for name, count in found.most_common(MOST_FIELDS)}
    if counts:
        about = "about " * (len(sample) < len(dropped))
        listed = ", ".join(f"{shown(name)} ({about}{count:,})" for name, count in counts.items())
        study.warnings.append(
            f"Some duplicates disagree with the document that stays in fields that were not compared: {listed}. "
            "If that makes them different, add the field to `text_fields` or `within`."
        )
    return counts


def _has_same_text(study: Study, duplicate_of: Array) -> Array:
    matched, fields = np.flatnonzero(duplicate_of != KEPT), len(study.corpus.field_weights)

    def whole_texts(rows: Array) -> pa.Array:
        texts = (study.texts.take(rows * fields + field) for field in range(fields))
        # Two sides may keep their text in different fields.
        return pc.utf8_trim(pc.binary_join_element_wise(*texts, pa.scalar("\0", TEXT)), "\0")

    same = np.zeros(len(duplicate_of), np.bool_)
    same[matched] = pc.equal(whole_texts(matched), whole_texts(duplicate_of[matched]))
    return same


def _pairs(study: Study, pairs: Array, details: dict[str, pa.Array]) -> pa.Table:
    """`a` is the earlier document or, with `against`, the job's own."""
    a, b = (np.ascontiguousarray(pairs[name]) for name in ("ba" if study.first_own else "ab"))
    if details and study.first_own:
        details = details | {"a_text": details["b_text"], "b_text": details["a_text"]}
    columns = {"a": study.ids.take(a), "b": study.ids.take(b), "score": np.ascontiguousarray(pairs["score"])}
    return pa.table(columns | details | {"a_document": study.sequences[a], "b_document": study.sequences[b]})


def _groups(study: Study, found: Duplicates) -> dict[str, pa.Table]:
    """Largest first. A group's members are the kept document, and then its duplicates in input order."""
    leaders = np.where(found.duplicate_of == KEPT, np.arange(len(found.duplicate_of)), found.duplicate_of)
    sizes = np.bincount(leaders)[leaders]
    grouped = np.flatnonzero(sizes > 1)
    members = grouped[np.lexsort((leaders[grouped], -sizes[grouped]))]
    is_kept, ids, sequences = found.duplicate_of[members] == KEPT, study.ids.take(members), study.sequences[members]
    kept = members[is_kept]
    groups = {
        "kept": study.ids.take(kept),
        "size": sizes[kept],
        "members": lists(offsets_of(sizes[kept]), ids),
        "b_document" if study.first_own else "document": study.sequences[kept],
    }
    rows = {
        "group": np.cumsum(is_kept) - 1,
        "id": ids,
        "kept": is_kept,
        "score": pa.array(found.scores[members], mask=is_kept),
        "document": np.where(members < study.first_own, ~sequences, sequences),
    }
    return {"groups": pa.table(groups), "members": pa.table(rows)}


def _histogram(study: Study, vectors: Vectors) -> dict[str, Any]:
    """Of each document's best score, below the threshold too. Many documents are sampled evenly."""
    own = study.first_own + np.flatnonzero(vectors.squares[study.first_own :])
    sample = own[:: -(-len(own) // HISTOGRAM_SAMPLE) or 1]
    best = best_scores(vectors, sample, study.first_own, study.team.stage(0.8, 1))
    edges = np.arange(HISTOGRAM_BINS + 1) / HISTOGRAM_BINS
    return {"edges": edges.tolist(), "counts": np.histogram(best, edges)[0].tolist(), "documents": len(sample)}
