"""What a script would take for each job, from texts in memory to a result in memory, with its imports done."""

import json
import time
import warnings
from collections.abc import Callable
from functools import cached_property

import numpy as np
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC
from sparse_dot_topn import sp_matmul_topn

from benchmarks.harness import CORES

PAIRS_AT_MOST = 2e9
"""Beyond this, the search is timed on evenly spaced rows, and scaled. Each row costs the same as in a whole run."""


def seconds_for(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        work()
    return time.perf_counter() - started


class Scripts:
    def __init__(self, lines: list[bytes]) -> None:
        self._documents = [json.loads(line) for line in lines]

    def time(self, job: str) -> tuple[float, str]:
        """The seconds, and a note."""
        vectorizing, matrix = self._vectorized
        if job == "vectorize":
            return vectorizing, ""
        if job == "cluster":
            return vectorizing + seconds_for(lambda: KMeans(8, random_state=0).fit(matrix)), ""
        if job == "train":
            return vectorizing + seconds_for(
                lambda: LinearSVC().fit(matrix, [each["bucket"] for each in self._documents])
            ), ""
        step, started = int(len(self._documents) ** 2 // PAIRS_AT_MOST) + 1, time.perf_counter()
        transposed, rows = matrix.T.tocsr(), matrix[::step]
        fixed, threshold = time.perf_counter() - started, 0.9 if job == "duplicates" else None
        searching = seconds_for(lambda: sp_matmul_topn(rows, transposed, 11, threshold, sort=True, n_threads=CORES))
        return vectorizing + fixed + step * searching, f", from 1 row in {step}" if step > 1 else ""

    @cached_property
    def _vectorized(self):
        texts, started = [each["text"] for each in self._documents], time.perf_counter()
        matrix = TfidfVectorizer(dtype=np.float32).fit_transform(texts)
        return time.perf_counter() - started, matrix
