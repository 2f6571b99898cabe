"""A collection as it stood at one sequence, indexed, in one file that every API process maps into memory."""

import mmap
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, get_type_hints

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy

from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array, Matrix
from nearkin.engine.lookup.segment import Segment, build_segment
from nearkin.engine.team import Team
from nearkin.engine.text.counting import Counts, count_terms
from nearkin.engine.text.strings import Strings, Tokens
from nearkin.engine.text.vocabulary import TermTable, Vocabulary
from nearkin.formats.overlap import grouped
from nearkin.formats.records import RAW_JSON
from nearkin.live.disk_arrays import DiskArray, DiskRows, DiskStrings, Scratch
from nearkin.live.views import View
from nearkin.memory import give_memory_back
from nearkin.schema.collections import Collection

PARTITION_BYTES = 64 << 20
SYNC_BYTES = 8 << 20
"""Redis may share the disk. Its own sync would wait for a long one, and every lookup for Redis."""
_ALIGNMENT = 64


class Sealed(NamedTuple):
    sequence: int
    segment: Segment
    sequences: Array
    ids: Strings  # JSON
    id_table: TermTable  # an id's number is its row
    documents: Strings  # JSON
    records: Strings  # for a matcher, each document's text in the index; otherwise there are none

    def table(self) -> Documents:
        rows = self.documents.arrow().view(RAW_JSON)
        return Documents(pa.table({"id": self.ids.arrow(), "document": rows, "sequence": self.sequences}))


def seal(
    pieces: Iterable[pa.Table], sequence: int, collection: Collection, view: View, folder: Path, team: Team
) -> Sealed:
    """Reads a partition at a time. All but the postings and the hash tables grows in `folder`, not in memory."""
    options = view.vectorizer(collection)
    with Scratch(folder) as scratch:
        sequences, counts = DiskArray(scratch, np.int64), DiskRows(scratch, np.int32, np.float32)
        ids, texts, keys, terms = DiskStrings(scratch), DiskStrings(scratch), Vocabulary(), Vocabulary()
        records = DiskStrings(scratch)
        for documents in map(Documents.concat, grouped(filter(len, pieces), PARTITION_BYTES)):
            corpus = view.corpus(documents, collection)
            own = count_terms(corpus, options, team)
            if view.compared:
                records.append(corpus.texts.arrow())
            del corpus
            numbers = terms.add(Tokens.whole(own.vocabulary.terms()))
            counts.append(own.matrix.offsets, numbers[own.matrix.terms], own.matrix.values)
            sequences.append(documents.sequences())
            ids.append(documents.ids().storage)
            texts.append(documents.json())
            keys.add(Tokens.whole(Strings.of(documents.id_keys()).piece()))
        slots = DiskArray(scratch, keys.table.slots.dtype).append(keys.table.slots)
        id_table = keys.table._replace(slots=slots.mapped())
        del keys  # before the postings take their room
        give_memory_back()
        segment = build_segment(Counts(Matrix(*counts.mapped()), terms), options, team)
        return Sealed(sequence, segment, sequences.mapped(), ids.mapped(), id_table, texts.mapped(), records.mapped())


def write_sealed(sealed: Sealed, path: Path) -> None:
    """Writes .npy arrays, one after the other, and syncs them. Or a power cut could leave a whole file of zeros."""
    with path.open("wb") as file:
        for array in _arrays(sealed):
            npy.write_array_header_2_0(file, npy.header_data_from_array_1_0(array))
            content = array.reshape(-1).view(np.uint8)
            for start in range(0, len(content), SYNC_BYTES):
                if file.write(content[start : start + SYNC_BYTES].data) == SYNC_BYTES:
                    os.fsync(file.fileno())
            file.write(bytes(-file.tell() % _ALIGNMENT))
        file.flush()
        os.fsync(file.fileno())


def read_sealed(path: Path) -> Sealed:
    with path.open("rb") as file:
        # Copy-on-write: kernels take writable arrays, though none writes to these.
        memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)

    def read(kind: Any) -> Any:
        if hasattr(kind, "_fields"):
            return kind(*map(read, get_type_hints(kind).values()))
        npy.read_magic(memory)
        shape, _, dtype = npy.read_array_header_2_0(memory)
        array = np.ndarray(shape, dtype, memory, memory.tell())
        memory.seek(array.nbytes + -array.nbytes % _ALIGNMENT, 1)
        return int(array) if kind is int else array

    sealed: Sealed = read(Sealed)
    return sealed


def _arrays(value: Any) -> Iterator[Array]:
    if isinstance(value, tuple):
        for member in value:
            yield from _arrays(member)
    else:
        yield np.asarray(value)
