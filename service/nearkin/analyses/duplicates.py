"""Which documents repeat an earlier one."""

import numpy as np
import pyarrow as pa

from nearkin.analyses.base import Outcome, Study, lists
from nearkin.engine.arrays import Array, offsets_of
from nearkin.engine.duplicates.search import KEPT, Duplicates, find_duplicates
from nearkin.engine.twins import first_copies
from nearkin.schema.jobs import DuplicatesJob


def duplicates(study: Study, job: DuplicatesJob) -> Outcome:
    originals = first_copies(study.texts, study.term_vectors, study.team)
    found = find_duplicates(study.vectors, originals, job.threshold, job.max_pairs, study.team)
    kept = found.duplicate_of == KEPT
    rows = study.row_table(
        duplicate_of=study.ids.take(pa.array(found.duplicate_of, mask=kept)),
        score=pa.array(found.scores, mask=kept),
        identical=pa.array(originals == originals[found.duplicate_of], mask=kept),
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
    }
    return Outcome(rows, tables, summary)


def _pairs(study: Study, found: Duplicates) -> pa.Table:
    a, b, scores = (np.ascontiguousarray(found.pairs[name]) for name in ("a", "b", "score"))
    sequences = study.documents.sequences()
    ids = {"a": study.ids.take(a), "b": study.ids.take(b)}
    return pa.table({**ids, "score": scores, "a_document": sequences[a], "b_document": sequences[b]})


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
            "document": study.documents.sequences()[kept],
        }
    )
