"""Keeps BLAS to one thread while a job runs, since a sum's last digits depend on how BLAS splits it."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import scipy.linalg  # noqa: F401 (it has a BLAS of its own, which must be loaded before it can be limited)
from threadpoolctl import ThreadpoolController

_LIBRARIES = ThreadpoolController().select(user_api="blas")
_lock = threading.Lock()
_limit = ExitStack()
_running = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, so among calls that overlap the first sets it and the last lifts it."""
    global _running
    with _lock:
        if not _running:
            _limit.enter_context(_LIBRARIES.limit(limits=1))
        _running += 1
    try:
        yield
    finally:
        with _lock:
            _running -= 1
            if not _running:
                _limit.close()
