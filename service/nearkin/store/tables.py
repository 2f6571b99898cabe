"""A job's result tables, stored in parts so that a page reads only its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import pyarrow as pa

from nearkin.documents.results import slices_of
from nearkin.engine.team import Team
from nearkin.formats.json_text import as_batch
from nearkin.store.blobs import Part, Stage, encode, read_parts
from nearkin.store.connection import Store


def stage_table(stage: Stage, table: pa.Table, team: Team) -> list[Part]:
    slices = slices_of(table)
    return [stage.add(content, len(rows)) for rows, content in zip(slices, team.map(encode, slices), strict=True)]


@dataclass(frozen=True)
class StoredTable:
    store: Store
    parts: Sequence[Part]

    def __len__(self) -> int:
        return sum(part.rows for part in self.parts)

    def batches(self, start: int = 0, stop: int | None = None) -> Iterator[pa.RecordBatch]:
        first = 0
        for part in self.parts:
            if first + part.rows > start or part is self.parts[-1]:
                (table,) = read_parts(self.store, [part])
                yield as_batch(table[max(start - first, 0) : None if stop is None else stop - first])
            first += part.rows
            if stop is not None and first >= stop:
                return
