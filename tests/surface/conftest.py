import pytest

from nearkin import Client
from nearkin.local.redis_server import running_redis
from tests.service import running_api


@pytest.fixture(autouse=True)
def _own_surroundings(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "user-data"))
    monkeypatch.delenv("NEARKIN_URL", raising=False)
    monkeypatch.delenv("NEARKIN_API_KEY", raising=False)


@pytest.fixture
def url(api):
    return f"http://127.0.0.1:{api.port}"


@pytest.fixture
def client(url):
    with Client(url) as client:
        yield client


@pytest.fixture(scope="session")
def idle_url(kernels, tmp_path_factory):
    """A service with keys and no worker, on which jobs stay queued."""
    with (
        running_redis(tmp_path_factory.mktemp("idle")) as redis_url,
        running_api(redis_url, api_keys="schlüssel", read_keys="reader") as api,
    ):
        yield f"http://127.0.0.1:{api.port}"
