from contextlib import closing

import pytest

from nearkin.local.redis_server import running_redis
from nearkin.settings import Settings
from nearkin.store.batches import BATCH_BYTES
from nearkin.store.collections import Collections
from nearkin.store.connection import Store
from nearkin.store.merging import tidy_collections
from tests.service import ok, running_api

DOCUMENTS = [{"id": row, "text": "x" * 1000} for row in range(5000)]


@pytest.fixture(scope="module")
def unattended(tmp_path_factory):
    """A service with no worker, so that only the test merges."""
    with (
        running_redis(tmp_path_factory.mktemp("merging")) as url,
        running_api(url) as api,
        closing(Store(Settings(redis_url=url))) as store,
    ):
        yield api, store


@pytest.mark.parametrize("tenths", [3, 6])
@pytest.mark.parametrize("is_replaced", [False, True])
def test_merging_settles_and_starts_again_after_more_deletions(unattended, name, tenths, is_replaced):
    api, store = unattended

    def delete(documents):
        ok(api.post(f"/v1/collections/{name}/documents/delete", json={"ids": [each["id"] for each in documents]}))

    def tidied():
        store.redis.sadd("nearkin:untidy", name)
        tidy_collections(store)
        return Collections(store).state(name).snapshot.batches

    gone = [document for document in DOCUMENTS if document["id"] % 10 < tenths]
    api.write(name, DOCUMENTS)
    api.write(name, gone) if is_replaced else delete(gone)
    batches, living = tidied(), api.export(name)
    assert tidied() == batches
    assert max(batch.bytes for batch in batches) < 1.1 * BATCH_BYTES

    delete(living[::2])
    assert sum(batch.rows for batch in tidied()) == len(living[1::2])
    assert api.export(name) == living[1::2]
