"""Reads the fields of JSON documents as columns. Values stay the JSON text that was sent, so nothing is rounded."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nearkin.engine.arrays import Array, offsets_of
from nearkin.engine.json.members import ARRAY, NULL, find_members
from nearkin.engine.json.quoting import unquoted

TEXT = pa.large_string()


class _Keys(NamedTuple):
    numbers: dict[str, int]
    of_members: Array  # each member's number, or -1 for an array's item


class JsonFields:
    """The members of some JSON texts. In the columns that it gives, a null means that the member is absent."""

    def __init__(self, texts: pa.Array) -> None:
        self.texts = texts.storage if isinstance(texts, pa.ExtensionArray) else texts.view(TEXT)
        self.texts = self.texts.fill_null("null") if self.texts.null_count else self.texts
        self.members = find_members(self.texts)
        self._known_keys = None if len(self.members.keys) else _Keys({}, self.members.keys)

    def __len__(self) -> int:
        return len(self.texts)

    @property
    def names(self) -> list[str]:
        """Lists the keys of the objects, in the order of their first appearance."""
        return list(self._keys.numbers)

    def column(self, name: str) -> pa.Array:
        """Of two members with one key, the last counts, as in every JSON parser."""
        return self._column(self._members_named(name))

    def kinds(self, name: str) -> Array:
        """Gives the first byte of each value in a column, or 0 where there is none, without copying the values."""
        members, kinds = self._members_named(name), np.zeros(len(self), np.uint8)
        kinds[self._rows_of(members)] = self._first_bytes(members)
        return kinds

    def first_of(self, names: Collection[str]) -> pa.Array:
        """Gives each object's first member that has one of these keys."""
        numbers, of_members = self._keys
        return self._column(np.flatnonzero(np.isin(of_members, [numbers[name] for name in names]))[::-1])

    def columns(self) -> Iterator[tuple[str, pa.Array]]:
        """Gives every column, in the order of `names`. With many, this is quicker than asking for each."""
        numbers, of_members = self._keys
        order, starts = np.argsort(of_members, kind="stable"), offsets_of(np.bincount(of_members + 1))
        for name, number in numbers.items():
            yield name, self._column(order[starts[number + 1] : starts[number + 2]])

    def first_rows(self, count: int) -> tuple[Array, Array]:
        """Finds, for each of the `names`, the first text that has it, and the first `count` in which it is not blank.

        The shapes are (names) and (names, count). Where there are fewer, -1 stands for the rest.
        """
        (numbers, of_members), every = self._keys, np.arange(len(self.members.keys))
        filled = every[(np.diff(self.members.edges)[::2] > len('""')) & (self._first_bytes(every) != NULL)][::-1]
        found = np.full((count + 1, len(numbers) + 1), -1)
        found[0, of_members[::-1]] = every[::-1]
        for members in found[1:]:
            members[of_members[filled]] = filled
            filled = filled[filled != members[of_members[filled]]]
        rows = self._rows_of(found[:, :-1])
        return rows[0], rows[1:].T

    def every_member(self) -> tuple[Array, Array, pa.Array]:
        """Gives each member's row, the place of its key among the `names`, and its value. The texts are objects."""
        members = np.arange(len(self.members.keys))
        return self._rows_of(members), self._keys.of_members, self._spans(self.members.edges, pa.array(2 * members))

    def items(self) -> tuple[Array, pa.Array]:
        """Gives the items of the texts that are arrays, each with the row that it is in."""
        rows = np.repeat(np.arange(len(self.texts)), np.diff(self.members.offsets))
        chosen = np.flatnonzero(self.members.kinds[rows] == ARRAY)
        return rows[chosen], self._spans(self.members.edges, pa.array(2 * chosen))

    @property
    def _keys(self) -> _Keys:
        # Before Python 3.12, `cached_property` would make all threads wait for one another.
        if self._known_keys is None:
            edges = self.members.key_edges
            (named,) = (edges[::2] != edges[1::2]).nonzero()
            names = unquoted(self._spans(edges, pa.array(2 * named))).dictionary_encode()
            numbers = np.full(len(edges) // 2, -1, np.int32)
            numbers[named] = names.indices.to_numpy()
            distinct = {name: number for number, name in enumerate(names.dictionary.to_pylist())}
            self._known_keys = _Keys(distinct, numbers[self.members.keys])
        return self._known_keys

    def _members_named(self, name: str) -> Array:
        numbers, of_members = self._keys
        members: Array = (of_members == numbers.get(name, len(numbers))).nonzero()[0]
        return members

    def _first_bytes(self, members: Array) -> Array:
        firsts: Array = np.frombuffer(self.texts.buffers()[2], np.uint8).take(self.members.edges[2 * members])
        return firsts

    def _rows_of(self, members: Array) -> Array:
        return self.members.offsets.searchsorted(members, "right") - 1

    def _column(self, members: Array) -> pa.Array:
        """Where a row has several of the members, the last in their order counts."""
        chosen = np.full(len(self.texts), -1)
        chosen[self._rows_of(members)] = 2 * members
        return self._spans(
            self.members.edges, pa.array(chosen, mask=None if chosen.min(initial=0) >= 0 else chosen < 0)
        )

    def _spans(self, edges: Array, places: pa.Array) -> pa.Array:
        return spans(self.texts.buffers()[2], edges, places)


def spans(data: pa.Buffer, edges: Array, places: pa.Array) -> pa.Array:
    """The edges cut the data into spans and the gaps between them, of which Arrow copies those at these places."""
    if not len(edges):
        return pa.nulls(len(places), TEXT)
    return pa.LargeStringArray.from_buffers(len(edges) - 1, pa.py_buffer(edges), data).take(places)


def array_items(array: bytes | memoryview) -> pa.Array:
    """Cuts one valid JSON array into its items."""
    text = one_text(array)
    edges = find_members(text).edges
    return spans(text.buffers()[2], edges, pa.array(np.arange(0, len(edges), 2)))


def one_text(content: bytes | memoryview) -> pa.Array:
    """Wraps the bytes, with no copy and no check."""
    return pa.LargeStringArray.from_buffers(1, pa.py_buffer(np.array([0, len(content)])), pa.py_buffer(content))
