"""Turns the cells of a table into one JSON object a row."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, repeat
from typing import Any

import msgspec
import pyarrow as pa

from nearkin.formats.upload import check_unpacked_size

_BATCH_ROWS = 2048
_ENCODER = msgspec.json.Encoder(decimal_format="number")


def json_objects(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> Iterator[bytes]:
    # Chained iterators keep the loop out of the interpreter.
    return map(_ENCODER.encode, map(dict, map(zip, repeat(names), rows)))


def rows_of(tables: Iterable[pa.Table], values_of: Callable[[pa.Array], list[Any]]) -> Iterator[Sequence[Any]]:
    batches = (batch for table in tables for batch in table.to_batches(_BATCH_ROWS))
    return chain.from_iterable(zip(*map(values_of, batch.columns), strict=True) for batch in batches)


def check_repeated_names(names: Sequence[str], row_count: int, max_unpacked_bytes: int) -> None:
    """Each object repeats the header, so a long one can make a small file huge."""
    check_unpacked_size(row_count * sum(map(len, names)), max_unpacked_bytes)
