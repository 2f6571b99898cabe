"""Which documents repeat an earlier one, or one of another collection."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from nearkin.analyses.base import Context, Outcome
from nearkin.analyses.duplicates.members import disagreeing_fields, evenly, read_members, rows_by_side
from nearkin.analyses.duplicates.record_lists import suggest_match
from nearkin.analyses.duplicates.tables import list_tables, row_tables
from nearkin.analyses.encoding import ENCODING_SHARE, join_sides
from nearkin.analyses.sides import Loaded, Side
from nearkin.documents.left_out import verified_texts
from nearkin.engine.arrays import Array
from nearkin.engine.duplicates.keeping import KEPT
from nearkin.engine.duplicates.pairs import pairs_of
from nearkin.engine.duplicates.search import Verification, find_duplicates
from nearkin.engine.duplicates.texts import TextPartition
from nearkin.engine.join import Join
from nearkin.engine.neighbors.search import best_scores
from nearkin.engine.stages import Stages, task
from nearkin.engine.team import Team
from nearkin.schema.documents import IdField
from nearkin.schema.similarity import DuplicatesJob

WARM_UP = [{"threshold": 0.5, "within": ["label"]}, {"threshold": 0.5, "vectorizer": {"lsa": 2}}]
HISTOGRAM_BINS, HISTOGRAM_SAMPLE = 20, 1000


def duplicates(context: Context, job: DuplicatesJob) -> Outcome:
    (join, summary), stages, verification = join_sides(context, job), context.stages, None
    if job.vectorizer.verifies(job.verify):
        verification = Verification(partial(_texts_to_verify, context, job), job.vectorizer)
    texts_at, searching = partial(_text_columns, context.own), stages.during(ENCODING_SHARE, 0.85)
    found = find_duplicates(join, texts_at, job.threshold, job.max_pairs, verification, searching)
    histogram = _histogram(join, stages.during(0.85, 0.95))
    suggest_match(context, job)

    dropped = np.flatnonzero(found.duplicate_of != KEPT)
    matches = pairs_of(found.duplicate_of[dropped], dropped, found.scores[dropped])
    members = read_members(context, matches)
    rows, kept = row_tables(context, matches, members, stages.during(0.95, 0.98))
    tables, groups = list_tables(context, found, matches, stages.during(0.98, 1))
    summary |= {
        "duplicates": len(matches),
        "kept": len(context.own) - len(matches),
        "groups": groups,
        "pairs": len(found.pairs),
        "conflicts": len(found.conflicts),
        "pairs_truncated": found.pairs_truncated,
        "disagreements": disagreeing_fields(context, job, members),
        "histogram": histogram,
    }
    return Outcome(rows, tables | {"kept": kept}, summary)


def _text_columns(side: Side, rows: Array) -> list[pa.Array]:
    return [pa.concat_arrays(field) for field in zip(*side.map_rows(_columns, rows), strict=True)]


@task
def _columns(loaded: Loaded, team: Team) -> list[pa.Array]:
    return loaded.text_columns()


def _texts_to_verify(context: Context, job: DuplicatesJob, rows: Array) -> list[TextPartition]:
    id_fields = [job.against_id_field, job.id_field][-len(context.sides) :]
    sides = zip(rows_by_side(context, rows), id_fields, strict=True)
    return [texts for (side, own), id_field in sides for texts in side.map_rows(partial(_verified, id_field), own)]


@task
def _verified(id_field: IdField | None, loaded: Loaded, team: Team) -> TextPartition:
    return TextPartition.of(verified_texts(loaded.documents, loaded.text_fields, id_field))


def _histogram(join: Join, stages: Stages) -> dict[str, Any]:
    """Counts the documents by their best score, below the threshold too. Many are sampled evenly."""
    sample = evenly(join.filled_queries(), HISTOGRAM_SAMPLE)
    edges = np.arange(HISTOGRAM_BINS + 1) / HISTOGRAM_BINS
    counts = np.histogram(best_scores(join, sample, stages), edges)[0]
    return {"edges": edges.tolist(), "counts": counts.tolist(), "documents": len(sample)}
