"""The documents that an analysis works on."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from nearkin.documents.columns import column_of, matching
from nearkin.documents.fields import Document, as_text, decode_document, decode_verbatim, field_values
from nearkin.documents.intake import Intake
from nearkin.engine.arrays import Array
from nearkin.formats.json_text import TEXT, as_json_column, joined
from nearkin.formats.records import CHUNK_ROWS
from nearkin.schema.documents import TextField
from nearkin.schema.filters import parse_filter

SCHEMA = pa.schema({"id": TEXT, "document": pa.large_binary(), "sequence": pa.int64()})


@dataclass(frozen=True)
class Documents:
    table: pa.Table
    """In input order, which is that of `sequence`. `id` and `document` are JSON."""

    @classmethod
    def of(cls, intake: Intake) -> "Documents":
        size = len(intake.ids)
        return cls(intake.table(0, size).append_column("sequence", pa.array(np.arange(size))))

    def __len__(self) -> int:
        return len(self.table)

    def ids(self) -> pa.Array:
        return as_json_column(self.table["id"].combine_chunks())

    def id_keys(self) -> list[str]:
        """7 and "7" name the same document."""
        return list(map(str, msgspec.json.decode(b"[" + joined(self.ids().storage, ",") + b"]")))

    def sequences(self) -> Array:
        sequences: Array = self.table["sequence"].to_numpy()
        return sequences

    def decoded(self) -> Iterator[list[Document]]:
        for batch in self.table.to_batches(CHUNK_ROWS):
            yield list(map(decode_document, batch["document"].to_pylist()))

    def verbatim(self) -> Iterator[list[Document]]:
        """As `decoded`, but with each field's value as the JSON text that was sent."""
        for batch in self.table.to_batches(CHUNK_ROWS):
            yield list(map(decode_verbatim, batch["document"].to_pylist()))

    def values(self, name: str) -> list[Any]:
        return [value for documents in self.decoded() for value in field_values(documents, name)]

    def where(self, filter: dict[str, Any]) -> "Documents":
        passes = matching(parse_filter(filter), cache(lambda name: column_of(self.values(name))), len(self))
        return Documents(self.table.filter(passes))

    def texts(self, fields: list[TextField]) -> pa.Array:
        """Each document's text fields, one after the other."""
        chunks = [pa.array(texts_of(documents, fields), TEXT) for documents in self.decoded()]
        return pa.chunked_array(chunks, TEXT).combine_chunks()


def texts_of(documents: list[Document], fields: list[TextField]) -> list[str]:
    texts = [""] * (len(documents) * len(fields))
    named = [(place, field.name) for place, field in enumerate(fields) if field.name]
    for place, name in named:
        values = field_values(documents, name, is_text=place == named[0][0])
        texts[place :: len(fields)] = [value if type(value) is str else as_text(value) for value in values]
    return texts
