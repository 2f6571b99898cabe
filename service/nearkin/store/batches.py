"""Documents as they are stored: immutable batches, each covering a range of sequence numbers."""

import math
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, pairwise
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from nearkin.documents.intake import Intake, KeptIntake
from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array, offsets_of
from nearkin.engine.team import ALONE, Team, row_ranges
from nearkin.formats.categories import are_spelt_out
from nearkin.formats.columns import signature
from nearkin.formats.json_text import TEXT, joined
from nearkin.store.blobs import BlobGoneError, BlobRef, Draft, Read, read_fields, read_tables
from nearkin.store.connection import Store

BATCH_BYTES = 1 << 20
"""Before compression. Reading one document reads its whole batch."""
DEAD_BYTES = 8
"""What it takes, roughly, to list one sequence as dead."""
_BATCHES_AT_ONCE = 8
_SAMPLED_BATCHES = 64


class Batch(BlobRef, frozen=True, kw_only=True):
    """Its table has `id`, `document` and, if a merge left gaps, each row's `offset` from `first`."""

    first: int
    last: int
    bytes: int
    dead: int = 0
    """How many earlier documents it replaces or deletes. A field of the blob's hash lists their sequences."""
    unlisted: int = 0
    """How many sequences in its range are not among its rows, and are not listed as dead by any later batch."""
    columns: int = 0
    """A checksum of its documents' columns and their types, or 0 for JSON."""
    spells_categories: bool = False
    """Its metadata names categories that its rows do not use. A row of another batch may, and be deleted."""

    @property
    def dead_field(self) -> str:
        return f"dead:{self.start}" if self.is_filed else "dead"


def decode_batches(text: str) -> list[Batch]:
    return msgspec.json.decode(text, type=list[Batch])


def batch_of(ref: BlobRef, **facts: Any) -> Batch:
    return Batch(**msgspec.structs.asdict(ref), **facts)


def draft_documents(draft: Draft, documents: Documents) -> list[Batch]:
    """The batches are numbered from 1. A collection's script numbers them anew."""
    edges, table = offsets_of(documents.sizes() + 8), documents.table.select(["id", "document"])
    size = int(edges[-1])
    ranges = (
        row_ranges(edges, math.ceil(size / math.ceil(size / BATCH_BYTES))) if size else []
    )  # with no small last one
    refs = draft.add_tables([table[start:stop] for start, stop in ranges], is_large=len(ranges) > 1)
    kind = table["document"].type
    typed = {"columns": zlib.crc32(signature(kind)), "spells_categories": are_spelt_out(kind)}
    return [
        batch_of(ref, first=start + 1, last=stop, bytes=int(edges[stop] - edges[start]), **typed)
        for ref, (start, stop) in zip(refs, ranges, strict=True)
    ]


def draft_piece(draft: Draft, documents: Documents) -> list[Batch]:
    """Drafts one piece of an upload, on any thread. Its batches are numbered on from the pieces before it."""
    own, before = draft.branch(), int(documents.sequences()[0])
    batches = draft_documents(own, documents)
    own.flush()
    return [msgspec.structs.replace(each, first=before + each.first, last=before + each.last) for each in batches]


def draft_intake(draft: Draft, intake: Intake | KeptIntake) -> list[Batch]:
    """Gives an upload's batches. Those of a large one have been drafted already, by `draft_piece`."""
    if isinstance(intake, KeptIntake):
        return list(chain.from_iterable(intake.kept))
    return draft_documents(draft, intake.documents)


def draft_dead_list(draft: Draft, batch: Batch, dead: Array) -> Batch:
    if len(dead):
        draft.add_fields(batch.blob, {batch.dead_field: b"[%b]" % joined(pa.array(dead).cast(TEXT), ",")})
    return msgspec.structs.replace(batch, dead=len(dead))


def draft_deaths(draft: Draft, dead: Array) -> list[Batch]:
    """Gives batches that have no rows, and list these sequences as dead."""
    step, batches = BATCH_BYTES // DEAD_BYTES, []
    for start in range(0, len(dead), step):
        empty = batch_of(draft.add_chunks([], 0), first=1, last=1, bytes=0)
        batches.append(draft_dead_list(draft, empty, dead[start : start + step]))
    return batches


def dead_lists(store: Store, batches: Sequence[Batch]) -> Array:
    """The sequences that these batches replace or delete, sorted."""
    lists = read_fields(store, [(batch, batch.dead_field) for batch in batches if batch.dead])
    groups = row_ranges(offsets_of(np.array(list(map(len, lists)), np.int64)), BATCH_BYTES)  # parsing holds the GIL
    texts = (b",".join(text[1:-1] for text in lists[start:stop]) for start, stop in groups)
    return np.sort(np.concatenate([np.fromstring(text, np.int64, sep=",") for text in texts]))


@dataclass(frozen=True)
class Snapshot:
    """A list of batches, which is all that it takes to read documents as they stood at one moment."""

    store: Store
    batches: list[Batch]
    relist: Callable[[], list[Batch]] | None = None
    """Gives a job's batches as they are now. Erasure swaps them one for one, with the same living documents."""

    @cached_property
    def dead(self) -> Array:
        return self._reading(lambda batches: dead_lists(self.store, batches), self.batches)

    def dead_in(self, batch: Batch) -> Array:
        return self.dead_between(batch.first, batch.last)

    def dead_between(self, first: int, last: int) -> Array:
        start, stop = np.searchsorted(self.dead, [first, last + 1])
        return self.dead[start:stop]

    def living_rows(self, batch: Batch) -> int:
        """Counts from its range, since later batches go on listing the dead that a merge has dropped."""
        return min(batch.rows, batch.last - batch.first + 1 - batch.unlisted - len(self.dead_in(batch)))

    def count(self) -> int:
        return sum(map(self.living_rows, self.batches))

    def column_changes(self) -> list[int]:
        """Gives the sequences from which on documents have other columns than those before them."""
        filled = [batch for batch in self.batches if batch.rows]
        return [later.first for earlier, later in pairwise(filled) if later.columns != earlier.columns]

    def pieces(self, batches: Sequence[Batch] | None = None) -> Iterator[pa.Table]:
        """The living documents, batch by batch. The first comes by itself, since many readers want no more."""
        filled = [batch for batch in (self.batches if batches is None else batches) if batch.rows]
        yield from self._reading(self._living, filled[:1])
        for start in range(1, len(filled), _BATCHES_AT_ONCE):
            yield from self._reading(self._living, filled[start : start + _BATCHES_AT_ONCE])

    def sampled_pieces(self) -> Iterator[pa.Table]:
        """Gives all of a small snapshot. Of a large one, it gives batches from all over, and some of each table."""
        filled = [batch for batch in self.batches if self.living_rows(batch)]
        edges = offsets_of(np.array([batch.bytes for batch in filled], np.int64))
        if edges[-1] > _SAMPLED_BATCHES * BATCH_BYTES:
            spread = np.searchsorted(edges, np.linspace(0, edges[-1] - 1, _SAMPLED_BATCHES), "right") - 1
            of_tables = np.unique([batch.columns for batch in filled], return_index=True)[1]
            filled = [filled[place] for place in np.union1d(spread, of_tables[:_SAMPLED_BATCHES])]
        return self.pieces(filled)

    def documents(self, team: Team = ALONE, batches: Sequence[Batch] | None = None) -> Documents:
        filled = [batch for batch in (self.batches if batches is None else batches) if batch.rows]
        groups = [filled[start : start + _BATCHES_AT_ONCE] for start in range(0, len(filled), _BATCHES_AT_ONCE)]
        return Documents.concat(chain.from_iterable(team.map(lambda some: self._reading(self._living, some), groups)))

    def fetch(self, sequences: Array) -> Documents:
        """In the order asked for. Only the batches that hold them are read."""
        is_in_order = bool((sequences[1:] > sequences[:-1]).all())
        wanted, found = sequences if is_in_order else np.unique(sequences), []
        counts = np.diff(np.searchsorted(wanted, [batch.last for batch in self.batches], "right"), prepend=0)
        for piece in self.pieces([self.batches[place] for place in np.flatnonzero(counts)]):
            if len(own := piece["sequence"].to_numpy()):
                rows = np.searchsorted(own, wanted[slice(*np.searchsorted(wanted, [own[0], own[-1] + 1]))])
                found.append(piece if len(rows) == len(own) else piece.take(rows))
        # With no rows, a table should still have its columns.
        documents = Documents.concat(found or (piece[:0] for piece in islice(self.pieces(), 1)))
        return documents if is_in_order else Documents(documents.table.take(np.searchsorted(wanted, sequences)))

    def _living(self, batches: Sequence[Batch]) -> list[pa.Table]:
        pieces = []
        for batch, table in zip(batches, read_tables(self.store, batches), strict=True):
            offsets = table["offset"].to_numpy() if "offset" in table.schema.names else np.arange(batch.rows)
            table = table.select(["id", "document"]).append_column("sequence", [offsets + batch.first])
            dead = self.dead_in(batch)
            pieces.append(table.filter(~np.isin(offsets + batch.first, dead)) if len(dead) else table)
        return pieces

    def _reading(self, read: Callable[[Sequence[Batch]], Read], batches: Sequence[Batch]) -> Read:
        try:
            return read(batches)
        except BlobGoneError:
            if self.relist is None:
                raise
            current = {batch.last: batch for batch in self.relist()}
            return read([current[batch.last] for batch in batches])
