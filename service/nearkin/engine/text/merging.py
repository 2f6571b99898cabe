"""Counts partitions of a corpus, each under term numbers of its own, and merges their vocabularies."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nearkin.engine.arrays import Array, Matrix, grown
from nearkin.engine.selection import document_frequencies, term_totals
from nearkin.engine.stages import Deferred
from nearkin.engine.team import Team
from nearkin.engine.text.counting import Corpus, count_terms
from nearkin.engine.text.strings import Strings, Tokens
from nearkin.engine.text.vocabulary import Vocabulary
from nearkin.schema.vectorizer import Vectorizer


class TermStatistics(NamedTuple):
    terms: pa.Array
    frequencies: Array  # (terms): in how many documents
    totals: Array | None  # (terms): how often in all, where the options make use of that


class CountedPartition(NamedTuple):
    counts: Deferred[Matrix]
    statistics: Deferred[TermStatistics]
    rows: int
    text_bytes: int


class Merged(NamedTuple):
    """Its terms are numbered in the order in which they first appear, and so whatever the partitions are."""

    terms: Strings  # padded
    numberings: list[Array]  # int32: for each partition, the numbers of its terms
    frequencies: Array  # (terms): in the corpus
    totals: Array  # (terms): in the corpus, or zeros
    query_frequencies: Array  # (terms)


def count_partition(options: Vectorizer, corpus: Corpus, team: Team) -> CountedPartition:
    counts = count_terms(corpus, options, team)
    matrix, terms = counts.matrix, counts.vocabulary.terms().arrow()
    totals = term_totals(matrix, len(terms)) if options.max_features or options.tf == "bm25" else None
    statistics = TermStatistics(terms, document_frequencies(matrix, len(terms), team).astype(np.int32), totals)
    return CountedPartition(Deferred(matrix), Deferred(statistics), matrix.rows, int(np.ptp(corpus.texts.offsets)))


def merge_vocabularies(corpus: Sequence[CountedPartition], queries: Sequence[CountedPartition], team: Team) -> Merged:
    vocabulary, numberings, partitions = Vocabulary(), [], [*corpus, *queries]
    frequencies, totals, query_frequencies = np.zeros(0, np.int64), np.zeros(0), np.zeros(0, np.int64)
    for number, partition in enumerate(team.tracked(partitions)):
        own = partition.statistics.get()
        terms = Strings.of(own.terms).piece()
        if len(partitions) == 1:  # its terms are distinct already, and hashing them again would take a while
            numbering = np.arange(terms.size, dtype=np.int32)
        else:
            numbering, terms = vocabulary.add(Tokens.whole(terms)), vocabulary.terms()
        frequencies, totals, query_frequencies = (
            grown(each, terms.size) for each in (frequencies, totals, query_frequencies)
        )
        (frequencies if number < len(corpus) else query_frequencies)[numbering] += own.frequencies
        if number < len(corpus) and own.totals is not None:
            totals[numbering] += own.totals
        numberings.append(numbering)
    return Merged(terms, numberings, *(each[: terms.size] for each in (frequencies, totals, query_frequencies)))
