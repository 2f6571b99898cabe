"""Each document's most similar documents."""

import pyarrow as pa

from nearkin.analyses.base import Outcome, Study, lists
from nearkin.engine.neighbors.approximate import approximate_neighbors
from nearkin.engine.neighbors.search import nearest_neighbors
from nearkin.schema.similarity import NeighborsJob

WARM_UP = [{"k": 2}]


def neighbors(study: Study, job: NeighborsJob) -> Outcome:
    study.release_texts()
    vectors = study.vectors_within(job.within)
    if job.recall < 1:
        found, recall = approximate_neighbors(vectors, job.k, job.min_score, job.recall, study.team, study.first_own)
    else:
        found, recall = nearest_neighbors(vectors, job.k, job.min_score, study.team, study.first_own), 1.0
    entries = pa.StructArray.from_arrays([study.ids.take(found.terms), pa.array(found.values)], ["id", "score"])
    summary = {"neighbors": len(entries), "recall": recall}
    return Outcome(study.row_table(neighbors=lists(found.offsets, entries)), summary=summary)
