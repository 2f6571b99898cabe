import pytest
from redis import Redis

from nearkin.local.redis_server import running_redis
from tests.store.stores import opened


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    with running_redis(folder) as url:
        yield url, folder


@pytest.fixture
def url(kernels, server):
    """An empty Redis."""
    with Redis.from_url(server[0]) as redis:
        redis.flushall()
    return server[0]


@pytest.fixture
def blobs(tmp_path):
    return tmp_path / "my blobs"


@pytest.fixture
def store(url, blobs, tmp_path):
    with opened(url, blobs, index_dir=tmp_path / "indexes") as store:
        yield store
