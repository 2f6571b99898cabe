import socket
from contextlib import closing
from http.client import HTTPConnection

import pytest
from redis import Redis

from nearkin.local.redis_server import running_redis
from tests.service import ok, refused, running_api

JSON = {"Content-Type": "application/json"}


@pytest.fixture(scope="module")
def strict(tmp_path_factory, kernels):
    """An API with low limits and no worker. At the end, nothing may have been stored."""
    limits = {"max_body_bytes": 100_000, "max_documents": 50, "max_result_cells": 100}
    with running_redis(tmp_path_factory.mktemp("strict")) as url, running_api(url, **limits) as api:
        api.redis_url = url
        yield api


@pytest.fixture(autouse=True)
def nothing_is_stored(strict):
    yield
    with Redis.from_url(strict.redis_url) as redis:
        assert redis.keys() == []


@pytest.mark.parametrize(
    ("changes", "code", "mentions"),
    [
        ({"type": "sort"}, "invalid_parameter", ["`type`", "neighbors"]),
        ({"type": None}, "invalid_parameter", ["`type`"]),
        ({"kk": 3}, "invalid_parameter", ["`kk`"]),
        ({"threshold": 0.5}, "invalid_parameter", ["`threshold`"]),
        ({"k": "3"}, "invalid_parameter", ["`k`"]),
        ({"k": True}, "invalid_parameter", ["`k`"]),
        ({"k": 0}, "invalid_parameter", ["`k`"]),
        ({"k": 10**30}, "invalid_parameter", ["`k`"]),
        ({"min_score": 2}, "invalid_parameter", ["`min_score`"]),
        ({"vectorizer": {"tff": "log"}}, "invalid_parameter", ["`vectorizer.tff`"]),
        ({"vectorizer": 3}, "invalid_parameter", ["`vectorizer`"]),
        ({"type": "cluster", "k": 5}, "invalid_parameter", ["`k`", "2"]),
        (
            {"type": "train", "target": "text", "tune": {"alpha": [1] * 80, "min_df": [1] * 80}},
            "invalid_parameter",
            ["5,000 trials"],
        ),
        ({"collection": "news"}, "invalid_parameter", ["collection"]),
        ({"documents": None}, "invalid_parameter", ["`documents`"]),
        ({"documents": []}, "invalid_parameter", ["`documents`"]),
        ({"documents": "red fox"}, "invalid_parameter", ["`documents`"]),
        ({"documents": ["a", 5]}, "invalid_document", ["documents[1]"]),
        ({"documents": ["a", ["b"]]}, "invalid_document", ["documents[1]"]),
        ({"documents": [{"text": "a"}, {"text": 5}]}, "invalid_document", ["documents[1]", "`text`"]),
        ({"documents": [{"text": "a", "id": 1.5}]}, "invalid_document", ["documents[0]", "`id`"]),
        ({"documents": [{"text": "a", "id": True}]}, "invalid_document", ["documents[0]", "`id`"]),
        ({"documents": [{"text": "a", "id": 7}, "b", {"text": "c", "id": "7"}]}, "duplicate_id", ["[0]", "[2]"]),
        ({"documents": [{"text": "a", "id": 1}, "b"]}, "duplicate_id", ["position"]),
        ({"documents": [{"year": 2020, "price": "1.50"}]}, "ambiguous_fields", ["year", "price", "text_fields"]),
        ({"documents": [{"id": n, "team": "ab"[n % 2]} for n in range(6)]}, "ambiguous_fields", ["team"]),
        ({"documents": [{"body": "a"}], "text_fields": ["bdy"]}, "invalid_parameter", ["bdy", "body"]),
        ({"documents": [{"text": "a"}], "id_field": "sku"}, "invalid_parameter", ["id_field", "sku"]),
        ({"text_fields": ["text^0"]}, "invalid_parameter", ["text_fields"]),
        ({"text_fields": ["text^1.2.3"]}, "invalid_parameter", ["text_fields"]),
        ({"documents": ["a"] * 20, "k": 6}, "result_too_large", ["`k`", "5"]),
    ],
)
def test_a_wrong_job_is_refused_by_name(strict, changes, code, mentions):
    body = {"type": "neighbors", "documents": ["a", "b"]} | changes
    refused(strict.post("/v1/jobs", json=body), 422, code, *mentions)


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b'{"type": "neighbors", "documents": ["a"',
        b'{"type": "neighbors", "documents": ["\xff"]}',
        b'{"type": "neighbors", "documents": ["\\ud800"]}',
        b'{"type": "neighbors", "documents": [{"text": NaN}]}',
        b'{"type": "neighbors", "documents": [{"text": "a", "x": 1e999}]}',
        b'{"type": "neighbors", "k": 1e999, "documents": ["a"]}',
        b'{"type": "neighbors", "documents": [{"text": "a", "x": ' + b"[" * 100 + b"]" * 100 + b"}]}",
        b"[" * 50_000,
        b'["a", "b"]',
    ],
)
def test_broken_json_is_the_clients_mistake(strict, body):
    response = strict.post("/v1/jobs", content=body, headers=JSON)
    assert response.status_code in (400, 422)
    assert response.headers["Content-Type"] == "application/problem+json"


@pytest.mark.parametrize("path", ["/v1/jobs?type=neighbors", "/v1/collections/news/documents"])
def test_a_bad_line_is_named(strict, path):
    response = strict.post(path, content=b'"a"\n\n{"text": "b"\n"c"', headers={"Content-Type": "application/x-ndjson"})
    refused(response, 400, "malformed_body", "line 3")


@pytest.mark.parametrize("path", ["/v1/jobs?type=neighbors", "/v1/collections/news/documents"])
def test_a_parameter_in_a_file_is_not_ignored(strict, path):
    refused(strict.post(path, json={"documents": ["a"], "replace_all": True}), 422, "invalid_parameter", "replace_all")


def test_wrong_routes_methods_and_query_strings(strict):
    refused(strict.get("/v1/jobs/nope"), 404, "not_found")
    refused(strict.get("/v2/jobs"), 404, "not_found")
    refused(strict.put("/v1/jobs"), 405, "method_not_allowed", "POST")
    refused(strict.get("/v1/jobs?limit=x"), 422, "invalid_parameter", "`limit`")
    refused(strict.get("/v1/jobs?limit=1&limit=2"), 422, "invalid_parameter", "twice")
    refused(strict.get("/v1/collections?page=2"), 422, "invalid_parameter", "`page`")
    refused(strict.post("/v1/jobs", json={"type": "neighbors", "collection": "nope"}), 404, "not_found", "nope")
    refused(strict.post("/v1/jobs", data={"type": "neighbors"}, files={"f": b"a"}), 422, "invalid_parameter", "`file`")
    refused(
        strict.post("/v1/jobs", content=b"x", headers={"Content-Type": "multipart/form-data"}), 400, "malformed_body"
    )


@pytest.mark.parametrize("name", ["a:b", "a b", "{a}", ".hidden", "a%0A", "x" * 129])
def test_a_name_that_could_be_mistaken_is_refused(strict, name):
    refused(strict.put(f"/v1/collections/{name}"), 422, "invalid_parameter", "`name`")


def test_oversize_uploads_are_refused_whether_or_not_they_say_their_length(strict):
    path, headers = "/v1/collections/news/documents", {"Content-Type": "text/plain"}
    refused(strict.post(path, content=b"a" * 100_001, headers=headers), 413, "too_large", "100,000")
    refused(strict.post(path, content=iter([b"a" * 60_000] * 2), headers=headers), 413, "too_large", "100,000")
    refused(strict.post(path, content=b"a\n" * 51, headers=headers), 413, "too_large", "50")


@pytest.mark.parametrize(
    "rest", [b"Content-Length: 100\r\n\r\nred\n", b"Transfer-Encoding: chunked\r\n\r\n4\r\nred\n\r\n"]
)
def test_an_upload_that_breaks_off_at_a_lines_end_is_not_taken_for_whole(strict, rest):
    with socket.create_connection(("127.0.0.1", strict.port)) as connection:
        connection.sendall(
            b"POST /v1/collections/news/documents HTTP/1.1\r\nHost: localhost\r\nContent-Type: text/plain\r\n" + rest
        )
        connection.shutdown(socket.SHUT_WR)
        with connection.makefile("rb") as answer:
            assert b"incomplete_body" in answer.read()


def test_a_client_that_sends_everything_before_it_reads_still_sees_the_refusal(strict):
    with closing(HTTPConnection("127.0.0.1", strict.port)) as connection:
        connection.request("POST", "/v1/jobs", b"a" * 50_000_000)
        assert connection.getresponse().status == 413


def test_it_is_healthy_but_not_ready_without_a_worker(strict):
    assert ok(strict.get("/healthz")) == {"status": "ok"}
    refused(strict.get("/readyz"), 503, "unavailable", "worker")
