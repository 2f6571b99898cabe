"""Tells a system's own keys and timestamps, which say nothing about what a record stands for, from real identifiers."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.analyses.match.fields.reading import column_texts
from nearkin.analyses.match.fields.samples import ENOUGH_VALUES, Sample, SampledColumn
from nearkin.analyses.match.fields.topics import Topic
from nearkin.analyses.match.values.texts import NO_WORD, changed, has_pattern, share
from nearkin.analyses.sides import Loaded
from nearkin.engine.arrays import Array
from nearkin.engine.matching.lists import Kind
from nearkin.engine.stages import task
from nearkin.engine.team import Team

_KEY_TOPICS = (Topic.KEY, Topic.BOOKKEEPING)
_REAL_TOPICS = (Topic.IDENTIFIER, Topic.BIRTH, Topic.POSTCODE, Topic.YEAR, Topic.ADDRESS, Topic.PRICE, Topic.MEASURE)
_NUMBERED = r"^(?P<prefix>\D{0,12})(?P<number>\d{1,15})$"
_UUID = r"(?i)^\{?[0-9a-f]{8}(-?[0-9a-f]{4}){4,}\}?$"
_TIME_OF_DAY, _UNIX_TIME = r"\d:\d\d", r"^1\d{9}(\d{3})?$"
_DENSE = 0.3
"""Numbers that fill this share of their range are shared with any other such list by chance."""


class _Numbered(NamedTuple):
    """Values such as 17 or C-0017, which differ only in their numbers."""

    prefix: str
    numbers: Array

    @classmethod
    def of(cls, column: SampledColumn) -> "_Numbered | None":
        parts = pc.extract_regex(column.values, _NUMBERED)
        if parts.null_count or len(prefixes := parts.field("prefix").unique()) != 1:
            return None
        return cls(prefixes[0].as_py(), parts.field("number").cast(pa.int64()).to_numpy())

    def density(self, rows: int) -> float:
        return rows / (int(np.ptp(self.numbers)) + 1)


def is_row_number(sample: Sample, column: SampledColumn) -> bool:
    """Finds numbers that go up with the rows, even where they begin again, and unique ones with few gaps."""
    if column.topic in _REAL_TOPICS or _has_gaps(column) or not (numbered := _Numbered.of(column)):
        return False
    if column.kind is not Kind.CODE and column.topic not in (Topic.KEY, Topic.CODE):
        return False
    if share(np.diff(numbered.numbers) == np.diff(sample.rows[column.is_filled])) > 0.6:
        return True
    is_dense = len(sample.side) > 2 and numbered.density(len(sample.side)) >= _DENSE
    if not is_dense or not may_be_key(column, (*_KEY_TOPICS, Topic.CODE)):
        return False
    return bool(_occurrences(column, sample, column).sum() == len(column.values))


def is_birthday(columns: Sequence[SampledColumn]) -> bool:
    return any(column.kind is Kind.DATE and column.topic is Topic.BIRTH for column in columns)


def is_record_keeping(ours: Sample, theirs: Sample, columns: Sequence[SampledColumn], has_birthdays: bool) -> bool:
    """Tells whether a pair of columns describes the records, and not what they stand for."""
    own, other = columns
    is_date, is_stamp = Kind.DATE in (own.kind, other.kind), Topic.BOOKKEEPING in (own.topic, other.topic)
    if is_stamp and has_pattern(own.values, _UNIX_TIME).all():
        return True
    # Two records of one person seldom have the same date of an order or a visit.
    if is_date and (is_stamp or (has_birthdays and not is_birthday(columns))):
        return True
    return _is_never_shared(ours, own, theirs, other)


def _is_never_shared(ours: Sample, own: SampledColumn, theirs: Sample, other: SampledColumn) -> bool:
    """Finds a key that no two records share, beyond chance. In one list, both sides are the same."""
    if not (may_be_key(own) and may_be_key(other)):
        return False
    if ours is theirs:
        return bool(_occurrences(own, ours, own).max() == 1)
    if len(ours.side) > len(theirs.side):  # more of the shorter list is in its sample
        ours, own, theirs, other = theirs, other, ours, own
    by_chance = _shared_by_chance(own, other, len(theirs.side))
    return bool(np.count_nonzero(_occurrences(own, theirs, other)) <= by_chance + 3 * np.sqrt(by_chance))


def may_be_key(column: SampledColumn, key_topics: tuple[Topic | None, ...] = _KEY_TOPICS) -> bool:
    """A system gives each of its records a key, and each a different one."""
    values = column.values
    if len(column.names) > 1 or column.topic in _REAL_TOPICS or _has_gaps(column):
        return False
    is_timestamp = (
        column.kind is Kind.DATE and share(has_pattern(values, _TIME_OF_DAY) & ~has_pattern(values, "00:00:00")) > 0.9
    )
    is_plain = len(values) >= ENOUGH_VALUES or column.topic in key_topics or has_pattern(values, _UUID).all()
    return bool(is_plain and (column.kind is Kind.CODE or is_timestamp) and column.distinct == len(values))


def _has_gaps(column: SampledColumn) -> bool:
    """Under a key's heading more may be blank, as in rows that were added by hand."""
    return share(column.is_filled) < (0.5 if column.topic is Topic.KEY else 0.95)


def _shared_by_chance(own: SampledColumn, other: SampledColumn, other_rows: int) -> float:
    ours, theirs = _Numbered.of(own), _Numbered.of(other)
    if not ours or not theirs or ours.prefix.lower() != theirs.prefix.lower():
        return 0
    in_range = (ours.numbers >= theirs.numbers.min()) & (ours.numbers <= theirs.numbers.max())
    return float(in_range.sum() * min(theirs.density(other_rows), 1)) * (theirs.density(other_rows) > 0.01)


def _occurrences(wanted: SampledColumn, sample: Sample, column: SampledColumn) -> Array:
    """Counts each of the wanted values in all of a side's rows, since two samples of long lists seldom meet."""
    counts: Array = np.sum(sample.side.map(partial(_counted, _bare(wanted.values), column.names[0])), axis=0)
    return counts


def _bare(texts: pa.Array) -> pa.Array:
    """Two lists may write one identifier differently."""
    is_mixed = ~np.asarray(pc.ascii_is_alnum(texts))
    texts = changed(texts, is_mixed, lambda some: pc.replace_substring_regex(some, rf"^.*doi\.org/|{NO_WORD}+", ""))
    return pc.ascii_ltrim(pc.ascii_lower(texts), "0")


@task
def _counted(wanted: pa.Array, name: str, loaded: Loaded, team: Team) -> Array:
    places = pc.index_in(_bare(column_texts(loaded.documents, name)), wanted)
    return np.bincount(places.drop_null(), minlength=len(wanted))
