import pytest

from tests.service import ok, refused, running_api

JOB = {"type": "neighbors", "documents": ["a"]}


def bearer(key):
    return {"Authorization": b"Bearer " + key.encode()}


def test_keys(api, shared_redis):
    with running_api(shared_redis, api_keys="first, second, voilà", read_keys="reader") as guarded:
        for headers in ({}, bearer("wrong"), bearer("firs"), bearer("é"), {"Authorization": "Basic first"}):
            refused(guarded.get("/v1/jobs", headers=headers), 401, "unauthorized")
        assert ok(guarded.get("/v1/jobs", headers=bearer("voilà")))  # its last byte is a space in Latin-1
        assert guarded.get("/v1/jobs").headers["WWW-Authenticate"] == "Bearer"
        assert all(guarded.answers(path) for path in ("/healthz", "/docs", "/openapi.json"))

        job = ok(guarded.post("/v1/jobs", json=JOB, headers=bearer("second") | {"Host": "nearkin.example"}), 202)
        assert ok(guarded.get(f"/v1/jobs/{job['id']}", headers=bearer("reader")))["id"] == job["id"]
        assert ok(guarded.post("/v1/analyze", json={"text": "a"}, headers=bearer("reader"))) == {"terms": ["a"]}
        refused(guarded.post("/v1/jobs", json=JOB, headers=bearer("reader")), 403, "forbidden")
        refused(guarded.delete(f"/v1/jobs/{job['id']}", headers=bearer("reader")), 403, "forbidden")

        same_key = {"Idempotency-Key": "1"}
        jobs = [
            ok(guarded.post("/v1/jobs", json=JOB, headers=bearer(key) | same_key), 202) for key in ("first", "second")
        ]
        assert jobs[0]["id"] != jobs[1]["id"]


@pytest.mark.parametrize("headers", [{"Host": "evil.example"}, {"Origin": "http://evil.example"}, {"Origin": "null"}])
def test_with_no_key_a_page_from_elsewhere_is_refused(api, headers):
    refused(api.post("/v1/jobs", json=JOB, headers=headers), 403, "forbidden", next(iter(headers)))


def test_with_no_key_its_own_pages_are_let_in(api):
    assert api.get("/v1/jobs", headers={"Host": "[::1]:80", "Origin": "http://[::1]:80"}).status_code == 200
