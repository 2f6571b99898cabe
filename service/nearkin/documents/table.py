"""The documents that are stored, and that an analysis works on."""

from collections.abc import Iterable, Iterator
from functools import cache
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.documents.columns import Column, matching
from nearkin.documents.field_columns import as_texts, field_column, field_kinds, names_in
from nearkin.documents.fields import Document
from nearkin.documents.sampling import field_rows, sample_rows
from nearkin.engine.arrays import Array, grown, offsets_of
from nearkin.engine.json.quoting import QUOTE, unquoted
from nearkin.engine.text.strings import Strings
from nearkin.formats.columns import common_type, retyped
from nearkin.formats.json_text import TEXT, as_json_column, decoded, first_bytes, json_texts, whole
from nearkin.formats.overlap import in_order
from nearkin.formats.records import RAW_JSON, Chunk, Records, chunks_in, row_sizes, slices_in
from nearkin.schema.documents import TextField
from nearkin.schema.filters import parse_filter

_NONE = pa.schema({"id": TEXT, "document": RAW_JSON, "sequence": pa.int64()}).empty_table()


class Documents:
    def __init__(self, table: pa.Table, chunks: list[Chunk] | None = None) -> None:
        self.table = table
        """It has `id` as JSON text, `sequence`, and `document`: JSON as it was sent, or a struct of columns."""
        self._chunks = chunks

    @classmethod
    def numbered(cls, records: Records, start: int = 0) -> "Documents":
        """Each document's position is its sequence. It has no id yet."""
        positions = pa.array(np.arange(start, start + len(records)))
        table = pa.table({"id": pa.nulls(len(records), TEXT), "document": records.rows, "sequence": positions})
        return cls(table, records.chunks)

    @classmethod
    def concat(cls, tables: Iterable[pa.Table]) -> "Documents":
        """Tables whose documents differ in their columns, or in their types, are joined as JSON."""
        every = list(tables)
        filled = [table for table in every if len(table)] or every[:1] or [_NONE]
        if not all(table.schema.equals(filled[0].schema, check_metadata=True) for table in filled):
            kind = common_type([table["document"].type for table in filled])
            filled = list(in_order(lambda table: cls(table).as_type(kind).table, filled))
        return cls(pa.concat_tables(filled))

    def __len__(self) -> int:
        return len(self.table)

    @property
    def chunks(self) -> list[Chunk]:
        if self._chunks is None:
            self._chunks = chunks_in(self.table["document"])
        return self._chunks

    @property
    def is_json(self) -> bool:
        return bool(self.table["document"].type == RAW_JSON)

    def ids(self) -> pa.Array:
        return as_json_column(whole(self.table["id"]))

    def id_keys(self) -> pa.Array:
        """Gives the ids as plain strings, since 7 and "7" name the same document."""
        ids = whole(self.table["id"])
        is_string = first_bytes(ids) == QUOTE
        return unquoted(ids) if is_string.all() else pc.if_else(is_string, unquoted(ids), ids)

    def sequences(self) -> Array:
        sequences: Array = self.table["sequence"].to_numpy()
        return sequences

    def sizes(self) -> Array:
        return np.concatenate([np.zeros(0, np.int64), *map(row_sizes, self.table["document"].chunks)])

    def names(self) -> list[str]:
        """Lists the fields that some document has."""
        return list(dict.fromkeys(chain.from_iterable(map(names_in, self.chunks))))

    def column(self, name: str, is_text: bool = False) -> pa.Array:
        """Gives a field as `field_column` does."""
        columns = list(in_order(lambda chunk: field_column(chunk, name, is_text), self.chunks))
        return whole(pa.chunked_array(columns)) if columns else as_json_column(pa.nulls(0, TEXT))

    def kinds(self, name: str, is_text: bool = False) -> Array:
        """Gives a field's types as `field_kinds` does."""
        kinds = in_order(lambda chunk: field_kinds(chunk, name, is_text), self.chunks)
        return np.concatenate([np.zeros(0, np.uint8), *kinds])

    def texts(self, fields: list[TextField]) -> pa.Array:
        """Gives each document's text fields, one after the other."""

        def texts_in(chunk: Chunk) -> pa.Array:
            columns = [as_texts(field_column(chunk, name, is_text=name == fields[0].name)) for name, _ in fields]
            if len(columns) == 1:
                return columns[0]
            return pa.concat_arrays(columns).take(
                np.arange(len(chunk) * len(fields)).reshape(len(fields), -1).T.ravel()
            )

        return self._joined(in_order(texts_in, self.chunks))

    def passing(self, filter: dict[str, Any]) -> Array:
        return matching(parse_filter(filter), cache(lambda name: Column(self.column(name))), len(self))

    def where(self, filter: dict[str, Any]) -> "Documents":
        return Documents(self.table.filter(self.passing(filter)))

    def take(self, rows: Array) -> "Documents":
        """Takes from each chunk by itself, since Arrow would first copy all of them into one."""
        wanted, order = np.unique(rows, return_inverse=True)
        batches = self.table.to_batches()
        starts = offsets_of(np.array([len(batch) for batch in batches], np.int64))
        shares = np.split(wanted, np.searchsorted(wanted, starts[1:-1]))
        taken = [
            batch.take(own - start) for batch, start, own in zip(batches, starts, shares, strict=False) if len(own)
        ]
        table = pa.Table.from_batches(taken, self.table.schema)
        is_in_order = len(wanted) == len(rows) and (wanted == rows).all()
        return Documents(table.combine_chunks() if is_in_order else table.take(order))

    def json(self) -> pa.Array:
        """Gives each document as JSON text."""
        return self._joined(in_order(_json_of, slices_in(self.table["document"])))

    def as_json(self) -> "Documents":
        return self if self.is_json else self.with_rows(pa.chunked_array([self.json().view(RAW_JSON)]))

    def as_type(self, kind: pa.DataType | None) -> "Documents":
        """Takes what `common_type` gives for these documents and others."""
        return self.as_json() if kind is None else self.with_rows(retyped(self.table["document"], kind))

    def with_rows(self, rows: pa.ChunkedArray) -> "Documents":
        return Documents(self.table.set_column(1, "document", rows))

    def with_ids(self, ids: pa.Array) -> "Documents":
        return Documents(self.table.set_column(0, "id", ids), self._chunks)

    def decoded(self) -> Iterator[list[Document]]:
        """Makes Python objects, a slice at a time. That is for samples, and for the few rows that a page shows."""
        return (decoded(_json_of(rows)) for rows in slices_in(self.table["document"]))

    def sample(self) -> list[Document]:
        """Gives some documents in their order: the first, others from all over, and a few that have each field."""
        return list(chain.from_iterable(self.take(sample_rows(len(self), field_rows(self.chunks))).decoded()))

    def _joined(self, parts: Iterator[pa.Array]) -> pa.Array:
        """Copies each part of a column of strings as it comes, so that the parts are never all in memory."""
        first = list(islice(parts, 2))
        if len(first) < 2:
            return first[0] if first else pa.array([], TEXT)
        data, offsets = np.empty(self.table["document"].nbytes, np.uint8), [np.zeros(1, np.int64)]
        for own_data, own_offsets in map(Strings.of, filter(len, chain(first, parts))):
            start = offsets[-1][-1]
            offsets.append(own_offsets[1:] + (start - own_offsets[0]))
            data = grown(data, offsets[-1][-1])
            data[start : offsets[-1][-1]] = own_data[own_offsets[0] : own_offsets[-1]]
        return Strings(data[: offsets[-1][-1]], np.concatenate(offsets)).arrow()


def _json_of(rows: pa.Array) -> pa.Array:
    return pc.ascii_trim_whitespace(rows.view(TEXT)) if rows.type == RAW_JSON else json_texts(rows)
