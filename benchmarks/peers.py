"""The libraries that a script would use, each with its fastest settings: float32, and every core."""

from itertools import count

import numpy as np
import Stemmer
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfVectorizer
from sparse_dot_topn import sp_matmul_topn

from benchmarks.harness import CORES, Corpus, Timing, best_of
from benchmarks.quality import mean_nmi


def _matrix(texts: list[str], stem: bool = False, **options):
    if stem:
        words, stemmer = TfidfVectorizer().build_analyzer(), Stemmer.Stemmer("en", 1 << 20)
        options["analyzer"] = lambda text: stemmer.stemWords(words(text))
    if "ngram_range" in options:
        options["ngram_range"] = tuple(options["ngram_range"])
    return TfidfVectorizer(dtype=np.float32, **options).fit_transform(texts)


def _top_ten(matrix):
    return sp_matmul_topn(matrix, matrix.T.tocsr(), top_n=11, sort=True, n_threads=CORES)  # one is the row itself


def vectorise(corpus: Corpus, **options) -> Timing:
    texts = corpus.column("text")
    return best_of(lambda: _matrix(texts, **options))


def top_ten(corpus: Corpus) -> Timing:
    matrix = _matrix(corpus.column("text"))
    return best_of(lambda: _top_ten(matrix))


def duplicates(corpus: Corpus, threshold: float) -> Timing:
    matrix = _matrix(corpus.column("text"))
    return best_of(lambda: sp_matmul_topn(matrix, matrix.T.tocsr(), top_n=100, threshold=threshold, n_threads=CORES))


def clusters(corpus: Corpus) -> Timing:
    matrix, seeds = _matrix(corpus.column("text")), count()
    return best_of(lambda: KMeans(20, random_state=next(seeds)).fit_predict(matrix), mean_nmi(corpus))


def neighbors_script(corpus: Corpus) -> Timing:
    texts = corpus.column("text")
    return best_of(lambda: _top_ten(_matrix(texts)))
