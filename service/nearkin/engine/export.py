"""Weights as users get them."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.engine.arrays import Array, Matrix, offsets_of, stack
from nearkin.engine.compiler import inlined, kernel
from nearkin.engine.lsa import fit_components
from nearkin.engine.score import row_of, unit_vectors
from nearkin.engine.stages import Computed, Deferred, Stages, stored, task
from nearkin.engine.team import Team
from nearkin.engine.text.merging import CountedPartition
from nearkin.engine.text.strings import Strings
from nearkin.engine.tfidf import FittedVectorizer, fit_tfidf
from nearkin.schema.vectorizer import Vectorizer


class Export(NamedTuple):
    vectorizer: FittedVectorizer
    frequencies: Array  # (terms)
    weights: list[Deferred[Matrix]]  # for each partition, under the vectorizer's `norm`
    components: Array | None  # (terms, dimensions), under `lsa`


def fit_export(corpus: Sequence[CountedPartition], options: Vectorizer, stages: Stages) -> Export:
    """Unlike an encoder, whose vectors always have length 1, this obeys `norm`."""
    tfidf, components = fit_tfidf(corpus, options, stages.team.during(0, 0.1)), None
    weights: list[Deferred[Matrix]] = [Computed(_normalized, options.norm, each) for each in tfidf.weights]
    if options.lsa:
        weights = stages.during(0.1, 0.2).map(stored, weights)  # they have two consumers
        components = stages.during(0.2, 1).once(partial(_components, len(tfidf.frequencies), options.lsa), weights)
    return Export(tfidf.vectorizer, tfidf.frequencies, weights, components)


@task
def _normalized(norm: str | None, weights: Deferred[Matrix], team: Team) -> Matrix:
    return normalized(weights.get(team), norm, team)


@task
def _components(width: int, dimensions: int, weights: list[Deferred[Matrix]], team: Team) -> Array:
    return fit_components(stack(*(each.get() for each in weights)), width, dimensions, team)


def normalized(weights: Matrix, norm: str | None, team: Team) -> Matrix:
    """Scales the weights in place. A row of zeros stays one."""
    if norm == "l2":
        unit_vectors(weights, 0, team)
    elif norm == "l1":
        rows = np.repeat(np.arange(weights.rows), np.diff(weights.offsets))
        sums = np.bincount(rows, weights.values)
        np.divide(weights.values, np.where(sums > 0, sums, 1)[rows], out=weights.values)
    return weights


def alphabetical(terms: pa.Array) -> tuple[Array, Array]:
    """Gives the terms' numbers in the order of their code points, and each term's rank in that order.

    Sorting their first eight bytes as numbers settles most, several times as fast as Arrow compares strings.
    """
    data, offsets = Strings.of(terms).piece()
    heads = np.ndarray(len(data) - 7, ">u8", data, strides=(1,))[offsets[:-1]].astype(np.uint64)
    spare = (64 - 8 * np.minimum(np.diff(offsets), 8)).astype(np.uint64)
    heads = heads >> spare << spare
    order = np.argsort(heads)
    is_tied = np.diff(heads[order]) == 0
    places = np.flatnonzero(np.append(is_tied, False) | np.append(False, is_tied))
    order[places] = order[places][pc.sort_indices(terms.take(order[places])).to_numpy()]
    ranks = np.empty(len(order), np.int32)
    ranks[order] = np.arange(len(order))
    return order, ranks


def heaviest_first(weights: Matrix, term_ranks: Array, most: int) -> Matrix:
    """Each row's `most` heaviest terms, in that order. Equal weights go by `term_ranks`."""
    offsets = offsets_of(np.minimum(np.diff(weights.offsets), most))
    shown = Matrix(offsets, np.empty(offsets[-1], np.int32), np.empty(offsets[-1]))
    _choose(weights, term_ranks, shown)
    return shown


@inlined
def _goes_after(term: int, weight: float, other_term: int, other_weight: float, ranks: Array) -> bool:
    return weight < other_weight or (weight == other_weight and ranks[term] > ranks[other_term])


@inlined
def _sink(terms: Array, weights: Array, hole: int, size: int, term: int, weight: float, ranks: Array) -> None:
    """Puts an entry into a heap of `size` that has the last one at its root, from the `hole` down."""
    child = 2 * hole + 1
    while child < size:
        if child + 1 < size:
            child += _goes_after(terms[child + 1], weights[child + 1], terms[child], weights[child], ranks)
        if not _goes_after(terms[child], weights[child], term, weight, ranks):
            break
        terms[hole], weights[hole] = terms[child], weights[child]
        hole, child = child, 2 * child + 1
    terms[hole], weights[hole] = term, weight


@kernel
def _choose(weights: Matrix, ranks: Array, shown: Matrix) -> None:
    for row in range(len(shown.offsets) - 1):
        (terms, values), (best_terms, best) = row_of(weights, row), row_of(shown, row)
        size = len(best)
        for entry in range(size - 1, -1, -1):
            _sink(best_terms, best, entry, size, terms[entry], values[entry], ranks)
        for entry in range(size, len(terms)):
            if _goes_after(best_terms[0], best[0], terms[entry], values[entry], ranks):
                _sink(best_terms, best, 0, size, terms[entry], values[entry], ranks)
        for last in range(size - 1, 0, -1):
            term, weight = best_terms[last], best[last]
            best_terms[last], best[last] = best_terms[0], best[0]
            _sink(best_terms, best, 0, last, term, weight, ranks)
