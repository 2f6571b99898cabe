"""From counts to TF-IDF weights."""

import math
from collections.abc import Callable
from typing import NamedTuple, get_args

import numpy as np

from nearkin.engine.arrays import Array, Matrix
from nearkin.engine.compiler import inlined, kernel
from nearkin.engine.team import Team
from nearkin.engine.text.function_words import Listed, function_terms
from nearkin.schema.vectorizer import Idf, Tf, Vectorizer

COUNT, RELATIVE, BINARY, LOG, AUGMENTED, BM25 = range(len(get_args(Tf)))
SMOOTH, UNSMOOTHED, PLAIN, INVERSE, BM25_IDF, NO_IDF, CONTENT = range(len(get_args(Idf)))
FUNCTION_WORD_SHARE = 0.2
"""Of the highest idf. Function words are played down, and not dropped: "to be or not to be" has no others."""
_ONE_PLUS_LOG = np.array([0.0] + [1 + math.log(count) for count in range(1, 256)])


class Scheme(NamedTuple):
    """A vectorizer's formulas, with what they need to know of the corpus."""

    tf: int
    idf: int
    augment: float
    k1: float
    b: float
    documents: int
    mean_length: float

    @classmethod
    def of(cls, options: Vectorizer, documents: int, total_length: float) -> "Scheme":
        tf, idf = get_args(Tf).index(options.tf), get_args(Idf).index(options.idf)
        augment, k1, b = (float(constant or 0) for constant in (options.augment, options.k1, options.b))
        return cls(tf, idf, augment, k1, b, documents, total_length / max(documents, 1) or 1.0)


def inverse_frequencies(frequencies: Array, scheme: Scheme, listed: Callable[[], Listed] | None = None) -> Array:
    """`idf: content` needs to know which terms are `listed` as function words."""
    idf = np.empty(len(frequencies))
    _inverse_frequencies(frequencies, scheme, np.empty(len(idf) // 256), idf)
    if scheme.idf == CONTENT:
        assert listed
        terms, rarest = function_terms(listed(), frequencies), math.log((1 + max(scheme.documents, 1)) / 2) + 1
        idf[terms] = np.minimum(idf[terms], FUNCTION_WORD_SHARE * rarest)
    return idf


def weigh(counts: Matrix, idf: Array, scheme: Scheme, team: Team) -> Matrix:
    """A document's length and its highest count are those of all its terms, so weigh before dropping any."""
    weights = np.empty(len(counts.values))
    team.share(lambda start, stop: _weigh(counts, start, stop, idf, scheme, weights), counts.offsets)
    return counts._replace(values=weights)


@inlined
def inverse_frequency(frequency: int, scheme: Scheme) -> float:
    documents, frequency = max(scheme.documents, 1), max(frequency, 1)  # an unseen term counts as seen once
    if scheme.idf in (SMOOTH, CONTENT):
        return math.log((1 + documents) / (1 + frequency)) + 1
    if scheme.idf == UNSMOOTHED:
        return math.log(documents / frequency) + 1
    if scheme.idf == PLAIN:
        return math.log(documents / frequency)
    if scheme.idf == INVERSE:
        return 1 / frequency
    if scheme.idf == BM25_IDF:
        return math.log(1 + (documents - frequency + 0.5) / (frequency + 0.5))
    return 1.0


@inlined
def term_frequency(count: float, length: float, highest: float, scheme: Scheme) -> float:
    if scheme.tf == LOG:
        whole = int(count)
        return float(_ONE_PLUS_LOG[whole]) if whole == count and whole < 256 else 1 + math.log(count)
    if scheme.tf == RELATIVE:
        return count / length
    if scheme.tf == BINARY:
        return 1.0
    if scheme.tf == AUGMENTED:
        return scheme.augment + (1 - scheme.augment) * count / highest
    if scheme.tf == BM25:
        relative_length = 1 - scheme.b + scheme.b * length / scheme.mean_length
        return count * (scheme.k1 + 1) / (count + scheme.k1 * relative_length)
    return count


@inlined
def length_and_highest(counts: Array) -> tuple[float, float]:
    length = highest = 0.0
    for count in counts:
        length, highest = length + count, max(highest, count)
    return length, highest


@inlined
def weigh_row(terms: Array, counts: Array, idf: Array, scheme: Scheme, weights: Array) -> None:
    length, highest = (0.0, 0.0) if scheme.tf in (COUNT, BINARY, LOG) else length_and_highest(counts)
    for entry in range(len(terms)):
        tf = term_frequency(np.float64(counts[entry]), length, highest, scheme)
        weights[entry] = tf * idf[np.uint32(terms[entry])]


@kernel
def _inverse_frequencies(frequencies: Array, scheme: Scheme, of_rare: Array, idf: Array) -> None:
    for frequency in range(len(of_rare)):  # most terms are rare, and a logarithm is slow
        of_rare[frequency] = inverse_frequency(frequency, scheme)
    for term, frequency in enumerate(frequencies):
        idf[term] = of_rare[np.uintp(frequency)] if frequency < len(of_rare) else inverse_frequency(frequency, scheme)


@kernel
def _weigh(counts: Matrix, start: int, stop: int, idf: Array, scheme: Scheme, weights: Array) -> None:
    for row in range(start, stop):
        own = slice(counts.offsets[row], counts.offsets[row + 1])
        weigh_row(counts.terms[own], counts.values[own], idf, scheme, weights[own])
