"""Which documents repeat an earlier one, or one of another collection."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.analyses.base import Outcome, Study, lists
from nearkin.engine.arrays import Array, offsets_of
from nearkin.engine.duplicates.search import KEPT, Duplicates, find_duplicates
from nearkin.engine.neighbors.search import best_scores
from nearkin.engine.score import Vectors
from nearkin.engine.twins import first_copies
from nearkin.formats.json_text import TEXT
from nearkin.schema.similarity import DuplicatesJob

WARM_UP = [{"threshold": 0.5, "within": ["label"]}]
HISTOGRAM_BINS, HISTOGRAM_SAMPLE = 20, 1000


def duplicates(study: Study, job: DuplicatesJob) -> Outcome:
    vectors, own = study.vectors_within(job.within), slice(study.first_own, None)
    originals = first_copies(study.texts, vectors, study.team)
    found = find_duplicates(vectors, originals, job.threshold, job.max_pairs, study.team.stage(0, 0.8), study.first_own)
    kept = found.duplicate_of[own] == KEPT
    rows = study.row_table(
        duplicate_of=study.ids.take(pa.array(found.duplicate_of[own], mask=kept)),
        score=pa.array(found.scores[own], mask=kept),
        identical=pa.array(_has_same_text(study, found.duplicate_of)[own], mask=kept),
    )
    tables = {
        "pairs": _pairs(study, found),
        "groups": _groups(study, found.duplicate_of),
        "kept": rows.select(["id", "document"]).filter(kept),
    }
    summary = {
        "duplicates": int((~kept).sum()),
        "kept": int(kept.sum()),
        "groups": len(tables["groups"]),
        "pairs": len(found.pairs),
        "pairs_truncated": found.pairs_truncated,
        "histogram": _histogram(study, vectors),
    }
    return Outcome(rows, tables, summary)


def _has_same_text(study: Study, duplicate_of: Array) -> Array:
    matched, fields = np.flatnonzero(duplicate_of != KEPT), len(study.corpus.field_weights)

    def whole_texts(rows: Array) -> pa.Array:
        texts = (study.texts.take(rows * fields + field) for field in range(fields))
        # Two sides may keep their text in different fields.
        return pc.utf8_trim(pc.binary_join_element_wise(*texts, pa.scalar("\0", TEXT)), "\0")

    same = np.zeros(len(duplicate_of), np.bool_)
    same[matched] = pc.equal(whole_texts(matched), whole_texts(duplicate_of[matched]))
    return same


def _pairs(study: Study, found: Duplicates) -> pa.Table:
    """`a` is the earlier document or, with `against`, the job's own."""
    a, b = (np.ascontiguousarray(found.pairs[name]) for name in ("ba" if study.first_own else "ab"))
    columns = {"a": study.ids.take(a), "b": study.ids.take(b), "score": np.ascontiguousarray(found.pairs["score"])}
    return pa.table(columns | {"a_document": study.sequences[a], "b_document": study.sequences[b]})


def _groups(study: Study, duplicate_of: Array) -> pa.Table:
    """Largest first. A group's members are the kept document, and then its duplicates in input order."""
    leaders = np.where(duplicate_of == KEPT, np.arange(len(duplicate_of)), duplicate_of)
    sizes = np.bincount(leaders)[leaders]
    grouped = np.flatnonzero(sizes > 1)
    members = grouped[np.lexsort((leaders[grouped], -sizes[grouped]))]
    kept = members[duplicate_of[members] == KEPT]
    return pa.table(
        {
            "kept": study.ids.take(kept),
            "size": sizes[kept],
            "members": lists(offsets_of(sizes[kept]), study.ids.take(members)),
            "b_document" if study.first_own else "document": study.sequences[kept],
        }
    )


def _histogram(study: Study, vectors: Vectors) -> dict[str, Any]:
    """Of each document's best score, below the threshold too. Many documents are sampled evenly."""
    own = study.first_own + np.flatnonzero(vectors.squares[study.first_own :])
    sample = own[:: -(-len(own) // HISTOGRAM_SAMPLE) or 1]
    best = best_scores(vectors, sample, study.first_own, study.team.stage(0.8, 1))
    edges = np.arange(HISTOGRAM_BINS + 1) / HISTOGRAM_BINS
    return {"edges": edges.tolist(), "counts": np.histogram(best, edges)[0].tolist(), "documents": len(sample)}
