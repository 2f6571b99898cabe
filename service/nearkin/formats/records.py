"""What every reader gives: the documents, as columns or as checked JSON, and where each stood in the upload."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.engine.arrays import Array, offsets_of
from nearkin.engine.team import row_ranges
from nearkin.formats.columns import as_struct
from nearkin.formats.json_checks import checked_fields, too_deep
from nearkin.formats.json_fields import JsonFields
from nearkin.formats.json_text import is_list
from nearkin.formats.overlap import in_order
from nearkin.schema.errors import Code, Problem
from nearkin.settings import limits

RAW_JSON = pa.large_binary()
"""The type of documents that came as JSON. Each is one line of valid JSON, which white space may follow."""
CHUNK_BYTES = 2 << 20
"""So much is read at a time, which stays in the processor's cache from one step to the next."""

Place = Callable[[int], str]
Chunk: TypeAlias = JsonFields | pa.StructArray
"""Some rows, ready to give their fields as columns."""


@dataclass(frozen=True)
class Records:
    rows: pa.ChunkedArray
    """RAW_JSON, or structs with a field for each of a table's columns."""

    chunks: list[Chunk]

    place: Place
    """Names a row for a message as its sender would look for it: "line 7", "row 12", "documents[3]"."""

    @classmethod
    def of_table(cls, table: pa.Table, place: Place, kind: pa.StructType | None = None) -> "Records":
        rows = as_struct(table, kind)
        if len(rows) and _depth(rows.type) > limits().max_nesting:
            raise too_deep(place(0))
        _check_sizes(rows, place)
        return cls(rows, rows.chunks, place)

    @classmethod
    def of_json(cls, rows: pa.Array | Iterable[bytes], place: Place, *, is_json: bool = False) -> "Records":
        """Refuses the first row that is no valid document. The rows are UTF-8. `is_json` vouches for their syntax."""
        texts = rows.view(RAW_JSON) if isinstance(rows, pa.Array) else pa.array(rows, RAW_JSON)
        _check_sizes(pa.chunked_array([texts]), place)

        def checked(rows: tuple[int, int]) -> JsonFields:
            return checked_fields(texts[rows[0] : rows[1]], lambda row: place(rows[0] + row), is_json)

        chunks = list(in_order(checked, _ranges(texts)))
        return cls(pa.chunked_array([chunk.texts.view(RAW_JSON) for chunk in chunks]), [*chunks], place)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def columns(self) -> list[str] | None:
        """A table's header. None where each document has fields of its own, as in JSON."""
        return None if self.rows.type == RAW_JSON else self.rows.type.names

    def refusal(self, row: int, reason: str) -> Problem:
        return Problem(Code.INVALID_DOCUMENT, f"{self.place(row)}: {reason}")


def chunks_in(rows: pa.ChunkedArray) -> list[Chunk]:
    """For rows that were checked when they were read."""
    return list(in_order(JsonFields, slices_in(rows))) if rows.type == RAW_JSON else rows.chunks


def slices_in(rows: pa.ChunkedArray) -> list[pa.Array]:
    """Cuts the rows into slices of about CHUNK_BYTES."""
    return [chunk[start:stop] for chunk in rows.chunks for start, stop in _ranges(chunk)]


def row_sizes(values: pa.Array) -> Array:
    """Estimates each row's bytes."""
    kind = values.type
    if isinstance(kind, pa.BaseExtensionType):
        return row_sizes(values.storage)
    if kind in (RAW_JSON, pa.large_string(), pa.string(), pa.binary()):
        lengths = pc.binary_length(values)
        return np.asarray(lengths.fill_null(0) if values.null_count else lengths, np.int64) + 8
    if pa.types.is_struct(kind):
        return sum(map(row_sizes, values.flatten()), np.zeros(len(values), np.int64))
    if is_list(kind) or pa.types.is_map(kind):
        edges = values.offsets.to_numpy()
        ends: Array = offsets_of(row_sizes(values.values[edges[0] : edges[-1]]))[edges - edges[0]]
        return np.diff(ends) + 8
    return np.full(len(values), -(-values.nbytes // max(len(values), 1)))


def _ranges(rows: pa.Array) -> list[tuple[int, int]]:
    if rows.get_total_buffer_size() <= CHUNK_BYTES:
        return [(0, len(rows))]
    return row_ranges(offsets_of(row_sizes(rows)), CHUNK_BYTES)


def _check_sizes(rows: pa.ChunkedArray, place: Place) -> None:
    longest = limits().max_document_bytes
    if rows.get_total_buffer_size() > longest:
        sizes = np.concatenate([row_sizes(chunk) for chunk in rows.chunks])
        if len(over := np.flatnonzero(sizes - 8 > longest)):
            raise too_long(place(int(over[0])))


def too_long(place: str) -> Problem:
    detail = f"passes the limit of {limits().max_document_bytes:,} bytes (NEARKIN_MAX_DOCUMENT_BYTES)."
    return Problem(Code.TOO_LARGE, f"{place} {detail}")


def _depth(kind: pa.DataType) -> int:
    if pa.types.is_map(kind):
        return 1 + _depth(kind.item_type)
    return max((1 + _depth(kind.field(place).type) for place in range(kind.num_fields)), default=0)
