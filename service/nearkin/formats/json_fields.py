"""Reads the fields of JSON documents as columns. Values stay the JSON text that was sent, so nothing is rounded."""

from collections.abc import Collection, Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa

from nearkin.engine.arrays import Array, offsets_of
from nearkin.engine.json.members import ARRAY, NULL, find_members
from nearkin.engine.json.quoting import read_only, unquoted

TEXT = pa.large_string()


class JsonFields:
    """The members of some JSON texts. In the columns that it gives, a null means that the member is absent."""

    def __init__(self, texts: pa.Array) -> None:
        self.texts = texts.storage if isinstance(texts, pa.ExtensionArray) else texts.view(TEXT)
        self.texts = self.texts.fill_null("null") if self.texts.null_count else self.texts
        self.members = find_members(self.texts)

    def __len__(self) -> int:
        return len(self.texts)

    @cached_property
    def names(self) -> list[str]:
        """Lists the keys of the objects, in the order of their first appearance."""
        return list(self._numbers)

    def column(self, name: str) -> pa.Array:
        """Of two members with one key, the last counts, as in every JSON parser."""
        return self._column(np.flatnonzero(self._keys == self._numbers.get(name, -2)))

    def first_of(self, names: Collection[str]) -> pa.Array:
        """Gives each object's first member that has one of these keys."""
        return self._column(np.flatnonzero(np.isin(self._keys, [self._numbers[name] for name in names]))[::-1])

    def columns(self) -> Iterator[tuple[str, pa.Array]]:
        """Gives every column, in the order of `names`. With many, this is quicker than asking for each."""
        order, starts = np.argsort(self._keys, kind="stable"), offsets_of(np.bincount(self._keys + 1))
        for name, number in self._numbers.items():
            yield name, self._column(order[starts[number + 1] : starts[number + 2]])

    def first_rows(self) -> Array:
        """Finds, for each of the `names`, the first text in which it is not blank, or else the first that has it."""
        starts, ends = self.members.edges[::2], self.members.edges[1::2]
        is_filled = (ends - starts > len('""')) & (read_only(self.texts).data[starts] != NULL)
        firsts = np.zeros(len(self.names) + 1, np.int64)
        for members in (np.arange(len(starts))[::-1], np.flatnonzero(is_filled)[::-1]):
            firsts[self._keys[members]] = members
        return self._rows_of(firsts[:-1])

    def items(self) -> tuple[Array, pa.Array]:
        """Gives the items of the texts that are arrays, each with the row that it is in."""
        rows = np.repeat(np.arange(len(self.texts)), np.diff(self.members.offsets))
        chosen = np.flatnonzero(self.members.kinds[rows] == ARRAY)
        return rows[chosen], self._spans(self.members.edges, pa.array(2 * chosen))

    @cached_property
    def _distinct_keys(self) -> pa.DictionaryArray:
        edges = self.members.key_edges
        names = unquoted(self._spans(edges, pa.array(np.arange(0, len(edges), 2))))
        is_item = edges[::2] == edges[1::2]
        return (
            names.take(pa.array(np.arange(len(names)), mask=is_item)) if is_item.any() else names
        ).dictionary_encode()

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self._distinct_keys.dictionary.to_pylist())}

    @cached_property
    def _keys(self) -> Array:
        """Each member's place in `names`, or -1 for an array's item."""
        numbers: Array = self._distinct_keys.indices.fill_null(-1).to_numpy()
        return numbers[self.members.keys]

    def _rows_of(self, members: Array) -> Array:
        return np.searchsorted(self.members.offsets, members, "right") - 1

    def _column(self, members: Array) -> pa.Array:
        """Where a row has several of the members, the last in their order counts."""
        chosen = np.full(len(self.texts), -1)
        chosen[self._rows_of(members)] = 2 * members
        return self._spans(
            self.members.edges, pa.array(chosen, mask=None if chosen.min(initial=0) >= 0 else chosen < 0)
        )

    def _spans(self, edges: Array, places: pa.Array) -> pa.Array:
        """The edges cut the data into spans and the gaps between them, of which Arrow copies the chosen."""
        if not len(edges):
            return pa.nulls(len(places), TEXT)
        pieces = pa.LargeStringArray.from_buffers(len(edges) - 1, pa.py_buffer(edges), self.texts.buffers()[2])
        return pieces.take(places)


def array_items(array: bytes | memoryview) -> pa.Array:
    """Cuts one valid JSON array into its items."""
    return JsonFields(one_text(array)).items()[1]


def one_text(content: bytes | memoryview) -> pa.Array:
    """Wraps the bytes, with no copy and no check."""
    return pa.LargeStringArray.from_buffers(1, pa.py_buffer(np.array([0, len(content)])), pa.py_buffer(content))
