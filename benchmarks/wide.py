"""python -m benchmarks.wide CORPUS...: every job through every interface, at each size, beside a script.

A CORPUS is as for `python -m benchmarks`, or one of the awkward ones: copies, giant, templated.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import psutil

from benchmarks.harness import Corpus, peak_megabytes
from benchmarks.scripts import Scripts
from benchmarks.service import in_pieces, run_job, serving
from nearkin import Client
from tests.oracle import zipf_texts
from tests.service import Api, ok

JOBS = {
    "vectorize": {"type": "vectorize", "top_terms": 10},
    "neighbors": {"type": "neighbors"},
    "recall": {"type": "neighbors", "recall": 0.9},
    "duplicates": {"type": "duplicates"},
    "cluster": {"type": "cluster", "k": 8},
    "train": {"type": "train", "target": "bucket"},
}
AWKWARD = {
    "copies": lambda: ["My parcel has not arrived, and the tracking page says nothing."] * 50_000,
    "giant": lambda: [" ".join(zipf_texts(200_000, 50, 200_000))[:50_000_000], *zipf_texts(2000, 50)],
    "templated": lambda: [
        f"Your order {n} from shop {n % 97} has been sent, and should arrive on day {n % 28}." for n in range(50_000)
    ],
}


def lines_of(spelling: str) -> list[bytes]:
    """`bucket` is the label, in at most 20 classes."""
    documents = (
        ({"text": text} for text in AWKWARD[spelling]())
        if spelling in AWKWARD
        else map(json.loads, Corpus.parse(spelling).lines())
    )
    classes: dict[object, int] = {}
    return [
        json.dumps(each | {"bucket": f"b{classes.setdefault(each.get('label', row % 2), len(classes)) % 20}"}).encode()
        + b"\n"
        for row, each in enumerate(documents)
    ]


@contextmanager
def watched(root: psutil.Process) -> Iterator[list[float]]:
    """The list gets the highest memory, in MB, that any process under `root` reaches meanwhile."""
    peak, over = [0.0], threading.Event()
    for child in root.children(recursive=True):
        with suppress(OSError):
            Path(f"/proc/{child.pid}/clear_refs").write_text("5")  # forgets its earlier peak

    def watch() -> None:
        while not over.wait(0.25):
            for child in root.children(recursive=True):
                with suppress(OSError, IndexError):
                    peak[0] = max(peak[0], peak_megabytes(child.pid))

    threading.Thread(target=watch).start()
    try:
        yield peak
    finally:
        over.set()


def interfaces(api: Api, path: Path, job: dict) -> dict[str, Callable[[], object]]:
    options = {name: value for name, value in job.items() if name != "type"}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    command = [sys.executable, "-m", "nearkin", job["type"], path, *flags]

    def client() -> int:
        with Client(str(api.base_url)) as nearkin:
            return sum(1 for _ in nearkin.run(job["type"], path, **options))

    return {
        "http": partial(run_job, api, path.read_bytes(), **job),
        "client": client,
        "command": partial(subprocess.run, command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True),
    }


def timed(work: Callable[[], object]) -> float:
    """Once, or the better of two runs if it is quick."""
    times = []
    while len(times) < 2 and sum(times) < 0.5:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def lookups(api: Api, lines: list[bytes]) -> str:
    path, texts = "/v1/collections/all", [json.loads(line)["text"][:2000] for line in lines[:: len(lines) // 50 + 1]]
    body, headers = b"".join(lines), {"Content-Type": "application/x-ndjson"}

    def there_and_back() -> None:
        ok(api.post(f"{path}/documents?replace_all=true", content=in_pieces(body), headers=headers))
        with api.stream("GET", f"{path}/documents?format=ndjson") as response:
            assert sum(piece.count(b"\n") for piece in response.iter_bytes()) == len(lines)

    moving = timed(there_and_back)
    ok(api.post(f"{path}/similar", json={"text": ""}))
    bodies = {
        "similar": lambda text: {"text": text},
        "search": lambda text: {"query": text},
        "check": lambda text: {"documents": [text]},
    }
    each = {
        route: timed(
            lambda route=route, query=query: [ok(api.post(f"{path}/{route}", json=query(text))) for text in texts]
        )
        for route, query in bodies.items()
    }
    api.delete(path)
    return f"upload and download {moving:.2f} s; " + ", ".join(
        f"{route} {1000 * s / len(texts):.1f} ms" for route, s in each.items()
    )


def measure(api: Api, name: str, lines: list[bytes], arguments: argparse.Namespace, earlier: dict) -> None:
    scripts = Scripts(lines)
    with tempfile.NamedTemporaryFile(suffix=".ndjson") as file:
        Path(file.name).write_bytes(b"".join(lines))
        for job in arguments.jobs:
            if job == "lookups":
                with watched(psutil.Process()) as peak:
                    figures = lookups(api, lines)
                print(f"| {name} | {len(lines):,} | {figures} | | | {peak[0]:,.0f} MB |", flush=True)
                continue
            ways = interfaces(api, Path(file.name), JOBS[job])
            with watched(psutil.Process()) as peak:
                times = [timed(ways[way]) for way in arguments.interfaces]
            peer, note = scripts.time(job)
            size, seconds = earlier.get(job, (0, 0))
            growth = f"{times[0] / seconds:.1f}x for {len(lines) / size:,.0f}x" if size else ""
            earlier[job] = len(lines), times[0]
            cells = [name, f"{len(lines):,}", job, " / ".join(f"{each:.2f}" for each in times), growth]
            cells += [f"{peak[0]:,.0f} MB" if peak[0] else "", f"{peer:,.2f}{note}", f"{peer / times[0]:.1f}x"]
            print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+")
    parser.add_argument("--sizes", nargs="+", type=int, default=[10, 10_000, 100_000, 1_000_000])
    parser.add_argument("--jobs", nargs="+", choices=[*JOBS, "lookups"], default=[*JOBS, "lookups"])
    parser.add_argument("--interfaces", nargs="+", default=["http", "client", "command"])
    arguments = parser.parse_args()
    ways = " / ".join(arguments.interfaces)

    print(f"| corpus | documents | job | seconds: {ways} | growth | peak | script's seconds | ratio |")
    print("|---" * 8 + "|")
    with serving() as api:
        for spelling in arguments.corpora:
            lines, earlier = lines_of(spelling), {}
            name = spelling if spelling in AWKWARD else Corpus.parse(spelling).name
            for size in sorted({min(size, len(lines)) for size in arguments.sizes}):
                measure(api, name, lines[:size], arguments, earlier)


if __name__ == "__main__":
    main()
