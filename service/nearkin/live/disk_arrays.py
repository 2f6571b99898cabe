"""Arrays that grow on disk, so that an index may be larger than the memory of the process that builds it."""

import mmap
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike

from nearkin.engine.arrays import Array
from nearkin.engine.text.strings import Strings
from nearkin.store.disks import require_disk_room


class Scratch(ExitStack):
    """Keeps the arrays' files open. They have no names, since they hold users' text."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder


class DiskArray:
    def __init__(self, scratch: Scratch, dtype: DTypeLike) -> None:
        self._file = scratch.enter_context(TemporaryFile(dir=scratch.folder))  # noqa: SIM115
        self._folder, self._dtype, self.size = scratch.folder, dtype, 0

    def append(self, array: Array) -> "DiskArray":
        require_disk_room(self._folder, array.nbytes)
        self._file.write(array.view(np.uint8).data)
        self.size += len(array)
        return self

    def mapped(self) -> Array:
        """Copy-on-write: kernels take writable arrays, though none writes to these. It outlives the file."""
        self._file.flush()
        content = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_COPY) if self.size else bytearray()
        return np.frombuffer(content, self._dtype)


class DiskRows:
    """Rows of different lengths: their offsets, and some arrays of their entries."""

    def __init__(self, scratch: Scratch, *dtypes: DTypeLike) -> None:
        self._offsets = DiskArray(scratch, np.int64).append(np.zeros(1, np.int64))
        self._entries = [DiskArray(scratch, dtype) for dtype in dtypes]

    def append(self, offsets: Array, *entries: Array) -> None:
        self._offsets.append(offsets[1:] - offsets[0] + self._entries[0].size)
        for column, array in zip(self._entries, entries, strict=True):
            column.append(array[offsets[0] : offsets[-1]])

    def mapped(self) -> list[Array]:
        return [column.mapped() for column in (self._offsets, *self._entries)]


class DiskStrings:
    def __init__(self, scratch: Scratch) -> None:
        self._rows = DiskRows(scratch, np.uint8)

    def append(self, texts: pa.Array) -> None:
        data, offsets = Strings.of(texts)
        self._rows.append(offsets, data)

    def mapped(self) -> Strings:
        offsets, data = self._rows.mapped()
        return Strings(data, offsets)
