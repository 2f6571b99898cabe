"""Each document's most similar documents."""

import pyarrow as pa

from nearkin.analyses.base import Context, Outcome, lists
from nearkin.analyses.encoding import ENCODING_SHARE, join_sides
from nearkin.engine.neighbors.approximate import approximate_neighbors
from nearkin.engine.neighbors.search import nearest_neighbors
from nearkin.schema.similarity import NeighborsJob

WARM_UP = [{"k": 2}, {"k": 2, "vectorizer": {"lsa": 2}}]


def neighbors(context: Context, job: NeighborsJob) -> Outcome:
    join, summary = join_sides(context, job)
    team = context.stages.team.during(ENCODING_SHARE, 1)
    if job.recall < 1:
        found, recall = approximate_neighbors(join, job.k, job.min_score, job.recall, team)
    else:
        found, recall = nearest_neighbors(join, job.k, job.min_score, team), 1.0
    entries = pa.StructArray.from_arrays(
        [context.searched.keys.get().ids_at(found.terms), pa.array(found.values)], ["id", "score"]
    )
    summary |= {"neighbors": len(entries), "recall": recall}
    return Outcome(context.own.keys.get().row_table(neighbors=lists(found.offsets, entries)), summary=summary)
