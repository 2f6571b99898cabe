"""Each document's most similar documents."""

import pyarrow as pa

from nearkin.analyses.base import Outcome, Study, lists
from nearkin.engine.neighbors.search import nearest_neighbors
from nearkin.schema.similarity import NeighborsJob

WARM_UP = [{"k": 2}]


def neighbors(study: Study, job: NeighborsJob) -> Outcome:
    found = nearest_neighbors(study.vectors_within(job.within), job.k, job.min_score, study.team, study.first_own)
    entries = pa.StructArray.from_arrays([study.ids.take(found.terms), pa.array(found.values)], ["id", "score"])
    return Outcome(study.row_table(neighbors=lists(found.offsets, entries)), summary={"neighbors": len(entries)})
