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


class Spools(ExitStack):
    """Their files have no names, since they hold users' text."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.folder = folder


class Spool:
    def __init__(self, spools: Spools, dtype: DTypeLike) -> None:
        self._file = spools.enter_context(TemporaryFile(dir=spools.folder))  # noqa: SIM115
        self._folder, self._dtype, self.size = spools.folder, dtype, 0

    def append(self, array: Array) -> "Spool":
        require_disk_room(self._folder, array.nbytes)
        self._file.write(array.view(np.uint8).data)
        self.size += len(array)
        return self

    def mapped(self) -> Array:
        """Copy-on-write: kernels take writable arrays, though none writes to these. It outlives the file."""
        self._file.flush()
        content = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_COPY) if self.size else bytearray()
        return np.frombuffer(content, self._dtype)


class RaggedSpool:
    """Rows of different lengths: their offsets, and some arrays of their entries."""

    def __init__(self, spools: Spools, *dtypes: DTypeLike) -> None:
        self._offsets = Spool(spools, np.int64).append(np.zeros(1, np.int64))
        self._entries = [Spool(spools, dtype) for dtype in dtypes]

    def append(self, offsets: Array, *entries: Array) -> None:
        self._offsets.append(offsets[1:] - offsets[0] + self._entries[0].size)
        for spool, array in zip(self._entries, entries, strict=True):
            spool.append(array[offsets[0] : offsets[-1]])

    def mapped(self) -> list[Array]:
        return [spool.mapped() for spool in (self._offsets, *self._entries)]


class StringSpool:
    def __init__(self, spools: Spools) -> None:
        self._rows = RaggedSpool(spools, np.uint8)

    def append(self, texts: pa.Array) -> None:
        data, offsets = Strings.of(texts)
        self._rows.append(offsets, data)

    def mapped(self) -> Strings:
        offsets, data = self._rows.mapped()
        return Strings(data, offsets)
