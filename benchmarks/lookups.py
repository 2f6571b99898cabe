"""python -m benchmarks.lookups engine|http|restart CORPUS: live lookups, beside bm25s and beside /healthz."""

import json
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import count, cycle
from pathlib import Path
from statistics import median

import numpy as np
import psutil

from benchmarks.harness import Corpus, best_of
from benchmarks.load import Load, request, run_load
from benchmarks.service import in_pieces, serving
from nearkin.local.redis_server import running_redis
from tests.service import Api, ok, running_api

PATH = "/v1/collections/titles"
SECONDS = 4


def bm25s_index(texts: list[str]):
    import bm25s

    index = bm25s.BM25(backend="numba")
    index.index(bm25s.tokenize(texts, stopwords=None, show_progress=False), show_progress=False)
    return index


def bm25s_top_ten(index, queries: list[str]) -> None:
    import bm25s

    tokens = bm25s.tokenize(queries, stopwords=None, show_progress=False, return_ids=False)
    index.retrieve(tokens, k=10, n_threads=1, show_progress=False)


def engine(corpus: Corpus) -> None:
    """Both sides get the same tokens, start from the queries' text, and take the top 10 on one thread."""
    from nearkin.engine.lookup.index import Index
    from nearkin.engine.lookup.queries import query_at
    from nearkin.engine.lookup.segment import COSINE, KEYWORDS, build_segment
    from nearkin.engine.team import ALONE
    from nearkin.engine.text.counting import Corpus as Texts
    from nearkin.engine.text.counting import count_terms
    from nearkin.engine.text.strings import Strings
    from nearkin.schema.vectorizer import Vectorizer

    texts, options = corpus.column("text"), Vectorizer(preset="sklearn")
    segment = build_segment(count_terms(Texts(Strings.of(texts)), options, ALONE), options, ALONE)
    theirs, ours = bm25s_index(texts), Index(segment, options)

    def search(queries: list[str]) -> None:
        counts = ours.count(Texts(Strings.of(queries)))
        for own in map(counts.row, range(len(queries))):
            ours.best(ours.query(own.terms, own.values.astype(np.float64)), KEYWORDS, 10)

    def similar(queries: list[str]) -> None:
        vectors = ours.vectors(ours.count(Texts(Strings.of(queries))))
        for row in range(len(queries)):
            ours.best(query_at(ours, vectors, row), COSINE, 10)

    whole = [text for text in texts[:: len(texts) // 2000] if any(map(str.isalpha, text))]
    for kind, queries in {
        "whole documents": whole,
        "five words": [" ".join(text.split()[:5]) for text in whole],
    }.items():
        rates = [
            len(queries) / best_of(lambda run=run, queries=queries: run(queries)).seconds
            for run in (partial(bm25s_top_ten, theirs), search, similar)
        ]
        print(f"Queries a second, {kind}: bm25s {rates[0]:,.0f}; search {rates[1]:,.0f}; similar {rates[2]:,.0f}")


def upload(api: Api, corpus: Corpus) -> list:
    lines = corpus.lines()
    ok(
        api.post(
            f"{PATH}/documents", content=in_pieces(b"".join(lines)), headers={"Content-Type": "application/x-ndjson"}
        )
    )
    return [json.loads(line) for line in lines[:: len(lines) // 5000]]


def write_steadily(port: int, sample: list) -> Load:
    writes = (request(f"{PATH}/documents", [each | {"id": f"new{n}"}]) for n, each in zip(count(), cycle(sample)))
    return run_load(port, writes, 1, SECONDS, pause=1 / 50)


def http(corpus: Corpus) -> None:
    with serving() as api, ProcessPoolExecutor(1) as writer:
        sample = upload(api, corpus)
        ok(api.post(f"{PATH}/similar", json={"text": "first"}))
        by_id, by_text = (
            cycle([request(f"{PATH}/similar", {by: each[by]}) for each in sample]) for by in ("id", "text")
        )
        for connections in (1, 8):
            health, ids, texts = (
                run_load(api.port, requests, connections, SECONDS)
                for requests in (cycle([request("/healthz")]), by_id, by_text)
            )
            writing = writer.submit(write_steadily, api.port, sample)
            disturbed = run_load(api.port, by_id, connections, SECONDS)
            print(
                f"{connections} connections, requests a second: /healthz {health.per_second:,.0f}; similar by id "
                f"{ids.per_second:,.0f}, by text {texts.per_second:,.0f}. Its p95: {ids.p95_milliseconds:.2f} ms, and "
                f"{disturbed.p95_milliseconds:.2f} ms with {writing.result().per_second:.0f} writes a second"
            )

        times = []
        for number, each in enumerate(sample[:100]):
            started = time.perf_counter()
            api.write("titles", [{"id": f"fresh{number}", "text": each["text"]}])
            ok(api.post(f"{PATH}/similar", json={"id": f"fresh{number}"}))
            times.append(time.perf_counter() - started)
    texts = corpus.column("text")
    started = time.perf_counter()
    bm25s_index(texts)
    print(
        f"A write and its lookup: {1000 * median(times):.1f} ms. Rebuilding bm25s: "
        f"{time.perf_counter() - started:.1f} s"
    )


def restart(corpus: Corpus) -> None:
    def first_lookup(api: Api) -> str:
        lookup = threading.Thread(target=lambda: ok(api.post(f"{PATH}/similar", json={"text": "first"})))
        started, waits = time.perf_counter(), [0.0]
        lookup.start()
        while lookup.is_alive():
            asked = time.perf_counter()
            ok(api.get(PATH))
            waits.append(time.perf_counter() - asked)
            time.sleep(0.02)
        return f"first lookup {time.perf_counter() - started:.2f} s, others at most {1000 * max(waits):.0f} ms"

    def own_megabytes(api: Api) -> float:
        return sum(child.memory_full_info().uss for child in psutil.Process(api.process.pid).children()) / 2**20

    with tempfile.TemporaryDirectory() as folder, running_redis(Path(folder)) as url:
        with running_api(url) as api:
            sample = upload(api, corpus)
        settings = {"index_dir": Path(folder, "indexes")}
        with running_api(url, **settings) as first, running_api(url, **settings) as second:
            time.sleep(3)  # they load their kernels
            idle = own_megabytes(second)
            print(f"With no index on disk: {first_lookup(first)}\nWith one: {first_lookup(second)}")
            for api in (first, second):
                ok(api.post(f"{PATH}/similar", json=[{"id": each["id"]} for each in sample[:2000]]))
            print(f"The second one's own memory: {idle:.0f} MB idle, {own_megabytes(second):.0f} MB after lookups")


if __name__ == "__main__":
    {"engine": engine, "http": http, "restart": restart}[sys.argv[1]](Corpus.parse(sys.argv[2]))
