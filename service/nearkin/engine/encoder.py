"""Turns texts into the vectors that scores are computed on: sparse ones of terms, or dense ones under `lsa`."""

from dataclasses import dataclass
from typing import NamedTuple

from nearkin.engine.arrays import Array
from nearkin.engine.dense import AnyVectors, DenseVectors
from nearkin.engine.join import Join
from nearkin.engine.lsa import fit_components, project
from nearkin.engine.score import Vectors, unit_vectors
from nearkin.engine.team import Team
from nearkin.engine.text.counting import Corpus
from nearkin.engine.tfidf import FittedVectorizer, fit_tfidf
from nearkin.schema.vectorizer import Vectorizer


@dataclass(frozen=True)
class Encoder:
    vectorizer: FittedVectorizer
    components: Array | None = None
    """(terms, dimensions), under `lsa`."""

    @classmethod
    def fit(cls, corpus: Corpus, options: Vectorizer, team: Team, queries: Corpus | None = None) -> "Encoding":
        """Learns the terms and their idf from the corpus, and encodes it on the way, along with any queries.

        Unlike `transform`, this lets the words that only a query has count in that query's length.
        """
        weighing = team.during(0, 0.2) if options.lsa else team
        tfidf = fit_tfidf(corpus, options, weighing, queries)
        terms, reducing = unit_vectors(tfidf.weights, len(tfidf.frequencies), team), team.during(0.2, 1)
        components = fit_components(terms.matrix, terms.width, options.lsa, reducing) if options.lsa else None
        encoder = cls(tfidf.vectorizer, components)
        join = Join.of(encoder._reduced(terms, team.during(1, 1)), None if queries is None else corpus.size)
        return Encoding(encoder, join, terms, tfidf.frequencies)

    def transform(self, corpus: Corpus, team: Team) -> AnyVectors:
        terms = unit_vectors(self.vectorizer.weigh(corpus, team), len(self.vectorizer.terms), team)
        return self._reduced(terms, team.during(1, 1))

    def _reduced(self, terms: Vectors, team: Team) -> AnyVectors:
        if self.components is None:
            return terms
        return DenseVectors.of(project(terms.matrix, self.components, team), team)


class Encoding(NamedTuple):
    """An encoder, and what it made of the texts that it was fitted with."""

    encoder: Encoder
    join: Join
    term_vectors: Vectors  # of the same rows, before any reduction
    frequencies: Array  # (terms): in the corpus
