"""python -m benchmarks.scaling workers|shares|size CORPUS [--only JOB...]: more workers, and more documents.

Each job runs on a collection in a folder, and is timed from its submission until it has succeeded.
"""

import argparse
import heapq
import json
import random
import tempfile
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import psutil
from redis import Redis

from benchmarks.harness import Corpus
from benchmarks.service import NDJSON, WAIT, ended_job, in_pieces, serving
from nearkin.local.redis_server import running_redis
from tests.service import Api, eventually, ok, running_api, running_worker

JOBS = {
    "vectorize": {"type": "vectorize"},
    "predict": {"type": "predict", "model": "posts"},
    "cluster": {"type": "cluster", "k": 20},
    "duplicates": {"type": "duplicates"},
    "recall": {"type": "neighbors", "recall": 0.9},
    "neighbors": {"type": "neighbors"},
    "kmeans": {"type": "cluster", "k": 20, "algorithm": "kmeans"},
    "train": {"type": "train", "target": "label", "model": "trained", "overwrite": True},
}
TRAINING_POSTS = 20_000
MANY_WORKERS = 16


def add(api: Api, lines: list[bytes]) -> None:
    body = in_pieces(b"".join(lines))
    ok(api.post("/v1/collections/posts/documents", content=body, headers={"Content-Type": NDJSON}, timeout=900))


def train(api: Api, lines: list[bytes]) -> None:
    ended_job(api, [b"".join(lines[:TRAINING_POSTS])], type="train", target="label", model="posts")


def timed_job(api: Api, name: str) -> tuple[float, dict]:
    started = time.perf_counter()
    job = api.submit(collection="posts", **JOBS[name])
    while job["status"] in ("queued", "running"):
        job = ok(api.get(f"/v1/jobs/{job['id']}", headers=WAIT))
    seconds = time.perf_counter() - started
    assert job["status"] == "succeeded", job["error"]
    api.delete(f"/v1/jobs/{job['id']}")
    settle()
    return seconds, job["summary"]


def settle() -> None:
    """One job's tidying must not fall into the next one's time."""
    with suppress(AssertionError):  # the machine may never be idle
        eventually(lambda: psutil.cpu_percent(0.5) < 25, 20)


@contextmanager
def with_collection(corpus: Corpus) -> Iterator[tuple[Api, dict]]:
    """Gives an API that has the corpus and a model, and no worker; and the settings for one."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        settings = {"storage_url": (folder / "blobs").as_uri(), "log_level": "error"}
        settings["redis_url"] = stack.enter_context(running_redis(folder))
        api, lines = stack.enter_context(running_api(**settings)), corpus.lines()
        add(api, lines)
        with workers_running(1, settings):
            train(api, lines)
        yield api, settings


@contextmanager
def workers_running(count: int, settings: dict) -> Iterator[None]:
    with ExitStack() as stack, Redis.from_url(settings["redis_url"]) as redis:
        redis.delete("nearkin:workers")
        for _ in range(count):
            stack.enter_context(running_worker(concurrency=1, threads=1, **settings))
        eventually(lambda: redis.zcard("nearkin:workers") == count, 300)
        settle()
        yield


def workers(corpus: Corpus, names: list[str], rounds: int) -> None:
    """One and two workers take turns, and each one's best round counts."""
    times, summaries = defaultdict(list), defaultdict(set)
    with with_collection(corpus) as (api, settings):
        for count in (1, 2) * rounds:
            with workers_running(count, settings):
                for name in names:
                    seconds, summary = timed_job(api, name)
                    times[name, count].append(seconds)
                    summaries[name].add(json.dumps(summary))
    for name in names:
        assert len(summaries[name]) == 1, summaries[name]
        one, two = min(times[name, 1]), min(times[name, 2])
        print(f"{name}: {one:.2f} s on one one-thread worker, and {two:.2f} s on two: {one / two:.2f}x")


def shares(corpus: Corpus, names: list[str], rounds: int) -> None:
    """Is the only worker itself, and times each partition, with its reading and storing.

    The rest does not divide: the driver's own steps, stages of one partition, and what every worker must load.
    """
    from nearkin.engine.stages import Broadcast
    from nearkin.settings import Settings
    from nearkin.store.connection import Store
    from nearkin.store.stages import StageBoard
    from nearkin_workers.processes import load_engine
    from nearkin_workers.tasks import run_job

    stages, marks = defaultdict(list), {"since": 0.0, "depth": 0}
    take, hand_in, get = StageBoard.take, StageBoard.hand_in, Broadcast.get

    def taking(*arguments):
        marks["since"] = time.perf_counter()
        return take(*arguments)

    def handing_in(board, stage, *arguments):
        turn = hand_in(board, stage, *arguments)
        stages[stage].append((now := time.perf_counter()) - marks["since"])
        marks["since"] = now
        return turn

    def getting(*arguments):
        started, marks["depth"] = time.perf_counter(), marks["depth"] + 1
        value = get(*arguments)
        marks["depth"] -= 1
        marks["since"] += 0 if marks["depth"] else time.perf_counter() - started
        return value

    load_engine()
    with (
        with_collection(corpus) as (api, settings),
        closing(Store(Settings(**settings), persistent=True)) as store,
        patch.multiple(StageBoard, take=taking, hand_in=handing_in),
        patch.object(Broadcast, "get", getting),
    ):
        for name in names * rounds:
            stages.clear()
            job, started = api.submit(collection="posts", **JOBS[name]), time.perf_counter()
            run_job(store, "benchmark", 1, job["id"])
            total = time.perf_counter() - started
            assert api.ended(job)["status"] == "succeeded"
            api.delete(f"/v1/jobs/{job['id']}")
            divided = [seconds for seconds in stages.values() if len(seconds) > 1]
            serial = total - sum(map(sum, divided))
            dealt = serial + sum(map(longest_turn, divided))
            print(
                f"{name}: {total:.2f} s, of which {serial / total:.1%} does not divide. {MANY_WORKERS} workers: "
                f"{total / (serial + (total - serial) / MANY_WORKERS):.1f}x by Amdahl's law, and "
                f"{total / dealt:.1f}x with these partitions."
            )
            for stage, seconds in stages.items():
                print(f"    {stage.partition('.')[2]}: {sum(seconds):.2f} s")


def longest_turn(partitions: list[float]) -> float:
    """Deals the partitions in order, each to the worker that is free first."""
    busy = [0.0] * MANY_WORKERS
    for seconds in partitions:
        heapq.heapreplace(busy, busy[0] + seconds)
    return max(busy)


def made_posts(lines: list[bytes], parts: int) -> Iterator[list[bytes]]:
    """In each part, every post's first half meets another's second half."""
    heads, tails = [], []
    for post in map(json.loads, lines):
        words = post["text"].split()
        heads.append((post.get("label"), " ".join(words[: len(words) // 2])))
        tails.append(" ".join(words[len(words) // 2 :]))
    for part in range(parts):
        random.Random(part).shuffle(tails)
        yield [
            json.dumps({"id": id, "label": label, "text": f"{head} {tail}"}, ensure_ascii=False).encode() + b"\n"
            for id, ((label, head), tail) in enumerate(zip(heads, tails, strict=True), part * len(lines))
        ]


@contextmanager
def watching_own_memory(api: Api) -> Iterator[list[int]]:
    """The list gets the most that one process of the service has of its own, without mapped files, every 50 ms."""
    peak, over, family = [0], threading.Event(), psutil.Process(api.process.pid).children(recursive=True)

    def watch() -> None:
        while not over.wait(0.05):
            for process in family:
                with suppress(psutil.Error):
                    used = process.memory_info()
                    peak[0] = max(peak[0], used.rss - used.shared)

    (watcher := threading.Thread(target=watch)).start()
    try:
        yield peak
    finally:
        over.set()
        watcher.join()


def size(corpus: Corpus, names: list[str], rounds: int) -> None:
    """Runs `nearkin serve` on as many made posts as the corpus has, and then on ten times as many."""
    lines, first = corpus.lines(), {}
    with serving() as api:
        train(api, lines)
        for part, posts in enumerate(made_posts(lines, 10), 1):
            with watching_own_memory(api) as peak:
                started = time.perf_counter()
                add(api, posts)
            print(f"Part {part}: {time.perf_counter() - started:.1f} s, {peak[0] / 1e9:.2f} GB", flush=True)
            for name in names if part in (1, 10) else ():
                settle()
                with watching_own_memory(api) as peak:
                    seconds, summary = min(
                        (timed_job(api, name) for _ in range(rounds if part == 1 else 1)), key=lambda run: run[0]
                    )
                growth = seconds / first.setdefault(name, seconds)
                recall = f", recall {summary['recall']:.3f}" if "recall" in summary else ""
                figures = f"{seconds:.1f} s ({growth:.1f}x), {peak[0] / 1e9:.2f} GB{recall}"
                print(f"{name} on {summary['documents']:,}: {figures}", flush=True)


def main() -> None:
    parser, measures = (
        argparse.ArgumentParser(description=__doc__),
        {"workers": workers, "shares": shares, "size": size},
    )
    parser.add_argument("measure", choices=measures)
    parser.add_argument("corpus", type=Corpus.parse)
    parser.add_argument("--only", nargs="+", choices=JOBS, default=["vectorize", "predict", "cluster", "duplicates"])
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    measures[options.measure](options.corpus, options.only, options.rounds)


if __name__ == "__main__":
    main()
