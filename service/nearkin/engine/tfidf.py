"""Texts in, TF-IDF out: counts, chooses the terms, and weighs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from nearkin.engine.arrays import Array, Matrix
from nearkin.engine.selection import (
    counts_unseen,
    document_frequencies,
    no_terms,
    numbering_of,
    select_terms,
    submatrix,
    term_totals,
)
from nearkin.engine.team import Team
from nearkin.engine.text.counting import Corpus, count_terms, count_together
from nearkin.engine.text.strings import Strings, Tokens
from nearkin.engine.text.vocabulary import Vocabulary
from nearkin.engine.weighting import Scheme, inverse_frequencies, weigh
from nearkin.schema.vectorizer import Vectorizer


@dataclass(frozen=True)
class FittedVectorizer:
    """Weighs new texts as it weighed those that it was fitted on."""

    options: Vectorizer
    terms: pa.Array
    idf: Array
    mean_length: float

    def weigh(self, corpus: Corpus, team: Team) -> Matrix:
        """Gives float64 weights that are not normalised, and leaves out the terms that it does not know."""
        counts = count_terms(corpus, self.options, team)
        numbering = self._vocabulary.find(Tokens.whole(counts.vocabulary.terms()))
        weights = weigh(counts.matrix, self.idf[numbering], Scheme.of(self.options, 1, self.mean_length), team)
        return submatrix(weights, np.arange(corpus.size), numbering, team, np.float64)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        vocabulary = Vocabulary()
        vocabulary.add(Tokens.whole(Strings.of(self.terms).piece()))
        return vocabulary


@dataclass(frozen=True)
class TfIdf:
    weights: Matrix  # float64, not normalised
    frequencies: Array
    vectorizer: FittedVectorizer


def fit_tfidf(corpus: Corpus, options: Vectorizer, team: Team, queries: Corpus | None = None) -> TfIdf:
    """Only the corpus shapes the vocabulary and the idf. The queries' rows follow its own."""
    counts, terms, function_words = count_together(corpus, queries, options, team).spelled(options)
    fitted, width = counts.head(corpus.size), len(terms)
    frequencies = document_frequencies(fitted, width, team)
    kept = select_terms(frequencies, lambda: term_totals(fitted, width), terms.take, options, fitted.rows)
    if not kept.any():
        raise no_terms(frequencies[frequencies > 0], options, fitted.rows)
    kept |= (frequencies == 0) & counts_unseen(options)

    total_length = fitted.values.sum(dtype=np.float64) if options.tf == "bm25" else 0.0
    scheme = Scheme.of(options, fitted.rows, float(total_length))
    idf = inverse_frequencies(frequencies, scheme, function_words)
    weights = weigh(counts, idf, scheme, team)
    if not kept.all():
        weights = submatrix(weights, np.arange(weights.rows), numbering_of(kept), team, np.float64)
        terms, frequencies, idf = terms.filter(kept), frequencies[kept], idf[kept]
    return TfIdf(weights, frequencies, FittedVectorizer(options, terms, idf, scheme.mean_length))
