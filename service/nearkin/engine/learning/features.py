"""Each fit's matrix, derived from counts that are made once. Vocabulary and idf come from its training rows alone."""

import numpy as np

from nearkin.engine.arrays import Array, Matrix, single_precision
from nearkin.engine.compiler import kernel
from nearkin.engine.learning.counts import Counted
from nearkin.engine.score import row_of
from nearkin.engine.selection import no_terms, numbering_of, select_terms, submatrix
from nearkin.engine.team import Team
from nearkin.engine.text.counting import Corpus
from nearkin.engine.tfidf import FittedVectorizer
from nearkin.engine.weighting import Scheme, inverse_frequencies, weigh
from nearkin.schema.errors import Problem
from nearkin.schema.vectorizer import Vectorizer


class Sample:
    """Training rows, and the rows to predict from them, under one weighting and any choice of terms."""

    def __init__(self, counted: Counted, training: Array, asked: Array, options: Vectorizer, team: Team) -> None:
        self._terms, self._team, self._size = counted.terms, team, len(training)
        self._rows, self.width = np.concatenate([training, asked]), len(counted.terms)
        self._frequencies, self._totals = np.zeros(self.width, np.int64), np.zeros(self.width)
        _tally_rows(counted.matrix, training, self._frequencies, self._totals)
        self._scheme = Scheme.of(options, self._size, float(self._totals.sum()))
        self._idf = inverse_frequencies(self._frequencies, self._scheme, lambda: counted.function_words)
        self._weights = single_precision(weigh(counted.matrix, self._idf, self._scheme, team))

    def select(self, options: Vectorizer) -> Array:
        return select_terms(self._frequencies, lambda: self._totals, self._terms.take, options, self._size)

    def no_terms(self, options: Vectorizer) -> Problem:
        return no_terms(self._frequencies[self._frequencies > 0], options, self._size)

    def features(self, kept: Array, norm: str | None) -> tuple[Matrix, Matrix]:
        """Of the training rows, and of the others."""
        both = submatrix(self._weights, self._rows, numbering_of(kept), self._team)
        normalize(both, norm, self._team)
        return both.head(self._size), both._replace(offsets=both.offsets[self._size :])

    def vectorizer(self, kept: Array, options: Vectorizer) -> FittedVectorizer:
        return FittedVectorizer(options, self._terms.filter(kept), self._idf[kept], self._scheme.mean_length)


def features_of(corpus: Corpus, vectorizer: FittedVectorizer, team: Team) -> Matrix:
    """Of new texts, to the bit as a `Sample` would have them."""
    features = single_precision(vectorizer.weigh(corpus, team))
    normalize(features, vectorizer.options.norm, team)
    return features


def normalize(features: Matrix, norm: str | None, team: Team) -> None:
    if norm:
        team.share(lambda start, stop: _normalize(features, start, stop, norm == "l2"), features.offsets)


@kernel
def _tally_rows(counts: Matrix, rows: Array, frequencies: Array, totals: Array) -> None:
    for row in rows:
        terms, values = row_of(counts, row)
        for entry in range(len(terms)):
            frequencies[np.uint32(terms[entry])] += 1
            totals[np.uint32(terms[entry])] += values[entry]


@kernel
def _normalize(features: Matrix, start: int, stop: int, squared: bool) -> None:
    for row in range(start, stop):
        values, total = row_of(features, row)[1], 0.0
        for value in values:
            total += np.float64(value) * (value if squared else 1)
        scale = 1 / (np.sqrt(total) if squared else total) if total else 0.0
        for entry in range(len(values)):
            values[entry] *= scale
