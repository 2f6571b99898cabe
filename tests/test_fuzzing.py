"""Generated requests and damaged uploads, against a service whose kernels check every index."""

import gzip
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nearkin.local.redis_server import running_redis
from nearkin.schema.job_types import JOB_TYPES
from tests.oracle import zipf_texts
from tests.service import ok, running_api, running_worker

PLAIN_JOBS = [
    {"type": name}
    for name, job in JOB_TYPES.items()
    if job.reads_text and job.model_json_schema()["required"] == ["type"]
]


@pytest.fixture(scope="module")
def checked(tmp_path_factory):
    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        patch.setenv("NUMBA_BOUNDSCHECK", "1")
        url = stack.enter_context(running_redis(tmp_path_factory.mktemp("fuzz")))
        stack.enter_context(running_worker(url, 1, 2, log_level="error"))
        api = stack.enter_context(running_api(url, log_level="error"))
        patch.undo()
        api.wait_until_ready()
        api.write("news", [{"id": row, "text": text, "year": row % 9} for row, text in enumerate(zipf_texts(300))])
        yield api


def survives(api, response):
    assert response.status_code < 500, response.text
    if response.status_code == 202:
        error = api.ended(response.json())["error"]
        assert error is None or error["status"] < 500, error


names = st.sampled_from(["year", "text", "id", "not", "any", "in", "gte", "lt", "a.b", ""])
scalars = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=5)
)
scalars |= st.sampled_from(["2024-05-01", "0001-01-01T00:00+14:00", "1e999", "-", " 7 ", "w1", 10**400])
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3))
texts = st.text() | st.text("aB 1.-+#_$<&\n\u0301\u200d北かก้😀🇩ﷺΣ", max_size=40)
texts |= st.lists(st.sampled_from([*"é'’-./?;> 한", "non", "s", "&amp;", "</p>", "t.co", "://", "12"])).map("".join)
vectorizers = st.fixed_dictionaries(
    {},
    optional={
        "preset": st.sampled_from(["sklearn", "textbook"]),
        "analyzer": st.sampled_from(["word", "word", "char", "char_wb"]),
        "ngram_range": st.sampled_from([[1, 3], [2, 2], [10, 10]]),
        "strip": st.lists(st.sampled_from(["html", "urls", "numbers", "emoji", "hyphens"])),
        "strip_accents": st.sampled_from(["unicode", "ascii"]),
        "lowercase": st.booleans(),
    },
) | st.fixed_dictionaries(
    {},
    optional={
        "stem": st.booleans(),
        "stop_words": st.lists(texts, max_size=3),
        "synonyms": st.lists(st.lists(texts, max_size=3), max_size=3),
        "tf": st.sampled_from(["bm25", "augmented"]),
        "max_df": st.just(0.5),
        "lsa": st.just(2),
    },
)


@settings(max_examples=350)
@given(texts, vectorizers)
def test_the_tokenizer(checked, text, vectorizer):
    survives(checked, checked.post("/v1/analyze", json={"text": text, "vectorizer": vectorizer}))


@settings(max_examples=150)
@given(
    st.lists(texts, min_size=1, max_size=6),
    vectorizers,
    st.sampled_from(PLAIN_JOBS),
)
def test_jobs(checked, documents, vectorizer, job):
    survives(checked, checked.post("/v1/jobs", json=job | {"documents": documents * 2, "vectorizer": vectorizer}))


records = st.lists(st.dictionaries(names, values | texts, max_size=4) | texts, min_size=1, max_size=6)
answers = st.lists(
    st.fixed_dictionaries({"a": st.integers(0, 3), "b": st.integers(0, 3), "match": st.booleans()}), max_size=2
)


@settings(max_examples=60)
@given(records, st.fixed_dictionaries({}, optional={"answers": answers, "against": st.just("news")}))
def test_matching(checked, records, options):
    response = checked.post("/v1/jobs", json={"type": "match", "documents": records * 2, "id_field": False, **options})
    survives(checked, response)
    for table in ("rows", "kept", "review") if response.status_code == 202 else ():
        survives(checked, checked.get(f"/v1/jobs/{response.json()['id']}/results/{table}?format=csv&fields=*"))


@settings(max_examples=70)
@given(st.lists(texts, min_size=2, max_size=4))
def test_verification(checked, parts):
    documents = ["".join(parts), " ".join(parts[::-1]), ". ".join(parts[1:]), "\n".join(parts[:-1])]
    survives(checked, checked.post("/v1/collections/news/check", json={"documents": documents, "threshold": 0.01}))


@settings(max_examples=150)
@given(st.dictionaries(names, values, max_size=3), st.dictionaries(names, values, max_size=3), texts)
def test_filters_and_the_documents_that_they_meet(checked, filter, fields, text):
    path = "/v1/collections/news"
    survives(checked, checked.post(f"{path}/check", json={"documents": [{"text": text} | fields], "add": True}))
    survives(checked, checked.patch(f"{path}/documents/1", json=fields))
    query = {"filter": filter, "explain": True, "fields": "*"}
    survives(checked, checked.post(f"{path}/search", json=query | {"query": f"w1 {text}"}))
    reranked = {"collapse": 0.9, "diversity": 0.5, "decay": {"field": "year", "half_life": "1s"}}
    survives(checked, checked.post(f"{path}/similar", json=query | reranked | {"text": f"w1 {text}"}))


FILES = {
    "text/csv": b'Title\n\nid;text\n1;"red\nfox"\n2;hen',
    "application/x-ndjson": b'{"id": 1, "text": "red"}\n"hen"',
    "application/json": b'[{"id": 1, "text": "red"}, "hen"]',
    "application/gzip": gzip.compress(b"id,text\n1,red", mtime=0),
    "multipart/form-data; boundary=x": b'--x\r\nContent-Disposition: form-data; name="file"; filename="a.txt"'
    b"\r\n\r\nred\r\n--x--",
}


@settings(max_examples=250)
@given(st.sampled_from(list(FILES)), st.integers(0, 90), st.integers(0, 3), st.binary(max_size=3))
def test_damaged_uploads(checked, kind, at, removed, inserted):
    content = FILES[kind][:at] + inserted + FILES[kind][at + removed :]
    survives(checked, checked.post("/v1/jobs?type=duplicates", content=content, headers={"Content-Type": kind}))


def test_schemathesis_finds_no_server_error(checked, tmp_path):
    options = "--checks not_a_server_error --phases fuzzing --max-examples 12 --seed 1 --request-timeout 70"
    (tmp_path / "schemathesis.toml").write_text('[parameters]\n"path.name" = "news"\n')
    words = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{checked.base_url}/openapi.json",
        *options.split(),
    ]
    ran = subprocess.run([*words, "--exclude-method", "DELETE"], cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout[-5000:]
    assert all(
        (job["error"] or {"status": 0})["status"] < 500 for job in ok(checked.get("/v1/jobs?limit=1000"))["jobs"]
    )
