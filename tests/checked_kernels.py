"""`python -m tests.checked_kernels` compiles the kernels with bounds checks, for the fuzzing.

The fuzzing's inputs are tiny, so LLVM does not optimise these kernels, which saves a fifth of the time.
"""

import gc
import os

from nearkin.cli.operations import compile_kernels
from nearkin.startup import importing_quickly

if __name__ == "__main__":
    os.environ |= {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "0"}
    with importing_quickly():
        import numba.experimental.function_type  # It has the rule that the one below replaces.
        from numba.core.imputils import lower_constant

    @lower_constant(numba.types.Dispatcher)
    def without_address(context, *_):
        """A kernel never uses a routine's address. Unless the optimiser drops it, numba cannot cache the kernel."""
        return context.get_dummy_value()

    gc.set_threshold(100_000)
    compile_kernels()
