"""Starts one of Nearkin's own processes quickly. The library does none of this, since its process is the caller's."""

import ctypes
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.abc import MetaPathFinder

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
"""From glibc's malloc.h."""


def load_libraries() -> None:
    """Loads Arrow and numba, and turns the garbage collector off. Call it before anything imports numpy."""
    # A sum's last digits depend on how BLAS splits it, and results must not depend on the number of cores.
    # Arrow sizes its pool by OpenMP's variable too, so every thread that computes is one that Nearkin has counted.
    os.environ |= {f"{library}_NUM_THREADS": "1" for library in ("OPENBLAS", "MKL", "OMP")}
    _keep_freed_pages()
    gc.disable()  # it would only walk the libraries over and over
    # Each looks, once, for another library that it can do without and that takes long to import.
    with _hidden("pandas"):
        import_module("pyarrow").array([])
    with _hidden("scipy.linalg"):  # only for np.convolve inside kernels
        import_module("numba.np.arraymath")


@contextmanager
def importing_quickly() -> Iterator[None]:
    """For a process that lives long. What it imports here is there to stay, and the collector never walks it."""
    load_libraries()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _keep_freed_pages() -> None:
    """Each step of a job needs about as much memory as the last one freed, and fresh pages are slow to get.

    `memory.give_memory_back` returns them afterwards.
    """
    os.environ.setdefault("MIMALLOC_PURGE_DELAY", "3000")  # milliseconds, for Arrow's allocator
    if sys.platform == "linux" and (set_option := getattr(ctypes.CDLL(None), "mallopt", None)):
        set_option(_M_MMAP_THRESHOLD, 32 << 20)
        set_option(_M_TRIM_THRESHOLD, 128 << 20)


@contextmanager
def _hidden(module: str) -> Iterator[None]:
    class Refusal(MetaPathFinder):
        def find_spec(self, name: str, *_: object, **__: object) -> None:
            if name == module:
                raise ModuleNotFoundError(name)

    sys.meta_path.insert(0, refusal := Refusal())
    try:
        yield
    finally:
        sys.meta_path.remove(refusal)
