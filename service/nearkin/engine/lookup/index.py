"""A segment, the rows written since, and the statistics of those that are alive."""

from collections import deque
from collections.abc import Sequence
from copy import copy

import numpy as np
import pyarrow as pa

from nearkin.engine.arrays import Array, Matrix, stack
from nearkin.engine.compiler import kernel
from nearkin.engine.lookup.ranking import HIT, Query, Ranking, Search, Workspace
from nearkin.engine.lookup.rows import Rows, copied, tally
from nearkin.engine.lookup.scales import Scales, update_scales
from nearkin.engine.lookup.scan import best_rows
from nearkin.engine.lookup.segment import COSINE, KEYWORDS, Segment, impacts_of, padded, schemes_of
from nearkin.engine.score import Vectors, scale_to_unit
from nearkin.engine.selection import counts_unseen, select_terms
from nearkin.engine.team import ALONE, Team
from nearkin.engine.text.counting import Corpus, count_terms
from nearkin.engine.text.function_words import Listed, listed_among
from nearkin.engine.text.strings import Strings, Tokens
from nearkin.engine.text.vocabulary import UNKNOWN, Vocabulary
from nearkin.engine.weighting import BM25, Scheme, inverse_frequencies, weigh_row
from nearkin.schema.vectorizer import Vectorizer

_NO_BOOSTS = np.zeros(0)
_SPARE_WORKSPACES = 16
_QUERIES_AT_ONCE = 512


class Index:
    """It never changes, so any number of threads may search it. Term number `width` stands for all unseen terms."""

    def __init__(self, segment: Segment, options: Vectorizer) -> None:
        self.options = options
        self.rows = Rows.of(segment.counts, segment.postings)
        self.documents, self.width = self.rows.size, len(segment.frequencies)
        self._sealed_terms, self._new_terms = Vocabulary.of(segment.terms, self.width), Vocabulary()
        self._function_words = self._listed(self._sealed_terms.terms())
        self._frequencies, self._totals = np.append(segment.frequencies, 0), np.append(segment.totals, 0.0)
        self._total_length = float(segment.totals.sum())
        self._longest_row = int(np.diff(segment.counts.offsets).max(initial=0))
        self._spare = deque[Workspace](maxlen=_SPARE_WORKSPACES)

        floats, schemes = np.zeros(0, np.float32), schemes_of(options, self.documents, self._total_length)
        unmeasured = Scales((floats, floats), np.ones(self.documents, np.bool_), np.zeros(0), schemes)
        self._scales = unmeasured.copied(padded(self.rows.size), self.width + 1)
        self._refresh(measured=0)

    @property
    def alive(self) -> Array:
        return self._scales.alive[: self.rows.size]

    def changed(self, removed: Array, added: Corpus | None) -> "Index":
        """Gives the next index, without some rows and with new ones. An index can have one successor.

        What only grows is shared with it. What has a number for each row or term is copied, as a search reads as much.
        """
        index, first = copy(self), self.rows.size
        if added is not None:
            index._append(added)
        terms, removed = index.width + 1, np.unique(removed[self._scales.alive[removed]])
        index._frequencies, index._totals = copied(self._frequencies, terms), copied(self._totals, terms)
        index._scales = scales = self._scales.copied(padded(index.rows.size), terms)
        scales.alive[first : index.rows.size] = True
        for array in (scales.alive, *scales.by_way):
            array[removed] = 0
        for rows, sign in ((removed, -1), (np.arange(first, index.rows.size), 1)):
            index._total_length += tally(index.rows, rows, sign, index._frequencies, index._totals)
            index.documents += sign * len(rows)
        index._refresh(measured=first)
        return index

    def counts_of(self, rows: Sequence[int]) -> Matrix:
        return self.rows.counts_of(rows[0]) if len(rows) == 1 else stack(*map(self.rows.counts_of, rows))

    def count(self, corpus: Corpus, team: Team = ALONE) -> Matrix:
        """Texts from outside. Terms that the index lacks get numbers from `width` on."""
        counts = count_terms(corpus, self.options, team)
        words = Tokens.whole(counts.vocabulary.terms())
        numbers = self._sealed_terms.find(words)
        unknown = np.flatnonzero(numbers == UNKNOWN)
        if len(unknown):
            newer = self._new_terms.find(words.only(unknown))
            numbers[unknown] = np.where(newer == UNKNOWN, self.width + unknown, self._sealed_terms.size + newer)
        return counts.matrix._replace(terms=numbers[counts.matrix.terms])

    def vectors(self, counts: Matrix, *, with_unseen: bool = False) -> Vectors:
        """`with_unseen` counts unseen terms even under a preset that drops them."""
        idf = self._idf_with_unseen if with_unseen else self.rankings[COSINE].idf
        known = counts._replace(terms=np.minimum(counts.terms, self.width))
        weights, squares = np.empty(len(counts.terms)), np.empty(counts.rows, np.int64)
        _weigh_to_unit(known, idf, self.rankings[COSINE].scheme, weights, squares)
        return Vectors(counts._replace(values=weights), squares, int(counts.terms.max(initial=0)) + 1)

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
        scales, size = self._scales_of(way, passing, boosts), self.rows.size
        queries = Matrix(np.array([0, len(query.terms)]), query.terms, query.weights)
        hits, found = np.empty((1, max(1, min(k, size))), HIT), np.empty(1, np.int64)
        self._search(queries, np.array([query.square]), way, scales, boosts, min_score, hits, found)
        return hits[0, : found[0]]

    def best_of_each(
        self, vectors: Vectors, k: int, min_score: float, team: Team, passing: Array | None = None
    ) -> tuple[Array, Array]:
        """Gives room for k HIT records for each vector, and how many of those are filled, as `best` would by cosine."""
        queries = vectors.matrix._replace(terms=np.minimum(vectors.matrix.terms, self.width))
        scales = self._scales_of(COSINE, passing)
        hits, found = np.empty((queries.rows, k), HIT), np.empty(queries.rows, np.int64)

        def search(start: int) -> None:
            own = slice(start, start + _QUERIES_AT_ONCE)
            some, squares = queries.between(own.start, own.stop), vectors.squares[own]
            self._search(some, squares, COSINE, scales, None, min_score, hits[own], found[own])

        team.map(search, range(0, queries.rows, _QUERIES_AT_ONCE))
        return hits, found

    def spell(self, terms: Array) -> pa.Array:
        sealed = terms < self._sealed_terms.size
        parts = [self._sealed_terms.terms().arrow().take(terms[sealed])]
        parts.append(self._new_terms.terms().arrow().take(terms[~sealed] - self._sealed_terms.size))
        return pa.concat_arrays(parts).take(np.argsort(np.argsort(~sealed, kind="stable")))

    def _scales_of(self, way: int, passing: Array | None, boosts: Array | None = None) -> Array:
        scales, size = self._scales.by_way[way], self.rows.size
        if passing is not None or boosts is not None:
            scales = scales[: padded(size)].copy()
        if passing is not None:
            scales[:size] *= passing
        if boosts is not None:
            scales[:size] *= np.maximum(boosts, 1e-18)  # still a bound, and still above 0 in float32
        return scales

    def _listed(self, terms: Strings) -> Listed:
        return listed_among(terms, self.options) if self.options.idf == "content" else Listed.none()

    def _search(
        self,
        queries: Matrix,
        squares: Array,
        way: int,
        scales: Array,
        boosts: Array | None,
        min_score: float,
        hits: Array,
        found: Array,
    ) -> None:
        try:
            space = self._spare.pop()
        except IndexError:
            space = Workspace.empty()
        space = space.fitting(self.rows.size, self.width + 1, self._longest_row, self.rows.postings.columns.shape[1])
        search = Search(
            self.rankings[way], self.rows, scales, _NO_BOOSTS if boosts is None else boosts, min_score, space
        )
        best_rows(queries, squares, search, hits, found)
        self._spare.append(space)

    def _append(self, corpus: Corpus) -> None:
        counts = count_terms(corpus, self.options, ALONE)
        words = Tokens.whole(counts.vocabulary.terms())
        numbers = self._sealed_terms.find(words)
        if (new := numbers == UNKNOWN).any():
            self._new_terms = self._new_terms.branched()
            numbers[new] = self._sealed_terms.size + self._new_terms.add(words.only(new))
            listed = self._listed(self._new_terms.terms(self.width - self._sealed_terms.size))
            self._function_words = self._function_words.extended(listed, self.width)
            self.width = self._sealed_terms.size + self._new_terms.size
        added = counts.matrix._replace(terms=numbers[counts.matrix.terms])
        self.rows = self.rows.extended(added, impacts_of(added, self._scales.schemes), self.width)
        self._longest_row = max(self._longest_row, int(np.diff(added.offsets).max(initial=0)))

    def _refresh(self, measured: int) -> None:
        """Follows the statistics. The rows from `measured` on are new."""
        schemes, frequencies = schemes_of(self.options, self.documents, self._total_length), self._frequencies
        idf = inverse_frequencies(frequencies, schemes[COSINE], lambda: self._function_words)
        kept = select_terms(frequencies, lambda: self._totals, self.spell, self.options, self.documents)
        np.copyto(idf, 0, where=~(kept | (frequencies == 0)))
        self._idf_with_unseen, idf = idf, idf if counts_unseen(self.options) else idf * kept
        update_scales(self.rows, measured, idf, frequencies, np.empty(len(idf), np.int64), self._scales)

        # A BM25 tf changes by no more than the mean length does. A cosine has it above and below the line.
        drift = schemes[COSINE].mean_length / self._scales.schemes[COSINE].mean_length
        self.drift = max(drift, 1 / drift)
        slacks = self.drift**2 if schemes[COSINE].tf == BM25 else 1.0, self.drift
        self.rankings = [Ranking(way, schemes[way], idf, frequencies, slacks[way]) for way in (COSINE, KEYWORDS)]


@kernel
def _weigh_to_unit(counts: Matrix, idf: Array, scheme: Scheme, weights: Array, squares: Array) -> None:
    for row in range(len(squares)):
        own = slice(counts.offsets[row], counts.offsets[row + 1])
        weigh_row(counts.terms[own], counts.values[own], idf, scheme, weights[own])
        squares[row] = scale_to_unit(weights[own])
