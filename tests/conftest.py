import gc
import os
import uuid

# The idle threads of the oracles' libraries would spin, on a core that other tests need.
os.environ.update(OPENBLAS_THREAD_TIMEOUT="4", OMP_WAIT_POLICY="passive")

import pytest
from hypothesis import HealthCheck, settings

from nearkin.local.redis_server import running_redis
from tests import browser
from tests.kernels import load_kernels
from tests.s3 import WEED, running_s3
from tests.service import running_api, running_worker

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

SLOWEST_FIRST = ("tests/faults/", "tests/operations/", "tests/surface/", "tests/test_docs.py", "tests/test_fuzzing.py")


def pytest_collection_modifyitems(items):
    """Leaves the quick files for last, so that the processes that share the files end together."""
    items.sort(key=lambda item: [not item.nodeid.startswith(start) for start in SLOWEST_FIRST])


def pytest_collection_finish():
    """Spares the garbage collector the libraries, and most of its rounds."""
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_sessionfinish():
    browser.started.close()


@pytest.fixture(scope="session")
def kernels():
    load_kernels()


@pytest.fixture(scope="session")
def shared_redis(tmp_path_factory):
    with running_redis(tmp_path_factory.mktemp("shared")) as url:
        yield url


@pytest.fixture(scope="session")
def api(kernels, shared_redis):
    """One running service, for the tests that do it no harm."""
    with running_worker(shared_redis), running_api(shared_redis) as client:
        client.wait_until_ready()
        yield client


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    if not WEED:
        pytest.skip("SeaweedFS is not installed. `make test` installs it with micromamba, mamba or conda.")
    with running_s3(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def redis_url(kernels, tmp_path):
    """An empty server of the test's own."""
    with running_redis(tmp_path / "data") as url:
        yield url


@pytest.fixture
def name():
    return f"c{uuid.uuid4().hex[:12]}"
