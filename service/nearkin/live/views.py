"""A view says what an index reads of a collection. A collection has one index for each view that is in use."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.analyses.match.either_side import columns_of_either_side
from nearkin.analyses.match.fields import ComparedField
from nearkin.documents.table import Documents
from nearkin.engine.text.counting import Corpus
from nearkin.engine.text.strings import Strings
from nearkin.formats.json_text import TEXT
from nearkin.schema.collections import Collection
from nearkin.schema.documents import TextField
from nearkin.schema.vectorizer import Vectorizer

TRIGRAMS = Vectorizer(analyzer="char_wb", ngram_range=[3, 3])
"""Finds a record despite its typos."""
_BETWEEN_VALUES = "\x1f"
"""This is ASCII's unit separator, which ends a word as a space does."""


class View(NamedTuple):
    """Reads the collection's text fields with its vectorizer, or else the fields that a matcher compares."""

    name: str  # of the collection
    compared: tuple[ComparedField, ...] = ()

    def vectorizer(self, collection: Collection) -> Vectorizer:
        return TRIGRAMS if self.compared else collection.vectorizer

    def corpus(self, documents: Documents, collection: Collection) -> Corpus:
        if self.compared:
            return records_corpus(columns_of_either_side(documents, list(self.compared), is_reference=True))
        fields = TextField.parse_all(collection.text_fields)
        return corpus_of(documents.texts(fields), fields)


def corpus_of(texts: list[str] | pa.Array, fields: list[TextField]) -> Corpus:
    return Corpus(Strings.of(texts), tuple(field.weight for field in fields))


def records_corpus(columns: list[pa.Array]) -> Corpus:
    """Makes one text of each record, so that a value in the wrong column is still found."""
    values = [pc.replace_substring(column, _BETWEEN_VALUES, " ") for column in columns]
    texts = pc.binary_join_element_wise(*values, pa.scalar(_BETWEEN_VALUES, TEXT), null_handling="replace")
    return Corpus(Strings.of(texts))


def records_columns(texts: pa.Array, fields: int) -> list[pa.Array]:
    """Undoes `records_corpus`, which is much quicker than spelling the records' values again."""
    values = pc.split_pattern(texts, _BETWEEN_VALUES).flatten()
    starts, is_blank = np.arange(0, len(values), fields), np.diff(Strings.of(values).offsets) == 0
    return [values.take(pa.array(starts + field, mask=is_blank[field::fields])) for field in range(fields)]
