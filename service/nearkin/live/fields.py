"""A live collection's documents, and the columns that filters and decay read from them."""

import threading
from collections.abc import Callable, Iterable
from copy import copy
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, Self, TypeVar

import msgspec
import numpy as np
import pyarrow as pa
from cachetools import LRUCache

from nearkin.documents.columns import Column, group_keys, holding, matching
from nearkin.documents.field_columns import distinct_values
from nearkin.documents.fields import Document, decode_document, decode_verbatim
from nearkin.documents.named_fields import require_named
from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array
from nearkin.engine.text.strings import Strings
from nearkin.formats.records import RAW_JSON
from nearkin.live.sealed import Sealed
from nearkin.live.tail import Tail
from nearkin.schema.filters import Condition, NamedField

Key = TypeVar("Key")
Value = TypeVar("Value")

_TAIL_STEP = 256
"""The tail's columns are kept up to a multiple of this, so that a write outdates only a short one."""
_NAMES_SAMPLE = 500


class _Groups(NamedTuple):
    numbers: dict[str | None, int]
    of_rows: Array


class LiveDocuments:
    """Rows are only ever appended, so what is computed for a range of them stays true for the successors."""

    def __init__(self, sealed: Sealed) -> None:
        self._sealed, self._sealed_rows, self.tail = sealed, sealed.ids.size, Tail.empty()
        self._reading, self._caching = threading.Lock(), threading.Lock()
        self._sealed_columns: LRUCache[str, Column] = LRUCache(32)
        self._tail_columns: LRUCache[tuple[str, int, int], Column] = LRUCache(128)
        self._masks: LRUCache[tuple[str, int, int], Array] = LRUCache(48)
        self._groupings: LRUCache[tuple[str, int, int], _Groups] = LRUCache(24)
        self._holders: LRUCache[NamedField, int] = LRUCache(1024)

    @property
    def fields_in_use(self) -> set[str]:
        with self._caching:
            return set(self._sealed_columns)

    def extended(self, written: Documents, records: pa.Array | None = None) -> Self:
        successor = copy(self)
        successor.tail = self.tail.extended(written, records) if len(written) else self.tail
        return successor

    def id(self, row: int) -> msgspec.Raw:
        sealed = self._sealed_rows
        return msgspec.Raw(bytes_at(self._sealed.ids, row) if row < sealed else bytes_at(self.tail.ids, row - sealed))

    def document(self, row: int) -> Document:
        found: Document = decode_document(self._json(row))
        return found

    def verbatim(self, row: int) -> Document:
        found: Document = decode_verbatim(self._json(row))
        return found

    def names(self, rows: Array) -> list[str]:
        """Lists the fields that some of these rows have."""
        return _documents(self._taken(self._sealed.documents, self.tail.documents, rows).view(RAW_JSON)).names()

    def records(self, rows: Array) -> pa.Array:
        """Gives the texts that a matcher's index has for these rows."""
        return self._taken(self._sealed.records, self.tail.records, rows)

    def require(self, named: NamedField, alive: Array) -> None:
        """Only living rows count, so that the answer does not depend on when the index was last rebuilt.

        One row that holds the field is remembered, and while it lives there is nothing to look for.
        """
        with self._caching:
            holder = self._holders.get(named, len(alive))
        if holder < len(alive) and alive[holder]:
            return
        columns = [self._column(named.name, start, stop) for start, stop in self._ranges()]

        def newest(masks: Iterable[Array]) -> list[int]:
            rows: list[int] = np.flatnonzero(np.concatenate(list(masks)) & alive)[-1:].tolist()
            return rows

        if rows := newest(holding(column, named.holds) for column in columns):
            with self._caching:
                self._holders[named] = rows[0]
            return
        # The row that comes nearest shows what is wrong. If none has the field, a sample shows what they do have.
        rows = newest(column.filled for column in columns) or newest(column.present for column in columns)
        if not rows:
            living = np.flatnonzero(alive)
            rows = [*living[:: len(living) // _NAMES_SAMPLE + 1].tolist(), *living[-50:].tolist()]
        require_named([named], [_documents(pa.array(map(self._json, rows), RAW_JSON))])

    def prepare(self, names: set[str]) -> None:
        """Reading a field of every document takes a while, so one thread does it for all."""
        for name in names - self.fields_in_use:
            with self._reading:
                self._column(name, 0, self._sealed_rows)

    def passing(self, condition: Condition) -> Array:
        masks, spelling = [], repr(condition)
        for start, stop in self._ranges():
            test = partial(matching, condition, partial(self._column, start=start, stop=stop), stop - start)
            masks.append(self._cached(self._masks, (spelling, start, stop), test) if len(spelling) < 10_000 else test())
        return np.concatenate(masks)

    def in_group(self, name: str, value: Any) -> Array:
        """Says for each row whether its field equals this value, as `within` sees it."""
        (key,), masks = group_keys([[value]]), []
        for start, stop in self._ranges():
            groups = self._cached(self._groupings, (name, start, stop), partial(self._groups, name, start, stop))
            masks.append(groups.of_rows == groups.numbers.get(key, -1))
        return np.concatenate(masks)

    def times(self, name: str) -> Array:
        """Seconds since 1970, or NaN."""
        times = np.full(self._sealed_rows + self.tail.size, np.nan)
        for start, stop in self._ranges():
            column = self._column(name, start, stop)
            times[start + column.rows] = np.where(np.isnan(column.times), column.numbers, column.times)[column.codes]
        return times

    def _json(self, row: int) -> bytes:
        sealed = self._sealed_rows
        return bytes_at(self._sealed.documents, row) if row < sealed else bytes_at(self.tail.documents, row - sealed)

    def _taken(self, sealed: Strings, tail: Strings, rows: Array) -> pa.Array:
        is_sealed = rows < self._sealed_rows
        parts = (sealed, rows[is_sealed]), (tail, rows[~is_sealed] - self._sealed_rows)
        # A tail's strings have room to spare after the last row.
        some = [Strings(data, offsets[: own.max() + 2]).arrow().take(own) for (data, offsets), own in parts if len(own)]
        return pa.concat_arrays(some).take(np.argsort(np.argsort(~is_sealed, kind="stable")))

    def _ranges(self) -> list[tuple[int, int]]:
        sealed, tail = self._sealed_rows, self.tail.size
        return [(0, sealed), *pairwise(sorted({sealed, sealed + tail - tail % _TAIL_STEP, sealed + tail}))]

    def _column(self, name: str, start: int, stop: int) -> Column:
        if stop <= self._sealed_rows:
            return self._cached(self._sealed_columns, name, lambda: Column(self._read(name, start, stop)).prepared())
        return self._cached(self._tail_columns, (name, start, stop), lambda: Column(self._read(name, start, stop)))

    def _groups(self, name: str, start: int, stop: int) -> _Groups:
        values, places = distinct_values(self._read(name, start, stop))
        numbers: dict[str | None, int] = {}
        codes = np.array([numbers.setdefault(key, len(numbers)) for key in group_keys([values])], np.int32)
        return _Groups(numbers, codes[places])

    def _read(self, name: str, start: int, stop: int) -> pa.Array:
        if stop <= self._sealed_rows:
            return self._sealed.table().column(name)
        data, offsets = self.tail.documents
        rows = Strings(data, offsets[start - self._sealed_rows : stop - self._sealed_rows + 1])
        return _documents(rows.arrow().view(RAW_JSON)).column(name)

    def _cached(self, cache: LRUCache[Key, Value], key: Key, compute: Callable[[], Value]) -> Value:
        """The lock guards only the cache's own order. Two threads may compute the same value."""
        with self._caching:
            value = cache.get(key)
        if value is None:
            value = compute()
            with self._caching:
                cache[key] = value
        return value


def _documents(rows: pa.Array) -> Documents:
    return Documents(pa.table({"document": rows}))


def bytes_at(strings: Strings, row: int) -> bytes:
    return strings.data[strings.offsets[row] : strings.offsets[row + 1]].tobytes()
