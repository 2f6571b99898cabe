"""The libraries that a script would use, each with its fastest settings: float32, and every core."""

import gc
from itertools import count

import numpy as np
import Stemmer
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfVectorizer
from sparse_dot_topn import sp_matmul_topn

from benchmarks.harness import CORES, Corpus, Timing, best_of
from benchmarks.quality import mean_nmi


def tfidf_matrix(texts: list[str], stem: bool = False, **options):
    if stem:
        words, stemmer = TfidfVectorizer().build_tokenizer(), Stemmer.Stemmer("en", 1 << 20)
        options |= {"tokenizer": lambda text: stemmer.stemWords(words(text)), "token_pattern": None}
    if "ngram_range" in options:
        options["ngram_range"] = tuple(options["ngram_range"])
    return TfidfVectorizer(dtype=np.float32, **options).fit_transform(texts)


def _top_ten(matrix):
    return sp_matmul_topn(matrix, matrix.T.tocsr(), top_n=11, sort=True, n_threads=CORES)  # one is the row itself


def vectorise(corpus: Corpus, **options) -> Timing:
    texts = corpus.column("text")
    return best_of(lambda: tfidf_matrix(texts, **options))


def top_ten(corpus: Corpus) -> Timing:
    matrix = tfidf_matrix(corpus.column("text"))
    return best_of(lambda: _top_ten(matrix))


def duplicates(corpus: Corpus, threshold: float) -> Timing:
    matrix = tfidf_matrix(corpus.column("text"))
    return best_of(lambda: sp_matmul_topn(matrix, matrix.T.tocsr(), top_n=100, threshold=threshold, n_threads=CORES))


def clusters(corpus: Corpus) -> Timing:
    matrix, seeds = tfidf_matrix(corpus.column("text")), count()
    return best_of(lambda: KMeans(20, random_state=next(seeds)).fit_predict(matrix), mean_nmi(corpus))


def neighbors_script(corpus: Corpus) -> Timing:
    texts = corpus.column("text")
    return best_of(lambda: _top_ten(tfidf_matrix(texts)))


def minhash(corpus: Corpus, threshold: float) -> Timing:
    """Approximate, and by Jaccard similarity. It says which documents have a duplicate, and not of what."""
    import rensa

    texts = corpus.column("text")

    def flags():
        digests = rensa.RMinHash.digest_matrix_from_token_sets_rho([text.lower().split() for text in texts], 128, 0)
        return rensa.RMinHashLSH(threshold, 128, 8).query_duplicate_flags_matrix_one_shot(digests)

    gc.disable()  # it would keep walking the lists of words
    return best_of(flags)


def top_ten_of_sample(corpus: Corpus, recall: float) -> Timing:
    """Exact, whatever the recall. Every 500th row, scaled up."""
    matrix = tfidf_matrix(corpus.column("text"))
    transposed = matrix.T.tocsr()
    timing = best_of(lambda: sp_matmul_topn(matrix[::500], transposed, top_n=11, sort=True, n_threads=CORES))
    return Timing(500 * timing.seconds, timing.megabytes, "from 1 row in 500")


def descent(corpus: Corpus, recall: float, **effort) -> Timing:
    """It has no setting for recall. This is its default effort, and the recall that that reaches."""
    from pynndescent import NNDescent

    matrix = tfidf_matrix(corpus.column("text"))
    NNDescent(matrix[:300], "cosine", n_jobs=CORES, **effort)  # compiles
    sample = np.arange(0, matrix.shape[0], matrix.shape[0] // 1000)
    last = sp_matmul_topn(matrix[sample], matrix.T.tocsr(), top_n=11, sort=True).min(axis=1, explicit=True).toarray()

    def reached(graphs: list) -> str:
        return f"recall {np.mean(1 - graphs[0][1][sample, 1:11] >= last.reshape(-1, 1) - 1e-5):.2f}"

    return best_of(lambda: NNDescent(matrix, "cosine", n_jobs=CORES, random_state=0, **effort).neighbor_graph, reached)


def least_descent(corpus: Corpus, recall: float) -> Timing:
    """Its least effort for ten neighbours, and without its trees, whose buffer cannot be allocated at a million."""
    return descent(corpus, recall, n_neighbors=11, tree_init=False)
