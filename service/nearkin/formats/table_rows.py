"""Turns the cells of a table into one JSON object a row."""

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

import msgspec

from nearkin.formats.upload import check_unpacked_size

_ENCODER = msgspec.json.Encoder(decimal_format="number")


def json_objects(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> list[bytes]:
    # Chained iterators keep the loop out of the interpreter.
    return list(map(_ENCODER.encode, map(dict, map(zip, repeat(names), rows))))


def check_repeated_names(names: Sequence[str], row_count: int, max_unpacked_bytes: int) -> None:
    """Each object repeats the header, so a long one can make a small file huge."""
    check_unpacked_size(row_count * sum(map(len, names)), max_unpacked_bytes)
