"""python -m benchmarks CORPUS... [--only WORDS]"""

import argparse
from importlib import import_module
from importlib.metadata import version

from benchmarks.harness import CORES, Corpus, Timing, in_fresh_process

# The step, its peer's name, the peer's function, Nearkin's function, and the options for both.
STEPS = [
    ("vectorise", "TfidfVectorizer", "peers.vectorise", "engine.vectorise", {}),
    (
        "vectorise, word 1-2-grams",
        "TfidfVectorizer",
        "peers.vectorise",
        "engine.vectorise",
        {"ngram_range": [1, 2]},
    ),
    (
        "vectorise, char_wb 3-grams",
        "TfidfVectorizer",
        "peers.vectorise",
        "engine.vectorise",
        {"analyzer": "char_wb", "ngram_range": [3, 3]},
    ),
    (
        "vectorise, stemmed",
        "TfidfVectorizer, PyStemmer",
        "peers.vectorise",
        "engine.vectorise",
        {"stem": True},
    ),
    ("exact top 10 for all", "sparse_dot_topn", "peers.top_ten", "engine.top_ten", {}),
    ("duplicates at 0.9", "sparse_dot_topn", "peers.duplicates", "engine.duplicates", {"threshold": 0.9}),
    ("duplicates at 0.8", "sparse_dot_topn", "peers.duplicates", "engine.duplicates", {"threshold": 0.8}),
    ("duplicates at 0.7", "sparse_dot_topn", "peers.duplicates", "engine.duplicates", {"threshold": 0.7}),
    ("20 clusters", "KMeans", "peers.clusters", "engine.clusters", {}),
    ("neighbors over HTTP", "both in one script", "peers.neighbors_script", "service.neighbors", {}),
    ("CSV upload", "Nearkin, from NDJSON", "service.upload_ndjson", "service.upload_csv", {}),
]
# These suit a million documents, and run only when `--only` names them.
LARGE_STEPS = [
    ("recall 0.9", "sparse_dot_topn", "peers.top_ten_of_sample", "engine.approximate", {"recall": 0.9}),
    ("approximate neighbours", "pynndescent", "peers.descent", "engine.approximate", {"recall": 0.9}),
    ("least descent", "pynndescent", "peers.least_descent", "engine.approximate", {"recall": 0.9}),
    ("duplicates from text", "rensa", "peers.minhash", "engine.duplicates_from_text", {"threshold": 0.9}),
]


def cell(timing: Timing) -> str:
    return ", ".join(filter(None, [f"{timing.seconds:.2f} s", f"{timing.megabytes:,.0f} MB", timing.note]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", help="Files of {id, text, label} lines. A+B joins two, and A:N cuts one.")
    parser.add_argument("--only", nargs="+", default=[""], help="Runs the steps that have one of these in their name.")
    arguments = parser.parse_args()

    libraries = ", ".join(f"{name} {version(name)}" for name in ("nearkin", "scikit-learn", "sparse_dot_topn"))
    print(f"{CORES} cores; {libraries}\n")
    print("| corpus | step | peer | peer's time and peak | Nearkin's | ratio |\n|---|---|---|---|---|---|")
    for corpus in map(Corpus.parse, arguments.corpora):
        for step, peer, *functions, options in STEPS + LARGE_STEPS * any(arguments.only):
            if any(word in f"{step}." for word in arguments.only):
                theirs, ours = (in_fresh_process(function, corpus, **options) for function in functions)
                ratio = theirs.seconds / ours.seconds
                print(
                    f"| {corpus.name} | {step} | {peer} | {cell(theirs)} | {cell(ours)} | {ratio:.1f}x |",
                    flush=True,
                )
    if any(word in "responsiveness" for word in arguments.only):
        print("", *import_module("benchmarks.service").responsiveness(), sep="\n")


if __name__ == "__main__":
    main()
