"""Counts in, TF-IDF out: chooses the terms, and weighs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nearkin.engine.arrays import Array, Matrix
from nearkin.engine.selection import counts_unseen, no_terms, numbering_of, renumbered, select_terms, submatrix
from nearkin.engine.stages import Broadcast, Computed, Deferred, task
from nearkin.engine.team import Team
from nearkin.engine.text.counting import Corpus, count_terms
from nearkin.engine.text.function_words import listed_among
from nearkin.engine.text.merging import CountedPartition, merge_vocabularies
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
        return Vocabulary.of_terms(Strings.of(self.terms))


class TfIdf(NamedTuple):
    weights: list[Deferred[Matrix]]
    """For each partition: float64, not normalised, and computed anew for whoever asks."""
    frequencies: Array  # (terms): in the corpus
    query_frequencies: Array  # (terms)
    vectorizer: FittedVectorizer


class Blanks(NamedTuple):
    """How many rows score 0 against everything."""

    empty: int  # they have no term
    weightless: int  # their terms all weigh 0

    @classmethod
    def of(cls, weights: Matrix, has_weight: Array) -> "Blanks":
        has_terms = np.diff(weights.offsets) > 0
        return cls(int((~has_terms).sum()), int((has_terms & ~has_weight).sum()))

    @classmethod
    def total(cls, partitions: Iterable["Blanks"]) -> "Blanks":
        return cls(*map(sum, zip(*partitions, strict=True)))


class _Weighing(NamedTuple):
    scheme: Scheme
    idf: Array  # of all terms
    numbering: Array | None  # of the kept terms, if any are dropped


def fit_tfidf(
    corpus: Sequence[CountedPartition], options: Vectorizer, team: Team, queries: Sequence[CountedPartition] = ()
) -> TfIdf:
    """Only the corpus shapes the vocabulary and the idf. The queries' partitions follow its own."""
    spelled, numberings, frequencies, totals, query_frequencies = merge_vocabularies(corpus, queries, team)
    terms, rows = spelled.arrow(), sum(partition.rows for partition in corpus)
    kept = select_terms(frequencies, lambda: totals, terms.take, options, rows)
    if not kept.any():
        raise no_terms(frequencies[frequencies > 0], options, rows)
    kept |= (frequencies == 0) & counts_unseen(options)

    scheme = Scheme.of(options, rows, float(totals.sum()) if options.tf == "bm25" else 0.0)
    idf = inverse_frequencies(frequencies, scheme, lambda: listed_among(spelled, options))
    weighing = Broadcast.of(_Weighing(scheme, idf, None if kept.all() else numbering_of(kept)))
    weights: list[Deferred[Matrix]] = [
        Computed(_weighed, weighing, partition.counts, numbering)
        for partition, numbering in zip([*corpus, *queries], numberings, strict=True)
    ]
    if not kept.all():
        terms, frequencies, query_frequencies, idf = (
            terms.filter(kept),
            frequencies[kept],
            query_frequencies[kept],
            idf[kept],
        )
    return TfIdf(weights, frequencies, query_frequencies, FittedVectorizer(options, terms, idf, scheme.mean_length))


@task
def _weighed(weighing: Broadcast[_Weighing], counts: Deferred[Matrix], numbering: Array, team: Team) -> Matrix:
    scheme, idf, kept = weighing.get()
    weights = weigh(counts.get(), idf[numbering], scheme, team)
    if kept is not None:
        return submatrix(weights, np.arange(weights.rows), kept[numbering], team, np.float64)
    return renumbered(weights, numbering, team)
