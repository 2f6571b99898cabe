"""What matching takes: the records, and what the user knows and wants."""

from enum import StrEnum
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from nearkin.engine.arrays import Array


class Kind(StrEnum):
    """What a field holds, which decides how its values are spelled here and how they are compared."""

    NAME = "name"
    """A few words: a name, a title, an address or a category. Case and punctuation are left as they came."""
    PERSON = "person"
    """One person's given name or full name, which tells the members of a household apart. A surname is a NAME."""
    TEXT = "text"
    """A description, or other long text."""
    CODE = "code"
    """An identifier, whose neighbours mean nothing: a model number, a postcode, a year, a page range."""
    NUMBER = "number"
    """An amount, such as a price, as a plain decimal: -1299.5."""
    DATE = "date"
    """Eight digits: YYYYMMDD."""
    EMAIL = "email"
    PHONE = "phone"
    """Digits alone."""


KINDS = list(Kind)
_NAME, PERSON, LONG_TEXT, CODE, _NUMBER, DATE, EMAIL, PHONE = range(len(KINDS))
"""Kernels know a kind by its place."""


class Lists(NamedTuple):
    """One list of records, or two. The reference's rows come first, and then the job's own."""

    columns: list[pa.Array | pa.ChunkedArray]  # large_string, null where blank: one for each field
    kinds: list[Kind]
    reference_rows: int = 0  # 0 in one list
    groups: Array | None = None  # int64 (rows): records of different groups never match

    @property
    def rows(self) -> int:
        return len(self.columns[0])


class Answers(NamedTuple):
    """Has the pairs of rows that the user has decided. None spans two groups."""

    a: Array = np.zeros(0, np.int32)
    b: Array = np.zeros(0, np.int32)
    is_match: Array = np.zeros(0, np.bool_)


class Rules(NamedTuple):
    min_probability: float = 0.5
    one_to_one: bool | Literal["auto"] = "auto"
    answers: Answers = Answers()
