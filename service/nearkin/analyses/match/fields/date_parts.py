"""Finds a date that is kept in three columns: the year, the month and the day."""

import pyarrow as pa
import pyarrow.compute as pc

from nearkin.analyses.match.fields.samples import SampledColumn
from nearkin.analyses.match.values.texts import is_digits, lengths
from nearkin.documents.compared import ColumnPair

_RANGES = (1800, 2200, 5), (1, 12, 12), (1, 31, 28)
"""The lowest and the highest value of each part, and how many different ones a column must have."""


def with_whole_dates(columns: dict[ColumnPair, tuple[SampledColumn, SampledColumn]]) -> list[ColumnPair]:
    """Gives the pairs, with one in place of any three adjacent ones that are a date's parts on both sides."""
    pairs, joined, part_of = list(columns), [], {pair: _part(*sides) for pair, sides in columns.items()}
    while pairs:
        parts = sorted(pairs[:3], key=part_of.__getitem__)
        if [part_of[pair] for pair in parts] == [0, 1, 2]:
            joined.append(ColumnPair(*(tuple(pair[side][0] for pair in parts) for side in (0, 1))))
            del pairs[:3]
        else:
            joined.append(pairs.pop(0))
    return joined


def _part(*sides: SampledColumn) -> int:
    """Gives its place in `_RANGES`, or -1."""
    return next((place for place, each in enumerate(_RANGES) if all(_fits(side, *each) for side in sides)), -1)


def _fits(column: SampledColumn, lowest: int, highest: int, fewest: int) -> bool:
    numbers = column.values.filter(is_digits(column.values) & (lengths(column.values) <= 4)).cast(pa.int32())
    inside = numbers.filter(pc.and_(pc.greater_equal(numbers, lowest), pc.less_equal(numbers, highest)))
    return len(inside) >= 0.95 * len(column.values) and len(inside.unique()) >= fewest
