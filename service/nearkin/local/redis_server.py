"""A Redis-protocol server of our own, on a unix socket, that keeps every write it has answered."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from redis import Redis, RedisError

from nearkin.errors import CannotRun
from nearkin.local.child import Child
from nearkin.local.data_folder import DataFolder, is_locked, locked_data_folder
from nearkin.local.redis_program import redis_program
from nearkin.local.reserve import Reserve
from nearkin.settings import usable_memory

SOCKET_NAME = "redis.sock"
# A socket's path must fit in 104 bytes on macOS, and in 108 on Linux.
LONGEST_SOCKET_PATH = 100


class RedisServer(NamedTuple):
    child: Child
    url: str


@contextmanager
def running_redis(data_dir: Path) -> Iterator[str]:
    """Yields the URL of a server that has loaded the data in `data_dir`, and stops it afterwards."""
    with locked_data_folder(data_dir) as folder, starting_redis(folder) as server:
        while not _answers(server.url):
            if ending := server.child.ending():
                raise CannotRun(ending)
            time.sleep(0.01)
        yield server.url


@contextmanager
def starting_redis(folder: DataFolder) -> Iterator[RedisServer]:
    """As `running_redis`, but without waiting for the server to answer."""
    Reserve(folder.store).make_room()
    program = redis_program(folder.root)
    with _socket_path(folder.store) as socket_path:
        child = Child(
            "Redis server",
            [program, *_options(folder.store, socket_path)],
            grace_seconds=10,
            log=folder.store / "server.log",
            # Should the server outlast us by a moment, no other may open its append-only file.
            inherited_files=[folder.lock_descriptor],
            before_each_start=lambda: _remove_drafts(folder.store),
        )
        with child:
            (folder.store / "url").write_text(f"unix://{socket_path}")
            yield RedisServer(child, f"unix://{socket_path}")


def url_if_running(data_dir: Path) -> str | None:
    # A copied folder has the note too, but its lock is free.
    with suppress(OSError):
        if is_locked(data_dir):
            return (data_dir / "store" / "url").read_text()
    return None


def _remove_drafts(store: Path) -> None:
    """A server that is killed while it rewrites its append-only file leaves a draft, which it never deletes."""
    for draft in (*store.glob("temp-*"), *store.glob("appendonlydir/temp-*")):
        draft.unlink()


def _options(store: Path, socket_path: Path) -> list[str]:
    options = {
        "port": "0",
        "unixsocket": str(socket_path),
        "unixsocketperm": "600",
        "dir": str(store),
        "save": "",
        "appendonly": "yes",
        "appendfsync": "always",
        # Redis and Valkey cannot read each other's newer snapshots, but both replay plain commands.
        "aof-use-rdb-preamble": "no",
        # The other half is for the workers, and for the fork that rewrites the append-only file.
        "maxmemory": str(usable_memory() // 2),
        "maxmemory-policy": "noeviction",
        "loglevel": "warning",
    }
    return [word for name, value in options.items() for word in (f"--{name}", value)]


@contextmanager
def _socket_path(store: Path) -> Iterator[Path]:
    if _suits_a_socket(store / SOCKET_NAME):
        yield store / SOCKET_NAME
        return
    example = Path(tempfile.gettempdir(), "nearkin-12345678", SOCKET_NAME)
    with tempfile.TemporaryDirectory(prefix="nearkin-", dir=None if _suits_a_socket(example) else "/tmp") as folder:
        yield Path(folder, SOCKET_NAME)


def _suits_a_socket(path: Path) -> bool:
    """Short enough, and free of the characters that clients unquote differently in a URL."""
    return quote(bytes(path)) == str(path) and len(bytes(path)) <= LONGEST_SOCKET_PATH


def _answers(url: str) -> bool:
    try:
        with Redis.from_url(url) as client:
            return bool(client.ping())
    except RedisError:
        return False
