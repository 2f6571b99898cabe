"""Refuses work that a disk has no room for."""

import errno
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nearkin.schema.errors import Code, Problem

RESERVE_BYTES = 8 << 20
"""This much is left free. Redis may share the disk, and exits when its append-only file cannot grow."""


def require_disk_room(folder: Path, size: int) -> None:
    if shutil.disk_usage(folder).free < size + RESERVE_BYTES:
        raise _disk_full(folder)


@contextmanager
def naming_a_full_disk(place: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise _disk_full(place) from None
        raise


def _disk_full(place: object) -> Problem:
    return Problem(Code.STORE_FULL, f"The disk that holds {place} is full. Make room, or delete jobs or collections.")
