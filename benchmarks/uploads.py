"""python -m benchmarks.uploads FILE [--at-once 12] [--copies 1] [--parts 1] [--job]

Uploads a file to a service of its own, and notes the time, the API's memory, and how long other requests take
meanwhile. With `--copies` or `--parts`, FILE is NDJSON whose lines start with `{"id": "`, and each copy gets new ids.
"""

import argparse
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil

from nearkin.interface.bodies import media_type_of
from nearkin.local.redis_server import running_redis
from tests.service import Api, ok, running_api

_LINE_START = b'{"id": "'


def copies_of(file: Path, marks: range) -> Iterator[bytes]:
    for mark in marks:
        with file.open("rb") as source:
            while block := source.read(1 << 20) + source.readline():
                yield block.replace(_LINE_START, b"%b%d-" % (_LINE_START, mark)) if mark else block


@contextmanager
def sampling(measure: Callable[[], float], seconds: float) -> Iterator[list[float]]:
    samples, over = [measure()], threading.Event()

    def sample() -> None:
        while not over.wait(seconds):
            samples.append(measure())

    (sampler := threading.Thread(target=sample)).start()
    try:
        yield samples
    finally:
        over.set()
        sampler.join()


def measure(api: Api, arguments: argparse.Namespace) -> Iterator[str]:
    server = max(psutil.Process(api.process.pid).children(recursive=True), key=lambda each: each.memory_info().rss)
    query = {"type": "duplicates"} if arguments.job else {}

    def own_megabytes() -> float:
        used = server.memory_info()
        return (used.rss - getattr(used, "shared", 0)) / 2**20

    def lookup_milliseconds() -> float:
        started = time.perf_counter()
        ok(api.post("/v1/collections/small/similar", json={"text": "red fox"}))
        return 1000 * (time.perf_counter() - started)

    def upload(number: int, part: int) -> None:
        path = "/v1/jobs" if arguments.job else f"/v1/collections/c{number}/documents"
        content = copies_of(arguments.file, range(part * arguments.copies, (part + 1) * arguments.copies))
        headers = {"Content-Type": media_type_of(arguments.file.name), "Idempotency-Key": f"{number} {part}"}
        with Api(api.port) as own:
            own.post(path, content=content, params=query, headers=headers, timeout=3600).raise_for_status()

    api.write("small", ["red fox", "red hen"])
    lookup_milliseconds()
    for part in range(arguments.parts):
        started, used = time.perf_counter(), sum(server.cpu_times()[:2])
        with (
            sampling(own_megabytes, 0.02) as memory,
            sampling(lookup_milliseconds, 0.02) as lookups,
            ThreadPoolExecutor(arguments.at_once) as senders,
        ):
            list(senders.map(upload, range(arguments.at_once), [part] * arguments.at_once))
        times = f"{time.perf_counter() - started:.2f} s | {sum(server.cpu_times()[:2]) - used:.2f} s"
        waits = f"{np.percentile(lookups, 99):.0f} ms | {max(lookups):.0f} ms"
        yield f"| {part + 1} | {times} | {memory[0]:,.0f} MB | {max(memory):,.0f} MB | {waits} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--at-once", type=int, default=12, help="Uploads, each to a collection of its own.")
    parser.add_argument("--copies", type=int, default=1, help="Of the file, in each upload.")
    parser.add_argument("--parts", type=int, default=1, help="Uploads to the same collection, one after the other.")
    parser.add_argument("--job", action="store_true", help="Submits jobs, which no worker runs.")
    arguments = parser.parse_args()
    print("| part | time | the API's CPU | its memory before | at its peak | lookups' p99 | the slowest |")
    print("|---" * 7 + "|")
    with (
        tempfile.TemporaryDirectory() as folder,
        running_redis(Path(folder) / "redis") as url,
        running_api(url, storage_url=(Path(folder) / "files").as_uri(), log_level="warning") as api,
    ):
        for row in measure(api, arguments):
            print(row, flush=True)


if __name__ == "__main__":
    main()
