"""A collection as it stood at one sequence, indexed, in one file that every API process maps into memory."""

import mmap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, get_type_hints

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy

from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array
from nearkin.engine.lookup.segment import Segment, build_segment
from nearkin.engine.team import Team
from nearkin.engine.text.counting import Corpus
from nearkin.engine.text.strings import Strings, Tokens
from nearkin.engine.text.vocabulary import TermTable, Vocabulary
from nearkin.formats.records import RAW_JSON
from nearkin.schema.documents import TextField
from nearkin.schema.vectorizer import Vectorizer

_ALIGNMENT = 64


class Sealed(NamedTuple):
    sequence: int
    segment: Segment
    sequences: Array
    ids: Strings  # JSON
    id_table: TermTable  # an id's number is its row
    documents: Strings  # JSON

    def table(self) -> Documents:
        rows = self.documents.arrow().view(RAW_JSON)
        return Documents(pa.table({"id": self.ids.arrow(), "document": rows, "sequence": self.sequences}))


def corpus_of(texts: list[str] | pa.Array, fields: list[TextField]) -> Corpus:
    return Corpus(Strings.of(texts), tuple(field.weight for field in fields))


def seal(documents: Documents, sequence: int, fields: list[TextField], options: Vectorizer, team: Team) -> Sealed:
    segment = build_segment(corpus_of(documents.texts(fields), fields), options, team)
    ids, id_table = documents.ids().storage, Vocabulary()
    id_table.add(Tokens.whole(Strings.of(documents.id_keys()).piece()))
    return Sealed(
        sequence, segment, documents.sequences(), Strings.of(ids), id_table.table, Strings.of(documents.json())
    )


def write_sealed(sealed: Sealed, path: Path) -> None:
    """As .npy arrays, one after the other."""
    with path.open("wb") as file:
        for array in _arrays(sealed):
            npy.write_array(file, array, version=(2, 0), allow_pickle=False)
            file.write(bytes(-file.tell() % _ALIGNMENT))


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
