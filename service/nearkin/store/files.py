"""Immutable files, in a folder or in an S3 bucket."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Protocol
from urllib.parse import unquote, urlsplit

import pyarrow as pa

from nearkin.store.disks import require_disk_room


class Files(Protocol):
    """Each method raises OSError if it fails, and `read` raises FileNotFoundError if there is no such file."""

    def create(self) -> None:
        """Makes the place for the files."""

    def require_room(self, size: int) -> None: ...

    def write(self, name: str, contents: Iterable[pa.Buffer], is_durable: bool = True) -> None:
        """A durable file outlasts a crash after the next `sync`."""

    def sync(self) -> None: ...

    def read(self, name: str, start: int, size: int) -> pa.Buffer:
        """Gives less than `size` if the file ends early."""

    def names(self) -> list[str]: ...

    def delete(self, name: str) -> None:
        """A file that is gone already is no error."""


def files_at(url: str, folder: str) -> Files:
    parts = urlsplit(url)
    path = f"{parts.netloc}{unquote(parts.path).rstrip('/')}/{folder}"
    return Bucket(path) if parts.scheme == "s3" else Folder(Path(path))


class Folder:
    def __init__(self, path: Path) -> None:
        self._path = path

    def create(self) -> None:
        missing = [folder for folder in (self._path, *self._path.parents) if not folder.exists()]
        for folder in reversed(missing):
            folder.mkdir(0o700, exist_ok=True)
            _sync_folder(folder.parent)

    def require_room(self, size: int) -> None:
        require_disk_room(self._path, size)

    def write(self, name: str, contents: Iterable[pa.Buffer], is_durable: bool = True) -> None:
        with open(self._path / name, "xb", opener=partial(os.open, mode=0o600)) as file:
            file.writelines(contents)
            if is_durable:
                file.flush()
                os.fsync(file.fileno())

    def sync(self) -> None:
        _sync_folder(self._path)

    def read(self, name: str, start: int, size: int) -> pa.Buffer:
        # Not mapped: on a network's disk, a mapped file that another machine deletes would kill the process.
        return _read_range(pa.OSFile(str(self._path / name)), start, size)

    def names(self) -> list[str]:
        return [path.name for path in self._path.iterdir()]

    def delete(self, name: str) -> None:
        (self._path / name).unlink(missing_ok=True)


class Bucket:
    def __init__(self, path: str) -> None:
        from pyarrow import fs

        self._path, self._everything = path, fs.FileSelector(path)
        self._s3 = fs.S3FileSystem(
            endpoint_override=os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL"),
            connect_timeout=2,
            request_timeout=30,
            allow_delayed_open=True,  # under 10 MiB, a file is then one request, which leaves no parts if it breaks off
        )

    def create(self) -> None:
        """A bucket has no folders."""

    def require_room(self, size: int) -> None:
        """A bucket has no size."""

    def write(self, name: str, contents: Iterable[pa.Buffer], is_durable: bool = True) -> None:
        with self._s3.open_output_stream(f"{self._path}/{name}", compression=None) as file:
            for content in contents:
                file.write(content)

    def sync(self) -> None:
        """An object is durable once it is written."""

    def read(self, name: str, start: int, size: int) -> pa.Buffer:
        return _read_range(self._s3.open_input_file(f"{self._path}/{name}"), start, size)

    def names(self) -> list[str]:
        return [each.base_name for each in self._s3.get_file_info(self._everything)]

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._s3.delete_file(f"{self._path}/{name}")


def _read_range(file: pa.NativeFile, start: int, size: int) -> pa.Buffer:
    with file:
        file.seek(min(start, file.size()))
        return file.read_buffer(size)


def _sync_folder(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
