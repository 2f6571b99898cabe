"""One collection's index in this process, and how it catches up with the writes in Redis."""

import threading
from bisect import bisect_left

import numpy as np

from nearkin.documents.against import naming_other_side
from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array
from nearkin.engine.lookup.index import Index
from nearkin.engine.text.strings import Tokens
from nearkin.engine.text.vocabulary import UNKNOWN, Vocabulary
from nearkin.live.fields import LiveDocuments
from nearkin.live.sealed import Sealed, corpus_of
from nearkin.schema.documents import TextField
from nearkin.schema.errors import shown
from nearkin.schema.filters import NamedField
from nearkin.store.collections import State


class LiveCollection:
    """Hold `lock` to use it."""

    def __init__(self, state: State, sealed: Sealed, stamp: str) -> None:
        self.lock = threading.Lock()
        self.settings, self.identity, self.sequence = state.collection, state.identity, sealed.sequence
        self.stamp = stamp
        """That of the last write which it has seen."""
        self.text_fields = TextField.parse_all(state.collection.text_fields)
        self.index = Index(sealed.segment, state.collection.vectorizer)
        self.documents = LiveDocuments(sealed)
        self.sealed = sealed
        self._sealed_rows = Vocabulary.of(sealed.id_table, sealed.ids.size)
        self._tail_rows: dict[str, int] = {}
        self._tail_sequences: list[int] = []

    @property
    def nbytes(self) -> int:
        return len(self.sealed.documents.data) + 16 * len(self.sealed.segment.counts.terms) + 200 * self.index.rows.size

    @property
    def is_worn(self) -> bool:
        """Whether sealing it anew would pay: a long tail and dead rows slow lookups, as does a drifted mean length."""
        changed = 2 * self.index.rows.size - self.sealed.ids.size - self.index.documents
        return changed > max(1000, self.sealed.ids.size // 32) or (changed > 100 and self.index.drift > 1.2)

    def row_of(self, document_id: str | int) -> int | None:
        key = str(document_id)
        row = self._tail_rows.get(key)
        if row is None:
            row = int(self._sealed_rows.find(Tokens.one(key))[0]) if key else UNKNOWN
        return row if row != UNKNOWN and self.index.alive[row] else None

    def require_fields(self, named: list[NamedField]) -> None:
        """Refuses a field that no document has, unless there are none yet. Call it without holding `lock`."""
        if named:
            self.documents.prepare({each.name for each in named})
            with self.lock:
                alive = self.index.alive
                for each in named:
                    self.documents.require(each, alive)

    def require_within(self, fields: list[str] | None) -> None:
        """For `check`: if no stored document has one of these, everything would pass for new."""
        with naming_other_side(f"the collection {shown(self.settings.name)}"):
            self.require_fields([NamedField("within", name) for name in fields or []])

    def catch_up(self, state: State) -> None:
        """`state` lists the batches that end after `sequence`. All reading comes before any change."""
        batches, seen = state.snapshot.batches, self.sequence
        written, gone = state.snapshot.documents(), state.snapshot.dead
        sequences = written.sequences()
        if batches and batches[0].first <= seen:
            # A merge has joined writes that we saw with some that we did not, and left out what those replaced.
            known = np.concatenate([self.sealed.sequences, np.array(self._tail_sequences, np.int64)])
            gone = np.concatenate([gone, np.setdiff1d(known[known >= batches[0].first], sequences)])
            written = Documents(written.table[int(np.searchsorted(sequences, seen, "right")) :])

        self.index.remove(self._rows_at(gone))
        if len(written):
            first = self.index.rows.size
            self.index.add(corpus_of(written.texts(self.text_fields), self.text_fields))
            self._tail_rows.update(zip(written.id_keys().to_pylist(), range(first, first + len(written)), strict=True))
            self._tail_sequences += written.sequences().tolist()
            self.documents.tail_ids += [text.encode() for text in written.table["id"].to_pylist()]
            self.documents.tail += [text.encode() for text in written.json().to_pylist()]
        self.index.refresh()
        self.sequence, self.stamp = state.sequence, state.stamp

    def _rows_at(self, sequences: Array) -> Array:
        """Of those that this index has."""
        sealed, tail = self.sealed.sequences, self._tail_sequences
        places = np.searchsorted(sealed, sequences)
        inside = places < len(sealed)
        rows = places[inside][sealed[places[inside]] == sequences[inside]].tolist()
        for sequence in sequences[~inside].tolist():
            place = bisect_left(tail, sequence)
            rows += [len(sealed) + place] * (tail[place : place + 1] == [sequence])
        return np.array(rows, np.int64)
