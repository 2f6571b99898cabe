"""The folder that keeps compiled kernels, and tables that take long to make, from one start to the next."""

import hashlib
import os
import pickle
import secrets
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite.binding import get_host_cpu_name
from numba.core.codegen import get_host_cpu_features

from nearkin.settings import Settings

Function = TypeVar("Function", bound=Callable[..., object])
UNUSED_SECONDS = 30 * 24 * 3600


def _folder() -> Path:
    # numba notices a change to a kernel's own file only, and not to the kernels that it calls.
    versions = sys.version_info[:2], *map(version, ("numba", "regex", "scikit-learn", "stopwordsiso"))
    # Kernels are compiled for one type of CPU, and an image or a home folder may meet several.
    cpu = numba.config.CPU_NAME or get_host_cpu_name(), numba.config.CPU_FEATURES or get_host_cpu_features()
    digest = hashlib.sha256(f"{versions} {cpu} {numba.config.BOUNDSCHECK}".encode())
    for source in sorted(Path(__file__).parent.rglob("*.py")):
        digest.update(source.read_bytes())
    folder = Settings().cache_dir / f"kernels-{digest.hexdigest()[:16]}"
    folder.mkdir(parents=True, exist_ok=True)
    with suppress(OSError):
        folder.touch()
        for other in folder.parent.glob("kernels-" + "[0-9a-f]" * 16):
            if other.stat().st_mtime < time.time() - UNUSED_SECONDS:
                shutil.rmtree(other)
    return folder


CACHE_FOLDER = _folder()


def mark_in_use() -> None:
    """So that another version does not remove the folder of a service that has run for a month."""
    os.utime(CACHE_FOLDER)


def remembered(function: Function) -> Function:
    """Like `functools.cache`, and later processes find the answer too."""

    @cache
    def recall(*arguments: Any) -> Any:
        path = CACHE_FOLDER / f"{function.__name__}-{hashlib.sha256(repr(arguments).encode()).hexdigest()[:16]}"
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            return pickle.loads(path.read_bytes())  # as trusted as the machine code beside it
        answer, draft = function(*arguments), CACHE_FOLDER / secrets.token_hex()
        with suppress(OSError):
            draft.write_bytes(pickle.dumps(answer))
            draft.replace(path)
        return answer

    return cast(Function, recall)
