"""All of an index's rows: its segment's, and then those written since, which are its tail."""

from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array, Matrix, grown
from nearkin.engine.compiler import inlined, kernel
from nearkin.engine.lookup.segment import Postings
from nearkin.engine.score import row_of
from nearkin.engine.selection import DROPPED

END = 0
_LINK = np.dtype([("earlier", np.int64), ("row", np.uint32), ("impacts", np.uint8, 2)], align=True)


class Rows(NamedTuple):
    """The tail's arrays have room to spare. Its postings are linked lists, since those can be appended to.

    `extended` writes only to that room, so these rows stay as they are. They can be extended once.
    """

    counts: Matrix
    postings: Postings
    tail: Matrix
    latest: Array  # int64 (terms): the term's last link, or END
    links: Array  # _LINK (the tail's entries + 1)
    size: int

    @classmethod
    def of(cls, counts: Matrix, postings: Postings) -> "Rows":
        tail = Matrix(np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0, np.float32))
        return cls(
            counts, postings, tail, np.zeros(len(postings.column_of) + 1, np.int64), np.zeros(1, _LINK), counts.rows
        )

    def extended(self, added: Matrix, impacts: Array, width: int) -> "Rows":
        rows = self.size - self.counts.rows
        entries = int(self.tail.offsets[rows]) + len(added.terms)
        offsets, terms, values = self.tail
        tail = Matrix(grown(offsets, rows + added.rows + 1), grown(terms, entries), grown(values, entries))
        roomy = self._replace(tail=tail, latest=copied(self.latest, width + 1), links=grown(self.links, entries + 1))
        _append(roomy, added, impacts)
        return roomy._replace(size=self.size + added.rows)

    def counts_of(self, row: int) -> Matrix:
        return self.counts.row(row) if row < self.counts.rows else self.tail.row(row - self.counts.rows)


def copied(array: Array, size: int) -> Array:
    """Gives a copy that is filled up with zeros to `size` items."""
    copy = np.empty(size, array.dtype)
    copy[: len(array)], copy[len(array) :] = array, 0
    return copy


@inlined
def is_common(rows: Rows, term: int) -> bool:
    """Whether the segment has a dense column for the term, in place of postings."""
    return term < len(rows.postings.column_of) and rows.postings.column_of[term] != DROPPED


@inlined
def counts_of(rows: Rows, row: int) -> tuple[Array, Array]:
    sealed = len(rows.counts.offsets) - 1
    return row_of(rows.counts, row) if row < sealed else row_of(rows.tail, row - sealed)


@kernel
def tally(rows: Rows, chosen: Array, sign: int, frequencies: Array, totals: Array) -> float:
    """Adds these rows to their terms' statistics, or takes them out. Gives the change in the total length."""
    length = 0.0
    for row in chosen:
        terms, counts = counts_of(rows, row)
        for entry, term in enumerate(terms):
            frequencies[term] += sign
            totals[term] += sign * np.float64(counts[entry])
            length += counts[entry]
    return sign * length


@kernel
def _append(rows: Rows, added: Matrix, impacts: Array) -> None:
    tail, first = rows.tail, rows.size - (len(rows.counts.offsets) - 1)
    start = tail.offsets[first]
    for row in range(len(added.offsets) - 1):
        for entry in range(added.offsets[row], added.offsets[row + 1]):
            term, link = added.terms[entry], rows.links[start + entry + 1]
            tail.terms[start + entry], tail.values[start + entry] = term, added.values[entry]
            link.earlier, link.row = rows.latest[term], rows.size + row
            link.impacts[0], link.impacts[1] = impacts[0, entry], impacts[1, entry]
            rows.latest[term] = start + entry + 1
        tail.offsets[first + row + 1] = start + added.offsets[row + 1]
