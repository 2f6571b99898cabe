"""The tables of a clustering: what each cluster is about, and where each document went."""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from nearkin.analyses.base import lists
from nearkin.analyses.sides import Keys, Loaded, Side
from nearkin.documents.partitions import ResultPartition
from nearkin.engine.arrays import Array, offsets_of
from nearkin.engine.clusters import naming
from nearkin.engine.clusters.grouping import Clustering
from nearkin.engine.clusters.scoring import members_of
from nearkin.engine.clusters.sums import NO_CLUSTER
from nearkin.engine.stages import Deferred, Stages, task
from nearkin.engine.team import Team

EXAMPLES = 3
TEXTS = pa.list_(pa.large_string())


def clusters_table(
    side: Side, found: Clustering, scores: Array, firsts: Array, glossary: naming.Glossary, sums: Any, stages: Stages
) -> pa.Table:
    """`firsts` has each row's first copy, and the sparse `sums` have each cluster's summed terms."""
    ranked = [rows[np.argsort(-scores[rows], kind="stable")] for rows in members_of(found.labels, found.k)]
    sizes, examples = np.array(list(map(len, ranked))), [_examples(firsts, rows) for rows in ranked]
    sampled = naming.sampled_rows(ranked, np.concatenate(side.map(_lengths, stages.during(0, 0.1))))
    taken, edges = side.take(np.concatenate([*sampled, *examples])), _edges(sampled)
    texts = naming.beginnings_of(taken.read_texts())
    samples = [texts[start:stop] for start, stop in pairwise(edges)]
    described = naming.describe(glossary, sums, sizes, samples, stages.during(0.1, 1))
    themes, phrases = zip(*described, strict=True)
    labels = naming.distinct_labels(described)
    return pa.table(
        {
            "cluster": np.arange(found.k),
            "size": sizes,
            "label": pa.array(labels, pa.large_string()),
            "terms": pa.array([theme.terms for theme in themes], TEXTS),
            "examples": lists(_edges(examples), taken.keys().ids.take(np.arange(edges[-1], len(texts)))),
            "cohesion": [round(float(scores[rows].mean()), 6) for rows in ranked],
            "phrases": pa.array(list(map(naming.other_phrases, phrases, labels)), TEXTS),
            "term_weights": [theme.strengths[: naming.TERMS].round(4).tolist() for theme in themes],
        }
    )


def rows_table(side: Side, labels: Array, scores: Array, names: pa.Array, stages: Stages) -> list[ResultPartition]:
    own = zip(side.partition_keys, *(np.split(each, side.starts[1:-1]) for each in (labels, scores)), strict=True)
    return stages.map(partial(_rows, names), list(own))


def _edges(parts: list[Array]) -> Array:
    return offsets_of(np.array(list(map(len, parts))))


def _examples(firsts: Array, ranked: Array) -> Array:
    """Finds the most typical rows, without a second copy of one."""
    typical = ranked[:1000]
    examples: Array = typical[np.sort(np.unique(firsts[typical], return_index=True)[1])[:EXAMPLES]]
    return examples


@task
def _lengths(loaded: Loaded, team: Team) -> Array:
    return naming.lengths_of(loaded.read_texts())


@task
def _rows(names: pa.Array, partition: tuple[Deferred[Keys], Array, Array], team: Team) -> ResultPartition:
    keys, labels, scores = partition
    outside = labels == NO_CLUSTER
    numbers = pa.array(labels, mask=outside)
    return keys.get().result(cluster=numbers, label=names.take(numbers), score=pa.array(scores, mask=outside))
