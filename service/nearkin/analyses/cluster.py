"""Groups the documents by topic, and says what each group is about."""

import numpy as np
import pyarrow as pa

from nearkin.analyses.base import Outcome, Study, lists
from nearkin.engine.arrays import Array, offsets_of
from nearkin.engine.clusters.grouping import NO_CLUSTER, cosines_to_centroid, find_clusters, mean_row
from nearkin.schema.clusters import ClusterJob

WARM_UP = [{"k": 2}]
TERMS, TERMS_IN_LABEL, EXAMPLES = 10, 3, 3


def cluster(study: Study, job: ClusterJob) -> Outcome:
    study.require_weights()
    found = find_clusters(study.vectors, job.k, job.seed, study.team)
    if len(found.members) < job.k:
        study.warnings.append(
            f"`k`: Only {len(found.members)} documents are distinct, so there are that many clusters."
        )

    scores = np.zeros(len(found.labels))
    for rows in found.members:
        scores[rows] = cosines_to_centroid(study.vectors, rows)
    examples = [rows[np.argsort(-scores[rows], kind="stable")[:EXAMPLES]] for rows in found.members]
    terms = _top_terms(study, found.members)
    labels = pa.array([", ".join(own[:TERMS_IN_LABEL]) for own in terms], pa.large_string())

    clusters = {
        "cluster": np.arange(len(labels)),
        "size": [len(rows) for rows in found.members],
        "label": labels,
        "terms": pa.array(terms, pa.list_(pa.large_string())),
        "examples": lists(
            offsets_of(np.array([len(rows) for rows in examples])), study.ids.take(np.concatenate(examples))
        ),
    }
    outside = found.labels == NO_CLUSTER
    numbers = pa.array(found.labels, mask=outside)
    table = study.row_table(cluster=numbers, label=labels.take(numbers), score=pa.array(scores, mask=outside))
    return Outcome(table, {"clusters": pa.table(clusters)}, {"clusters": len(labels)})


def _top_terms(study: Study, members: list[Array]) -> list[list[str]]:
    """Heavy in the cluster, and more so than elsewhere, which leaves out words such as "the"."""
    matrix, width = study.term_vectors.matrix, study.term_vectors.width
    overall = mean_row(matrix, np.concatenate(members), width)
    terms = []
    for rows in members:
        own = mean_row(matrix, rows, width)
        present = np.flatnonzero(own > 0)
        strength = own[present] * (np.log(own[present] / overall[present]) + 1e-6)
        terms.append(study.tfidf.lexicon.terms.take(present[np.argsort(-strength, kind="stable")[:TERMS]]).to_pylist())
    return terms
