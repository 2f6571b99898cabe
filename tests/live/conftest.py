from contextlib import closing

import pytest

from nearkin.api.app import create_app
from nearkin.api.service import Service
from nearkin.settings import Settings


@pytest.fixture
def service(kernels, shared_redis, tmp_path):
    """The API's parts, in this process."""
    service = Service(Settings(redis_url=shared_redis, index_dir=tmp_path))
    with closing(service.store):
        yield service


@pytest.fixture
def post(service, name):
    """Posts to a route of the test's collection, from any thread."""
    app = create_app(service)
    return lambda route, **request: app.test_client().post(f"/v1/collections/{name}/{route}", **request)
