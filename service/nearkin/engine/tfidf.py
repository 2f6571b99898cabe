"""Texts in, TF-IDF out: counts, chooses the terms, and weighs."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from nearkin.engine.arrays import Array, Matrix
from nearkin.engine.selection import document_frequencies, numbering_of, select_terms, submatrix
from nearkin.engine.team import Team
from nearkin.engine.text.counting import Corpus, count_terms
from nearkin.engine.weighting import Scheme, inverse_frequencies, weigh
from nearkin.schema.vectorizer import Vectorizer


@dataclass(frozen=True)
class TfIdf:
    weights: Matrix  # float64, not normalised
    terms: pa.Array
    frequencies: Array
    idf: Array


def fit_tfidf(corpus: Corpus, options: Vectorizer, team: Team) -> TfIdf:
    counts = count_terms(corpus, options, team)
    frequencies = document_frequencies(counts.matrix, counts.vocabulary.size, team)
    kept = select_terms(counts, frequencies, options)

    total_length = counts.matrix.values.sum(dtype=np.float64) if options.tf == "bm25" else 0.0
    scheme = Scheme.of(options, corpus.size, float(total_length))
    idf = inverse_frequencies(frequencies, scheme)
    weights, terms = weigh(counts.matrix, idf, scheme, team), counts.vocabulary.terms().arrow()
    if kept.all():
        return TfIdf(weights, terms, frequencies, idf)
    weights = submatrix(weights, np.arange(corpus.size), numbering_of(kept), team, np.float64)
    return TfIdf(weights, terms.filter(kept), frequencies[kept], idf[kept])
