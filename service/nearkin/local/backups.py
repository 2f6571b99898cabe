"""`nearkin backup` and `nearkin restore`: finds the store, and makes sure that no half file is left."""

import os
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from zipfile import BadZipFile

import msgspec
from redis import RedisError

from nearkin.errors import CannotRun
from nearkin.local.data_folder import data_path, storage_url
from nearkin.local.redis_check import require_reachable
from nearkin.local.redis_server import running_redis, url_if_running
from nearkin.schema.errors import Problem
from nearkin.settings import Settings
from nearkin.store.backup import KINDS, Entry, back_up, restore
from nearkin.store.connection import Store


def write_backup(settings: Settings, data_dir: Path | None, path: Path) -> str:
    folder, path = data_path(data_dir), path.expanduser()
    if not settings.redis_url and not (folder / "store").is_dir():
        raise CannotRun(f"There is no store in {folder}. Name its folder with --data-dir, or set NEARKIN_REDIS_URL.")
    with (
        _store(settings, data_dir) as store,
        _naming(path),
        tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as drafts,
    ):
        draft = Path(drafts, "backup")
        draft.touch(0o600)
        with draft.open("wb") as file:
            entries = back_up(store, file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    return _counted(entries)


def restore_backup(settings: Settings, data_dir: Path | None, path: Path) -> str:
    with _store(settings, data_dir) as store, path.expanduser().open("rb") as file:
        try:
            return _counted(restore(store, file))
        except (BadZipFile, KeyError, msgspec.DecodeError):
            raise CannotRun(f"{path} is not a whole Nearkin backup.") from None


@contextmanager
def _store(settings: Settings, data_dir: Path | None) -> Iterator[Store]:
    """That of NEARKIN_REDIS_URL, or of a running `nearkin serve`, or else a server started on the data folder."""
    if settings.redis_url and data_dir:
        raise CannotRun("Both --data-dir and NEARKIN_REDIS_URL name a store. Leave one out.")
    folder = data_path(data_dir)
    try:
        with ExitStack() as stack:
            if settings.redis_url:
                require_reachable(settings)
            else:
                redis_url = url_if_running(folder) or stack.enter_context(running_redis(folder))
                urls = {"redis_url": redis_url, "storage_url": settings.storage_url or storage_url(folder)}
                settings = settings.model_copy(update=urls)
            yield stack.enter_context(closing(Store(settings)))
    except (Problem, RedisError, OSError) as error:
        raise CannotRun(str(error)) from None


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CannotRun(f"Cannot write {path}: {error.strerror}.") from None


def _counted(entries: list[Entry]) -> str:
    counts = Counter(entry.kind for entry in entries)
    return ", ".join(f"{counts[kind]:,} {kind}{'s' * (counts[kind] != 1)}" for kind in KINDS)
