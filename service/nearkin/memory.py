"""Returns memory that a large job or upload has left in the allocators' pools."""

import ctypes
import sys

import psutil
import pyarrow as pa

WORTHWHILE_BYTES = 64 << 20
# Only glibc keeps so much, and only it has this function.
_trim_heap = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None


def give_memory_back(freed: int = WORTHWHILE_BYTES) -> None:
    """A little is better kept: fresh pages are slow."""
    if freed < WORTHWHILE_BYTES:
        return
    pa.default_memory_pool().release_unused()
    if _trim_heap:
        _trim_heap(0)


def own_memory() -> int:
    """Leaves out mapped files, which the system drops from memory when it is short. Only Linux tells them apart."""
    used = psutil.Process().memory_info()
    return int(used.rss - getattr(used, "shared", 0))
