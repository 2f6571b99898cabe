"""What a script takes for each case: from texts in memory to a result in memory, with its imports done.

It reads no file and writes none, while Nearkin's times have both. The peers use float32, and every core if they can.
A script fits once, on single words, and with 20 clusters also where Nearkin chooses their number. Its search is exact.
"""

import json
import time
import warnings
from functools import cache
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sparse_dot_topn import sp_matmul_topn

from benchmarks.harness import CORES, timed
from benchmarks.lookups import bm25s_index, bm25s_top_ten
from benchmarks.peers import tfidf_matrix
from benchmarks.wide.cases import CASES, LEARNT, queries_among

MOST_PAIRS, MOST_ROWS = 1e9, 100_000
"""Past these, a search or a fit is timed on evenly spaced rows, and scaled in proportion."""


def time_scripts(path: Path, names: list[str]) -> dict[str, tuple[float, bool]]:
    """For each case: the seconds, and whether they were scaled up from a sample."""
    with path.open("rb") as file:
        documents = list(map(json.loads, file))
    texts, step = [each["text"] for each in documents], -(-len(documents) // MOST_ROWS)
    classes, numbers = (np.array([each[field] for each in documents[::step]]) for field in ("class", "number"))
    warnings.simplefilter("ignore", ConvergenceWarning)

    @cache
    def vectorized():
        made = []
        return timed(lambda: made.append(tfidf_matrix(texts))), made[0]

    def fit(estimator, *targets) -> tuple[float, bool]:
        seconds, rows = vectorized()[0], vectorized()[1][::step]
        rows = rows[:, np.unique(rows.indices)]  # so that a sample does not pay for the terms of the whole
        return seconds + step * timed(lambda: estimator.fit(rows, *targets)), step > 1

    def search(threshold: float | None) -> tuple[float, bool]:
        (seconds, matrix), spacing = vectorized(), int(len(texts) ** 2 // MOST_PAIRS) + 1
        started, transposed, rows = time.perf_counter(), matrix.T.tocsr(), matrix[::spacing]
        seconds += time.perf_counter() - started
        scanning = timed(lambda: sp_matmul_topn(rows, transposed, 11, threshold, sort=True, n_threads=CORES))
        return seconds + spacing * scanning, spacing > 1

    @cache
    def look_up() -> tuple[float, bool]:
        index, queries = bm25s_index(texts), queries_among(texts)
        bm25s_top_ten(index, queries[:1])  # compiles
        return timed(lambda: [bm25s_top_ten(index, [query]) for query in queries]) / len(queries), False

    def script(name: str) -> tuple[float, bool]:
        parameters = CASES[name].parameters
        match CASES[name].kind, parameters.get("vectorizer"):
            case "vectorize", {"lsa": dimensions}:
                return fit(TruncatedSVD(min(dimensions, *vectorized()[1].shape), random_state=0))
            case "vectorize", dict(options):
                return step * timed(lambda: tfidf_matrix(texts[::step], **options)), step > 1
            case "vectorize" | "store", _:  # storing has no peer, so vectorising is its yardstick
                return vectorized()[0], False
            case "predict", _:
                model = make_pipeline(TfidfVectorizer(dtype=np.float32), Ridge())
                model.fit(texts[:LEARNT], [each["number"] for each in documents[:LEARNT]])
                return step * timed(lambda: model.predict(texts[::step])), step > 1
            case "neighbors" | "duplicates", _:
                return search(parameters.get("threshold"))
            case "cluster", _:
                return fit(KMeans(min(20, len(texts)), random_state=0))
            case "train", _ if parameters["target"] == "number":
                return fit(Ridge(), numbers)
            case "train", _:
                return fit(LogisticRegression(C=20) if "algorithm" in parameters else LinearSVC(), classes)
        return look_up()

    return {name: script(name) for name in names}
