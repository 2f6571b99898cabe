"""Nearkin's engine, from the same inputs as the peers, under the `sklearn` preset."""

from itertools import count

import numpy as np

from benchmarks.harness import CORES, Corpus, Timing, best_of
from benchmarks.quality import mean_nmi
from nearkin.analyses.warm_up import warm_up
from nearkin.engine.clusters.distinct import Distinct
from nearkin.engine.clusters.features import Features
from nearkin.engine.clusters.grouping import Pooling, find_clusters
from nearkin.engine.duplicates.search import find_duplicates
from nearkin.engine.join import Join
from nearkin.engine.neighbors.approximate import approximate_neighbors
from nearkin.engine.neighbors.search import nearest_neighbors
from nearkin.engine.score import Vectors, unit_vectors
from nearkin.engine.stages import Stages
from nearkin.engine.team import Team
from nearkin.engine.text import counting
from nearkin.engine.text.merging import count_partition
from nearkin.engine.text.strings import Strings
from nearkin.engine.tfidf import fit_tfidf
from nearkin.schema.vectorizer import Vectorizer

TEAM = Team(CORES)


def _texts(corpus: Corpus) -> list[str]:
    warm_up()
    return corpus.column("text")


def _vectors(texts: list[str], **options) -> Vectors:
    chosen = Vectorizer.parse({"preset": "sklearn"} | options)
    tfidf = fit_tfidf([count_partition(chosen, counting.Corpus(Strings.of(texts)), TEAM)], chosen, TEAM)
    return unit_vectors(tfidf.weights[0].get(TEAM), len(tfidf.frequencies), TEAM)


def vectorise(corpus: Corpus, **options) -> Timing:
    texts = _texts(corpus)
    return best_of(lambda: _vectors(texts, **options))


def top_ten(corpus: Corpus) -> Timing:
    vectors = _vectors(_texts(corpus))
    return best_of(lambda: [each.get() for each in nearest_neighbors(Join.of(vectors), 10, 0.0, Stages(TEAM))])


def duplicates(corpus: Corpus, threshold: float) -> Timing:
    texts = _texts(corpus)
    vectors, column = _vectors(texts), Strings.of(texts).arrow()
    return best_of(lambda: _duplicates(vectors, column, threshold))


def clusters(corpus: Corpus) -> Timing:
    vectors, seeds = _vectors(_texts(corpus)), count()
    return best_of(lambda: _clusters(vectors, next(seeds)), mean_nmi(corpus))


def _clusters(vectors: Vectors, seed: int):
    join, stages = Join.of(vectors), Stages(TEAM)
    frequencies = join.frequencies.corpus
    pooling = Pooling.of(Features.of(1 + np.log((1 + len(join.corpus)) / (1 + frequencies))), frequencies)
    return find_clusters(Distinct(join.vectors, stages), pooling, 20, seed, stages).labels


def approximate(corpus: Corpus, recall: float) -> Timing:
    vectors = _vectors(_texts(corpus))

    def search() -> float:
        found, reached = approximate_neighbors(Join.of(vectors), 10, 0.0, recall, Stages(TEAM))
        found[0].get()
        return reached

    return best_of(search, lambda reached: f"recall {reached[0]:.3f}")


def duplicates_from_text(corpus: Corpus, threshold: float) -> Timing:
    texts = _texts(corpus)
    return best_of(lambda: _duplicates(_vectors(texts), Strings.of(texts).arrow(), threshold))


def _duplicates(vectors: Vectors, texts, threshold: float):
    return find_duplicates(Join.of(vectors), lambda rows: [texts.take(rows)], threshold, 1_000_000, None, Stages(TEAM))
