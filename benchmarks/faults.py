"""python -m benchmarks.faults [JOBS FAULTS] [--storage KIND]: jobs and writes through faults, and then an audit."""

import argparse
import os
import random
import signal
import subprocess
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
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
FAULTS += ("lose the storage", "fill the disk")
WORKERS = ("worker 0", "worker 1", "worker 2")
SIZES = (*(5, 50, 500, 4000) * 3, 40_000)
"""The last is large enough to be shared from its start, in partitions of this size."""
PARTITION_BYTES = 500_000
SHARED_JOBS = {
    "vectorize": {"top_terms": 3},
    "neighbors": {"k": 2, "within": ["label"]},
    "duplicates": {"threshold": 0.6},
    "cluster": {"k": 8},
    "train": {"target": "label", "model": "labels", "overwrite": True},
    "predict": {"model": "labels"},
}
COLLECTION = "/v1/collections/writes"


class InRedis:
    url = ""

    def files(self) -> list[str]:
        return []

    def go_away(self, seconds: float) -> None:
        """The other faults see to that."""

    fill_up = go_away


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

    def fill_up(self, seconds: float) -> None:
        """Does nothing unless the folder is on a disk of its own."""
        if self.path.parent.is_mount():
            filler = self.path.with_name("filler")
            with suppress(OSError), filler.open("wb", buffering=0) as file:
                while file.write(bytes(1 << 20)):
                    pass
            time.sleep(seconds)
            filler.unlink()


@contextmanager
def small_disk(path: Path) -> Iterator[Path]:
    """Only root on Linux can mount one. Others get a plain folder."""
    path.mkdir()
    is_mounted = not subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=600m", "tmpfs", path], capture_output=True
    ).returncode
    try:
        yield path
    finally:
        if is_mounted:
            subprocess.run(["umount", "--lazy", path], check=True)


class InBucket:
    def __init__(self, server: S3) -> None:
        self.server, self.url = server, server.new_url()

    def files(self) -> list[str]:
        return [path.rpartition("/")[2] for path in self.server.objects(self.url)]

    def go_away(self, seconds: float) -> None:
        self.server.process.send_signal(signal.SIGSTOP)
        time.sleep(seconds)
        self.server.process.send_signal(signal.SIGCONT)

    def fill_up(self, seconds: float) -> None:
        """A bucket has no size."""


Storage = InRedis | InFolder | InBucket


class Service:
    """Redis, the API and three workers, each of which can be killed and started again."""

    def __init__(self, folder: Path, storage: Storage, lease_seconds: float) -> None:
        self.folder, self.storage, self.port, self.lease_seconds = folder, storage, free_port(), lease_seconds
        self.stacks = {name: ExitStack() for name in ("redis", "api", *WORKERS)}
        self.processes, self.known_as = {}, {}
        for name in self.stacks:
            self.restart(name)

    def restart(self, name: str) -> None:
        self.stacks[name].close()
        enter, settings = self.stacks[name].enter_context, {"lease_seconds": self.lease_seconds, "log_level": "error"}
        # Erasing and collecting then run all the time, and so meet the faults too.
        settings |= {"storage_url": self.storage.url, "erase_seconds": 4 * self.lease_seconds}
        settings |= {"partition_bytes": PARTITION_BYTES}
        if name == "redis":
            self.url = enter(running_redis(self.folder))
            self.redis = enter(Redis.from_url(self.url))
        elif name == "api":
            time.sleep(0.2)  # until the killed one's port is free
            enter(command("api", "--port", self.port, redis_url=self.url, **settings))
        else:
            self.processes[name] = enter(running_worker(self.url, 1, 1, **settings))
            (new,) = eventually(lambda: {*self.redis.zrange("nearkin:workers", 0, -1)} - {*self.known_as}, 180)
            self.known_as[new] = name

    def kill_in(self, job_id: str, stage: bytes, prefers_driver: bool) -> bool:
        """Kills a worker while it has a partition of this stage. Says whether it caught one."""
        board = f"nearkin:job-stage:{job_id}"

        def takers() -> list[tuple[bool, str]]:
            fields, driver = self.redis.hgetall(board), self.redis.hget(f"nearkin:job:{job_id}", "token")
            tokens = [field[6:].split()[0] for field, partition in fields.items() if partition.startswith(stage + b" ")]
            return [
                ((token == driver) == prefers_driver, self.known_as[fields[b"worker:" + token]]) for token in tokens
            ]

        while self.redis.zscore("nearkin:jobs-due", job_id) and not takers():
            time.sleep(0.001)
        for process in self.processes.values():  # so that the stage cannot end between the look and the kill
            kill(process, signal.SIGSTOP)
        if caught := takers():
            kill(self.processes[max(caught)[1]])
        for process in self.processes.values():
            kill(process, signal.SIGCONT)
        if caught:
            self.restart(max(caught)[1])
        return bool(caught)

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
        elif fault == "fill the disk":
            self.storage.fill_up(1.2 * self.lease_seconds)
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


def kill_in_every_stage(service: Service, api: Api, kind: str) -> tuple[list[str], int]:
    """Runs the job until a worker has died in each of its stages. Gives the jobs, and the number of stages."""
    jobs, stages = [], set()

    def submit() -> str:
        body = {"type": kind, "collection": "posts", **SHARED_JOBS[kind]}
        jobs.append(persistently(api, "POST", "/v1/jobs", f"{kind} {len(jobs)}", json=body)["id"])
        return jobs[-1]

    def tables(job_id: str) -> tuple[dict, bytes]:
        job = api.ended({"id": job_id})
        assert job["error"] is None, job["error"]
        return job["summary"], api.get(f"/v1/jobs/{job_id}/results", params={"format": "ndjson"}).content

    first = submit()
    while service.redis.zscore("nearkin:jobs-due", first):
        stages |= {name for name in service.redis.hkeys(f"nearkin:job-partials:{first}") if b" " not in name}
        time.sleep(0.002)
    right = tables(first)
    if kind != "predict":  # it needs the model, which only the service has
        assert api.rows({"id": first}) == run(kind, labelled_posts(), **SHARED_JOBS[kind]).rows, (
            f"{kind} has wrong rows"
        )
    for number, stage in enumerate(sorted(stages)):
        has_killed = False
        while not has_killed:
            has_killed = service.kill_in(job_id := submit(), stage, prefers_driver=number % 2 == 0)
            assert tables(job_id) == right, f"{kind} has wrong rows after a kill in {stage.decode()}"
    assert stages, f"{kind} was not shared"
    return jobs, len(stages)


@cache
def labelled_posts() -> list[dict]:
    texts = zipf_texts(SIZES[-1], 30)
    return [{"id": id, "text": texts[id % 39_000], "label": len(texts[id]) % 3} for id in range(len(texts))]


def fault_run(
    folder: Path,
    storage: Storage,
    jobs: int,
    faults: int,
    lease_seconds: float = 10,
    kinds: Iterable[str] = SHARED_JOBS,
) -> float:
    """Raises if anything was lost, doubled, wrong or left behind. Jobs of these `kinds` meet a kill in every stage.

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
            service.suffer(fault, chance.choice(WORKERS))
            for submission in submissions:
                submission.result()
            eventually(is_idle, 120)
            longest = max(longest, time.monotonic() - struck)
        eventually(lambda: api.answers("/readyz"))
        persistently(api, "POST", "/v1/collections/posts/documents", "posts", json=labelled_posts())
        struck = {kind: kill_in_every_stage(service, api, kind) for kind in kinds}
        over.set()
        writes, documents = writing.result()

        for number, job_id in accepted.items():
            assert (error := api.ended({"id": job_id})["error"]) is None, error
            assert api.rows({"id": job_id}) == case(number % len(SIZES))[1], f"Job {number} has wrong rows"
        endings = Counter(
            {name: int(n) for name, n in service.redis.hgetall("nearkin:counters").items() if b"ended" in name}
        )
        expected = Counter({kind: len(ids) for kind, (ids, _) in struck.items()}) + Counter(neighbors=jobs)
        assert endings == {f"ended {kind} succeeded ".encode(): count for kind, count in expected.items()}, endings
        assert api.export("writes") == documents
        assert len(storage.files()) > 1 or not storage.url

        every_job = [*accepted.values(), *(job_id for ids, _ in struck.values() for job_id in ids)]
        models = ["/v1/models/labels"] * ("train" in struck)
        for path in (COLLECTION, "/v1/collections/posts", *models, *(f"/v1/jobs/{job_id}" for job_id in every_job)):
            api.delete(path).raise_for_status()
        with suppress(AssertionError):
            eventually(lambda: not service.blobs(), 30 + 4 * lease_seconds)
        assert (service.blobs(), ok(api.get("/v1/jobs"))["jobs"]) == ([], [])
    print(f"{jobs:,} jobs ended once and right, and {writes:,} writes were kept, through {faults} faults.")
    print(f"So did {len(every_job) - jobs} more, with a kill in each of {sum(n for _, n in struck.values())} stages.")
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
        elif options.storage == "folder":
            storage = InFolder(stack.enter_context(small_disk(folder / "disk")) / "blobs")
            print("The disk is filled." if storage.path.parent.is_mount() else "Only root can fill the disk.")
        else:
            storage = InRedis()
        seconds = fault_run(folder, storage, options.jobs, options.faults, options.lease_seconds)
    print(f"At worst, {seconds:.1f} s passed from a fault until every job had ended.")


if __name__ == "__main__":
    main()
