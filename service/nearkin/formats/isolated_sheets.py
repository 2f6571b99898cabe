"""Loads an .xls or .ods sheet in a process of its own.

A few bytes of such a file can ask calamine for any amount of memory, and where it gets none it ends the process.
"""

import os
import pickle
import subprocess
import sys

import psutil

from nearkin.formats.sheets import Sheet, load_sheet, unreadable
from nearkin.formats.upload import Upload, check_unpacked_size
from nearkin.schema.errors import Problem

_SPARE_BYTES = 64 << 20
_MOST_SECONDS = 120


def load_isolated_sheet(content: bytes, upload: Upload, max_unpacked_bytes: int) -> Sheet:
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=pickle.dumps((content, upload, max_unpacked_bytes)),
            env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
            capture_output=True,
            timeout=_MOST_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise unreadable("it takes too long") from None
    if child.returncode:
        if b"memory allocation" in child.stderr or b"MemoryError" in child.stderr:
            check_unpacked_size(max_unpacked_bytes + 1, max_unpacked_bytes)
        raise unreadable("it is damaged")
    check_unpacked_size(len(child.stdout), max_unpacked_bytes)
    answer = pickle.loads(child.stdout)
    if isinstance(answer, Sheet):
        return answer
    raise Problem(*answer)


def _answer() -> None:
    content, upload, max_unpacked_bytes = pickle.load(sys.stdin.buffer)
    if sys.platform == "linux":  # No other system enforces it.
        process = psutil.Process()
        process.rlimit(psutil.RLIMIT_CORE, (0, 0))
        process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + 2 * max_unpacked_bytes + _SPARE_BYTES,) * 2)
    try:
        pickle.dump(load_sheet(content, upload, max_unpacked_bytes), sys.stdout.buffer)
    except Problem as problem:
        pickle.dump((problem.code, problem.detail), sys.stdout.buffer)


if __name__ == "__main__":
    _answer()
