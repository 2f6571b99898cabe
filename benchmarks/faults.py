"""python -m benchmarks.faults [JOBS FAULTS]: jobs and writes through random faults, and then an audit."""

import os
import random
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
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
from tests.service import Api, command, eventually, free_port, kill, running_worker

FAULTS = ("kill a worker", "kill the API", "kill Redis", "pause a worker", "cut connections", "fill Redis")
SIZES = (*(5, 50, 500, 4000) * 3, 40_000)
"""The last is large enough to be divided between the workers."""


class Service:
    """Redis, the API and two workers, each of which can be killed and started again."""

    def __init__(self, folder: Path, lease_seconds: float) -> None:
        self.folder, self.port, self.lease_seconds = folder, free_port(), lease_seconds
        self.stacks = {name: ExitStack() for name in ("redis", "api", "worker 0", "worker 1")}
        self.processes = {}
        for name in self.stacks:
            self.restart(name)

    def restart(self, name: str) -> None:
        self.stacks[name].close()
        enter, settings = self.stacks[name].enter_context, {"lease_seconds": self.lease_seconds, "log_level": "error"}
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
        else:
            room = self.redis.config_get("maxmemory")["maxmemory"]
            self.redis.config_set("maxmemory", 1)
            time.sleep(1)
            self.redis.config_set("maxmemory", room)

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


def fault_run(jobs: int, faults: int, lease_seconds: float = 10) -> float:
    """Raises if anything was lost, doubled or wrong. Gives the longest time from a fault until work went on."""
    chance, accepted, acknowledged, over = random.Random(0), {}, [], threading.Event()
    with ExitStack() as stack:
        service = Service(Path(stack.enter_context(tempfile.TemporaryDirectory())), lease_seconds)
        stack.callback(service.close)
        api, pool = stack.enter_context(Api(service.port)), stack.enter_context(ThreadPoolExecutor(4))
        stack.callback(over.set)
        api.wait_until_ready()

        def submit(number: int) -> None:
            job = {"type": "neighbors", "k": 2, "documents": case(number % len(SIZES))[0]}
            accepted[number] = persistently(api, "POST", "/v1/jobs", f"job {number}", json=job)["id"]

        def write() -> None:
            for number in count():
                document = {"id": number, "text": f"write {number}"}
                answer = persistently(
                    api, "POST", "/v1/collections/writes/documents", f"write {number}", json=[document]
                )
                assert (answer["added"], answer["documents"]) == (1, number + 1), answer
                acknowledged.append(document)
                if over.wait(0.05):
                    return

        def is_idle() -> bool:
            with suppress(RedisError):
                return not service.redis.exists("nearkin:jobs-due")
            return False

        writing, longest = pool.submit(write), 0.0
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
        writing.result()

        eventually(lambda: api.answers("/readyz"))
        for number, job_id in accepted.items():
            assert (error := api.ended({"id": job_id})["error"]) is None, error
            assert api.rows({"id": job_id}) == case(number % len(SIZES))[1], f"Job {number} has wrong rows"
        assert any(service.redis.hexists(f"nearkin:job:{job_id}", "divisible") for job_id in accepted.values())
        endings = Counter(
            {name: int(n) for name, n in service.redis.hgetall("nearkin:counters").items() if b"ended" in name}
        )
        assert (len(accepted), endings) == (jobs, {b"ended neighbors succeeded ": jobs}), endings
        assert api.export("writes") == acknowledged
    print(f"{jobs:,} jobs ended once and right, and {len(acknowledged):,} writes were kept, through {faults} faults.")
    return longest


if __name__ == "__main__":
    seconds = fault_run(*map(int, sys.argv[1:] or (1000, 100)))
    print(f"At worst, {seconds:.1f} s passed from a fault until every job had ended.")
