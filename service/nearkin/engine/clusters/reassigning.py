"""Extends a sample's clusters to all rows, as Lloyd's algorithm would.

In each round, every row joins the cluster that suits it best by the sums of the round before. Unlike the passes over
the sample, in which a row sees the moves of the rows before it, that divides among any partitions.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.clusters.distinct import Distinct, Drawn, View
from nearkin.engine.clusters.sums import NO_CLUSTER, FixedPoint, Labelled, cluster_sums, loosest, total_of
from nearkin.engine.stages import Deferred, Stages, task
from nearkin.engine.team import Team

Assign = Callable[[Any, Array, Array, Team], Array]
"""A task that gives sparse rows their clusters. It is also told their present ones, and their copies."""


class Method(NamedTuple):
    view: View
    assign_by: Callable[[Any], Assign]  # gets the clusters' sparse sums
    rounds: int


class _Members(NamedTuple):
    rows: Deferred[tuple[Any, Array]]  # and their copies
    labels: Deferred[Array]


def reassign(distinct: Distinct, sample: Drawn, found: Array, method: Method, stages: Stages) -> Array:
    """Gives each representative's cluster. `found` has those of the sample, of which none is empty, nor will be."""
    k, steps = int(found.max()) + 1, method.rounds + 1
    if k == 1:
        return np.zeros(len(distinct), np.int32)
    fixed, labels = FixedPoint.of(k, distinct.vectors.rows), np.full(len(distinct), NO_CLUSTER, np.int32)
    labels[sample.places] = found
    outcomes = stages.during(0, 1 / steps).map(partial(_enrolled, fixed), distinct.labelled(labels, method.view))
    sums = 0
    for step in range(1, steps):
        own = stages.during(step / steps, (step + 1) / steps)
        members, changes = zip(*outcomes, strict=True)
        sums = total_of(changes, own.during(0, 0)) + sums
        assign = method.assign_by(fixed.floats(sums))
        outcomes = own.map(partial(_moved, assign, fixed, step == method.rounds), members)
    labels = np.concatenate([members.labels.get() for members, _ in outcomes])
    _complete(labels, sample, found, k)
    return labels


@task
def _enrolled(fixed: FixedPoint, partition: Labelled, team: Team) -> tuple[_Members, Deferred[Any]]:
    rows, labels, copies = partition.rows.get(team), partition.labels, partition.copies
    sums = fixed.changes(rows, np.full_like(labels, NO_CLUSTER), labels, copies)
    return _Members(Deferred((rows, copies)), Deferred(labels)), Deferred(sums)


@task
def _moved(
    assign: Assign, fixed: FixedPoint, is_last: bool, members: _Members, team: Team
) -> tuple[_Members, Deferred[Any]]:
    (rows, copies), before = members.rows.get(), members.labels.get()
    after = assign(rows, before, copies, team)
    after[np.diff(rows.indptr) == 0] = NO_CLUSTER
    changes = None if is_last else fixed.changes(rows, before, after, copies)
    return members._replace(labels=Deferred(after)), Deferred(changes)


def _complete(labels: Array, sample: Drawn, found: Array, k: int) -> None:
    """Gives a cluster that all rows have left those that it had in the sample."""
    if (strays := labels == NO_CLUSTER).any():
        labels[strays] = loosest(cluster_sums(sample.rows, found, k), np.bincount(found))
    while (is_empty := np.bincount(labels, minlength=k) == 0).any():
        labels[sample.places[is_empty[found]]] = found[is_empty[found]]
