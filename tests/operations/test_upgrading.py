"""A store, a backup and model files of release 0.1.0, which hold every kind of thing, answer as they did then.

That release made them, and nothing may make them anew. So that they do not depend on the date, their leases are set
to have lapsed, and their jobs and idempotency keys expire in two centuries.
"""

import gzip
import json
import shutil
import subprocess
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path

import pytest

import nearkin
from nearkin.local.redis_server import running_redis
from tests.operations.test_webhooks import SECRET, receiver
from tests.service import NEARKIN, environment_with, eventually, ok, running_api, running_worker

RELEASE = Path(__file__).with_name("released_stores") / "format-1-every-kind"
THEN = json.loads(gzip.decompress((RELEASE / "answers.json.gz").read_bytes()))


def roughly(digits):
    """Reads a number that is computed anew, and so may differ in its last digits."""
    return round(float(digits), 6)


def parsed(text, number=roughly):
    return [json.loads(line, parse_float=number) for line in text.split("\n") if line]


def without_additions(now, then):
    """Drops the members that later releases have added to an answer."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {name: without_additions(now[name], then[name]) for name in now if name in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(without_additions, now, then))
    return now


def assert_same_answer(api, exchange, number=float):
    path, headers = exchange["path"], {"Content-Type": "application/json"} | exchange["headers"]
    response = api.request(exchange["method"], path, content=exchange["body"], headers=headers)
    assert response.status_code == exchange["status"], (path, response.text)
    now, then = parsed(response.text, number), parsed(exchange["answer"], number)
    if path.removeprefix("/v1/collections/") in THEN["given_no_vectorizer"]:
        del then[0]["vectorizer"]  # It follows the defaults, which have changed.
    if response.is_error:
        assert now[0]["code"] == then[0]["code"], path
    else:
        assert (now if "/documents" in path else without_additions(now, then)) == then, path


def assert_is_whole(api):
    """Checks what a store and its backup both hold."""
    assert [job["id"] for job in ok(api.get("/v1/jobs?limit=100"))["jobs"]] == THEN["jobs"]
    for exchange in THEN["stored"]:
        if exchange["status"] != 410:
            assert_same_answer(api, exchange, Decimal if "/documents" in exchange["path"] else float)
    for exchange in THEN["computed"]:
        assert_same_answer(api, exchange, roughly)
    for job_id, rows in THEN["unfinished"].items():
        assert api.ended({"id": job_id})["error"] is None
        now, then = (
            parsed(api.get(f"/v1/jobs/{job_id}/results?format=ndjson&fields=*").text),
            parsed(rows),
        )
        assert without_additions(now, then) == then
    for job in {job["type"]: job for job in ok(api.get("/v1/jobs?status=succeeded&limit=100"))["jobs"]}.values():
        assert api.get(f"/v1/jobs/{job['id']}/report").status_code == 200
    assert api.write("notes", [{"id": "4", "text": "replaced"}, {"id": 9, "text": "back again"}])["replaced"] == 1
    assert api.write("stools", [{"sku": "00042", "title": "Elm stool"}])["replaced"] == 1


@pytest.fixture(params=["in Redis", "in a folder"])
def storage(request, tmp_path):
    return {"storage_url": (tmp_path / "blobs").as_uri()} if request.param == "in a folder" else {}


@contextmanager
def running_service(url, **settings):
    with running_worker(url, 1, 1, lease_seconds=1, **settings), running_api(url, **settings) as api:
        yield api


def test_the_store(kernels, storage, tmp_path, monkeypatch):
    shutil.unpack_archive(RELEASE / "data.tar.gz", tmp_path, filter="data")
    settings = storage | {"index_dir": tmp_path / "indexes", "webhook_hosts": "hooks.invalid", "webhook_secret": SECRET}
    with receiver([204]) as (host, calls), running_redis(tmp_path) as url:
        # The stored webhook cannot name a port that is free today, so it comes to the receiver as to a proxy.
        monkeypatch.setenv("http_proxy", f"http://{host}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        with running_service(url, **settings) as api:
            for exchange in (*THEN["repeated"], *(each for each in THEN["stored"] if each["status"] == 410)):
                assert_same_answer(api, exchange)
            assert_is_whole(api)
            ((address, body, _),) = eventually(lambda: calls)
    assert (address, json.loads(body)["data"]["id"]) == ("http://hooks.invalid/done", THEN["webhook"])


def test_the_backup(redis_url, storage):
    environment = environment_with(redis_url=redis_url, **storage)
    said = subprocess.check_output([*NEARKIN, "restore", RELEASE / "backup.zip"], env=environment, text=True)
    assert said == "Restored 9 collections, 10 models, 56 jobs.\n"
    with running_service(redis_url, **storage) as api:
        assert_is_whole(api)


@pytest.mark.parametrize("name", THEN["model_files"])
def test_a_model_file(kernels, name):
    rows = nearkin.predict(THEN["new_documents"], model=str(RELEASE / "models" / name))
    now, then = parsed("\n".join(map(json.dumps, rows))), parsed(THEN["model_files"][name])
    assert without_additions(now, then) == then
