"""What the commands say when they are asked for help, or cannot start."""

import socket
import subprocess
import sys

import pytest

from nearkin import __version__
from nearkin.local.redis_server import running_redis
from tests.service import free_port, nearkin

SECRET = "never-to-be-shown"


def refusal(*arguments, **settings):
    """The one line with which a command declines to start."""
    result = nearkin(*arguments, **settings)
    assert (result.returncode, result.stdout) == (1, "")
    assert SECRET not in result.stderr
    (line,) = result.stderr.splitlines()
    return line


@pytest.fixture
def unused_redis_url(tmp_path):
    return f"unix://{tmp_path}/none.sock?password={SECRET}"


def test_version():
    assert nearkin("--version").stdout == f"nearkin {__version__}\n"


@pytest.mark.parametrize("command", [[], ["serve"], ["api"], ["worker"]], ids=str)
def test_help_imports_no_heavy_library(command):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "nearkin", *command, "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert result.stdout.startswith("Usage: nearkin")
    assert "typer" in imported
    assert not imported & {"celery", "flask", "numba", "numpy", "pyarrow", "scipy", "sklearn"}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("lease_seconds", SECRET),
        ("redis_url", f"http://:{SECRET}@localhost"),
        ("redis_url", f"redis://:{SECRET}"),
        ("redis_url", f"unix:///none.sock?{SECRET}=1"),
    ],
)
def test_a_bad_setting_is_named_and_its_value_is_not(name, value):
    assert f"NEARKIN_{name.upper()}" in refusal("worker", **{name: value})


@pytest.mark.parametrize("role", ["api", "worker"])
def test_a_single_role_needs_a_redis_url(role):
    assert "Set NEARKIN_REDIS_URL" in refusal(role)


def test_serve_does_not_wait_for_a_redis_that_is_not_there(unused_redis_url):
    assert "NEARKIN_REDIS_URL" in refusal("serve", "--port", free_port(), redis_url=unused_redis_url)


def test_with_no_key_nothing_listens_beyond_loopback(tmp_path, unused_redis_url):
    everywhere = ["--host", "0.0.0.0", "--port", free_port()]
    assert "NEARKIN_API_KEYS" in refusal("api", *everywhere, redis_url=unused_redis_url, api_keys=" , ")
    assert "NEARKIN_API_KEYS" in refusal("serve", *everywhere, "--data-dir", tmp_path / "data")
    assert not (tmp_path / "data").exists()


def test_a_port_in_use(tmp_path, unused_redis_url):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} on 127.0.0.1 is in use" in refusal("api", "--port", port, redis_url=unused_redis_url)
        assert f"Port {port} on 127.0.0.1 is in use" in refusal("serve", "--port", port, "--data-dir", tmp_path)


def test_a_data_folder_in_use(tmp_path):
    with running_redis(tmp_path):
        assert f"{tmp_path} is in use" in refusal("serve", "--port", free_port(), "--data-dir", tmp_path)


def test_a_folder_that_cannot_be_written(tmp_path):
    # Permissions would not stop root. A file in the way stops everyone.
    (tmp_path / "file").touch()
    blocked = tmp_path / "file" / "folder"
    serve = ["serve", "--port", free_port(), "--data-dir"]
    assert f"data folder {blocked}" in refusal(*serve, blocked)
    assert f"cache folder {blocked}" in refusal(*serve, tmp_path, cache_dir=blocked)


def test_the_demo_needs_a_key_that_may_submit(tmp_path):
    line = refusal("serve", "--demo", "--port", free_port(), "--data-dir", tmp_path, read_keys=SECRET)
    assert "NEARKIN_API_KEYS" in line
