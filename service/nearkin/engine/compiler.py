"""How kernels are compiled."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from numba.core.caching import InTreeCacheLocator
from numba.extending import overload

from nearkin.engine.cache import CACHE_FOLDER, Function

# Kernels are handed their buffers and allocate nothing. That lets `_nrt=False` drop numba's reference
# counts, which are atomic operations inside the inner loops.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


class _Locator(InTreeCacheLocator):  # type: ignore[misc]
    """Keeps kernels in the cache folder by their package, so that all copies of the same source share them."""

    def get_cache_path(self) -> str:
        return str(CACHE_FOLDER / Path(self._py_file).parent.name)


def kernel(function: Function) -> Function:
    """Compiles a function that Python calls. It releases the GIL, so threads run it side by side."""
    # numba chooses a function's folder when it is decorated. The setting belongs to whoever imports the library.
    theirs, numba.config.CACHE_LOCATOR_CLASSES = numba.config.CACHE_LOCATOR_CLASSES, f"{__name__}._Locator"
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    finally:
        numba.config.CACHE_LOCATOR_CLASSES = theirs


def routine(function: Function) -> Function:
    """Compiles a function that only kernels call, and that is too large to copy into each of them."""
    return _for_kernels(function, forceinline=False)


def inlined(function: Function) -> Function:
    """Compiles a small function that only kernels call."""
    return _for_kernels(function, forceinline=True)


def compiled_as(function: Callable[..., Any]) -> Callable[[Function], Function]:
    """Registers a function that takes the numba types of `function`'s arguments, and gives the code for kernels."""
    return cast(Callable[[Function], Function], overload(function, jit_options=_OPTIONS, strict=False))


def _for_kernels(function: Function, forceinline: bool) -> Function:
    """numba would compile a function anew for each constant that it is called with. LLVM folds those in anyway."""
    compiled = numba.njit(forceinline=forceinline, no_cpython_wrapper=True, **_OPTIONS)(function)
    template_for = compiled.get_call_template
    compiled.get_call_template = lambda types, named: template_for(tuple(map(numba.types.unliteral, types)), named)
    return cast(Function, compiled)
