"""Nearkin as users call it: `nearkin serve`, over HTTP."""

import csv
import io
import json
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median

import psutil

from benchmarks.harness import Corpus, Timing, best_of, peak_megabytes
from tests.service import NEARKIN, Api, environment_with, eventually, free_port, ok

NDJSON = "application/x-ndjson"
WAIT = {"Prefer": "wait=60"}


@contextmanager
def serving(variables: dict[str, str] | None = None, **settings: object) -> Iterator[Api]:
    """The client also has the server's `process`, and the seconds that it took to be ready, `start_seconds`."""
    port, started = free_port(), time.perf_counter()
    with tempfile.TemporaryDirectory() as folder, Api(port) as api:
        words = [*NEARKIN, "serve", "--port", str(port), "--data-dir", folder]
        env = environment_with(**settings) | (variables or {})
        with subprocess.Popen(words, stdout=subprocess.DEVNULL, env=env) as api.process:
            try:
                eventually(lambda: api.answers("/readyz") or api.process.poll() is not None, 300)
                assert api.process.poll() is None, "`nearkin serve` did not start."
                api.start_seconds = time.perf_counter() - started
                yield api
            finally:
                api.process.terminate()


def largest_process(api: Api) -> float:
    return max(peak_megabytes(child.pid) for child in psutil.Process(api.process.pid).children(recursive=True))


def in_pieces(body: bytes) -> Iterator[bytes]:
    """Given one large body, httpx copies all that is left of it after each send."""
    return (body[start : start + (1 << 20)] for start in range(0, len(body), 1 << 20))


def file_pieces(path: Path) -> Iterator[bytes]:
    with path.open("rb") as file:
        yield from iter(partial(file.read, 1 << 20), b"")


def ended_job(api: Api, body: Iterable[bytes], media_type: str = NDJSON, **parameters: object) -> str:
    """Gives the job's path."""
    headers = WAIT | {"Content-Type": media_type}
    job = api.post("/v1/jobs", content=body, params=parameters, headers=headers).json()
    while job["status"] in ("queued", "running"):
        job = ok(api.get(f"/v1/jobs/{job['id']}", headers=WAIT))
    if job["status"] != "succeeded":
        raise RuntimeError(job.get("error", job)["detail"])
    return f"/v1/jobs/{job['id']}"


def downloaded(api: Api, path: str, format: str) -> int:
    with api.stream("GET", path, params={"format": format}) as response:
        return sum(map(len, response.raise_for_status().iter_bytes()))


def run_job(
    api: Api, body: Iterable[bytes], media_type: str = NDJSON, format: str = "ndjson", **parameters: object
) -> None:
    """From the upload to the last row. The job is deleted, so that many large ones fit."""
    path = ended_job(api, body, media_type, **parameters)
    downloaded(api, f"{path}/results", format)
    api.delete(path)


def neighbors(corpus: Corpus) -> Timing:
    body = b"".join(corpus.lines())
    with serving() as api:
        timing = best_of(lambda: run_job(api, in_pieces(body), type="neighbors", vectorizer='{"preset": "sklearn"}'))
        return replace(timing, megabytes=largest_process(api))


def upload(corpus: Corpus, media_type: str) -> Timing:
    body = b"".join(corpus.lines())
    if media_type == "text/csv":
        documents, file = [json.loads(line) for line in corpus.lines()], io.StringIO()
        table = csv.DictWriter(file, list(documents[0]))
        table.writeheader()
        table.writerows(documents)
        body = file.getvalue().encode()
    with serving() as api:
        path, headers = "/v1/collections/news/documents?replace_all=true", {"Content-Type": media_type}
        timing = best_of(lambda: ok(api.post(path, content=in_pieces(body), headers=headers)))
        return replace(timing, megabytes=largest_process(api))


upload_ndjson = partial(upload, media_type=NDJSON)
upload_csv = partial(upload, media_type="text/csv")


def responsiveness() -> list[str]:
    with tempfile.TemporaryDirectory() as cache:
        with serving(cache_dir=cache) as api:
            lines = [f"First start, compiling included: {api.start_seconds:.1f} s"]
        with serving(cache_dir=cache) as api:
            lines.append(f"Later start: {api.start_seconds:.1f} s")
            documents = [f"ticket {number} about a late parcel" for number in range(10)]
            for job in (
                {"type": "neighbors"},
                {"type": "duplicates"},
                {"type": "cluster", "k": 2},
                {"type": "vectorize"},
            ):
                times = []
                for _ in range(50):
                    started = time.perf_counter()
                    ok(api.post("/v1/jobs", json=job | {"documents": documents}, headers=WAIT))
                    times.append(1000 * (time.perf_counter() - started))
                lines.append(f"{job['type']}, 10 documents: median {median(times):.0f} ms, worst {max(times):.0f} ms")
    return lines
