"""python -m benchmarks.older CHECKOUT CORPUS...: this checkout beside an older one, and beside its own engine.

The contestants take turns, and each one's best round counts. Both services run with their own defaults.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import cycle, islice, product
from pathlib import Path

import psutil
import pyarrow as pa
import pyarrow.csv
import pyarrow.json
import pyarrow.parquet

from benchmarks.harness import CORES, Corpus, in_fresh_process, peak_megabytes
from benchmarks.load import request, run_load
from benchmarks.service import NDJSON, downloaded, ended_job, file_pieces, in_pieces, serving
from tests.service import Api, environment_with, ok

THIS_CHECKOUT = Path(__file__).parents[1]
MEDIA_TYPES = {"ndjson": NDJSON, "csv": "text/csv", "parquet": "application/vnd.apache.parquet"}
JOBS = {
    "duplicates": {"type": "duplicates"},
    "vectorize": {"type": "vectorize"},
    "predict": {"type": "predict", "model": "posts"},
}
TRAINING_POSTS = 20_000
LSA_POSTS = 30_000
LOAD_SECONDS = 3
WRITERS = 16
CHECKED_POSTS = 100_000

# Each checkout's own client runs this. The first call pays for the imports.
CLIENT_SCRIPT = """
import json, sys, time
import pandas
from nearkin import Client

client, frame, parameters = Client(sys.argv[1]), pandas.read_parquet(sys.argv[2]), json.loads(sys.argv[3])
verb = getattr(client, parameters.pop("type"))
for rows in (frame[:20], frame):
    started = time.perf_counter()
    job = verb(rows, **parameters)
    assert len(job.to_pandas()) == len(rows)
    seconds = time.perf_counter() - started
    job.delete()
print(seconds, open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
"""


@dataclass
class Run:
    seconds: float
    note: str = ""
    megabytes: Counter[str] = field(default_factory=Counter)
    """The peak of the largest process of each role."""

    def __str__(self) -> str:
        peaks = ", ".join(f"{role} {peak:,.0f}" for role, peak in sorted(self.megabytes.items()))
        return "; ".join(filter(None, [f"{self.seconds:.2f} s", self.note, f"{peaks} MB"]))


@dataclass
class Service:
    api: Api
    checkout: Path

    def measure(self, work: Callable[["Service"], Run]) -> Run:
        for _, process in self._processes():
            with suppress(OSError):
                Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # forgets its earlier peak
        run = work(self)
        for role, process in self._processes():
            with suppress(OSError, IndexError):
                run.megabytes[role] = max(run.megabytes[role], peak_megabytes(process.pid))
        self.wait_until_idle()
        return run

    def wait_until_idle(self) -> None:
        """Its tidying must not fall into the other's turn."""
        used = -1.0
        while (now := self._cpu_seconds()) - used > 0.15:
            used = now
            time.sleep(0.6)

    def _cpu_seconds(self) -> float:
        seconds = 0.0
        for _, process in self._processes():
            with suppress(psutil.Error):
                seconds += sum(process.cpu_times()[:4])
        return seconds

    def _processes(self) -> Iterator[tuple[str, psutil.Process]]:
        for process in psutil.Process(self.api.process.pid).children(recursive=True):
            with suppress(psutil.Error):
                words = process.cmdline()
                if "nearkin-guard" not in words:
                    yield "API" if "api" in words else "worker" if "worker" in words else "Redis", process


@dataclass
class Contest:
    name: str
    files: dict[str, Path]
    services: list[Service]
    """The older one, and then this checkout's."""
    rounds: int

    def race(self, case: str, work: Callable[[Service], Run], older_work: Callable[[Service], Run] | None = None):
        rounds = [list(map(Service.measure, self.services, (older_work or work, work))) for _ in range(self.rounds)]
        older, newer = (_best(runs) for runs in zip(*rounds, strict=True))
        print_row(self.name, case, older, newer, older.seconds / newer.seconds)


def _best(runs: tuple[Run, ...]) -> Run:
    """Returns the best time, with the worst peaks."""
    best = min(runs, key=lambda run: run.seconds)
    for run in runs:
        best.megabytes |= run.megabytes
    return best


def print_row(corpus: str, case: str, baseline: object, ours: object, ratio: float) -> None:
    print(f"| {corpus} | {case} | {baseline} | {ours} | {ratio:.2f}x |", flush=True)


def seconds_of(work: Callable[..., object], *arguments: object) -> float:
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def add_posts(api: Api, file: Path) -> None:
    headers = {"Content-Type": MEDIA_TYPES[file.suffix[1:]]}
    ok(api.post("/v1/collections/posts/documents", content=file_pieces(file), headers=headers))


def in_and_out(file: Path, formats: list[str], service: Service) -> Run:
    """Of several ways out, the fastest counts."""
    api = service.api
    seconds_in = seconds_of(add_posts, api, file)
    seconds_out, format = min((seconds_of(downloaded, api, "/v1/collections/posts/documents", f), f) for f in formats)
    api.delete("/v1/collections/posts").raise_for_status()
    return Run(seconds_in + seconds_out, f"in {seconds_in:.2f}, out as {format} {seconds_out:.2f}")


def job_over_http(file: Path, parameters: dict, service: Service) -> Run:
    started = time.perf_counter()
    path = ended_job(service.api, file_pieces(file), **parameters)
    downloaded(service.api, f"{path}/results", "ndjson")
    run = Run(time.perf_counter() - started)
    service.api.delete(path).raise_for_status()
    return run


def job_through_client(file: Path, parameters: dict, service: Service) -> Run:
    words = [sys.executable, "-c", CLIENT_SCRIPT, str(service.api.base_url), file, json.dumps(parameters)]
    seconds, kilobytes = subprocess.check_output(words, env=environment_with() | paths_of(service.checkout)).split()
    return Run(float(seconds), megabytes=Counter(client=int(kilobytes) / 1024))


def race_collections(contest: Contest, formats: list[str]) -> None:
    older_query = ok(contest.services[0].api.get("/openapi.json"))["paths"]["/v1/collections/{name}/documents"]["get"]
    for format in formats:
        case, older_formats = f"a collection, in and out as {format}", [format]
        if f'"{format}"' not in json.dumps(older_query["parameters"]):
            case, older_formats = (
                f"{case} (the older cannot write it, and takes its fastest way out)",
                ["ndjson", "csv"],
            )
        file = contest.files[format]
        contest.race(case, partial(in_and_out, file, [format]), partial(in_and_out, file, older_formats))


def lookups(requests: list[bytes], connections: int, service: Service) -> Run:
    """Its seconds are those of a thousand lookups."""
    load = run_load(service.api.port, cycle(requests), connections, LOAD_SECONDS)
    return Run(1000 / load.per_second, f"{load.per_second:,.0f} a second, p95 {load.p95_milliseconds:.1f} ms")


def race_lookups(contest: Contest) -> None:
    lines, path = contest.files["ndjson"].read_bytes().splitlines(), "/v1/collections/posts"
    sample = [json.loads(line) for line in lines[:: max(1, len(lines) // 5000)]]
    for service in contest.services:
        add_posts(service.api, contest.files["ndjson"])
        ok(service.api.post(f"{path}/similar", json={"text": "first"}))
        service.wait_until_idle()
    for by, connections in product(("id", "text"), (1, 16)):
        requests = [request(f"{path}/similar", {by: post[by]}) for post in sample]
        contest.race(f"1,000 `similar` by {by}, {connections} at a time", partial(lookups, requests, connections))
    for service in contest.services:
        service.api.delete(path).raise_for_status()


def single_writes(posts: list[dict], service: Service) -> Run:
    """Its seconds are those of a thousand writes, each of one new document."""
    path = "/v1/collections/single"
    service.api.write("single", posts[:1])
    requests = (request(f"{path}/documents", [post | {"id": f"new{n}"}]) for n, post in enumerate(cycle(posts)))
    load = run_load(service.api.port, requests, WRITERS, LOAD_SECONDS)
    assert ok(service.api.get(path))["documents"] > load.per_second * LOAD_SECONDS
    service.api.delete(path).raise_for_status()
    return Run(1000 / load.per_second, f"{load.per_second:,.0f} a second, p95 {load.p95_milliseconds:.1f} ms")


def race_writes(contest: Contest) -> None:
    with contest.files["ndjson"].open("rb") as lines:
        posts = list(map(json.loads, islice(lines, 5000)))
    contest.race(f"1,000 single writes, {WRITERS} at a time", partial(single_writes, posts))


def large_check(body: bytes, service: Service) -> Run:
    started, headers = time.perf_counter(), {"Content-Type": NDJSON}
    response = service.api.post("/v1/collections/posts/check", content=in_pieces(body), headers=headers, timeout=None)
    seconds = time.perf_counter() - started
    return Run(seconds, f"{sum(row['score'] is not None for row in ok(response)['rows']):,} duplicates")


def small_checks(posts: list[dict], service: Service) -> Run:
    requests = [request("/v1/collections/posts/check", {"documents": [post]}) for post in posts]
    return lookups(requests, 1, service)


def race_checks(contest: Contest) -> None:
    """The last posts are checked against the others, and then copies of stored ones are."""
    lines = contest.files["ndjson"].read_bytes().splitlines(keepends=True)
    size = min(CHECKED_POSTS, len(lines) // 2)
    copies = [json.dumps(json.loads(line) | {"id": f"copy{n}"}).encode() + b"\n" for n, line in enumerate(lines[:size])]
    for service in contest.services:
        stored, headers = in_pieces(b"".join(lines[:-size])), {"Content-Type": NDJSON}
        ok(service.api.post("/v1/collections/posts/documents", content=stored, headers=headers))
        ok(service.api.post("/v1/collections/posts/similar", json={"text": "first"}))
        service.wait_until_idle()
    for kind, checked in {"new posts": lines[-size:], "copies": copies}.items():
        contest.race(f"`check` of {size:,} {kind}", partial(large_check, b"".join(checked)))
    contest.race("1,000 `check` of one post", partial(small_checks, list(map(json.loads, lines[-size:][:5000]))))
    for service in contest.services:
        service.api.delete("/v1/collections/posts").raise_for_status()


def compare_redis_memory(contest: Contest) -> None:
    sizes = []
    for service in contest.services:
        add_posts(service.api, contest.files["ndjson"])
        service.wait_until_idle()
        used = service.api.get("/metrics").text.partition("\nnearkin_redis_used_bytes ")[2].split()[0]
        sizes.append(float(used) / 2**20)
        service.api.delete("/v1/collections/posts").raise_for_status()
    cells = (f"{size:,.1f} MB" for size in sizes)
    print_row(contest.name, "Redis's memory, with the posts in a collection", *cells, sizes[0] / sizes[1])


def paths_of(checkout: Path) -> dict[str, str]:
    return {"PYTHONPATH": f"{checkout.absolute() / 'service'}:{checkout.absolute() / 'workers'}"}


def write_files(lines: list[bytes], folder: Path) -> dict[str, Path]:
    files = {format: folder / f"posts.{format}" for format in MEDIA_TYPES}
    files["ndjson"].write_bytes(b"".join(lines))
    table = pa.json.read_json(files["ndjson"])
    pa.csv.write_csv(table, files["csv"])
    pa.parquet.write_table(table, files["parquet"])
    files["lsa"] = folder / "few.ndjson"
    files["lsa"].write_bytes(b"".join(lines[:LSA_POSTS]))
    files["training"] = folder / "training.ndjson"
    files["training"].write_bytes(b"".join(lines[:TRAINING_POSTS]))
    return files


def race_services(name: str, files: dict[str, Path], options: argparse.Namespace) -> None:
    with ExitStack() as stack:
        checkouts = (options.checkout, THIS_CHECKOUT)
        services = [Service(stack.enter_context(serving(paths_of(each))), each) for each in checkouts]
        contest = Contest(name, files, services, options.rounds)
        if "memory" in options.only:
            compare_redis_memory(contest)
        if "lookups" in options.only:
            race_lookups(contest)
        if "writes" in options.only:
            race_writes(contest)
        if "check" in options.only:
            race_checks(contest)
        if "collections" in options.only:
            race_collections(contest, options.formats)
        if "predict" in options.jobs and {"http", "client"} & set(options.only):
            for service in services:
                ended_job(service.api, file_pieces(files["training"]), type="train", target="target", model="posts")
        for job in options.jobs:
            if "http" in options.only:
                contest.race(f"{job}, NDJSON to NDJSON", partial(job_over_http, files["ndjson"], JOBS[job]))
            if "client" in options.only:
                contest.race(f"{job}, frame to frame", partial(job_through_client, files["parquet"], JOBS[job]))
        if "lsa" in options.only:
            job = {"type": "duplicates", "vectorizer": '{"lsa": 100}'}
            contest.race(f"duplicates, `lsa: 100`, at most {LSA_POSTS:,}", partial(job_over_http, files["lsa"], job))


def main() -> None:
    of_services = ["memory", "lookups", "writes", "check", "collections", "http", "client", "lsa"]
    in_process = ["library", "vectorizer"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="The older checkout. It runs with this environment's packages.")
    parser.add_argument("corpora", nargs="+", type=Corpus.parse, help="Files of {id, text, target}. A:N cuts one.")
    for option, choices in {"--only": of_services + in_process, "--jobs": JOBS, "--formats": MEDIA_TYPES}.items():
        parser.add_argument(option, nargs="+", choices=choices, default=list(choices))
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    if not (options.checkout / "service" / "nearkin").is_dir():
        parser.error(f"{options.checkout} is no checkout of Nearkin.")

    print(f"{CORES} cores; the best of {options.rounds}\n")
    print("| corpus | case | baseline | this checkout | baseline / this |\n|---|---|---|---|---|")
    for corpus in options.corpora:
        with tempfile.TemporaryDirectory() as folder:
            files = write_files(corpus.lines(), Path(folder))
            if set(of_services) & set(options.only):
                race_services(corpus.name, files, options)
            for step in (step for step in in_process if step in options.only):
                for case, theirs, ours in in_fresh_process(f"in_process.{step}", files["parquet"], options.rounds):
                    print_row(corpus.name, case, f"{theirs:.3f} s", f"{ours:.3f} s", theirs / ours)


if __name__ == "__main__":
    main()
