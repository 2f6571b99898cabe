import json
import shutil
import zipfile
from pathlib import Path

import pytest

from nearkin.local.data_folder import storage_url
from nearkin.local.redis_server import running_redis
from tests.service import nearkin, ok, running_api, running_worker

RELEASED = Path(__file__).with_name("released_stores")
"""A store of each released format, with what it answered then. These files never change."""


def unpacked(release, folder):
    shutil.unpack_archive(release / "data.tar.gz", folder, filter="data")
    return folder


def assert_answers_as_it_did(release, url, **settings):
    expected = json.loads((release / "answers.json").read_text())
    with running_api(url, **settings) as api, running_worker(url, 1, 1, **settings):
        for method, path, body, answer in expected["requests"]:
            found = ok(api.request(method, path, json=body))
            assert {name: found[name] for name in answer} == answer, path
        assert api.rows(api.ended(expected["queued"])) == expected["queued"]["rows"]
        for job in ok(api.get("/v1/jobs?status=succeeded&type=duplicates"))["jobs"]:
            assert api.get(f"/v1/jobs/{job['id']}/report").status_code == 200
        assert api.write("tickets", [{"id": 3, "text": "new"}])["replaced"] == 1


@pytest.mark.parametrize("release", [RELEASED / "format-1"], ids=lambda path: path.name)
class TestReleasedStores:
    def test_it_opens_whole(self, kernels, release, tmp_path):
        with running_redis(unpacked(release, tmp_path)) as url:
            assert_answers_as_it_did(release, url)

    def test_a_backup_of_it_while_it_runs_restores_whole(self, kernels, release, tmp_path):
        old, new, backup = unpacked(release, tmp_path / "old"), tmp_path / "new", tmp_path / "backup.zip"
        with running_redis(old):
            saved = nearkin("backup", backup, "--data-dir", old)
        assert nearkin("restore", backup, "--data-dir", new).stdout == saved.stdout.replace("Saved", "Restored") != ""
        assert "empty" in nearkin("restore", backup, "--data-dir", new).stderr
        with running_redis(new) as url:
            assert_answers_as_it_did(release, url, storage_url=storage_url(new))


def test_a_tilde_in_a_path_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with running_redis(tmp_path / "data"):
        assert nearkin("backup", "~/backup.zip", "--data-dir=~/data").stderr == ""
        assert nearkin("restore", "~/backup.zip", "--data-dir=~/data").stderr == ""


def test_a_newer_or_broken_backup_is_refused_and_no_store_is_made_up(tmp_path):
    with zipfile.ZipFile(tmp_path / "newer.zip", "w") as archive:
        archive.writestr("manifest.json", '{"format": 3}')
    (tmp_path / "cut.zip").write_bytes((tmp_path / "newer.zip").read_bytes()[:-5])
    for name, mention in (("newer.zip", "newer Nearkin"), ("cut.zip", "not a whole"), ("none.zip", "No such file")):
        ran = nearkin("restore", tmp_path / name, "--data-dir", tmp_path / "data")
        assert (ran.returncode, len(ran.stderr.splitlines())) == (1, 1)
        assert mention in ran.stderr
    said = nearkin("backup", tmp_path / "typo" / "out.zip", "--data-dir", tmp_path / "data").stderr
    assert f"Cannot write {tmp_path / 'typo' / 'out.zip'}: No such file" in said
    assert "no store" in nearkin("backup", tmp_path / "out.zip", "--data-dir", tmp_path / "typo").stderr
