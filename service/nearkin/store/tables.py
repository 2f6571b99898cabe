"""A job's result tables, stored in parts so that a page reads only its own."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from nearkin.engine.team import Team
from nearkin.formats.json_text import as_batch
from nearkin.store.blobs import Part, Stage, encode, read_parts
from nearkin.store.connection import Store

PART_BYTES = 2 << 20


def stage_table(stage: Stage, table: pa.Table, team: Team) -> list[Part]:
    """An empty table has one part too, for its columns."""
    size = max(1, len(table) * PART_BYTES // max(table.nbytes, 1))
    pieces = [table.slice(start, size) for start in range(0, max(len(table), 1), size)]
    return [stage.add(content, len(piece)) for piece, content in zip(pieces, team.map(encode, pieces), strict=True)]


def read_table(
    store: Store, parts: Sequence[Part], start: int = 0, stop: int | None = None
) -> Iterator[pa.RecordBatch]:
    """Gives at least one batch, which may have no rows."""
    first = 0
    for part in parts:
        if first + part.rows > start or part is parts[-1]:
            table = read_parts(store, [part])[0][max(start - first, 0) : None if stop is None else stop - first]
            yield as_batch(table)
        first += part.rows
        if stop is not None and first >= stop:
            return
