"""How good an answer is, by a corpus's labels."""

from collections.abc import Callable

import numpy as np

from benchmarks.harness import Corpus


def mean_nmi(corpus: Corpus) -> Callable[[list], str]:
    def note(clusterings: list) -> str:
        from sklearn.metrics import normalized_mutual_info_score

        truth = [str(label) for label in corpus.column("label")]
        return f"NMI {np.mean([normalized_mutual_info_score(truth, found) for found in clusterings]):.3f}"

    return note
