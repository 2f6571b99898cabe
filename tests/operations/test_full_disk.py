"""`nearkin serve` with its data on a small disk, which another program fills."""

import os
import subprocess
from contextlib import contextmanager, suppress

import pytest

from tests.operations.processes import logged
from tests.service import Api, environment_with, eventually, free_port, nearkin, ok, refused
from tests.stand_in import with_forked_children

DOCUMENTS = [{"id": number, "text": f"note {number} {os.urandom(400).hex()}"} for number in range(300)]


@pytest.fixture
def disk(tmp_path):
    (folder := tmp_path / "disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=128m", "tmpfs", folder], capture_output=True).returncode:
        pytest.skip("Only root on Linux can mount a small disk.")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk):
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as file:
        while file.write(bytes(1 << 20)) == 1 << 20:
            pass


@contextmanager
def serving(data, log):
    with with_forked_children() as program, Api(free_port()) as api:
        words = [*program, "serve", "--port", api.port, "--data-dir", data]
        with logged(words, log, environment_with()) as api.service:
            api.service.wait_for_output("Nearkin is ready")
            yield api
            api.service.process.terminate()


def test_it_says_so_and_reads_and_backups_go_on_and_the_folder_can_move(kernels, disk, tmp_path):
    data, log = disk / "data", tmp_path / "serve.log"

    def assert_readable(api):
        eventually(lambda: api.answers("/v1/collections/notes"))
        assert api.export("notes") == DOCUMENTS
        assert len(api.rows(job)) == len(DOCUMENTS)
        assert ok(api.post("/v1/collections/notes/search", json={"query": "17"}))["results"][0]["id"] == 17

    with serving(data, log) as api:
        api.write("notes", DOCUMENTS)
        api.write("spare", ["red fox"])
        job = api.run("duplicates", collection="notes")
        assert_readable(api)
        # A worker moves the documents to the folder a moment after the write.
        eventually(lambda: any(path.stat().st_size > 1e5 for path in (data / "store" / "blobs").glob("*/*")))

        fill(disk)
        api.service.wait_for_output(f"The disk of {data} is full")
        assert_readable(api)
        refused(api.post("/v1/collections/notes/documents", json=["one more"]), 507, "store_full", "disk")
        assert api.delete("/v1/collections/spare").is_success
        assert nearkin("backup", tmp_path / "running.zip", "--data-dir", data).stdout.startswith("Saved 1 collection,")

    fill(disk)
    assert nearkin("backup", tmp_path / "stopped.zip", "--data-dir", data).stdout.startswith("Saved 1 collection,")
    assert nearkin("restore", tmp_path / "stopped.zip", "--data-dir", tmp_path / "restored").returncode == 0
    fill(disk)
    with serving(data, log) as api:
        assert "is full" in api.service.output()
        assert_readable(api)
        (disk / "filler").unlink()
        api.service.wait_for_output("has room")
        assert api.write("notes", ["one more"])["added"] == 1

    with serving((tmp_path / "restored").rename(tmp_path / "moved"), log) as api:
        assert_readable(api)


def test_with_no_reserve_left_the_refusal_names_the_disk(disk):
    fill(disk)
    said = nearkin("serve", "--port", free_port(), "--data-dir", disk).stderr
    assert said.startswith(f"nearkin: The disk of {disk} is full.")
