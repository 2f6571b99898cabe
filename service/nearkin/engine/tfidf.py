"""Texts in, TF-IDF out: counts, chooses the terms, and weighs."""

from dataclasses import dataclass

import numpy as np

from nearkin.engine.arrays import Array, Matrix
from nearkin.engine.lexicon import Lexicon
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
from nearkin.engine.text.counting import Corpus, count_terms
from nearkin.engine.weighting import Scheme, inverse_frequencies, weigh
from nearkin.schema.vectorizer import Vectorizer


@dataclass(frozen=True)
class TfIdf:
    weights: Matrix  # float64, not normalised
    frequencies: Array
    lexicon: Lexicon


def fit_tfidf(corpus: Corpus, options: Vectorizer, team: Team, fitted_rows: int | None = None) -> TfIdf:
    """Only the first `fitted_rows` shape the vocabulary and the idf. The others are queries."""
    counts, terms, function_words = count_terms(corpus, options, team).spelled(options)
    fitted, width = counts if fitted_rows is None else counts.head(fitted_rows), len(terms)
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
        weights = submatrix(weights, np.arange(corpus.size), numbering_of(kept), team, np.float64)
        terms, frequencies, idf = terms.filter(kept), frequencies[kept], idf[kept]
    return TfIdf(weights, frequencies, Lexicon(options, terms, idf, scheme.mean_length))
