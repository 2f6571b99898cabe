"""Servers that forbid commands, that are unsafe, or that cannot work."""

import json
import time
from contextlib import ExitStack, contextmanager, suppress

import pytest
from redis import Redis, RedisError, ResponseError

from nearkin.errors import CannotRun
from nearkin.local.redis_check import check_redis
from nearkin.settings import Settings
from nearkin.store.claims import Claim
from nearkin.store.requirements import lasting_fault
from nearkin.store.upkeep import sweep
from tests.operations.test_observing import figures
from tests.operations.test_remote_redis import server
from tests.service import command, eventually, free_port, ok, refused, running_api, running_worker
from tests.store.stores import opened, submit

SAFE = ["appendonly yes", "save ''"]
DOCUMENTED_ACL = "~nearkin:* +@all -@dangerous +info +bgrewriteaof"


@contextmanager
def configured(folder, *lines):
    """Yields the URL of a server with these lines in its configuration, and a client that may do anything."""
    port = free_port()
    with (
        server(folder / "redis", [f"port {port}", *SAFE, "user admin on >admin ~* &* +@all", *lines]),
        Redis("127.0.0.1", port, username="admin", password="admin", decode_responses=True, retry=None) as admin,
    ):

        def answers():
            with suppress(RedisError):
                return admin.ping()

        eventually(answers)
        yield f"redis://127.0.0.1:{port}", admin


@pytest.mark.parametrize(
    ("line", "mention"),
    [
        ("cluster-enabled yes\ncluster-port {port}", "is a cluster"),
        ("replicaof 127.0.0.1 {port}", "is a read-only replica"),
        ("requirepass other", "refuses the user or the password"),
        ("user default on nopass ~* +@all -@scripting", "forbids a command"),
        ("user default on nopass ~other:* +@all", "forbids a command or a key"),
        ("user default on nopass ~* +@all -multi", "forbids a command"),
        ("user default on nopass ~* +@all -brpop -getdel -time", "forbids BRPOP, GETDEL, TIME,"),
        ("rename-command UNLINK ''", "forbids UNLINK,"),
    ],
)
def test_a_server_that_cannot_work_is_named(tmp_path, line, mention):
    with configured(tmp_path, line.format(port=free_port())) as (url, admin):
        with pytest.raises(CannotRun, match=mention):
            check_redis(Settings(redis_url=url), wait=False)
        assert admin.dbsize() == 0


def test_redis_6_is_known_by_its_answer_to_a_scripts_flags():
    answer = "Error compiling script (new function): user_script:1: unexpected symbol near '#'"
    assert "older than version 7" in lasting_fault(ResponseError(answer))


@pytest.mark.parametrize(
    ("line", "mentions"),
    [
        (f"user default on nopass {DOCUMENTED_ACL}", []),
        ("maxmemory 1", []),
        ("maxmemory 1gb\nmaxmemory-policy volatile-lru\nappendonly no", ["is volatile-lru", "no append-only file"]),
        ("rename-command BGREWRITEAOF ''", ["forbids BGREWRITEAOF"]),
        ("rename-command INFO ''", ["forbids INFO"]),
    ],
)
def test_an_unsafe_server_is_warned_of(tmp_path, caplog, line, mentions):
    with configured(tmp_path, line) as (url, _):
        check_redis(Settings(redis_url=url), wait=False)
    for message, mention in zip(caplog.messages, mentions, strict=True):
        assert mention in message


def test_both_roles_refuse_to_start_and_a_later_fault_is_named_too(kernels, tmp_path, capfd):
    with configured(tmp_path) as (url, admin), running_api(url) as api:
        admin.replicaof("127.0.0.1", free_port())
        refused(api.put("/v1/collections/news"), 503, "unavailable", "replica")
        capfd.readouterr()
        for words in (["api", "--port", free_port()], ["worker"]):
            with command(*words, redis_url=url) as process:
                assert process.wait(30) == 1
            assert "nearkin: Redis is a read-only replica" in capfd.readouterr().err


def test_all_works_without_info_or_config_and_a_worker_leaves_no_key(kernels, tmp_path, capfd):
    settings = {"erase_seconds": 0.4, "lease_seconds": 1, "log_level": "warning"}
    with ExitStack() as stack:
        url, admin = stack.enter_context(configured(tmp_path, "user default on nopass ~nearkin:* +@all -@dangerous"))
        api = stack.enter_context(running_api(url, **settings))
        with running_worker(url, 1, 1, **settings):
            api.wait_until_ready()
            api.write("news", ["red fox", "red fox", "blue hen"])
            rows = api.rows(api.run("duplicates", collection="news"))
            assert [row["duplicate_of"] for row in rows] == [None, rows[0]["id"], None]
            assert len(ok(api.post("/v1/collections/news/search", json={"query": "hen"}))["results"]) == 1
            assert figures(api)["nearkin_workers",] == 1
            assert api.delete("/v1/collections/news").is_success
            eventually(lambda: not admin.keys("nearkin:erasures*"))
            (worker,) = admin.zrange("nearkin:workers", 0, -1)
        assert admin.keys(f"*{worker}*") == []
        assert {entry["object"] for entry in admin.acl_log(128)} == {"info"}
        said = [json.loads(line)["message"] for line in capfd.readouterr().err.splitlines()]
    assert [message[:18] for message in said] == ["Redis forbids INFO"] * 2


def test_after_an_outage_a_worker_has_time_to_renew_its_lease(redis_url):
    with opened(redis_url, lease_seconds=0.4) as store:
        job_id = submit(store, [{"text": "red fox"}])
        claim = Claim.take(store, job_id, "worker", helping=False)
        assert sweep(store) == {}
        time.sleep(0.45)  # in which neither the worker nor a sweeper reaches Redis
        assert sweep(store) == {}
        assert claim.renew(0)
        time.sleep(0.45)  # a sweeper that is late again excuses no one
        assert list(sweep(store)) == [job_id]
