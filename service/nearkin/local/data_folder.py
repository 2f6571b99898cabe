"""The folder in which `nearkin serve` keeps its data, and the lock on it."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_data_path

from nearkin.errors import CannotRun

# A server that was just killed holds the lock until the system has taken back its memory.
LOCK_PATIENCE_SECONDS = 3.0


class DataFolder(NamedTuple):
    root: Path
    store: Path
    """The server's files and the blobs, which only their owner can reach."""
    lock_descriptor: int
    """The lock is held for as long as any process has this file open."""


def data_path(chosen: Path | None = None) -> Path:
    return (chosen or user_data_path("nearkin")).expanduser()


def storage_url(path: Path) -> str:
    """Returns the NEARKIN_STORAGE_URL of a data folder. The store does not note it, so the folder can be moved."""
    return (path.absolute() / "store" / "blobs").as_uri()


@contextmanager
def locked_data_folder(path: Path) -> Iterator[DataFolder]:
    root = path.absolute()
    store = root / "store"
    try:
        store.mkdir(mode=0o700, parents=True, exist_ok=True)
        store.chmod(0o700)
        lock = (store / "lock").open("ab")
    except OSError as error:
        raise CannotRun(
            f"Cannot write to the data folder {root}: {error.strerror}. Choose another with --data-dir."
        ) from None
    with lock:
        if not _acquire(lock.fileno()):
            raise CannotRun(
                f"The data folder {root} is in use by another `nearkin serve`. "
                "Stop that one, or choose another folder with --data-dir."
            )
        yield DataFolder(root, store, lock.fileno())


def is_locked(path: Path) -> bool:
    with (path / "store" / "lock").open("rb") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _acquire(descriptor: int) -> bool:
    deadline = time.monotonic() + LOCK_PATIENCE_SECONDS
    while time.monotonic() < deadline:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.05)
        else:
            return True
    return False
