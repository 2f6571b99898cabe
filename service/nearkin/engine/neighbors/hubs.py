"""Long texts are alike by their common words, where heavy postings do not look.

Most of their neighbours are the same few rows near the mean of all. So they are compared with those exactly.
"""

from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.neighbors.blocks import search_rows
from nearkin.engine.neighbors.found import NOBODY, Found
from nearkin.engine.neighbors.heaps import Wanted
from nearkin.engine.neighbors.sparse import Terms
from nearkin.engine.score import Vectors, products_with
from nearkin.engine.team import Team

HOPEFUL_SHARE = 0.6
"""Of a query's k-th score so far, that the mean's direction alone must give it with a hub."""


class Hubs(NamedTuple):
    centralities: Array  # (rows): the cosine with the candidates' mean
    ranked: Array  # the most central candidates, in that order
    terms: Terms

    @classmethod
    def of(cls, vectors: Vectors, candidates: int, totals: Array, terms: Terms, most: int) -> "Hubs":
        """`totals` has the candidates' summed weights. No search will ask for more than `most` hubs."""
        centralities, length = np.empty(vectors.matrix.rows), np.sqrt(np.square(totals).sum())
        products_with(vectors.matrix, np.arange(len(centralities)), totals / (length or 1), centralities)
        own, below = centralities[:candidates], max(candidates - most, 0)
        central = np.flatnonzero(own >= np.partition(own, below)[below])
        return cls(centralities, central[np.argsort(-own[central], kind="stable")], terms)

    def improve(self, found: Found, vectors: Vectors, queries: Array, count: int, wanted: Wanted, team: Team) -> None:
        """Merges the best of `count` hubs into the neighbours that were `found` for the queries."""
        hubs = np.sort(self.ranked[:count])
        expected = self.centralities[queries] * self.centralities[self.ranked[0]]
        hopeful = np.flatnonzero(expected > HOPEFUL_SHARE * np.maximum(found.scores[:, -1], wanted.min_score))
        if not len(hopeful):
            return
        own, more = found.take(hopeful), search_rows(vectors, self.terms, hubs, queries[hopeful], wanted, team)
        own.rows[np.isin(own.rows, hubs)] = NOBODY  # if such a one is good enough, it has just been found again
        found.rows[hopeful], found.scores[hopeful] = Found.merged([own, more], wanted.k)
