"""Finds the documents of one upload that have the same id."""

import hashlib
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nearkin.documents.fingerprints import first_equals
from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array
from nearkin.formats.json_text import decoded
from nearkin.formats.pieces import RecordPieces
from nearkin.formats.records import Records
from nearkin.schema.errors import Code, Problem, shown

_DIGEST = np.dtype("V16")


class Repeats(NamedTuple):
    rows: Array
    """Those that have the id of an earlier row."""
    firsts: Array
    """For each of them, the first row with its id."""

    @classmethod
    def among(cls, fingerprints: Array) -> "Repeats":
        firsts = first_equals(fingerprints)
        rows = np.flatnonzero(firsts != np.arange(len(firsts)))
        return cls(rows, firsts[rows])

    def without_copies(self, pieces: RecordPieces) -> "Repeats":
        """A job takes a row that was pasted twice, id and all, since finding it may be the very task."""
        wanted = np.union1d(self.rows, self.firsts)

        def digests_in(records: Records, start: int) -> Array:
            own = wanted[slice(*np.searchsorted(wanted, [start, start + len(records)]))] - start
            texts = Documents.numbered(records).take(own).json().view(pa.large_binary()) if len(own) else ()
            digests = (hashlib.blake2b(text.as_buffer(), digest_size=_DIGEST.itemsize).digest() for text in texts)
            return np.frombuffer(b"".join(digests), _DIGEST)

        digests = np.concatenate(pieces.map(digests_in))
        differs = digests[np.searchsorted(wanted, self.rows)] != digests[np.searchsorted(wanted, self.firsts)]
        return Repeats(self.rows[differs], self.firsts[differs])

    def refuse_any(self, ids: pa.ChunkedArray, unnamed: Array, place: Callable[[int], str]) -> None:
        if len(self.rows):
            row, first = int(self.rows[0]), int(self.firsts[0])
            (id,) = decoded(ids[row : row + 1].combine_chunks())
            hint = " A document with no id is known by its position." if unnamed[[row, first]].any() else ""
            advice = "Give each its own, choose another `id_field`, or number the rows with `id_field: false`."
            detail = f"{place(first)} and {place(row)} both have the id {shown(id)}.{hint} {advice}"
            raise Problem(Code.DUPLICATE_ID, detail)
