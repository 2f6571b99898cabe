"""What every reader gives: each document as JSON, and where it stood in the upload."""

from collections.abc import Callable, Iterable
from itertools import islice

import pyarrow as pa

CHUNK_ROWS = 10_000
"""So many documents at a time are Python objects. That bounds the memory, and how long the GIL is held."""


class Records:
    def __init__(self, rows: Iterable[bytes], place: Callable[[int], str], columns: list[str] | None = None) -> None:
        rest = iter(rows)
        chunks = iter(lambda: list(islice(rest, CHUNK_ROWS)), [])
        self.rows = pa.chunked_array(map(packed, chunks), pa.large_binary())
        """Each document's JSON, in UTF-8 and on one line. `nearkin.documents` parses, and so checks, it."""

        self.place = place
        """Names a row for a message as its sender would look for it: "line 7", "row 12", "documents[3]"."""

        self.columns = columns
        """A table's header. None where each document has fields of its own, as in JSON."""

    def __len__(self) -> int:
        return len(self.rows)


def packed(rows: list[bytes]) -> pa.Array:
    return pa.array(rows, pa.large_binary())
