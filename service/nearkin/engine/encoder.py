"""Turns texts into the vectors that scores are computed on: sparse ones of terms, or dense ones under `lsa`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from nearkin.engine.arrays import Array, Matrix
from nearkin.engine.dense import AnyVectors, DenseVectors, as_sparse
from nearkin.engine.join import Frequencies, Join
from nearkin.engine.lsa import fit_components, project
from nearkin.engine.partitions import PartitionedVectors, VectorPartition
from nearkin.engine.score import Vectors, unit_vectors
from nearkin.engine.stages import Deferred, Stages, task
from nearkin.engine.team import Team
from nearkin.engine.text.counting import Corpus
from nearkin.engine.text.merging import CountedPartition
from nearkin.engine.tfidf import Blanks, FittedVectorizer, fit_tfidf
from nearkin.schema.vectorizer import Vectorizer


@dataclass(frozen=True)
class Encoder:
    vectorizer: FittedVectorizer
    components: Array | None = None
    """(terms, dimensions), under `lsa`."""

    @classmethod
    def fit(
        cls,
        corpus: Sequence[CountedPartition],
        options: Vectorizer,
        stages: Stages,
        queries: Sequence[CountedPartition] = (),
    ) -> "Encoding":
        """Learns the terms and their idf from the corpus, and encodes it on the way, along with any queries.

        Unlike `transform`, this lets the words that only a query has count in that query's length.
        """
        weighing = stages.during(0, 0.1) if options.lsa else stages
        tfidf = fit_tfidf(corpus, options, weighing.team.during(0, 0.3), queries)
        scaled = weighing.during(0.3, 1).map(partial(_scaled, len(tfidf.frequencies)), tfidf.weights)
        terms = vectors = PartitionedVectors.of([partition for partition, _ in scaled])
        components, frequencies = None, Frequencies(tfidf.frequencies, tfidf.frequencies + tfidf.query_frequencies)
        if options.lsa:
            components = stages.during(0.1, 0.9).once(partial(_components, options.lsa), terms.whole)
            reducing = partial(_reduced_partition, components)
            vectors = PartitionedVectors.of(stages.during(0.9, 1).map(reducing, terms.partitions))
        corpus_rows = sum(partition.rows for partition in corpus) if queries else None
        join = Join.of_partitions(vectors, corpus_rows, None if options.lsa else frequencies)
        blanks = Blanks.total(blanks for _, blanks in scaled[len(corpus) if queries else 0 :])
        return Encoding(cls(tfidf.vectorizer, components), join, terms, tfidf.frequencies, blanks)

    def transform(self, corpus: Corpus, team: Team) -> AnyVectors:
        terms = unit_vectors(self.vectorizer.weigh(corpus, team), len(self.vectorizer.terms), team)
        return terms if self.components is None else _reduced(self.components, terms, team.during(1, 1))


class Encoding(NamedTuple):
    """An encoder, and what it made of the texts that it was fitted with."""

    encoder: Encoder
    join: Join
    term_vectors: PartitionedVectors  # of the same rows, before any reduction
    frequencies: Array  # (terms): in the corpus
    blanks: Blanks  # among the queries


@task
def _scaled(width: int, weights: Deferred[Matrix], team: Team) -> tuple[VectorPartition, Blanks]:
    vectors = unit_vectors(weights.get(team), width, team)
    return VectorPartition.of(vectors), Blanks.of(vectors.matrix, vectors.squares > 0)


@task
def _components(dimensions: int, terms: Deferred[AnyVectors], team: Team) -> Array:
    vectors = as_sparse(terms.get(team))
    return fit_components(vectors.matrix, vectors.width, dimensions, team)


@task
def _reduced_partition(components: Array, terms: Deferred[AnyVectors], team: Team) -> VectorPartition:
    return VectorPartition.of(_reduced(components, as_sparse(terms.get()), team))


def _reduced(components: Array, terms: Vectors, team: Team) -> DenseVectors:
    return DenseVectors.of(project(terms.matrix, components, team), team)
