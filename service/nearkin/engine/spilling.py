"""Arrays so large that they are kept in files, of which the system holds in memory what it has room for."""

import math
import mmap
import os
import tempfile
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
from numpy.typing import DTypeLike

from nearkin.engine.arrays import Array
from nearkin.engine.cache import CACHE_FOLDER
from nearkin.schema.errors import Code, Problem
from nearkin.settings import usable_memory

SPILLED_BYTES = 384 << 20


def large_array(shape: int | tuple[int, ...], dtype: DTypeLike, *, is_hot: bool = False) -> Array:
    """Is `np.empty` for an array that grows with all of a job's documents. Its file has no name, and goes with it.

    Scattered reads take three times as long from a file's small pages. So the one array on which a job spends most of
    its time `is_hot`, and may be four times as large before it is spilled.
    """
    size = math.prod(np.atleast_1d(shape).tolist()) * np.dtype(dtype).itemsize
    if size < SPILLED_BYTES or (is_hot and size < min(4 * SPILLED_BYTES, usable_memory() // 4)):
        return np.empty(shape, dtype)
    try:
        with tempfile.TemporaryFile(dir=CACHE_FOLDER) as file:
            file.truncate(size)
            if hasattr(os, "posix_fallocate"):  # or a full disk would later kill the process, with no error to catch
                os.posix_fallocate(file.fileno(), 0, size)
            mapped = mmap.mmap(file.fileno(), size)
    except OSError as error:
        detail = f"The job needs {size:,} more bytes in {CACHE_FOLDER.parent} (NEARKIN_CACHE_DIR): {error.strerror}."
        raise Problem(Code.OUT_OF_MEMORY, detail) from None
    with suppress(AttributeError, OSError):  # only a recent Linux maps a file in huge pages
        mapped.madvise(mmap.MADV_HUGEPAGE)
    return np.ndarray(shape, dtype, mapped)


def concatenated(arrays: Iterable[Array], shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
    """Joins arrays as they come, so that they need not all be in memory."""
    whole, start = large_array(shape, dtype), 0
    for array in arrays:
        whole[start : start + len(array)] = array
        start += len(array)
    assert start == len(whole)
    return whole
