"""Each document's most similar documents."""

from functools import partial

import pyarrow as pa

from nearkin.analyses.base import Context, Outcome, lists
from nearkin.analyses.encoding import ENCODING_SHARE, join_sides
from nearkin.analyses.sides import Keys
from nearkin.documents.partitions import ResultPartition
from nearkin.engine.arrays import Matrix
from nearkin.engine.neighbors.approximate import approximate_neighbors
from nearkin.engine.neighbors.search import nearest_neighbors
from nearkin.engine.stages import Broadcast, Deferred, task
from nearkin.engine.team import Team
from nearkin.schema.similarity import NeighborsJob

WARM_UP = [{"k": 2}, {"k": 2, "vectorizer": {"lsa": 2}}]
_SEARCHED_AT = 0.98


def neighbors(context: Context, job: NeighborsJob) -> Outcome:
    join, summary = join_sides(context, job)
    stages = context.stages.during(ENCODING_SHARE, _SEARCHED_AT)
    if job.recall < 1:
        found, recall = approximate_neighbors(join, job.k, job.min_score, job.recall, stages)
    else:
        found, recall = nearest_neighbors(join, job.k, job.min_score, stages), 1.0
    partitions = list(zip(context.own.partition_keys, found, strict=True))
    made = context.stages.during(_SEARCHED_AT, 1).map(partial(_rows, context.searched.keys), partitions)
    rows, counts = zip(*made, strict=True)
    return Outcome(rows, summary=summary | {"neighbors": sum(counts), "recall": recall})


@task
def _rows(
    searched: Broadcast[Keys], partition: tuple[Deferred[Keys], Deferred[Matrix]], team: Team
) -> tuple[ResultPartition, int]:
    keys, found = partition[0].get(), partition[1].get(team)
    entries = pa.StructArray.from_arrays([searched.get().ids_at(found.terms), pa.array(found.values)], ["id", "score"])
    return keys.result(neighbors=lists(found.offsets, entries)), len(entries)
