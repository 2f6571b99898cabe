"""How kernels are compiled."""

from typing import cast

import numba

from nearkin.engine.cache import CACHE_FOLDER, Function

numba.config.CACHE_DIR = str(CACHE_FOLDER)

# Kernels are handed their buffers and allocate nothing. That lets `_nrt=False` drop numba's reference
# counts, which are atomic operations inside the inner loops.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compiles a function that Python calls. It releases the GIL, so threads run it side by side."""
    return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))


def routine(function: Function) -> Function:
    """Compiles a function that only kernels call, and that is too large to copy into each of them."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compiles a small function that only kernels call."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))
