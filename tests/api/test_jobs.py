import gzip
import io
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import scipy.sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from tests.oracle import SKLEARN, assert_neighbors, cosines, without_self, zipf_texts
from tests.service import ok, refused

NDJSON = {"Content-Type": "application/x-ndjson"}
WAIT = {"Prefer": "wait=30"}
SMALL = {"type": "neighbors", "documents": ["red fox", "red hen"]}


def ndjson(documents):
    return "".join(json.dumps(document) + "\n" for document in documents).encode()


def test_a_job_from_submission_to_deletion(api):
    response = api.post("/v1/jobs", json=SMALL)
    job = ok(response, 202)
    assert (response.headers["Location"], response.headers["Retry-After"]) == (f"/v1/jobs/{job['id']}", "1")
    assert (job["params"]["k"], job["params"]["text_fields"], job["params"]["vectorizer"]["tf"]) == (
        10,
        ["text"],
        "log",
    )

    job = api.ended(job)
    assert (job["status"], job["progress"], job["error"], job["summary"]["documents"]) == ("succeeded", 1, None, 2)
    assert job["expires_at"][:10] > job["finished_at"][:10] >= job["created_at"][:10]
    assert ok(api.post(f"/v1/jobs/{job['id']}/cancel")) == job
    assert api.delete(f"/v1/jobs/{job['id']}").status_code == 204
    for path in ("", "/results"):
        refused(api.get(f"/v1/jobs/{job['id']}{path}"), 404, "not_found", job["id"])


def test_its_params_can_be_sent_again(api):
    first = api.run("duplicates", ["a b", "a b"], vectorizer={"tf": "bm25", "stem": True, "max_df": 1.0})
    assert api.run(documents=["a b", "a b"], **first["params"])["params"] == first["params"]


def test_a_post_that_waits_answers_200_with_the_ended_job(api):
    assert ok(api.post("/v1/jobs", json=SMALL, headers=WAIT))["status"] == "succeeded"


def test_a_failed_job_carries_a_problem_and_has_no_results(api):
    job = api.ended(api.submit("neighbors", ["to be", "or not"], vectorizer={"stop_words": "english"}))
    assert (job["status"], job["error"]["code"]) == ("failed", "no_terms")
    refused(api.get(f"/v1/jobs/{job['id']}/results"), 409, "not_ready", "failed")


def test_ids_come_back_exactly_as_sent(api):
    ids = [7, "007", 10**40, -1, 'quote " and \\ and \n', "日本", "8"]
    rows = api.rows(api.run("neighbors", [{"id": id, "text": "same"} for id in ids]))
    assert [row["id"] for row in rows] == ids
    assert [each["id"] for each in rows[0]["neighbors"]] == ids[1:]


def test_pages_and_the_whole_table_hold_the_right_rows(api):
    texts = zipf_texts(2500)
    query = {"type": "neighbors", "k": 200, "vectorizer": json.dumps(SKLEARN)}
    job = ok(api.post("/v1/jobs", content=ndjson(texts), params=query, headers=NDJSON | WAIT))
    rows, page = [], {"next_cursor": 0}
    while page["next_cursor"] is not None:
        page = ok(api.get(f"/v1/jobs/{job['id']}/results", params={"limit": 700, "cursor": page["next_cursor"]}))
        assert page["total"] == 2500
        rows += page["rows"]
    assert rows == api.rows(job)
    assert_neighbors(rows, without_self(cosines(texts)), 200)
    assert ok(api.get(f"/v1/jobs/{job['id']}/results?cursor=9999")) == {"rows": [], "total": 2500, "next_cursor": None}


def test_fields_add_the_documents_own_to_every_table(api):
    documents = [{"id": "a", "text": "red fox", "score": 5}, "blue hen", {"id": "c", "text": "red fox", "tags": ["x"]}]
    job = api.run("duplicates", documents)
    assert [row["document"] for row in api.rows(job, fields="*")] == [documents[0], {"text": "blue hen"}, documents[2]]
    assert [row["document"] for row in api.rows(job, fields="score")] == [
        {"score": 5},
        {"score": None},
        {"score": None},
    ]
    assert api.rows(job, "kept") == [documents[0], {"id": 1, "text": "blue hen"}]
    assert api.rows(job, "groups") == [{"kept": "a", "size": 2, "members": ["a", "c"]}]
    assert api.rows(job, "pairs", fields="tags") == [
        {"a": "a", "b": "c", "score": 1, "a_document": {"tags": None}, "b_document": {"tags": ["x"]}}
    ]
    table = api.get(f"/v1/jobs/{job['id']}/results?format=csv&fields=score").content.decode("utf-8-sig")
    assert table.splitlines()[:2] == ["id,duplicate_of,score,identical,document.score", "a,,,,5"]


@pytest.mark.parametrize("format", ["json", "ndjson", "csv", "xlsx"])
def test_every_table_comes_in_every_format_even_when_it_is_empty(api, format):
    jobs = {
        "vectorize": ["", "/vocabulary"],
        "neighbors": [""],
        "duplicates": ["", "/pairs", "/groups", "/kept"],
        "cluster": ["", "/clusters"],
    }
    for type, tables in jobs.items():
        job = api.run(type, ["red fox", "blue hen", None], **({"k": 2} if type == "cluster" else {}))
        for table in tables:
            for fields in ("", "&fields=*"):
                assert api.get(f"/v1/jobs/{job['id']}/results{table}?format={format}{fields}").status_code == 200


def test_the_matrix_opens_in_scipy_and_equals_sklearns(api):
    texts = [*zipf_texts(300), ""]
    job = api.run("vectorize", texts, vectorizer=SKLEARN)
    matrix = scipy.sparse.load_npz(io.BytesIO(api.get(f"/v1/jobs/{job['id']}/results?format=npz").content))
    assert abs(matrix - TfidfVectorizer().fit_transform(texts)).max() < 1e-12

    job = api.run("vectorize", texts, vectorizer={"lsa": 4})
    matrix = scipy.sparse.load_npz(io.BytesIO(api.get(f"/v1/jobs/{job['id']}/results?format=npz").content))
    assert matrix.toarray().tolist() == [row["vector"] for row in api.rows(job)]


@pytest.mark.parametrize(
    "upload",
    [
        {
            "content": b"SKU;Beschreibung\r\n007;rote Lampe aus Eiche\r\n8;rote Lampe aus Stahl",
            "headers": {"Content-Type": "text/csv"},
        },
        {"files": {"file": ("a.csv.gz", gzip.compress(b"Stock\n\nsku,TEXT\n007,rote Lampe\n8,rote Lampe"))}},
        {"files": {"file": ("a.csv", "sku,text\n007,grün\n8,grün".encode("cp1252"))}, "data": {"encoding": "cp1252"}},
        {
            "content": "sku\ttext\n007\tgrün\n8\tgrün".encode("latin-1"),
            "headers": {"Content-Type": "text/tab-separated-values; charset=latin1"},
        },
        {"json": [{"sku": "007", "text": "lamp"}, {"sku": "8", "Text": "lamp"}]},
    ],
)
def test_files_as_a_body_or_in_a_form(api, upload):
    job = api.ended(ok(api.post("/v1/jobs?type=neighbors&id_field=sku", **upload), 202))
    assert [(row["id"], row["neighbors"][0]["id"]) for row in api.rows(job)] == [("007", "8"), ("8", "007")]
    job = api.ended(ok(api.post("/v1/jobs?type=duplicates&id_field=sku", **upload), 202))
    assert "id" not in api.rows(job, "kept")[0]


def test_one_idempotency_key_makes_one_job_even_in_a_race(api, name):
    headers = {"Idempotency-Key": name}
    with ThreadPoolExecutor(6) as pool:
        jobs = list(pool.map(lambda _: ok(api.post("/v1/jobs", json=SMALL, headers=headers), 202), range(6)))
    assert len({job["id"] for job in jobs}) == 1
    refused(api.post("/v1/jobs", json=SMALL | {"k": 3}, headers=headers), 422, "idempotency_mismatch")


def test_a_form_is_the_same_request_under_another_boundary(api, name):
    form = {
        "files": {"file": ("a.txt", b"red\nfox")},
        "data": {"type": "neighbors"},
        "headers": {"Idempotency-Key": name},
    }
    assert ok(api.post("/v1/jobs", **form), 202)["id"] == ok(api.post("/v1/jobs", **form), 202)["id"]


def test_jobs_are_listed_newest_first_in_pages(api):
    ids = [api.run(type, ["a"])["id"] for type in ("vectorize", "neighbors", "vectorize")]
    first = ok(api.get("/v1/jobs?limit=2"))
    second = ok(api.get("/v1/jobs", params={"limit": 1, "cursor": first["next_cursor"]}))
    assert [job["id"] for job in first["jobs"] + second["jobs"]] == ids[::-1]
    assert [job["id"] for job in ok(api.get("/v1/jobs?limit=2&type=vectorize&status=succeeded"))["jobs"]] == ids[::-2]


def test_analyze_shows_the_terms_in_order(api):
    body = {"text": "The Foxes ran", "vectorizer": {"stem": True, "stop_words": "english"}}
    assert ok(api.post("/v1/analyze", json=body)) == {"terms": ["fox", "ran"]}
    assert ok(api.post("/v1/analyze", json={"text": ""})) == {"terms": []}


def test_a_second_file_is_the_other_side_and_documents_outlive_their_first_job(api, name):
    ours, theirs = ("new.csv", b"text\nred fox\n"), ("old.csv", b"code,title\nc1,blue hen\nc2,red fox\n")
    form, headers = {"type": "duplicates", "against_id_field": "code"}, {"Prefer": "wait=30", "Idempotency-Key": name}

    def send(**files):
        return api.post("/v1/jobs", data=form, files=files, headers=headers)

    first = ok(send(file=ours, against=theirs))
    assert (first["params"]["against"], api.rows(first)[0]["duplicate_of"]) == ("(documents)", "c2")
    assert ok(send(against=theirs, file=ours))["id"] == first["id"]
    assert send(file=ours, against=ours).json()["code"] == "idempotency_mismatch"
    del headers["Idempotency-Key"]
    assert "In 'new.csv'" in send(file=ours, against=ours).json()["detail"]
    assert api.post("/v1/jobs", json=first["params"] | {"documents": ["a"]}).status_code == 422

    form["from_job"] = first["id"]
    second = ok(send(against=theirs))
    api.delete(f"/v1/jobs/{first['id']}")
    assert api.rows(second, fields="*") == [api.rows(second)[0] | {"document": {"text": "red fox"}}]
    assert send(against=theirs).status_code == 404


def test_a_large_body_is_told_from_another_by_its_last_byte(api, name):
    def send(last):
        content, headers = b"red fox " * 300_000 + last, {"Idempotency-Key": name, "Content-Type": "text/plain"}
        return api.post(f"/v1/collections/{name}/documents", content=content, headers=headers)

    assert ok(send(b"a")) == ok(send(b"a"))
    refused(send(b"b"), 422, "idempotency_mismatch")


@pytest.mark.parametrize("boundary", ["", "; boundary=x", "; boundary=y"])
def test_a_form_with_no_end_is_refused(api, boundary):
    content = b'--x\r\nContent-Disposition: form-data; name="file"; filename="a.txt"\r\n\r\nred fox\n'
    headers = {"Content-Type": f"multipart/form-data{boundary}"}
    refused(api.post("/v1/jobs?type=vectorize", content=content, headers=headers), 400, "malformed_body")
