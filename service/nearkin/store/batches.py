"""Documents as they are stored: immutable batches, each covering a range of sequence numbers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import msgspec
import numpy as np
import pyarrow as pa

from nearkin.documents.intake import Intake
from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array, offsets_of
from nearkin.engine.team import ALONE, Team, row_ranges
from nearkin.settings import usable_cores
from nearkin.store.blobs import BlobGoneError, BlobRef, Stage, encode, read_tables
from nearkin.store.connection import Store, key

BATCH_BYTES = 1 << 20
"""Before compression. Reading one document unpacks its whole batch."""
_BATCHES_AT_ONCE = 8


@dataclass(frozen=True, kw_only=True)
class Batch(BlobRef):
    """Its table has `id`, `document` and, if a merge left gaps, each row's `offset` from `first`."""

    first: int
    last: int
    bytes: int
    dead: int = 0
    """How many earlier documents it replaces or deletes. The blob's field of that name lists their sequences."""
    unlisted: int = 0
    """How many sequences in its range are not among its rows, and are not listed as dead by any later batch."""


def decode_batches(text: str) -> list[Batch]:
    return msgspec.json.decode(text, type=list[Batch])


def stage_documents(store: Store, stage: Stage, intake: Intake, *, with_ids: bool) -> list[Batch]:
    """The batches are numbered from 1. A collection's script numbers them anew, and needs them `with_ids`."""
    edges = offsets_of(intake.documents.sizes() + 8)
    ranges = row_ranges(edges, BATCH_BYTES) if intake else []
    table, keys = intake.documents.table.select(["id", "document"]), intake.documents.id_keys()
    contents = Team(usable_cores()).map(lambda rows: encode(table[rows[0] : rows[1]].combine_chunks()), ranges)
    store.require_room(sum(content.size for content in contents) + with_ids * 100 * len(intake))

    batches = []
    for (start, stop), content in zip(ranges, contents, strict=True):
        extras = {"ids": msgspec.msgpack.encode(keys[start:stop].to_pylist())} if with_ids else {}
        ref = stage.add(content, stop - start, extras)
        batches.append(Batch(**vars(ref), first=start + 1, last=stop, bytes=int(edges[stop] - edges[start])))
    stage.flush()
    return batches


def dead_lists(store: Store, batches: Sequence[Batch]) -> Array:
    """The sequences that these batches replace or delete, sorted."""
    pipeline = store.redis.pipeline(transaction=False)
    for batch in batches:
        if batch.dead:
            pipeline.hget(key("blob", batch.blob), "dead")
    lists = pipeline.execute()
    if None in lists:
        raise BlobGoneError
    return np.sort(np.array([sequence for text in lists for sequence in msgspec.json.decode(text)], np.int64))


@dataclass(frozen=True)
class Snapshot:
    """A list of batches, which is all that it takes to read documents as they stood at one moment."""

    store: Store
    batches: list[Batch]

    @cached_property
    def dead(self) -> Array:
        return dead_lists(self.store, self.batches)

    def dead_in(self, batch: Batch) -> Array:
        start, stop = np.searchsorted(self.dead, [batch.first, batch.last + 1])
        return self.dead[start:stop]

    def pieces(self, batches: Sequence[Batch] | None = None) -> Iterator[pa.Table]:
        """The living documents, batch by batch."""
        filled = [batch for batch in (self.batches if batches is None else batches) if batch.rows]
        for start in range(0, len(filled), _BATCHES_AT_ONCE):
            some = filled[start : start + _BATCHES_AT_ONCE]
            for batch, table in zip(some, read_tables(self.store, some), strict=True):
                offsets = table["offset"].to_numpy() if "offset" in table.schema.names else np.arange(batch.rows)
                table = table.select(["id", "document"]).append_column("sequence", [offsets + batch.first])
                dead = self.dead_in(batch)
                yield table.filter(~np.isin(offsets + batch.first, dead)) if len(dead) else table

    def documents(self, team: Team = ALONE, batches: Sequence[Batch] | None = None) -> Documents:
        wanted = self.batches if batches is None else batches
        groups = [wanted[start : start + _BATCHES_AT_ONCE] for start in range(0, len(wanted), _BATCHES_AT_ONCE)]
        pieces = team.map(lambda group: list(self.pieces(group)), groups)
        return Documents.concat(chain.from_iterable(pieces))

    def fetch(self, sequences: Array) -> Documents:
        """In the order asked for. Only the batches that hold them are read."""
        places = np.unique(np.searchsorted([batch.last for batch in self.batches], sequences))
        wanted, found = np.unique(sequences), []
        for piece in self.pieces([self.batches[place] for place in places]):
            found.append(piece.filter(np.isin(piece["sequence"].to_numpy(), wanted)))
        table = Documents.concat(found).table
        return Documents(table.take(np.searchsorted(table["sequence"].to_numpy(), sequences)))
