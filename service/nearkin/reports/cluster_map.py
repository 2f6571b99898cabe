"""Lays clusters out as islands: area by size, alike ones close together, and typical documents in the middle."""

from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from nearkin.engine.arrays import Array, as_scipy
from nearkin.engine.clusters.scoring import members_of
from nearkin.engine.clusters.sums import cluster_sums
from nearkin.engine.score import unit_vectors
from nearkin.engine.team import Team
from nearkin.engine.text.counting import Corpus, count_terms
from nearkin.engine.text.strings import Strings
from nearkin.schema.vectorizer import Vectorizer

GOLDEN_TURN = np.pi * (3 - np.sqrt(5))


class Layout(NamedTuple):
    points: Array  # (documents, 2)
    centres: Array  # (clusters, 2)


def lay_out(texts: list[str], labels: Array, scores: Array, sizes: Array) -> Layout:
    """Every cluster has at least one of the texts."""
    vectors = _vectors(texts)
    sums = cluster_sums(vectors, labels, len(sizes))
    radii = np.sqrt(sizes / sizes.sum()).clip(0.02)
    points = np.empty((len(texts), 2))
    with threadpool_limits(1):  # on matrices this small, LAPACK's threads only wait for each other
        centres = _pushed_apart(_plane(_cosines(sums)), radii)
        for cluster, rows in enumerate(members_of(labels, len(sizes))):
            points[rows] = centres[cluster] + radii[cluster] * _disc(_plane(_cosines(vectors[rows])), scores[rows])
    return Layout(points, centres)


def _vectors(texts: list[str]) -> Any:
    """Plain TF-IDF: the job's own settings might leave a small sample without terms."""
    counts = count_terms(Corpus(Strings.of(texts)), Vectorizer(), Team())
    matrix, width = counts.matrix, counts.vocabulary.size + 1
    idf = np.log((len(texts) + 1) / np.bincount(matrix.terms, minlength=width).clip(1))
    weights = matrix._replace(values=(1 + np.log(matrix.values)) * idf[matrix.terms])
    return as_scipy(unit_vectors(weights, width, Team()).matrix, width)


def _cosines(rows: Any) -> Array:
    products = (rows @ rows.T).toarray()
    lengths = np.sqrt(np.diag(products)).clip(1e-9)
    cosines: Array = products / lengths / lengths[:, None]
    return cosines


def _plane(cosines: Array) -> Array:
    """(items, 2): classical multidimensional scaling."""
    centred = cosines - cosines.mean(axis=0) - cosines.mean(axis=1)[:, None] + cosines.mean()
    plane, leading = np.zeros((len(cosines), 2)), np.linalg.eigh(centred)[1][:, :-3:-1]
    plane[:, : leading.shape[1]] = leading
    return plane


def _pushed_apart(plane: Array, radii: Array) -> Array:
    """Centres near these, drawn together and to a wide shape, of circles that do not overlap."""
    turns = GOLDEN_TURN * np.arange(len(radii))
    centres: Array = plane * np.sqrt(len(radii)) * [1.2, 0.6] + 0.01 * np.stack([np.cos(turns), np.sin(turns)], axis=1)
    room = 1.08 * (radii[:, None] + radii) + 0.02
    for step in range(300):
        if step < 220:
            centres *= [0.994, 0.98]
        offsets = centres[:, None] - centres
        distances = np.linalg.norm(offsets, axis=2).clip(1e-9)
        centres += 0.4 * (offsets * ((room - distances).clip(0) / distances)[:, :, None]).sum(axis=1)
    return centres


def _disc(plane: Array, scores: Array) -> Array:
    """Points that fill a unit disc evenly: higher scores further in, and alike documents in the same direction."""
    count = len(scores)
    distances = np.sqrt(np.arange(count) / count)
    by_score, bearings = np.argsort(-scores, kind="stable"), np.arctan2(plane[:, 1], plane[:, 0])
    points = np.empty((count, 2))
    # A sunflower's seeds lie evenly. Within each ring, they go to the documents in the order of their bearings.
    seeds = (GOLDEN_TURN * np.arange(count)) % (2 * np.pi)
    for ring in np.split(np.arange(count), 3 * np.arange(1, int(np.sqrt(count / 3))) ** 2):
        rows, places = by_score[ring], ring[np.argsort(seeds[ring])]
        rows = rows[np.argsort(bearings[rows], kind="stable")]
        points[rows] = distances[places, None] * np.stack([np.cos(seeds[places]), np.sin(seeds[places])], axis=1)
    return points
