"""`nearkin serve`: starting, stopping, and surviving the death of any of its processes."""

import os
import random
import re
import signal
import subprocess
from contextlib import contextmanager

import pytest

from nearkin.local.redis_server import running_redis
from nearkin.local.serve import api_processes
from nearkin.settings import Settings
from tests.operations.processes import all_end, is_running, logged
from tests.service import NEARKIN, Api, environment_with, eventually, free_port, kill, ok
from tests.stand_in import with_forked_children

TEXTS = ["red fox", "quick red fox", "blue hen"]
QUICK = {"lease_seconds": 1, "api_processes": 1}


@pytest.fixture
def api():
    with Api(free_port()) as client:
        yield client


@pytest.fixture
def serve(tmp_path, api):
    """Starts the service, on the same folder and port each time, and waits until it says that it is ready."""

    @contextmanager
    def start(*options, program=NEARKIN, until=f"ready at http://127.0.0.1:{api.port}", **settings):
        words = [*program, "serve", "--port", api.port, "--data-dir", tmp_path / "my data", *options]
        with logged(words, tmp_path / "serve.log", environment_with(**settings)) as service:
            service.wait_for_output(until)
            yield service

    return start


def best_neighbours(api, job):
    return [[each["id"] for each in row["neighbors"][:1]] for row in api.rows(job)]


def assert_stops_everything(service, stop):
    processes = service.descendants()
    kill(service.process, stop)
    assert service.process.wait(10) == 0
    assert all_end(processes)
    assert "Traceback" not in service.output()


def test_the_demo_shows_its_findings_and_a_command_that_works(kernels, serve, api):
    with (
        with_forked_children() as program,
        serve("--demo", program=program, api_keys="first-key,second-key") as service,
    ):
        service.wait_for_output("/results")
        output = service.output()
        assert re.search(r"T-101  My card was charged twice.*\n +0\.\d\d  T-140  We were charged twice", output)
        assert re.search(r"T-127 .*\n +1\.00  T-151  \(the same text\)", output)
        assert re.search(r"T-121 .*\n +0\.\d\d  T-155  URGENT", output)
        labels = re.findall(r"12 tickets: (.*)", output)
        for topic in ("card", "password", "parcel", "export", "app"):
            assert sum(topic in label for label in labels) == 1
        assert "first-key" not in output

        submit = re.search(r"curl .*\\\n.*", output)[0]
        environment = os.environ | {"KEY": "second-key", "no_proxy": "127.0.0.1"}
        answer = subprocess.run(submit, shell=True, env=environment, capture_output=True, text=True)
        assert '"succeeded"' in answer.stdout


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP], ids=lambda stop: stop.name)
def test_a_signal_stops_everything_while_it_starts(serve, stop):
    with serve(until="Starting") as service:
        eventually(lambda: service.child("api"))
        assert_stops_everything(service, stop)


def test_with_a_redis_url_no_server_is_started(kernels, serve, api, tmp_path):
    with (
        running_redis(tmp_path / "redis") as url,
        with_forked_children() as program,
        serve(program=program, redis_url=url) as service,
    ):
        assert best_neighbours(api, api.run("neighbors", TEXTS)) == [[1], [0], []]
        assert service.child("redis") is None
        assert not (tmp_path / "my data").exists()


def test_two_api_processes_need_two_cores_and_enough_memory(monkeypatch):
    monkeypatch.setenv("NEARKIN_API_PROCESSES", "")
    machines = [(1, 64 << 30), (2, 4 << 30), (32, 64 << 30), (32, 2 << 30)]
    assert [api_processes(Settings(), *machine) for machine in machines] == [1, 2, 2, 1]
    for wanted in (1, 6):
        monkeypatch.setenv("NEARKIN_API_PROCESSES", str(wanted))
        assert {api_processes(Settings(), *machine) for machine in machines} == {wanted}


def test_a_child_that_dies_is_replaced_with_the_users_own_storage_and_ctrl_c_stops_all(serve, api, tmp_path):
    with serve(**QUICK, storage_url=(tmp_path / "my blobs").as_uri()) as service:
        api.write("kept", [{"id": "a", "text": "red fox"}])
        assert [path.name for path in tmp_path.rglob("*blobs")] == ["my blobs"]
        for role in ("redis", "worker", "api"):
            child = service.child(role)
            family = [child, *child.children(recursive=True)]
            child.kill()
            assert all_end(family)
            eventually(lambda role=role: service.child(role))
        api.wait_until_ready()
        assert api.export("kept") == [{"id": "a", "text": "red fox"}]
        assert best_neighbours(api, api.run("neighbors", TEXTS)) == [[1], [0], []]
        assert service.output().count("was killed by signal 9. ") == 3
        assert_stops_everything(service, signal.SIGINT)


def test_a_child_that_cannot_start_ends_the_service(tmp_path, api):
    with running_redis(tmp_path):
        pass
    next(tmp_path.rglob("*.incr.aof")).write_text("damaged\n")
    words = [*NEARKIN, "serve", "--port", api.port, "--data-dir", tmp_path]
    with logged(words, tmp_path / "serve.log", environment_with()) as service:
        assert service.process.wait(30) == 1
        assert "Could not start. The Redis server exited" in service.output().splitlines()[-1]


def twin_texts(pairs):
    """Each text twice, and enough of them that finding neighbours takes a while."""
    generator = random.Random(0)
    words = [f"w{number}" for number in range(300)]
    texts = [" ".join(generator.choices(words, k=30)) for _ in range(pairs)]
    return [text for text in texts for _ in range(2)]


def test_kill_9_loses_no_job_and_no_document(serve, api):
    documents = [{"id": number, "text": text, "year": 2020} for number, text in enumerate(TEXTS)]
    many = twin_texts(10_000)

    def status(job):
        return ok(api.get(f"/v1/jobs/{job['id']}"))["status"]

    with serve(**QUICK) as service:
        api.write("tickets", documents)
        finished = api.run("neighbors", TEXTS)
        worker = service.child("worker")
        worker_family = [worker, *worker.children()]
        running = api.submit("neighbors", many, k=1)
        eventually(lambda: status(running) != "queued")
        for process in worker_family:
            process.suspend()
        queued = api.submit("neighbors", collection="tickets")
        assert [status(running), status(queued)] == ["running", "queued"]
        processes = service.descendants()
        service.process.kill()

    with serve(**QUICK) as service:
        assert not any(map(is_running, processes))
        assert api.export("tickets") == documents
        for job in (finished, queued):
            assert best_neighbours(api, api.ended(job)) == [[1], [0], []]
        assert best_neighbours(api, api.ended(running)) == [[row ^ 1] for row in range(len(many))]
        processes = service.descendants()
        kill(service.process)  # this time, its whole process group
        assert all_end(processes)
