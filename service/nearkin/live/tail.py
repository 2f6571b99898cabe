"""The documents that were written since an index was sealed."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array, grown
from nearkin.engine.lookup.rows import copied
from nearkin.engine.text.strings import Strings, Tokens
from nearkin.engine.text.vocabulary import UNKNOWN, Vocabulary


class Tail(NamedTuple):
    """Its strings have room to spare. `extended` writes only there, so a tail stays as it is."""

    sequences: Array
    ids: Strings  # JSON
    documents: Strings  # JSON
    records: Strings  # as in `Sealed`
    keys: Vocabulary  # the ids, as plain strings
    places: Array  # int64 (keys + 1): the latest document that has each, and last UNKNOWN

    @classmethod
    def empty(cls) -> "Tail":
        none = Strings(np.zeros(0, np.uint8), np.zeros(1, np.int64))
        return cls(np.zeros(0, np.int64), none, none, none, Vocabulary(), np.array([UNKNOWN]))

    @property
    def size(self) -> int:
        return len(self.sequences)

    def extended(self, written: Documents, records: pa.Array | None = None) -> "Tail":
        keys = self.keys.branched()
        numbers = keys.add(Tokens.whole(Strings.of(written.id_keys()).piece()))
        places = copied(self.places, keys.size + 1)
        places[numbers], places[UNKNOWN] = self.size + np.arange(len(written)), UNKNOWN
        ids, documents = self._appended(self.ids, written.ids().storage), self._appended(self.documents, written.json())
        texts = self.records if records is None else self._appended(self.records, records)
        return Tail(np.append(self.sequences, written.sequences()), ids, documents, texts, keys, places)

    def places_of(self, keys: Tokens) -> Array:
        places: Array = self.places[self.keys.find(keys)]
        return places

    def _appended(self, strings: Strings, texts: pa.Array) -> Strings:
        (data, edges), start = Strings.of(texts), int(strings.offsets[self.size])
        stop = start + int(edges[-1] - edges[0])
        longer = Strings(grown(strings.data, stop), grown(strings.offsets, self.size + len(edges)))
        longer.data[start:stop] = data[edges[0] : edges[-1]]
        longer.offsets[self.size + 1 : self.size + len(edges)] = edges[1:] - edges[0] + start
        return longer
