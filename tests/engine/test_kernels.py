import os
import subprocess
import sys
import time

from tests.service import environment_with

CHECK = """
import sys
from numba.core.dispatcher import Dispatcher
from nearkin.cli.operations import compile_kernels

compile_kernels()
modules = [module for name, module in sys.modules.items() if name.startswith("nearkin.")]
kernels = {each for module in modules for each in vars(module).values() if isinstance(each, Dispatcher)}
called = [each for each in kernels if not each.targetoptions.get("no_cpython_wrapper")]
assert len(called) > 20
for each in called:
    precisions = {"_copy_kept": 3, "_count_kept": 2, "_sum_rows": 2}.get(each.__name__, 1)
    precisions += each.__name__ == "_admit_all"  # for sparse vectors, and for dense ones
    assert len(each.signatures) == precisions, (each, each.signatures)
    assert not each.stats.cache_misses, each
"""


def test_warming_up_loads_one_version_of_every_kernel_from_the_cache(kernels):
    assert subprocess.run([sys.executable, "-c", CHECK], capture_output=True, text=True).stderr == ""


def test_a_start_removes_only_the_caches_that_have_long_been_unused(tmp_path):
    old, recent, foreign = (tmp_path / name for name in (f"kernels-{'a' * 16}", f"kernels-{'b' * 16}", "kernels-mine"))
    for folder, days in ((old, 31), (recent, 29), (foreign, 31)):
        folder.mkdir()
        os.utime(folder, (time.time() - days * 24 * 3600,) * 2)
    subprocess.run(
        [sys.executable, "-c", "import nearkin.engine.cache"], env=environment_with(cache_dir=tmp_path), check=True
    )
    assert [folder.exists() for folder in (old, recent, foreign)] == [False, True, True]


def test_a_later_process_finds_a_remembered_answer_and_makes_a_damaged_one_again(tmp_path):
    program = "from nearkin.engine.cache import remembered; import uuid; print(remembered(uuid.uuid4)())"

    def answer():
        return subprocess.check_output([sys.executable, "-c", program], env=environment_with(cache_dir=tmp_path))

    first = answer()
    assert answer() == first
    next(tmp_path.glob("*/uuid4-*")).write_bytes(b"")
    assert answer() != first
