"""One collection as it stood after some write, indexed. It never changes: catching up gives the next one."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from nearkin.documents.against import naming_other_side
from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array
from nearkin.engine.lookup.index import Index
from nearkin.engine.text.strings import Tokens
from nearkin.engine.text.vocabulary import UNKNOWN, Vocabulary
from nearkin.live.fields import LiveDocuments
from nearkin.live.sealed import Sealed
from nearkin.live.views import View
from nearkin.schema.collections import Collection
from nearkin.schema.documents import FieldChoice, TextField
from nearkin.schema.errors import shown
from nearkin.schema.filters import NamedField
from nearkin.store.batches import Snapshot
from nearkin.store.collections import Identity, State, Unanswered, Version


@dataclass(frozen=True)
class LiveCollection:
    """Any number of threads may read it, with no lock."""

    view: View
    settings: Collection
    choice: FieldChoice
    """Has the id field and the text fields of `settings`."""
    text_fields: list[TextField]
    identity: Identity
    sequence: int
    stamp: str
    """That of the last write which it has seen."""
    sealed: Sealed
    sealed_ids: Vocabulary
    index: Index
    documents: LiveDocuments
    lacks: Unanswered | None = None
    """A large write that it has passed over. It is of use only until that is answered."""

    @classmethod
    def of(cls, view: View, state: State, sealed: Sealed, stamp: str) -> Self:
        settings, ids = state.collection, Vocabulary.of(sealed.id_table, sealed.ids.size)
        fields, index = TextField.parse_all(settings.text_fields), Index(sealed.segment, view.vectorizer(settings))
        choice = FieldChoice(id_field=settings.id_field, text_fields=settings.text_fields)
        identity, documents = state.identity, LiveDocuments(sealed)
        return cls(view, settings, choice, fields, identity, sealed.sequence, stamp, sealed, ids, index, documents)

    @property
    def nbytes(self) -> int:
        texts = len(self.sealed.documents.data) + len(self.sealed.records.data)
        return texts + 16 * len(self.sealed.segment.counts.terms) + 200 * self.index.rows.size

    @property
    def is_stale(self) -> bool:
        """Whether rebuilding it would pay: a long tail and dead rows slow lookups, as does a drifted mean length."""
        changed = 2 * self.index.rows.size - self.sealed.ids.size - self.index.documents
        return changed > max(1000, self.sealed.ids.size // 32) or (changed > 100 and self.index.drift > 1.2)

    def has_answered_writes(self, version: Version) -> bool:
        """Whether it has every write up to that version, but for a large one that is not answered yet."""
        if self.lacks not in (None, late := version.unanswered):
            return False
        if late and (self.stamp, version.stamp) == (late.stamp_before, late.stamp):
            return self.identity.has_settings_of(version.identity)  # that write may have swapped the whole content
        return self.stamp == version.stamp and self.identity == version.identity

    def row_of(self, document_id: str | int) -> int | None:
        key = str(document_id)
        row = int(self.rows_of(Tokens.one(key))[0]) if key else UNKNOWN
        return None if row == UNKNOWN else row

    def rows_of(self, keys: Tokens) -> Array:
        """Takes ids as plain strings, and gives UNKNOWN for those that no document has."""
        rows, tail = self.sealed_ids.find(keys), self.documents.tail
        if tail.size:
            places = tail.places_of(keys)
            rows = np.where(places == UNKNOWN, rows, self.sealed_ids.size + places)
        return np.where(self.index.alive[rows], rows, UNKNOWN) if self.index.rows.size else rows

    def require_fields(self, named: list[NamedField]) -> None:
        """Refuses a field that no document has, unless there are none yet."""
        if named:
            self.documents.prepare({each.name for each in named})
            for each in named:
                self.documents.require(each, self.index.alive)

    def require_within(self, fields: list[str] | None) -> None:
        """For `check`: if no stored document has one of these, everything would pass for new."""
        if fields:
            with naming_other_side(f"the collection {shown(self.settings.name)}"):
                self.require_fields([NamedField("within", name) for name in fields])

    def caught_up(self, state: State, skipped: Unanswered | None = None) -> Self | None:
        """`state` lists the batches that end after `sequence`. Gives None if they cannot be told from those `skipped`.

        Only one thread may catch up from a collection, since it shares its spare room with the next.
        """
        snapshot = _without(skipped, state.snapshot) if skipped else state.snapshot
        if snapshot is None:
            return None
        batches, seen, known = snapshot.batches, self.sequence, (self.sealed.sequences, self.documents.tail.sequences)
        written, gone = snapshot.documents(), snapshot.dead
        if batches and batches[0].first <= seen:
            # A merge has joined writes that we saw with some that we did not, and left out what those replaced.
            merged = np.concatenate([own[np.searchsorted(own, batches[0].first) :] for own in known])
            gone = np.concatenate([gone, np.setdiff1d(merged, sequences := written.sequences())])
            written = Documents(written.table[int(np.searchsorted(sequences, seen, "right")) :])

        removed = np.append(_places(gone, known[0]), len(known[0]) + _places(gone, known[1]))
        added = self.view.corpus(written, self.settings) if len(written) else None
        records = added.texts.arrow() if added and self.view.compared else None
        index, documents = self.index.changed(removed, added), self.documents.extended(written, records)
        return replace(
            self, sequence=state.sequence, stamp=state.stamp, index=index, documents=documents, lacks=skipped
        )


def _places(wanted: Array, ascending: Array) -> Array:
    """Finds those of the wanted numbers that are there."""
    wanted = wanted[wanted <= ascending[-1]] if len(ascending) else wanted[:0]
    places = np.searchsorted(ascending, wanted)
    found: Array = places[ascending[places] == wanted]
    return found


def _without(skipped: Unanswered, snapshot: Snapshot) -> Snapshot | None:
    """Gives the other writes, as if they had come first. Gives None if they build on it, or were merged with it."""
    before = [batch for batch in snapshot.batches if batch.last < skipped.first]
    after = [batch for batch in snapshot.batches if batch.first > skipped.last]
    own, others = snapshot.batches[len(before) : len(snapshot.batches) - len(after)], [*before, *after]
    is_merged = own and (own[0].first < skipped.first or own[-1].last > skipped.last)
    # A merge may have dropped a row that the skipped write replaced, and that lookups must still find.
    lacks_rows = any(batch.dead for batch in own) and any(batch.rows <= batch.last - batch.first for batch in before)
    rest = Snapshot(snapshot.store, others)
    return None if is_merged or lacks_rows or len(rest.dead_between(skipped.first, skipped.last)) else rest
