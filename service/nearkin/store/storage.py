"""The folder or bucket at NEARKIN_STORAGE_URL, and the proof that it belongs to this Redis.

A store draws a random id, and keeps its files in a folder of that name, beside a marker. So stores can share one
URL, the files can move to another, and a process that looks in the wrong place can tell.
"""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import pyarrow as pa

from nearkin.schema.errors import Code, Problem
from nearkin.store.disks import naming_a_full_disk
from nearkin.store.files import Files, files_at
from nearkin.store.records import new_id

TRUSTED_SECONDS = 5
"""A marker that was seen is not looked for again so soon."""
_MARKER = "store"
_BLOB = re.compile(r"[0-9a-f]{24}")
_NAMES_AT_ONCE = 2000


class StorageError(Problem):
    """This process cannot reach the store's files. Another may, or this one later."""

    def __init__(self, detail: str) -> None:
        super().__init__(Code.UNAVAILABLE, detail)


class Storage:
    def __init__(self, url: str | None, run: Callable[..., dict[str, Any]]) -> None:
        self.url, self._run = url, run
        self._id: str | None = None
        self._seen_at = 0.0
        self._files_of = cache(lambda id: files_at(url or "", id))

    @property
    def is_remote(self) -> bool:
        return bool(self.url and self.url.startswith("s3:"))

    def check(self, *, afresh: bool = False) -> None:
        """Raises unless this process and the store agree on the storage. The first URL that is seen is adopted."""
        id = self._run("storage_adopt").get("id")
        if id and not self.url:
            raise StorageError(
                "This store keeps files in a folder or a bucket, and this process has no NEARKIN_STORAGE_URL. "
                "Give every process the same one."
            )
        is_trusted = id and id == self._id and time.monotonic() - self._seen_at < TRUSTED_SECONDS
        if self.url and (afresh or not is_trusted):
            with self._naming_failures():
                self._id, self._seen_at = self._verified(id or self._adopted()), time.monotonic()

    def is_reachable(self) -> bool:
        with suppress(StorageError):
            self.check(afresh=True)
            return True
        return False

    @contextmanager
    def files(self) -> Iterator[Files]:
        if self._id is None:
            self.check()
        with self._naming_failures():
            yield self._files_of(self._id)

    def read(self, name: str, start: int, size: int) -> pa.Buffer | None:
        """Gives None if the file is not there, though the place is right."""
        with self.files() as files, suppress(FileNotFoundError):
            return files.read(name, start, size)
        self.check(afresh=True)  # the disk may be away, or Redis may have been emptied and restored
        with self.files() as files, suppress(FileNotFoundError):
            return files.read(name, start, size)
        return None

    def require_room(self, size: int) -> None:
        if self.url and not self.is_remote:
            with self.files() as files:
                files.require_room(size)

    def collect(self, grace_milliseconds: int) -> None:
        """Deletes the files that Redis has not known for so long.

        A blob has its key before it has a file, and cannot be published once that key is gone. The grace is for a
        failover, which may bring back a manifest that was replaced a moment ago.
        """
        self.check()
        id = self._id
        with self._naming_failures():
            files = self._files_of(id)
            names = list(filter(_BLOB.fullmatch, files.names()))
            for start in range(0, len(names), _NAMES_AT_ONCE):
                some = names[start : start + _NAMES_AT_ONCE]
                for name in self._run("storage_collect", id=id, names=some, grace=grace_milliseconds)["garbage"]:
                    files.delete(name)

    def _adopted(self) -> str:
        files = self._files_of(proposed := new_id())
        files.create()
        files.write(_MARKER, [pa.py_buffer(b"The files of one Nearkin store. Its Redis says what they are.\n")])
        files.sync()
        if (id := self._run("storage_adopt", id=proposed)["id"]) != proposed:
            files.delete(_MARKER)
        return str(id)

    def _verified(self, id: str) -> str:
        try:
            self._files_of(id).read(_MARKER, 0, 1)
        except FileNotFoundError:
            raise StorageError(
                f"NEARKIN_STORAGE_URL: {self.url} lacks this store's folder, {id}. "
                "Give every process the same place, or move that folder there."
            ) from None
        return id

    @contextmanager
    def _naming_failures(self) -> Iterator[None]:
        try:
            with naming_a_full_disk(self.url):
                yield
        except OSError as error:
            raise StorageError(f"NEARKIN_STORAGE_URL: {self.url} cannot be used: {error}") from None
