"""How kernels are compiled, and where the machine code is kept."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, cast

import numba

from nearkin.settings import Settings

Function = TypeVar("Function", bound=Callable[..., object])


def _cache_folder() -> Path:
    # numba notices a change to a kernel's own file only, and not to the kernels that it calls.
    digest = hashlib.sha256(f"{numba.__version__} {numba.config.BOUNDSCHECK} {__file__}".encode())
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    folder = Settings().cache_dir / f"kernels-{digest.hexdigest()[:16]}"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


CACHE_FOLDER = _cache_folder()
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
