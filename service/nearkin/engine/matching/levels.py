"""Puts a pair's agreement in one field on a scale of levels, from equal to different."""

import math
from typing import Any

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined
from nearkin.engine.matching.lists import DATE, EMAIL, PERSON
from nearkin.engine.matching.records import Records
from nearkin.engine.matching.string_distance import common_prefix, edit_distance

BLANK, EQUAL, ALIKE, CONTAINED, PARTLY, BARELY, DIFFERENT = range(7)
LEVELS = 7
_SHORT_VALUE = 16
"""Letters. Up to here a value's edit distance says more than its words do, as for a date or a phone number."""
_RARE, _UNCOMMON = 0.72, 0.6
"""Shares of the highest weight."""


@inlined
def field_level(records: Records, a: int, b: int, field: int, p: Any, q: Any, places: Array) -> int:
    """`p` and `q` are the FIELD_SUMS of rows `a` and `b`, neither of which is blank."""
    kind, column = records.kinds[field], records.amount_columns[field]
    if column >= 0:
        one, other = records.amounts[a][column], records.amounts[b][column]
        gap = 0.0 if one == other else abs(one - other) / max(abs(one), abs(other))
        if not math.isnan(one + other):
            return EQUAL + (gap > 0) + (gap > 0.05) + (gap > 0.15) + (gap > 0.3) + (gap > 0.5)
    lower, higher = min(p.found / p.total, q.found / q.total), max(p.found / p.total, q.found / q.total)
    if lower > 0.999:
        return EQUAL

    likeness, longer = 0.0, max(p.size, q.size)
    if longer <= _SHORT_VALUE and kind != EMAIL:
        edits = edit_distance(records.letters, p.start, p.size, q.start, q.size, places)
        likeness = 1 - edits / longer
        if (edits == 1 and longer >= 4) or (kind == DATE and _is_turned(records.letters, p, q)):
            return ALIKE
    is_conflict = min(p.missing_words, q.missing_words) > 0
    if is_conflict and kind == PERSON and (p.lacks_first_name or q.lacks_first_name):
        return DIFFERENT
    if lower >= 0.69:
        return ALIKE
    if higher >= 0.85 or not is_conflict:
        return CONTAINED
    return PARTLY if higher >= 0.55 or likeness >= 0.7 else BARELY if higher >= 0.2 else DIFFERENT


@inlined
def code_level(p: Any, q: Any, highest: float) -> int:
    """Treats two records' codes as one more field, wherever they stand. `p` and `q` are their RECORD_SUMS."""
    rare, uncommon = _RARE * highest, _UNCOMMON * highest
    if max(p.found_code, q.found_code) > rare:
        return ALIKE if min(p.missing_code, q.missing_code) > uncommon else EQUAL
    if max(p.extended_code, q.extended_code) > rare:
        return CONTAINED
    if min(p.missed_code, q.missed_code) > uncommon:
        return DIFFERENT
    if min(p.missing_code, q.missing_code) > uncommon:
        return BARELY
    return PARTLY if max(p.missing_code, q.missing_code) > uncommon else BLANK


@inlined
def _is_turned(letters: Array, p: Any, q: Any) -> bool:
    """Tells whether two dates differ only in that day and month have changed places."""
    if p.size != 8 or q.size != 8:
        return False
    x, y = p.start, q.start
    return (
        common_prefix(letters, x, y, 4)
        + common_prefix(letters, x + 4, y + 6, 2)
        + common_prefix(letters, x + 6, y + 4, 2)
        == 8
    )
