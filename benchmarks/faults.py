"""python -m benchmarks.faults [JOBS FAULTS] [--storage KIND]: jobs and writes through faults, and then an audit."""

import argparse
import os
import random
import signal
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cache
from itertools import count, cycle
from pathlib import Path

import httpx
from redis import Redis, RedisError

from nearkin.local.redis_server import running_redis
from tests.local_jobs import run
from tests.oracle import zipf_texts
from tests.s3 import S3, running_s3
from tests.service import Api, command, eventually, free_port, kill, ok, running_worker

FAULTS = ("kill a worker", "kill the API", "kill Redis", "pause a worker", "cut connections", "fill Redis")
FAULTS += ("lose the storage",)
SIZES = (*(5, 50, 500, 4000) * 3, 40_000)
"""The last is large enough to be divided between the workers."""
COLLECTION = "/v1/collections/writes"


class InRedis:
    url = ""

    def files(self) -> list[str]:
        return []

    def go_away(self, seconds: float) -> None:
        """The other faults see to that."""


class InFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.url = path, path.as_uri()

    def files(self) -> list[str]:
        return [name for _, _, names in os.walk(self.path) for name in names]

    def go_away(self, seconds: float) -> None:
        """As when its disk is unmounted."""
        elsewhere = self.path.rename(self.path.with_name("elsewhere"))
        time.sleep(seconds)
        elsewhere.rename(self.path)


class InBucket:
    def __init__(self, server: S3) -> None:
        self.server, self.url = server, server.new_url()

    def files(self) -> list[str]:
        return [path.rpartition("/")[2] for path in self.server.objects(self.url)]

    def go_away(self, seconds: float) -> None:
        self.server.process.send_signal(signal.SIGSTOP)
        time.sleep(seconds)
        self.server.process.send_signal(signal.SIGCONT)


Storage = InRedis | InFolder | InBucket


class Service:
    """Redis, the API and two workers, each of which can be killed and started again."""

    def __init__(self, folder: Path, storage: Storage, lease_seconds: float) -> None:
        self.folder, self.storage, self.port, self.lease_seconds = folder, storage, free_port(), lease_seconds
        self.stacks = {name: ExitStack() for name in ("redis", "api", "worker 0", "worker 1")}
        self.processes = {}
        for name in self.stacks:
            self.restart(name)

    def restart(self, name: str) -> None:
        self.stacks[name].close()
        enter, settings = self.stacks[name].enter_context, {"lease_seconds": self.lease_seconds, "log_level": "error"}
        # Erasing and collecting then run all the time, and so meet the faults too.
        settings |= {"storage_url": self.storage.url, "erase_seconds": 4 * self.lease_seconds}
        if name == "redis":
            self.url = enter(running_redis(self.folder))
            self.redis = enter(Redis.from_url(self.url))
        elif name == "api":
            time.sleep(0.2)  # until the killed one's port is free
            enter(command("api", "--port", self.port, redis_url=self.url, **settings))
        else:
            self.processes[name] = enter(running_worker(self.url, 1, 1, **settings))

    def suffer(self, fault: str, worker: str) -> None:
        if fault == "kill Redis":
            os.kill(self.redis.info()["process_id"], signal.SIGKILL)
        if fault.startswith("kill"):
            self.restart({"kill a worker": worker, "kill the API": "api", "kill Redis": "redis"}[fault])
        elif fault == "pause a worker":
            kill(self.processes[worker], signal.SIGSTOP)
            time.sleep(1.2 * self.lease_seconds)
            kill(self.processes[worker], signal.SIGCONT)
        elif fault == "cut connections":
            self.redis.client_kill_filter(_type="normal")
        elif fault == "lose the storage":
            self.storage.go_away(1.2 * self.lease_seconds)
        else:
            room = self.redis.config_get("maxmemory")["maxmemory"]
            self.redis.config_set("maxmemory", 1)
            time.sleep(1)
            self.redis.config_set("maxmemory", room)

    def blobs(self) -> list[object]:
        """Lists those in Redis, and the storage's files but for its marker."""
        return [*self.redis.keys("nearkin:blob:*"), *(name for name in self.storage.files() if name != "store")]

    def close(self) -> None:
        for stack in reversed(self.stacks.values()):
            stack.close()


def persistently(api: Api, method: str, path: str, key: str, **request) -> dict:
    """As a careful client does it: the same idempotency key until there is an answer."""
    deadline = time.monotonic() + 120
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            response = api.request(method, path, headers={"Idempotency-Key": key, "Prefer": "wait=0"}, **request)
            if response.status_code not in (503, 507):
                return response.raise_for_status().json()
        time.sleep(0.1)
    raise TimeoutError(path)


@cache
def case(number: int) -> tuple[list[str], list]:
    texts = zipf_texts(SIZES[number], 30, seed=number)
    return texts, run("neighbors", texts, k=2).rows


def changes() -> Iterator[tuple[list[dict], list[int]]]:
    """Yields documents to write, or else ids to delete. Some writes are large enough for a file of their own."""
    chance = random.Random(1)
    for number in count():
        if number % 20 == 0:
            first = chance.randrange(6000)
            yield [{"id": id, "text": chance.randbytes(300).hex()} for id in range(first, first + 2500)], []
        elif number % 5 == 0:
            yield [], chance.sample(range(8500), 40)
        else:
            yield [{"id": chance.randrange(10_000), "text": f"write {number}"}], []


def write_until(over: threading.Event, api: Api) -> tuple[int, list[dict]]:
    """Returns the number of writes that were acknowledged, and the documents that they must have left."""
    expected: dict[int, dict] = {}
    for number, (documents, ids) in enumerate(changes(), 1):
        path, body = ("documents", documents) if documents else ("documents/delete", {"ids": ids})
        answer = persistently(api, "POST", f"{COLLECTION}/{path}", f"write {number}", json=body)
        found = sum(expected.pop(id, None) is not None for id in ids or [each["id"] for each in documents])
        expected |= {document["id"]: document for document in documents}
        assert (answer["replaced" if documents else "deleted"], answer["documents"]) == (found, len(expected)), answer
        if over.wait(0.05):
            break
    return number, list(expected.values())


def fault_run(folder: Path, storage: Storage, jobs: int, faults: int, lease_seconds: float = 10) -> float:
    """Raises if anything was lost, doubled, wrong or left behind.

    Returns the longest time from a fault until work went on.
    """
    chance, accepted, over = random.Random(0), {}, threading.Event()
    with ExitStack() as stack:
        service = Service(folder, storage, lease_seconds)
        stack.callback(service.close)
        api, pool = stack.enter_context(Api(service.port)), stack.enter_context(ThreadPoolExecutor(4))
        stack.callback(over.set)
        api.wait_until_ready()

        def submit(number: int) -> None:
            job = {"type": "neighbors", "k": 2, "documents": case(number % len(SIZES))[0]}
            accepted[number] = persistently(api, "POST", "/v1/jobs", f"job {number}", json=job)["id"]

        def is_idle() -> bool:
            with suppress(RedisError):
                return not service.redis.exists("nearkin:jobs-due")
            return False

        writing, longest = pool.submit(write_until, over, api), 0.0
        for turn, fault in zip(range(faults), cycle(FAULTS)):
            submissions = [pool.submit(submit, number) for number in range(turn, jobs, faults)]
            time.sleep(chance.uniform(0, 0.3))
            struck = time.monotonic()
            service.suffer(fault, f"worker {chance.randrange(2)}")
            for submission in submissions:
                submission.result()
            eventually(is_idle, 120)
            longest = max(longest, time.monotonic() - struck)
        over.set()
        writes, documents = writing.result()

        eventually(lambda: api.answers("/readyz"))
        for number, job_id in accepted.items():
            assert (error := api.ended({"id": job_id})["error"]) is None, error
            assert api.rows({"id": job_id}) == case(number % len(SIZES))[1], f"Job {number} has wrong rows"
        endings = Counter(
            {name: int(n) for name, n in service.redis.hgetall("nearkin:counters").items() if b"ended" in name}
        )
        assert (len(accepted), endings) == (jobs, {b"ended neighbors succeeded ": jobs}), endings
        assert api.export("writes") == documents
        assert len(storage.files()) > 1 or not storage.url

        for path in (COLLECTION, *(f"/v1/jobs/{job_id}" for job_id in accepted.values())):
            api.delete(path).raise_for_status()
        with suppress(AssertionError):
            eventually(lambda: not service.blobs(), 30 + 4 * lease_seconds)
        assert (service.blobs(), ok(api.get("/v1/jobs"))["jobs"]) == ([], [])
    print(f"{jobs:,} jobs ended once and right, and {writes:,} writes were kept, through {faults} faults.")
    print("Once all were deleted, no blob was left.")
    return longest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="?", type=int, default=1000)
    parser.add_argument("faults", nargs="?", type=int, default=100)
    parser.add_argument("--storage", choices=["redis", "folder", "s3"], default="folder")
    parser.add_argument("--lease-seconds", type=float, default=10)
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if options.storage == "s3":
            storage = InBucket(stack.enter_context(running_s3(folder / "s3")))
        else:
            storage = InFolder(folder / "blobs") if options.storage == "folder" else InRedis()
        seconds = fault_run(folder, storage, options.jobs, options.faults, options.lease_seconds)
    print(f"At worst, {seconds:.1f} s passed from a fault until every job had ended.")


if __name__ == "__main__":
    main()
