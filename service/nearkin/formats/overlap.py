"""Renders a table's batches on several threads, since Arrow works without the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import TypeVar

import pyarrow as pa

from nearkin.engine.team import allowed_threads

Batch = TypeVar("Batch")
Piece = TypeVar("Piece")
Sized = TypeVar("Sized", bound=pa.Array | pa.RecordBatch | pa.Table)
MOST_THREADS = 4


def in_order(
    render: Callable[[Batch], Piece], batches: Iterable[Batch], most_threads: int = MOST_THREADS
) -> Iterator[Piece]:
    """Unlike `Executor.map`, it reads only a few batches ahead, so a slow download holds little."""
    rest = iter(batches)
    first = list(islice(rest, 2))
    # Most answers are one batch, which a thread would only delay.
    if len(first) < 2 or (threads := allowed_threads()) == 1:
        yield from map(render, chain(first, rest))
        return
    threads, waiting = min(threads, most_threads), deque[Future[Piece]]()
    with ThreadPoolExecutor(threads) as pool:
        for batch in chain(first, rest):
            waiting.append(pool.submit(render, batch))
            if len(waiting) > threads:
                yield waiting.popleft().result()
        yield from (piece.result() for piece in waiting)


def grouped(pieces: Iterable[Sized], least_bytes: int) -> Iterator[list[Sized]]:
    """Gathers small pieces, for work that has a cost for each call."""
    group, size = list[Sized](), 0
    for piece in pieces:
        group.append(piece)
        if (size := size + piece.nbytes) >= least_bytes:
            yield group
            group, size = [], 0
    if group:
        yield group
