"""python -m benchmarks.operations lanes|soak CORPUS: how the service behaves under load."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import psutil

from benchmarks.harness import Corpus
from benchmarks.service import WAIT, downloaded, ended_job, in_pieces, serving
from tests.service import eventually, ok

NDJSON = {"Content-Type": "application/x-ndjson"}
SMALL = {"type": "neighbors", "documents": [f"ticket {number} about a late parcel" for number in range(10)]}


def lanes(corpus: Corpus) -> None:
    with serving() as api:
        ok(api.post("/v1/collections/all/documents", content=in_pieces(b"".join(corpus.lines())), headers=NDJSON))
        large, times = [api.submit("neighbors", collection="all") for _ in range(2)], []
        for _ in range(60):
            started = time.perf_counter()
            ok(api.post("/v1/jobs", json=SMALL, headers=WAIT))
            times.append(time.perf_counter() - started)
            time.sleep(0.25)
        print(f"Beside two large jobs, the slowest of 60 small ones took {1000 * max(times):.0f} ms")
        started = time.perf_counter()
        assert [ok(api.post(f"/v1/jobs/{job['id']}/cancel"))["status"] for job in large] == ["canceled"] * 2
        eventually(lambda: psutil.cpu_percent(0.1) < 40)
        print(f"Their cores were free {time.perf_counter() - started:.1f} s after the cancel")


def soak(corpus: Corpus, minutes: float = 15) -> None:
    lines, started = corpus.lines(), time.monotonic()
    with serving(job_ttl_seconds=20) as api, ThreadPoolExecutor(3) as pool:

        def round_of(number: int) -> None:
            some, path = lines[number * 997 % (len(lines) - 3000) :][:3000], f"/v1/collections/c{number}"
            kind = [{"type": "neighbors"}, {"type": "duplicates"}, {"type": "cluster", "k": 8}, {"type": "vectorize"}]
            job = ended_job(api, [b"".join(some[: 3000 if number % 3 else 30])], **kind[number % 4])
            downloaded(api, f"{job}/results", "ndjson")
            ok(api.post(f"{path}/documents", content=b"".join(some[20:]), headers=NDJSON))
            for document in map(json.loads, some[:20]):
                ok(api.post(f"{path}/check", json={"documents": [document], "add": True}))
                ok(api.post(f"{path}/similar", json={"text": document["text"], "filter": {"label": document["label"]}}))
            api.delete(path)
            time.sleep(2)

        def report(when: str) -> None:
            used = next(line for line in api.get("/metrics").text.splitlines() if line.startswith("nearkin_redis_used"))
            family = psutil.Process(api.process.pid).children(recursive=True)
            total = sum(each.memory_full_info().pss for each in family) / 2**20
            print(f"{when}: all processes {total:,.0f} MB, Redis {float(used.split()[1]) / 2**20:.1f} MB", flush=True)

        report("At the start")
        rounds = count()
        for minute in range(1, int(minutes) + 1):
            while time.monotonic() < started + 60 * minute:
                list(pool.map(round_of, [next(rounds) for _ in range(3)]))
            report(f"Minute {minute}")
        time.sleep(35)
        report(f"After {next(rounds):,} rounds, once all had expired")


if __name__ == "__main__":
    {"lanes": lanes, "soak": soak}[sys.argv[1]](Corpus.parse(sys.argv[2]))
