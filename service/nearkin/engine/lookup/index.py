"""A segment, the rows written since, and the statistics of those that are alive. It serves one thread at a time."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from nearkin.engine.arrays import Array, Matrix, grown, stack
from nearkin.engine.lookup.rows import Rows
from nearkin.engine.lookup.scales import Scales, update_scales
from nearkin.engine.lookup.scan import HIT, Query, Ranking, Workspace, best_rows
from nearkin.engine.lookup.segment import CHUNK, COSINE, KEYWORDS, Segment, impacts_of, padded, schemes_of
from nearkin.engine.score import Vectors, unit_vectors
from nearkin.engine.selection import counts_unseen, select_terms
from nearkin.engine.team import ALONE
from nearkin.engine.text.counting import Corpus, count_terms
from nearkin.engine.text.function_words import Listed, listed_among
from nearkin.engine.text.strings import Strings, Tokens
from nearkin.engine.text.vocabulary import UNKNOWN, Vocabulary
from nearkin.engine.weighting import BM25, inverse_frequencies, weigh
from nearkin.schema.vectorizer import Vectorizer

_NO_BOOSTS = np.zeros(0)


class Index:
    """After `add` or `remove`, call `refresh`. Term number `width` stands for every term that it has never seen."""

    def __init__(self, segment: Segment, options: Vectorizer) -> None:
        self.options = options
        self.rows = Rows.of(segment.counts, segment.postings)
        self.documents, self.width = self.rows.size, len(segment.frequencies)
        self._sealed_terms, self._new_terms = Vocabulary.of(segment.terms, self.width), Vocabulary()
        self._function_words = self._listed(self._sealed_terms.terms())
        self._frequencies, self._totals = np.append(segment.frequencies, 0), np.append(segment.totals, 0.0)
        self._total_length = float(segment.totals.sum())
        self._longest_row = int(np.diff(segment.counts.offsets).max(initial=0))
        self._measured = 0

        floats, common = np.zeros(0, np.float32), segment.postings.columns.shape[1]
        schemes = schemes_of(options, self.documents, self._total_length)
        self._scales = Scales((floats, floats), np.ones(self.documents, np.bool_), np.zeros(0), schemes)
        self._space = Workspace(
            floats, floats, np.zeros(0), np.zeros(0), np.empty(common, np.int64), np.empty(common, np.float32)
        )
        self.refresh()

    @property
    def alive(self) -> Array:
        return self._scales.alive[: self.rows.size]

    def add(self, corpus: Corpus) -> None:
        counts = count_terms(corpus, self.options, ALONE)
        words = Tokens.whole(counts.vocabulary.terms())
        numbers = self._sealed_terms.find(words)
        new = numbers == UNKNOWN
        numbers[new] = self._sealed_terms.size + self._new_terms.add(words.only(new))
        listed = self._listed(self._new_terms.terms(self.width - self._sealed_terms.size))
        self._function_words = self._function_words.extended(listed, self.width)
        self.width = self._sealed_terms.size + self._new_terms.size
        added, first = counts.matrix._replace(terms=numbers[counts.matrix.terms]), self.rows.size

        self.rows = self.rows.extended(added, impacts_of(added, self._scales.schemes), self.width)
        self._longest_row = max(self._longest_row, int(np.diff(added.offsets).max(initial=0)))
        self._frequencies, self._totals = (grown(each, self.width + 1) for each in (self._frequencies, self._totals))
        self._make_room()
        self._scales.alive[first : self.rows.size] = True
        self._count(added, 1)

    def remove(self, rows: Array) -> None:
        rows = np.unique(rows[self._scales.alive[rows]])
        for array in (self._scales.alive, *self._scales.by_way):
            array[rows] = 0
        if len(rows):
            self._count(self.counts_of(rows.tolist()), -1)

    def refresh(self) -> None:
        self._make_room()
        schemes, frequencies = (
            schemes_of(self.options, self.documents, self._total_length),
            self._frequencies[: self.width + 1],
        )
        idf = inverse_frequencies(frequencies, schemes[COSINE], lambda: self._function_words)
        self._unseen_idf = float(idf[self.width])
        kept = select_terms(
            frequencies, lambda: self._totals[: self.width + 1], self.spell, self.options, self.documents
        )
        np.copyto(idf, 0, where=~(kept | (frequencies == 0)) if counts_unseen(self.options) else ~kept)
        update_scales(self.rows, self._measured, idf, frequencies, np.empty(len(idf), np.int64), self._scales)
        self._measured = self.rows.size

        # A BM25 tf changes by no more than the mean length does. A cosine has it above and below the line.
        drift = schemes[COSINE].mean_length / self._scales.schemes[COSINE].mean_length
        self.drift = max(drift, 1 / drift)
        slacks = self.drift**2 if schemes[COSINE].tf == BM25 else 1.0, self.drift
        self.rankings = [Ranking(way, schemes[way], idf, frequencies, slacks[way]) for way in (COSINE, KEYWORDS)]

    def counts_of(self, rows: Sequence[int]) -> Matrix:
        return self.rows.counts_of(rows[0]) if len(rows) == 1 else stack(*map(self.rows.counts_of, rows))

    def count(self, corpus: Corpus) -> Matrix:
        """Texts from outside. Terms that the index lacks get numbers from `width` on."""
        counts = count_terms(corpus, self.options, ALONE)
        words = Tokens.whole(counts.vocabulary.terms())
        numbers = self._sealed_terms.find(words)
        unknown = np.flatnonzero(numbers == UNKNOWN)
        if len(unknown):
            newer = self._new_terms.find(words.only(unknown))
            numbers[unknown] = np.where(newer == UNKNOWN, self.width + unknown, self._sealed_terms.size + newer)
        return counts.matrix._replace(terms=numbers[counts.matrix.terms])

    def vectors(self, counts: Matrix, *, with_unseen: bool = False) -> Vectors:
        """`with_unseen` counts unseen terms even under a preset that drops them."""
        ranking, terms = self.rankings[COSINE], np.minimum(counts.terms, self.width)
        idf = ranking.idf[terms]
        if with_unseen:
            idf[ranking.frequencies[terms] == 0] = self._unseen_idf
        weights = weigh(counts._replace(terms=np.arange(len(terms), dtype=np.int32)), idf, ranking.scheme, ALONE)
        return unit_vectors(weights._replace(terms=counts.terms), int(counts.terms.max(initial=0)) + 1, ALONE)

    def query(self, terms: Array, weights: Array, square: int = 0) -> Query:
        return Query(np.minimum(terms, self.width), weights, square)

    def best(
        self,
        query: Query,
        way: int,
        k: int,
        min_score: float = 0.0,
        passing: Array | None = None,
        boosts: Array | None = None,
    ) -> Array:
        """HIT records, best first. `passing` (bool) and `boosts` (above 0, up to 1) have a value for each row."""
        scales, size = self._scales.by_way[way], self.rows.size
        if passing is not None or boosts is not None:
            scales = scales[: padded(size)].copy()
        if passing is not None:
            scales[:size] *= passing
        if boosts is not None:
            scales[:size] *= np.maximum(boosts, 1e-18)  # still a bound, and still above 0 in float32
        hits = np.empty(max(1, min(k, size)), HIT)
        given = _NO_BOOSTS if boosts is None else boosts
        return hits[: best_rows(query, self.rankings[way], self.rows, scales, given, min_score, self._space, hits)]

    def spell(self, terms: Array) -> pa.Array:
        sealed = terms < self._sealed_terms.size
        parts = [self._sealed_terms.terms().arrow().take(terms[sealed])]
        parts.append(self._new_terms.terms().arrow().take(terms[~sealed] - self._sealed_terms.size))
        return pa.concat_arrays(parts).take(np.argsort(np.argsort(~sealed, kind="stable")))

    def _listed(self, terms: Strings) -> Listed:
        return listed_among(terms, self.options) if self.options.idf == "content" else Listed.none()

    def _count(self, counts: Matrix, sign: int) -> None:
        values = sign * counts.values.astype(np.float64)
        np.add.at(self._frequencies, counts.terms, sign)
        np.add.at(self._totals, counts.terms, values)
        self._total_length += float(values.sum())
        self.documents += sign * counts.rows

    def _make_room(self) -> None:
        rows, terms = padded(self.rows.size), self.width + 1
        (cosine, keywords), alive, low_idf, schemes = self._scales
        self._scales = Scales(
            (grown(cosine, rows), grown(keywords, rows)), grown(alive, rows), grown(low_idf, terms), schemes
        )
        space = self._space
        self._space = space._replace(
            bounds=grown(space.bounds, rows),
            peaks=grown(space.peaks, rows // CHUNK),
            spread=grown(space.spread, terms),
            weights=grown(space.weights, self._longest_row),
        )
