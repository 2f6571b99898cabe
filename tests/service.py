"""Starts the real parts, as processes, and talks to them over HTTP."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx

from tests.forking import Forked, can_fork, run_forked

NEARKIN = [sys.executable, "-m", "nearkin"]


def environment_with(**settings):
    """This environment without the developer's own settings. `api_keys="a"` sets NEARKIN_API_KEYS."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("NEARKIN_") or name == "NEARKIN_CACHE_DIR"
    }
    return inherited | {f"NEARKIN_{name.upper()}": str(value) for name, value in settings.items()}


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (outcome := condition()):
        assert time.monotonic() < deadline, f"Not within {seconds} s"
        time.sleep(0.02)
    return outcome


@contextmanager
def command(*arguments, **settings):
    """Runs `nearkin` in a process group of its own."""
    words, environment = list(map(str, arguments)), environment_with(**settings)
    if "PYTEST_VERSION" in os.environ and can_fork(environment):  # benchmarks measure real starts
        process = Forked(words, environment)
    else:
        process = subprocess.Popen([*NEARKIN, *words], env=environment, start_new_session=True)
    with process:
        try:
            yield process
        finally:
            kill(process)


def nearkin(*arguments, **settings):
    """Runs a command to its end, and gives its status and its output as text."""
    ran = run_forked(arguments, environment_with(**settings))
    ran.stdout, ran.stderr = ran.stdout.decode(), ran.stderr.decode()
    return ran


def kill(process, how=signal.SIGKILL):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, how)


@contextmanager
def running_worker(redis_url, concurrency=2, threads=2, **settings):
    with command(
        "worker", "--concurrency", concurrency, "--threads", threads, redis_url=redis_url, **settings
    ) as process:
        yield process


@contextmanager
def running_api(redis_url, **settings):
    port = free_port()
    with command("api", "--port", port, redis_url=redis_url, **settings) as process, Api(port) as api:
        api.process = process
        eventually(lambda: api.answers("/healthz"), 60)
        yield api


class Api(httpx.Client):
    def __init__(self, port):
        # There is no TLS here, and so no need to load certificates.
        super().__init__(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False, verify=False)
        self.port = port

    def answers(self, path):
        with suppress(httpx.TransportError):
            return self.get(path).status_code == 200
        return False

    def wait_until_ready(self):
        eventually(lambda: self.answers("/readyz"), 180)

    def submit(self, type, documents=None, **parameters):
        body = {"type": type, **parameters} | ({} if documents is None else {"documents": documents})
        return ok(self.post("/v1/jobs", json=body), 202)

    def ended(self, job):
        job = ok(self.get(f"/v1/jobs/{job['id']}", headers={"Prefer": "wait=60"}))
        assert job["status"] not in ("queued", "running")
        return job

    def run(self, type, documents=None, **parameters):
        job = self.ended(self.submit(type, documents, **parameters))
        assert job["status"] == "succeeded", job["error"]
        return job

    def rows(self, job, table="", **query):
        path = f"/v1/jobs/{job['id']}/results/{table}".rstrip("/")
        return lines(self.get(path, params={"format": "ndjson", **query}))

    def write(self, collection, documents, **query):
        return ok(self.post(f"/v1/collections/{collection}/documents", json=documents, params=query))

    def export(self, collection):
        return lines(self.get(f"/v1/collections/{collection}/documents", params={"format": "ndjson"}))


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def lines(response):
    assert response.status_code == 200, response.text
    return parsed_lines(response.content.splitlines())


def parsed_lines(texts):
    """One call of the parser takes a fraction of the time of one for each line."""
    values = json.loads(b"[%b]" % b",".join(texts))
    assert len(values) == len(texts)
    return values


def refused(response, status, code, *mentions):
    problem = ok(response, status)
    assert response.headers["Content-Type"] == "application/problem+json"
    assert (problem["status"], problem["code"]) == (status, code), problem
    for mention in mentions:
        assert mention in problem["detail"], problem["detail"]
