import subprocess
import sys

CHECK = """
import sys
from numba.core.dispatcher import Dispatcher
from nearkin.analyses.warm_up import warm_up
from nearkin.live.warm_up import warm_up_lookups

warm_up()
warm_up_lookups()
modules = [module for name, module in sys.modules.items() if name.startswith("nearkin.")]
kernels = {each for module in modules for each in vars(module).values() if isinstance(each, Dispatcher)}
called = [each for each in kernels if not each.targetoptions.get("no_cpython_wrapper")]
assert len(called) > 20
for each in called:
    precisions = {"_copy_kept": 3, "_count_kept": 2}.get(each.__name__, 1)
    assert len(each.signatures) == precisions, (each, each.signatures)
    assert not each.stats.cache_misses, each
"""


def test_warming_up_loads_one_version_of_every_kernel_from_the_cache(kernels):
    assert subprocess.run([sys.executable, "-c", CHECK], capture_output=True, text=True).stderr == ""
