"""Bytes that can be read again, at any offset, while more of them still arrive."""

import io
import mmap
import os
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa

from nearkin.formats.workspace import Workspace
from nearkin.schema.errors import Code, Problem

HELD_BYTES = 256 << 10
"""Up to this size, a spool needs no file."""
BLOCK_BYTES = 1 << 20
_UNSYNCED_BYTES, _SYNCED_BYTES = 32 << 20, 8 << 20
"""Past the first size, a file goes to the disk in steps of the second. The system would write gigabytes at once, and
a Redis on the same disk would answer nobody meanwhile."""
_ALL = 1 << 62


class Spool:
    """Takes its `blocks` only as far as it is read. Its file never has a name, so no text is left behind.

    Any thread may append, and read what is there. Only the request's own thread may wait for more.
    """

    def __init__(self, workspace: Workspace, blocks: Iterable[bytes] = ()) -> None:
        self.workspace, self.filled = workspace, 0
        self._blocks, self._lock, self._held = iter(blocks), threading.Lock(), b""
        self._file: IO[bytes] | None = None
        self._failure: Exception | None = None
        self._synced = _UNSYNCED_BYTES

    def append(self, block: bytes | pa.Buffer) -> int:
        """Gives the offset at which it now stands."""
        with self._lock:
            start = self.filled
            if not self._file and (start + len(block) <= HELD_BYTES or not (start or self.workspace.is_bounded)):
                self._held += block if isinstance(block, bytes) else block.to_pybytes()
            else:
                self._write(block)
            self.filled += len(block)
        return start

    def reach(self, size: int) -> int:
        """Waits for so many bytes. Gives that number, or a smaller one if there are no more."""
        while self.filled < size:
            if self._failure:
                raise self._failure
            try:
                if (block := next(self._blocks, None)) is None:
                    return self.filled
                self.append(block)
            except Exception as error:  # what follows a lost block must never be taken for the rest
                self._failure = error
        return size

    def size(self) -> int:
        return self.reach(_ALL)

    def read(self, start: int = 0, stop: int = _ALL) -> bytes:
        stop = self.reach(stop)
        with self._lock:
            if not self._file:
                return self._held[start:stop]
            self._file.seek(start)
            return self._file.read(max(stop - start, 0))

    def view(self, start: int, stop: int) -> memoryview:
        """Is `read`, with no copy of what is in memory."""
        stop, held = self.reach(stop), self._held
        return memoryview(held)[start:stop] if stop <= len(held) else memoryview(self.read(start, stop))

    def blocks(self) -> Iterator[bytes]:
        start = 0
        while block := self.read(start, start + BLOCK_BYTES):
            yield block
            start += len(block)

    def mapped(self) -> pa.Buffer:
        """Gives all the bytes. Of a file, the system keeps in memory what it has room for."""
        self.size()
        if self._file and self.workspace.is_bounded:
            return pa.py_buffer(mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ))
        return pa.py_buffer(self.read())

    def put(self, table: pa.Table) -> slice:
        """Appends a table, and gives its place for `tables`."""
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        start = self.append(content := sink.getvalue())
        return slice(start, start + len(content))

    def tables(self, places: Iterable[slice]) -> list[pa.Table]:
        content = self.mapped()
        return [pa.ipc.open_stream(content[place]).read_all() for place in places]

    def _write(self, block: bytes | pa.Buffer) -> None:
        try:
            if not self._file:
                is_bounded = self.workspace.is_bounded
                self._file = self.workspace.enter_context(_temporary_file()) if is_bounded else io.BytesIO()
                self._file.write(self._held)
                self._held = b""
            self._file.seek(self.filled)
            self._file.write(block)
            self._file.flush()
            if self.workspace.is_bounded and self.filled >= self._synced + _SYNCED_BYTES:
                os.fsync(self._file.fileno())
                self._synced = self.filled
        except OSError as error:
            detail = (
                f"The upload cannot be kept in {tempfile.gettempdir()} (TMPDIR) while it is read: {error.strerror}."
            )
            raise Problem(Code.STORE_FULL, f"{detail} Make room there, or send it in parts.") from None


@contextmanager
def _temporary_file() -> Iterator[IO[bytes]]:
    file = tempfile.TemporaryFile()  # noqa: SIM115 (closing would try again to write what a full disk refused)
    try:
        yield file
    finally:
        file.raw.close()


class SpoolFile(io.RawIOBase):
    """Shows a spool as a file, to a library that reads one from any offset, or writes one from its start."""

    def __init__(self, spool: Spool) -> None:
        self.spool, self._at = spool, 0

    def readable(self) -> bool:
        return True

    seekable = writable = readable

    def read(self, size: int | None = -1) -> bytes:
        block = self.spool.read(self._at, _ALL if size is None or size < 0 else self._at + size)
        self._at += len(block)
        return block

    def write(self, block: Any) -> int:
        self._at = self.spool.append(block) + len(block)
        return len(block)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        at = offset + (self.spool.size() if whence == os.SEEK_END else self._at if whence == os.SEEK_CUR else 0)
        if at < 0:
            raise OSError("it points before its start")
        self._at = at
        return at


@contextmanager
def after_faults_of(source: Callable[[], object]) -> Iterator[None]:
    """Before a problem is raised, `source` is read to its end, and may raise its own.

    So which of two faults is named does not depend on how much of a file had arrived.
    """
    try:
        yield
    except Problem:
        source()
        raise
