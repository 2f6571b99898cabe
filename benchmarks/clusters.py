"""python -m benchmarks.clusters CORPUS... [--only WORDS] [--k K]

Each contestant goes from texts to clusters, on three seeds. Nearkin runs a whole job, with its labels.
"""

import argparse
import time
from collections.abc import Callable
from importlib.metadata import version
from statistics import fmean

from benchmarks.harness import CORES, Corpus, Timing, in_fresh_process, peak_megabytes
from benchmarks.jobs import documents_of, run, warm
from benchmarks.quality import mean_nmi

CONTESTANTS = {
    "Nearkin": ("nearkin", {}),
    "Nearkin, auto": ("nearkin", {"k": "auto"}),
    "Nearkin, kmeans": ("nearkin", {"algorithm": "kmeans"}),
    "sib-clustering": ("sib", {}),
    "KMeans": ("kmeans", {}),
}


def _on_seeds(corpus: Corpus, work: Callable[[int], list], seeds: int) -> Timing:
    times, outcomes = [], []
    for seed in range(seeds):
        started = time.perf_counter()
        outcomes.append(work(seed))
        times.append(time.perf_counter() - started)
    megabytes, found = peak_megabytes(), "/".join(str(len(set(labels) - {-1})) for labels in outcomes)
    return Timing(fmean(times), megabytes, f"{mean_nmi(corpus)(outcomes).removeprefix('NMI ')} | {found}")


def nearkin(corpus: Corpus, seeds: int, **parameters) -> Timing:
    warm()
    documents = documents_of(corpus.column("text"))

    def work(seed: int) -> list:
        result = run("cluster", documents, seed=seed, **parameters)
        return result.tables["rows"]["cluster"].fill_null(-1).to_numpy()

    return _on_seeds(corpus, work, seeds)


def _word_options(texts: list[str]) -> dict:
    """The peers' best: English stop words, and character pieces where a script has no spaces."""
    sample, options = "".join(texts[:1000]), {"min_df": 2, "max_df": 0.5}
    if sample.count(" ") < len(sample) / 15:
        return options | {"analyzer": "char", "ngram_range": (1, 3)}
    return options | {"stop_words": "english"}


def sib(corpus: Corpus, seeds: int, k: int) -> Timing:
    from joblib.externals.loky import get_reusable_executor
    from sib import SIB
    from sklearn.feature_extraction.text import CountVectorizer

    texts = corpus.column("text")

    def work(seed: int) -> list:
        counts = CountVectorizer(max_features=10_000, **_word_options(texts)).fit_transform(texts)
        return SIB(k, n_init=10, n_jobs=CORES, random_state=seed).fit_predict(counts)

    # Its process pool starts before the clock does, and must end for this process to.
    SIB(2, n_init=10, n_jobs=CORES).fit(CountVectorizer().fit_transform(["red fox", "blue hen", "red hen"]))
    timing = _on_seeds(corpus, work, seeds)
    get_reusable_executor().shutdown()
    return timing


def kmeans(corpus: Corpus, seeds: int, k: int) -> Timing:
    import numpy as np
    from sklearn.cluster import KMeans
    from sklearn.feature_extraction.text import TfidfVectorizer

    texts = corpus.column("text")

    def work(seed: int) -> list:
        weights = TfidfVectorizer(sublinear_tf=True, dtype=np.float32, **_word_options(texts)).fit_transform(texts)
        return KMeans(k, random_state=seed).fit_predict(weights)

    return _on_seeds(corpus, work, seeds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", help="Files of {id, text, label} lines. A+B joins two, and A:N cuts one.")
    parser.add_argument("--only", nargs="+", choices=CONTESTANTS, default=CONTESTANTS)
    parser.add_argument("--k", type=int, help="By default, the number of labels.")
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()

    libraries = ", ".join(f"{name} {version(name)}" for name in ("nearkin", "scikit-learn", "sib-clustering"))
    print(f"{CORES} cores; {libraries}\n\n| corpus | contestant | time | peak | NMI | clusters |\n{'|---' * 6}|")
    for corpus in map(Corpus.parse, arguments.corpora):
        usual = {"seeds": arguments.seeds, "k": arguments.k or len(set(map(str, corpus.column("label"))))}
        for name in arguments.only:
            function, options = CONTESTANTS[name]
            timing = in_fresh_process(f"clusters.{function}", corpus, **(usual | options))
            cells = [corpus.name, name, f"{timing.seconds:.2f} s", f"{timing.megabytes:,.0f} MB", timing.note]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
