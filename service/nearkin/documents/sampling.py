"""Chooses the documents from which a file's text fields and ids are guessed."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.documents.field_columns import names_in
from nearkin.engine.arrays import Array
from nearkin.formats.json_fields import JsonFields
from nearkin.formats.json_text import is_text
from nearkin.formats.records import Chunk

FIRST_ROWS = 1000
_MOST_CELLS, _FEWEST_ROWS = 100_000, 100
_MOST_FIELDS, _ROWS_OF_A_FIELD = 2000, 3


def sample_rows(chunks: list[Chunk]) -> Array:
    """A file may join sources whose columns differ, and a column may be filled in only a few rows."""
    total = sum(map(len, chunks))
    width = len(names_in(chunks[0])) if total else 0
    size = int(np.clip(_MOST_CELLS // max(width, 1), _FEWEST_ROWS, FIRST_ROWS))
    if total <= 2 * size:
        return np.arange(total)
    rare: dict[str, list[int]] = defaultdict(list)
    start = 0
    for chunk in chunks:
        for name, row in _first_rows(chunk):
            if (name in rare or len(rare) < _MOST_FIELDS) and len(rare[name]) < _ROWS_OF_A_FIELD:
                rare[name].append(start + row)
        start += len(chunk)
    spread = np.linspace(size, total - 1, size).astype(np.int64)
    return np.unique(np.concatenate([np.arange(size), spread, *rare.values()]))


def _first_rows(chunk: Chunk) -> Iterator[tuple[str, int]]:
    """Finds the first row in which each field is filled."""
    if isinstance(chunk, JsonFields):
        yield from zip(chunk.names, chunk.first_rows().tolist(), strict=True)
        return
    for field, values in zip(chunk.type, chunk.flatten(), strict=True):
        is_filled = pc.greater(pc.binary_length(values), 0) if is_text(field.type) else values.is_valid()
        if (row := pc.index(is_filled, pa.scalar(True)).as_py()) >= 0:
            yield field.name, row
