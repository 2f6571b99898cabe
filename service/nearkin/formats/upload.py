"""What a file's sender said about it, and the limit on what it unpacks to."""

from collections.abc import Iterable
from dataclasses import dataclass

from nearkin.schema.errors import Code, Problem

ITEM_BYTES = 40
"""What a row, a cell or an item counts for."""


@dataclass(frozen=True)
class Upload:
    media_type: str = ""
    filename: str = ""

    encoding: str | None = None
    """The `encoding` parameter, or else the content type's charset. A byte-order mark wins over it."""

    sheet: str | None = None

    wanted_columns: tuple[str, ...] = ()
    """The id and text fields that the user named, which help to find a table's header."""


def check_unpacked_size(size: int, max_unpacked_bytes: int) -> None:
    if size > max_unpacked_bytes:
        raise Problem(
            Code.TOO_LARGE,
            f"The file unpacks to more than the limit of {max_unpacked_bytes:,} bytes. Send it in parts.",
        )


def check_repeated_names(names: Iterable[str], row_count: int, max_unpacked_bytes: int) -> None:
    """As JSON, each row repeats the header, so a long one can make a small file huge."""
    check_unpacked_size(row_count * sum(map(len, names)), max_unpacked_bytes)


def check_separators(text: bytes, max_unpacked_bytes: int) -> None:
    """Each row or item takes some room of its own, so a text of tiny ones would take many times its own size."""
    if len(text) * ITEM_BYTES > max_unpacked_bytes:
        check_unpacked_size(count_of(text, b"\n,") * ITEM_BYTES, max_unpacked_bytes)


def count_of(text: bytes | memoryview, wanted: bytes) -> int:
    """Counts the bytes that are among `wanted`. `bytes.count` takes five times as long, but starts sooner."""
    if len(text) < 4096:
        return sum(map(bytes(text).count, wanted))
    import numpy as np  # the client loads this module too

    blocks = (np.frombuffer(text, np.uint8)[start : start + (1 << 18)] for start in range(0, len(text), 1 << 18))
    return sum(int(np.count_nonzero(block == byte)) for block in blocks for byte in wanted)
