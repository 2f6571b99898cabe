"""The Redis-protocol server that `nearkin serve` starts."""

import os
import signal
import stat
from pathlib import Path

import pytest
from redis import Redis

from nearkin.errors import CannotRun
from nearkin.local.redis_program import redis_program
from nearkin.local.redis_server import running_redis
from tests.service import eventually


def put_script(folder, name, body):
    script = folder / name
    script.write_text(f"#!/bin/sh\n{body}\n")
    script.chmod(0o755)
    return str(script)


@pytest.fixture
def only_path(tmp_path, monkeypatch):
    """An empty folder that is all of PATH."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", str(folder))
    return folder


def test_the_server_is_durable_and_private(tmp_path):
    with running_redis(tmp_path) as url, Redis.from_url(url, decode_responses=True) as client:
        config = client.config_get("*")
    assert (config["appendonly"], config["appendfsync"]) == ("yes", "always")
    assert config["maxmemory-policy"] == "noeviction"
    assert 0 < int(config["maxmemory"]) < os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    assert config["port"] == "0"
    assert stat.S_IMODE(Path(config["dir"]).stat().st_mode) == 0o700


@pytest.mark.parametrize("name", ["plain", 'Application Support/é "100%" #?', "long" * 40])
def test_data_is_kept_in_a_folder_of_any_name(tmp_path, name):
    for starts in (1, 2):
        with running_redis(tmp_path / name) as url, Redis.from_url(url) as client:
            assert client.incr("starts") == starts
        assert not Path(url.removeprefix("unix://")).exists()


def test_a_rewrite_that_was_killed_leaves_no_copy_of_the_data(tmp_path):
    with running_redis(tmp_path) as url, Redis.from_url(url) as client:
        client.mset(dict.fromkeys(range(1000), "a text"))
        client.config_set("rdb-key-save-delay", 10_000)
        client.bgrewriteaof()
        eventually(lambda: list(tmp_path.rglob("temp-*")))
        os.killpg(os.getpgid(client.info()["process_id"]), signal.SIGKILL)
    assert list(tmp_path.rglob("temp-*"))
    with running_redis(tmp_path) as url, Redis.from_url(url) as client:
        assert (client.dbsize(), list(tmp_path.rglob("temp-*"))) == (1000, [])


def test_a_server_that_cannot_load_its_data_says_why(tmp_path):
    with running_redis(tmp_path) as url, Redis.from_url(url) as client:
        client.set("a", 1)
    next(tmp_path.rglob("*.incr.aof")).write_text("damaged\n")
    with pytest.raises(CannotRun, match=r"server\.log, ends with .*append only file"), running_redis(tmp_path):
        pass


def test_with_no_server_the_message_has_the_platforms_install_line(tmp_path, only_path):
    put_script(only_path, "brew", "exit 1")
    with pytest.raises(CannotRun, match=r"install one: brew install valkey$"):
        redis_program(tmp_path)


def test_a_server_that_is_too_old_is_passed_over(tmp_path, only_path):
    put_script(only_path, "valkey-server", "echo Server v=6.0.16")
    with pytest.raises(CannotRun, match="not version 7 or later"):
        redis_program(tmp_path)
    recent = put_script(only_path, "redis-server", "echo Redis server v=10.0.1")
    assert redis_program(tmp_path) == recent


def test_a_failed_install_quotes_the_installer(tmp_path, only_path):
    put_script(only_path, "micromamba", "echo no route to the channel; exit 1")
    with pytest.raises(CannotRun, match=r"micromamba did not install .*no route to the channel"):
        redis_program(tmp_path)
