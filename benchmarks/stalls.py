"""python -m benchmarks.stalls CORPUS: the latency of `similar` beside long requests and stalled clients.

Lookups are due at a steady rate. Each is timed from when it was due, so a long wait counts for all that it delays.
"""

import argparse
import json
import multiprocessing
import os
import random
import select
import socket
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, closing
from http.client import HTTPConnection
from itertools import count, cycle
from pathlib import Path

import numpy as np

from benchmarks.harness import CORES, Corpus, watching_children
from benchmarks.load import request
from benchmarks.service import NDJSON, file_pieces, in_pieces, serving
from tests.service import Api, ok

POSTS = "/v1/collections/posts"
LOOKUPS_PER_SECOND = 50
STALLS = {
    "silent": b"",
    "downloads": request(f"{POSTS}/documents?format=ndjson"),
    "uploads": request("/v1/collections/stalled/documents", ["red fox"] * 1000)[:-100],
    "heads": request("/healthz")[:-2],
}
"""What each kind of stalled client sends before it does nothing more."""
SIZES = {"check": 100_000, "upload": 5_000_000, "silent": 200, "downloads": 64, "uploads": 64, "heads": 64}


def write_new_posts(texts: list[str], posts: int, path: Path) -> None:
    """Each is the first half of one real post and the second half of another."""
    choose = random.Random(posts).choice
    with path.open("w") as file:
        for number in range(posts):
            first, second = choose(texts), choose(texts)
            text = first[: len(first) // 2] + second[len(second) // 2 :]
            file.write(json.dumps({"id": f"new{number}", "text": text}) + "\n")


def send_file(port: int, path: str, file: Path) -> int:
    with Api(port) as api:
        answer = api.post(path, content=file_pieces(file), headers={"Content-Type": NDJSON}, timeout=None)
    if not answer.is_success:
        print(answer.text)
    return answer.status_code


def stall(port: int, sizes: dict[str, int], seconds: float) -> list[int]:
    """Returns the statuses that these clients were sent meanwhile."""
    with ExitStack() as stack:
        clients = []
        for kind, size in sizes.items():
            for _ in range(size):
                clients.append(stack.enter_context(socket.create_connection(("127.0.0.1", port))))
                clients[-1].sendall(STALLS[kind])
        time.sleep(seconds)
        return [int(line.split()[1]) for client in select.select(clients, [], [], 0)[0] if (line := client.recv(12))]


def status_of(connection: HTTPConnection, path: str, body: object = None) -> int:
    connection.request("POST" if body else "GET", path, body and json.dumps(body))
    answer = connection.getresponse()
    answer.read()
    return answer.status


def probe_health(port: int) -> tuple[int, float]:
    """Returns the status and the milliseconds of /healthz, on a new connection."""
    asked = time.perf_counter()
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        return status_of(connection, "/healthz"), 1000 * (time.perf_counter() - asked)


def run_case(port: int, queries: Iterator[dict], sizes: dict[str, int], options: argparse.Namespace) -> str:
    """Lookups go on until the long requests end. The stalled clients come again and again until then."""
    target = POSTS if options.upload_to == "posts" else f"/v1/collections/other{len(sizes)}"  # new for each case
    paths = {"check": f"{POSTS}/check", "upload": f"{target}/documents"}
    stalls = {kind: size for kind, size in sizes.items() if kind in STALLS}
    others, statuses, latencies, probes = options.others, Counter(), [], []
    connection = HTTPConnection("127.0.0.1", port)
    with watching_children() as peaks, closing(connection), ThreadPoolExecutor(8) as prober:
        long = [others.submit(send_file, port, paths[kind], options.folder / kind) for kind in paths if kind in sizes]
        stalled, started = [others.submit(stall, port, stalls, options.seconds)], time.perf_counter()
        for number in count():
            if stalled[-1].done():
                if all(each.done() for each in long):
                    break
                stalled.append(others.submit(stall, port, stalls, options.seconds))
            due = started + number / LOOKUPS_PER_SECOND
            time.sleep(max(0, due - time.perf_counter()))
            statuses[status_of(connection, f"{POSTS}/similar", next(queries))] += 1
            latencies.append(1000 * (time.perf_counter() - due))
            if number % 10 == 0:
                probes.append(prober.submit(probe_health, port))
        seconds = time.perf_counter() - started
    statuses.update([each.result() for each in long] + [status for each in stalled for status in each.result()])
    statuses.update(each.result()[0] for each in probes)
    times = [*np.percentile(latencies, [50, 99, 100]), max(each.result()[1] for each in probes)]
    cells = [
        ", ".join(f"{kind} {size:,}" for kind, size in sizes.items()) or "nothing",
        f"{seconds:.0f} s",
        *(f"{milliseconds:,.1f} ms" for milliseconds in times),
        ", ".join(f"{answers:,} x {status}" for status, answers in sorted(statuses.items())),
        f"{max(peaks):,.0f} MB",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Corpus.parse, help="The collection: a file of {id, text}. A:N cuts it.")
    for kind, size in SIZES.items():
        unit = "Stalled connections" if kind in STALLS else "Posts"
        parser.add_argument(f"--{kind}", type=int, default=size, help=f"{unit}. The default is {size:,}.")
    cases = ["nothing", *SIZES, "all"]
    parser.add_argument("--only", nargs="+", choices=cases, default=cases)
    parser.add_argument("--seconds", type=float, default=10, help="How long the clients stall.")
    parser.add_argument("--upload-to", choices=["other", "posts"], default="other", help="Lookups read `posts`.")
    options = parser.parse_args()
    sizes = {kind: size for kind in SIZES if (size := getattr(options, kind))}
    lines = options.corpus.lines()
    posts = [json.loads(line) for line in lines[:: max(1, len(lines) // 100_000)]]
    queries = cycle([{by: post[by]} for post in posts[::20] for by in ("id", "text")])

    with (
        tempfile.TemporaryDirectory() as folder,
        serving(max_body_bytes=1 << 34, max_unpacked_bytes=1 << 34) as api,
        ProcessPoolExecutor(3, multiprocessing.get_context("spawn")) as options.others,
    ):
        options.folder = Path(folder)
        list(options.others.map(stall, [api.port] * 3, [{}] * 3, [1] * 3))  # starts the processes
        for kind in sizes.keys() - STALLS.keys():
            if {kind, "all"} & set(options.only):
                write_new_posts([post["text"] for post in posts], sizes[kind], options.folder / kind)
        print(f"{CORES} cores; {options.corpus.name}\n")
        print("| beside | for | p50 | p99 | worst | worst /healthz | answers | largest process |\n" + "|---" * 8 + "|")
        for case in options.only:
            if not api.get(POSTS).is_success:
                ok(api.post(f"{POSTS}/documents", content=in_pieces(b"".join(lines)), headers={"Content-Type": NDJSON}))
                ok(api.post(f"{POSTS}/similar", json={"text": "first"}))
            os.sync()  # or Redis's next fsync would wait for the files that this program has written
            chosen = {kind: size for kind, size in sizes.items() if case in (kind, "all")}
            print(run_case(api.port, queries, chosen, options), flush=True)
            if "upload" in chosen and options.upload_to == "posts":
                api.delete(POSTS)


if __name__ == "__main__":
    main()
