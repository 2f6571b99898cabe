"""A live collection's documents, and the columns that filters and decay read from them."""

import threading
from collections.abc import Iterable
from functools import lru_cache, partial
from itertools import pairwise

import msgspec
import numpy as np
import pyarrow as pa
from cachetools import LRUCache

from nearkin.documents.columns import Column, holding, matching
from nearkin.documents.fields import Document, decode_document, decode_verbatim
from nearkin.documents.named_fields import require_named
from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array
from nearkin.engine.text.strings import Strings
from nearkin.formats.records import RAW_JSON
from nearkin.live.sealed import Sealed
from nearkin.schema.filters import Condition, NamedField

_TAIL_STEP = 256
"""The tail's columns are kept up to a multiple of this, so that a write outdates only a short one."""
_NAMES_SAMPLE = 500


class LiveDocuments:
    """Rows are only ever appended, so what is computed for a range of them stays true."""

    def __init__(self, sealed: Sealed) -> None:
        self._sealed, self._sealed_rows = sealed, sealed.ids.size
        self.tail_ids: list[bytes] = []
        self.tail: list[bytes] = []
        self.fields_in_use: set[str] = set()
        self._reading = threading.Lock()
        self._sealed_column = lru_cache(32)(lambda name: Column(sealed.table().column(name)).prepared())
        self._tail_column = lru_cache(128)(partial(_tail_column, self.tail))
        self._masks: LRUCache[tuple[str, int, int], Array] = LRUCache(48)
        self._holders: LRUCache[NamedField, int] = LRUCache(1024)

    def id(self, row: int) -> msgspec.Raw:
        sealed = self._sealed_rows
        return msgspec.Raw(_bytes_at(self._sealed.ids, row) if row < sealed else self.tail_ids[row - sealed])

    def document(self, row: int) -> Document:
        found: Document = decode_document(self._json(row))
        return found

    def verbatim(self, row: int) -> Document:
        found: Document = decode_verbatim(self._json(row))
        return found

    def require(self, named: NamedField, alive: Array) -> None:
        """Only living rows count, so that the answer does not depend on when the index was last rebuilt.

        One row that holds the field is remembered, and while it lives there is nothing to look for.
        """
        if (holder := self._holders.get(named)) is not None and alive[holder]:
            return
        columns = [self._column(named.name, start, stop) for start, stop in self._ranges()]

        def newest(masks: Iterable[Array]) -> list[int]:
            rows: list[int] = np.flatnonzero(np.concatenate(list(masks)) & alive)[-1:].tolist()
            return rows

        if rows := newest(holding(column, named.holds) for column in columns):
            self._holders[named] = rows[0]
            return
        # The row that comes nearest shows what is wrong. If none has the field, a sample shows what they do have.
        rows = newest(column.filled for column in columns) or newest(column.present for column in columns)
        if not rows:
            living = np.flatnonzero(alive)
            rows = [*living[:: len(living) // _NAMES_SAMPLE + 1].tolist(), *living[-50:].tolist()]
        require_named([named], [_documents(list(map(self._json, rows)))])

    def prepare(self, names: set[str]) -> None:
        """Reading a field of every document takes a while, and needs no lock on the index."""
        for name in names - self.fields_in_use:
            with self._reading:
                self._sealed_column(name)
            self.fields_in_use = {*list(self.fields_in_use)[:15], name}

    def passing(self, condition: Condition) -> Array:
        masks, spelling = [], repr(condition)
        for start, stop in self._ranges():
            mask = self._masks.get((spelling, start, stop))
            if mask is None:
                mask = matching(condition, partial(self._column, start=start, stop=stop), stop - start)
                if len(spelling) < 10_000:
                    self._masks[spelling, start, stop] = mask
            masks.append(mask)
        return np.concatenate(masks)

    def times(self, name: str) -> Array:
        """Seconds since 1970, or NaN."""
        times = np.full(self._sealed_rows + len(self.tail), np.nan)
        for start, stop in self._ranges():
            column = self._column(name, start, stop)
            times[start + column.rows] = np.where(np.isnan(column.times), column.numbers, column.times)[column.codes]
        return times

    def _json(self, row: int) -> bytes:
        sealed = self._sealed_rows
        return _bytes_at(self._sealed.documents, row) if row < sealed else self.tail[row - sealed]

    def _ranges(self) -> list[tuple[int, int]]:
        sealed, tail = self._sealed_rows, len(self.tail)
        return [(0, sealed), *pairwise(sorted({sealed, sealed + tail - tail % _TAIL_STEP, sealed + tail}))]

    def _column(self, name: str, start: int, stop: int) -> Column:
        if stop <= self._sealed_rows:
            return self._sealed_column(name)
        return self._tail_column(name, start - self._sealed_rows, stop - self._sealed_rows)


def _tail_column(tail: list[bytes], name: str, start: int, stop: int) -> Column:
    return Column(_documents(tail[start:stop]).column(name))


def _documents(rows: list[bytes]) -> Documents:
    return Documents(pa.table({"document": pa.array(rows, RAW_JSON)}))


def _bytes_at(strings: Strings, row: int) -> bytes:
    return strings.data[strings.offsets[row] : strings.offsets[row + 1]].tobytes()
