"""The upgrade from store format 1 may be killed at any point, and may run in several processes at once."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from nearkin.local.redis_server import running_redis
from nearkin.store.batches import Snapshot, decode_batches
from nearkin.store.collections import Collections
from nearkin.store.merging import tidy_collections
from tests.operations.test_upgrading import RELEASE
from tests.store.stores import as_dicts, erase, exported, opened


class KilledError(BaseException):
    pass


@pytest.fixture
def released(kernels, tmp_path):
    """Gives the server, and each collection's ids and documents, as the keys of format 1 have them."""
    shutil.unpack_archive(RELEASE / "data.tar.gz", tmp_path, filter="data")
    with running_redis(tmp_path) as url, opened(url) as store:
        held = {}
        for name in Collections(store).names():
            uuid = store.redis.hget(f"nearkin:collection:{name}", "uuid").decode()
            batches = decode_batches(b"[%b]" % b",".join(store.redis.zrange(f"nearkin:batches:{uuid}", 0, -1)))
            ids = {id.decode(): int(at) for id, at in store.redis.hgetall(f"nearkin:ids:{uuid}").items()}
            held[name] = ids, as_dicts(Snapshot(store, batches).documents())
        assert store.redis.get("nearkin:format") == b"1"
        yield url, held


def assert_is_upgraded(store, held):
    collections = Collections(store)
    for name, (ids, documents) in held.items():
        assert (collections.get(name).documents, exported(store, name)) == (len(ids), documents)
        for id in list(ids)[:: len(ids) // 5 + 1]:
            assert collections.document(name, id).sequences().tolist() == [ids[id]]
    assert (store.redis.get("nearkin:format"), store.redis.keys("nearkin:ids:*")) == (b"2", [])


def die_after(store, scripts):
    """From then on nothing reaches Redis, so nothing is cleaned up."""
    run, calls = store.run, count()

    def run_or_die(*arguments, **named):
        if next(calls) >= scripts:
            raise KilledError
        return run(*arguments, **named)

    store.run = run_or_die


def test_it_goes_on_after_a_kill_before_any_script(released):
    url, held = released
    kills = 0
    for name in held:
        for scripts in count(1):
            with opened(url) as store:
                die_after(store, scripts)
                try:
                    Collections(store).get(name)
                    break
                except KilledError:
                    kills += 1
    assert kills >= 2 * len(held)
    with opened(url) as store:
        assert_is_upgraded(store, held)


def test_it_runs_side_by_side_and_moves_documents_to_the_storage(released, tmp_path, monkeypatch):
    url, held = released
    monkeypatch.setattr("nearkin.store.merging.FILED_BYTES", 0)

    def upgrade(_):
        with opened(url, tmp_path / "blobs") as store:
            Collections(store).all()
            tidy_collections(store)
            erase(store)
            assert_is_upgraded(store, held)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(upgrade, range(3)))
    with opened(url, tmp_path / "blobs") as store:
        snapshots = [Collections(store).state(name).snapshot for name in held]
        assert {batch.is_filed for each in snapshots for batch in each.batches if batch.rows} == {True}
        assert [sum(batch.rows for batch in each.batches) for each in snapshots] == [
            len(ids) for ids, _ in held.values()
        ]
