"""python -m benchmarks.command CORPUS... [--only start command]: the command line as a whole process."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.harness import CORES, Corpus

# The same work as the command: it reads the file, and writes each document's ten neighbours.
SCRIPT = f"""
import json, sys
import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sparse_dot_topn import sp_matmul_topn

documents = [json.loads(line) for line in open(sys.argv[1], "rb")]
ids = [document["id"] for document in documents]
matrix = TfidfVectorizer(dtype=np.float32).fit_transform([document["text"] for document in documents])
top = sp_matmul_topn(matrix, matrix.T.tocsr(), top_n=11, sort=True, n_threads={CORES})
offsets, columns, scores = top.indptr.tolist(), top.indices.tolist(), top.data.tolist()
lines = []
for row, id in enumerate(ids):
    places = [at for at in range(offsets[row], offsets[row + 1]) if columns[at] != row][:10]
    lines.append(json.dumps(dict(id=id, neighbors=[dict(id=ids[columns[at]], score=scores[at]) for at in places])))
print("\\n".join(lines))
"""


def race(*contestants: Callable[[], object], rounds: int) -> list[float]:
    """Each one's best time. They take turns, so that a busy moment does not fall on one alone."""
    best = [float("inf")] * len(contestants)
    for _ in range(rounds):
        for place, contestant in enumerate(contestants):
            started = time.perf_counter()
            contestant()
            best[place] = min(best[place], time.perf_counter() - started)
    return best


def python(*words: object) -> Callable[[], object]:
    return partial(subprocess.run, [sys.executable, *map(str, words)], stdout=subprocess.DEVNULL, check=True)


def start() -> None:
    programs = {
        "nearkin --help": python("-m", "nearkin", "--help"),
        "import nearkin": python("-c", "import nearkin"),
        "from nearkin import Client": python("-c", "from nearkin import Client"),
    }
    for name, seconds in zip(programs, race(*programs.values(), rounds=7), strict=True):
        print(f"`{name}`, as a whole process: {seconds:.2f} s", flush=True)


def command(corpus: Corpus, rounds: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "corpus.ndjson")
        path.write_bytes(b"".join(corpus.lines()))
        nearkin = python("-m", "nearkin", "neighbors", path, "--preset", "sklearn")
        nearkin()  # the first run ever compiles
        theirs, ours = race(python("-c", SCRIPT, path), nearkin, rounds=rounds)
    print(f"{corpus.name}: script {theirs:.2f} s, `nearkin neighbors` {ours:.2f} s, {theirs / ours:.1f}x", flush=True)


def main() -> None:
    steps = ["start", "command"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="*", type=Path, help="Files of {id, text} lines.")
    parser.add_argument("--only", nargs="+", choices=steps, default=steps)
    arguments = parser.parse_args()

    print(f"{CORES} cores")
    if "start" in arguments.only:
        start()
    for path in arguments.corpora:
        if "command" in arguments.only:
            command(Corpus((path,), 10), rounds=5)
            command(Corpus((path,)), rounds=3)


if __name__ == "__main__":
    main()
