"""Long texts are alike by their common words, where heavy postings do not look.

Most of their neighbours are the same few rows near the mean of all. So they are compared with those exactly.
"""

from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.neighbors.heaps import NOBODY, best_in_order
from nearkin.engine.neighbors.search import best_entries
from nearkin.engine.score import Vectors, products_with
from nearkin.engine.selection import document_frequencies, term_totals
from nearkin.engine.team import Piece, Team

HOPEFUL_SHARE = 0.6
"""Of a query's k-th score so far, that the mean's direction alone must give it with a hub."""


class Hubs(NamedTuple):
    centralities: Array  # (rows): the cosine with the candidates' mean
    ranked: Array  # the candidates, the most central first
    frequencies: Array  # among queries and candidates alike

    @classmethod
    def of(cls, vectors: Vectors, candidates: int, team: Team) -> "Hubs":
        mean = term_totals(vectors.matrix.head(candidates), vectors.width)
        centralities = np.empty(vectors.matrix.rows)
        products_with(vectors.matrix, np.arange(len(centralities)), mean / (np.linalg.norm(mean) or 1), centralities)
        ranked = np.argsort(-centralities[:candidates], kind="stable")
        return cls(centralities, ranked, document_frequencies(vectors.matrix, vectors.width, team))

    def improve(self, found: Piece, vectors: Vectors, queries: Array, count: int, min_score: float, team: Team) -> None:
        """Merges the best of `count` hubs into the neighbours that were `found` for the queries."""
        hubs, k = np.sort(self.ranked[:count]), found["row"].shape[1]
        expected = self.centralities[queries] * self.centralities[self.ranked[0]]
        hopeful = np.flatnonzero(expected > HOPEFUL_SHARE * np.maximum(found["score"][:, -1], min_score))
        if not len(hopeful):
            return
        rows = np.concatenate([hubs, queries[hopeful]])
        more = best_entries(vectors, self.frequencies, rows, len(hubs), k, min_score, team)
        others, scores = found["row"][hopeful], found["score"][hopeful]
        others[np.isin(others, hubs)] = NOBODY  # if such a one is good enough, it has just been found again
        merged = best_in_order(np.hstack([others, more["row"]]), np.hstack([scores, more["score"]]), k)
        found["row"][hopeful], found["score"][hopeful] = merged["row"], merged["score"]
