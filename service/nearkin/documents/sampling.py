"""Chooses the documents from which a file's text fields and ids are guessed."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from nearkin.engine.arrays import Array
from nearkin.formats.json_fields import JsonFields
from nearkin.formats.json_text import is_text
from nearkin.formats.records import Chunk

FIRST_ROWS = 1000
_MOST_CELLS, _FEWEST_ROWS = 100_000, 100
_MOST_FIELDS, _ROWS_OF_A_FIELD = 2000, 3


class FieldRows(NamedTuple):
    first: int
    """The first row that has the field."""
    filled: list[int]
    """The first few in which it is not blank."""


def sample_rows(total: int, fields: Iterable[tuple[str, FieldRows]]) -> Array:
    """A file may join sources whose columns differ, and a column may be filled in only a few rows."""
    if total <= 2 * _FEWEST_ROWS:
        return np.arange(total)
    found = merged(fields).values()
    width = sum(rows.first < FIRST_ROWS for rows in found)
    size = int(np.clip(_MOST_CELLS // max(width, 1), _FEWEST_ROWS, FIRST_ROWS))
    if total <= 2 * size:
        return np.arange(total)
    spread = np.linspace(size, total - 1, size).astype(np.int64)
    return np.unique(np.concatenate([np.arange(size), spread, *(rows.filled or [rows.first] for rows in found)]))


def field_rows(chunks: list[Chunk], start: int = 0) -> Iterator[tuple[str, FieldRows]]:
    """Gives each field once for each chunk that has it. Rows count from `start`."""
    for chunk in filter(len, chunks):
        for name, first, filled in _first_rows(chunk):
            yield name, FieldRows(start + first, [start + row for row in filled if row >= 0])
        start += len(chunk)


def merged(fields: Iterable[tuple[str, FieldRows]]) -> dict[str, FieldRows]:
    found: dict[str, FieldRows] = {}
    for name, rows in fields:
        if earlier := found.get(name):
            earlier.filled.extend(rows.filled[: _ROWS_OF_A_FIELD - len(earlier.filled)])
        elif len(found) < _MOST_FIELDS:
            found[name] = FieldRows(rows.first, list(rows.filled))
    return found


def _first_rows(chunk: Chunk) -> Iterator[tuple[str, int, list[int]]]:
    if isinstance(chunk, JsonFields):
        firsts, filled = chunk.first_rows(_ROWS_OF_A_FIELD)
        yield from zip(chunk.names, firsts.tolist(), filled.tolist(), strict=True)
        return
    for field, values in zip(chunk.type, chunk.flatten(), strict=True):
        is_filled = pc.greater(pc.binary_length(values), 0) if is_text(field.type) else values.is_valid()
        yield field.name, 0, pc.indices_nonzero(is_filled)[:_ROWS_OF_A_FIELD].to_pylist()
