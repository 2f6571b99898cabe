"""Keeps the Redis server alive on a full disk, with a file that gives up its space in steps.

The server exits when it cannot append to its file, and even downloads and backups note what they are reading.
"""

import os
import random
import shutil
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from nearkin.errors import CannotRun
from nearkin.store.disks import RESERVE_BYTES as SPARE_BYTES

LARGEST_RESERVE_BYTES = 32 << 20
STEP_BYTES = SPARE_BYTES // 2
"""This much is kept free. It is too little for the store to accept new work."""
LEAST_BYTES = 64 << 10


@dataclass
class Reserve:
    folder: Path
    _said_full: bool = False

    def make_room(self) -> None:
        """Frees enough for the server to start."""
        self._give_way()
        if self._free() < LEAST_BYTES:
            raise CannotRun(
                f"The disk of {self.folder.parent} is full. Free a few megabytes, or move that folder to another "
                "disk and name it with --data-dir."
            )

    def tend(self) -> None:
        """Shrinks or grows the reserve, and says when the disk has become full, or has room again."""
        self._give_way()
        is_full = self._free() < SPARE_BYTES
        if is_full != self._said_full:
            state = "is full. Reading, deleting and backups go on, and new work is refused" if is_full else "has room"
            print(f"The disk of {self.folder.parent} {state}.", file=sys.stderr, flush=True)
            self._said_full = is_full
        self._grow()

    def _give_way(self) -> None:
        if (lacking := STEP_BYTES - self._free()) > 0 and self._size():
            os.truncate(self._file, max(self._size() - lacking, 0))

    def _grow(self) -> None:
        disk = shutil.disk_usage(self.folder)
        growth = min(
            min(LARGEST_RESERVE_BYTES, disk.total // 8) - self._size(), disk.free - 2 * SPARE_BYTES, SPARE_BYTES
        )
        if growth > 0:
            with suppress(OSError), self._file.open("ab") as file:
                file.write(random.randbytes(growth))  # Some file systems would compress zeros.

    @property
    def _file(self) -> Path:
        return self.folder / "reserve"

    def _size(self) -> int:
        return self._file.stat().st_size if self._file.exists() else 0

    def _free(self) -> int:
        return shutil.disk_usage(self.folder).free
