"""The memory that all requests of a process share, and what one request holds while its files are read."""

import threading
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext

from nearkin.settings import limits, usable_cores

FREE_BYTES = 2 << 20
"""A request that needs no more is not counted, and so never waits."""
_SMALL_SHARE_BYTES = 48 << 20


class _Pool:
    """Hands out bytes in the order in which they are asked for. A share that is larger than the pool gets all of it."""

    def __init__(self, size: int) -> None:
        self._size = self._free = size
        self._lock, self._line = threading.Lock(), deque[tuple[int, threading.Event]]()

    @contextmanager
    def share(self, size: int) -> Iterator[None]:
        size, is_granted = min(size, self._size), threading.Event()
        with self._lock:
            self._line.append((size, is_granted))
            self._grant()
        is_granted.wait()
        try:
            yield
        finally:
            with self._lock:
                self._free += size
                self._grant()

    def _grant(self) -> None:
        while self._line and self._line[0][0] <= self._free:
            size, is_granted = self._line.popleft()
            self._free -= size
            is_granted.set()


class MemoryBudget:
    """Keeps a quarter for small shares, such as a piece's, so that those never wait behind a large one."""

    def __init__(self, size: int) -> None:
        self._small, self._large = _Pool(size // 4), _Pool(size - size // 4)
        self.readers = ThreadPoolExecutor(usable_cores() + 1, "pieces")
        """All requests share them, since each thread's allocator keeps what it has used. One may wait for I/O."""

    def share(self, size: int) -> ExitStack:
        """Waits for the bytes. Any thread may give them back, by closing what this returns."""
        share = ExitStack()
        if size > FREE_BYTES:
            share.enter_context((self._small if size <= _SMALL_SHARE_BYTES else self._large).share(size))
        return share


class Workspace(ExitStack):
    """Has one request's temporary files and shares, until it is closed. With no budget, everything stays in memory.

    Two rules prevent a deadlock. Nothing waits for a sender while it has a share. And a request that holds memory asks
    for no more, unless it first gives back what it holds.
    """

    def __init__(self, budget: MemoryBudget | None = None, piece_bytes: int | None = None) -> None:
        super().__init__()
        self.piece_bytes, self.is_bounded = piece_bytes or limits().piece_bytes, budget is not None
        self._budget, self._held = budget, FREE_BYTES
        self._holding: ExitStack | None = None

    def share(self, size: int) -> ExitStack:
        """Waits for memory for a step that asks for no more."""
        return self._budget.share(size) if self._budget and not self._holding else ExitStack()

    def readers(self, threads: int) -> AbstractContextManager[Executor]:
        """Gives an executor that starts its tasks in order."""
        return nullcontext(self._budget.readers) if self._budget else ThreadPoolExecutor(threads)

    def hold(self, size: int) -> None:
        """Waits until the request has at least so much memory, which it keeps to its end."""
        if self._budget and size > self._held:
            if self._holding:
                self._holding.close()
            self._held, self._holding = size, self.enter_context(self._budget.share(size))
