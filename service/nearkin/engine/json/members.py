"""Finds where the members of JSON objects, and the items of JSON arrays, begin and end."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined, kernel
from nearkin.engine.json.quoting import BACKSLASH, QUOTE, SPACE, next_special, read_only
from nearkin.engine.text.strings import Strings

OBJECT, ARRAY, NULL = b"{[n"
NOT_ONE_VALUE = 0
_COMMA, _MINUS, _EXPONENT, _CLOSER = b",-e}"
_CASE_BIT = 0x20
"""It makes an e of an E, and braces of brackets."""
_LONGEST_PLAIN_NUMBER = 100


class Members(NamedTuple):
    """The outermost members of some texts. An array's items count as members with an empty key."""

    kinds: Array  # uint8 (texts): the value's first byte, or NOT_ONE_VALUE
    depths: Array  # int32 (texts): how deep its objects and arrays are nested
    has_huge_number: Array  # bool (texts): whether a number may be more than Python takes
    offsets: Array  # int64 (texts + 1): text i has the members from offsets[i] to offsets[i + 1]
    edges: Array  # int64 (2 * members): where each value starts and ends in the data
    keys: Array  # int32 (members): places in `key_edges`
    key_edges: Array  # int64 (2 * keys): a key is listed anew unless the text before has it in the same place


def find_members(texts: pa.Array) -> Members:
    """Takes any bytes. If texts that are each one value make a valid JSON array, then each is valid by itself."""
    strings, rows = read_only(texts), len(texts)
    room = 16 + int(strings.offsets[-1] - strings.offsets[0]) // 16
    while True:
        found = Members(
            np.zeros(rows, np.uint8),
            np.zeros(rows, np.int32),
            np.zeros(rows, np.bool_),
            np.zeros(rows + 1, np.int64),
            np.empty(2 * room, np.int64),
            np.empty(room, np.int32),
            np.empty(2 * room, np.int64),
        )
        keys, members = _find(strings, found), int(found.offsets[-1])
        if members <= room:
            return found._replace(
                edges=found.edges[: 2 * members].copy(),
                keys=found.keys[:members].copy(),
                key_edges=found.key_edges[: 2 * keys].copy(),
            )
        room = members


@inlined
def _after_space(data: Array, at: int, end: int) -> int:
    while at < end and data[at] <= SPACE:
        at += 1
    return at


@inlined
def _after_string(data: Array, at: int, end: int) -> int:
    """`at` is just after the opening quote."""
    at = next_special(data, at, end)
    while at < end and data[at] != QUOTE:
        at = next_special(data, at + 1 + (data[at] == BACKSLASH), end)
    return at + 1


@inlined
def _after_value(data: Array, at: int, end: int, found: Members, row: int, depth: int) -> int:
    """Skips one value, which lies at `depth`. Gives more than `end` if the value is not closed."""
    outer = depth
    while at < end:
        byte = data[at]
        at += 1
        if byte == QUOTE:
            at = _after_string(data, at, end)
        elif byte | _CASE_BIT == OBJECT:
            depth += 1
            found.depths[row] = max(found.depths[row], depth)
        elif byte | _CASE_BIT == _CLOSER:
            depth -= 1
        elif byte > _COMMA and byte != ord(":"):
            start = at
            while at < end and data[at] > QUOTE and data[at] != _COMMA and data[at] | _CASE_BIT != _CLOSER:
                is_exponent = data[at] | _CASE_BIT == _EXPONENT and byte < _EXPONENT
                found.has_huge_number[row] |= is_exponent and at + 1 < end and data[at + 1] != _MINUS
                at += 1
            found.has_huge_number[row] |= at - start > _LONGEST_PLAIN_NUMBER
        if depth <= outer:
            return at
    return end + 1


@inlined
def _is_key_at(data: Array, start: int, stop: int, found: Members, key: int) -> bool:
    other = found.key_edges[2 * key]
    if found.key_edges[2 * key + 1] - other != stop - start:
        return False
    for place in range(stop - start):  # noqa: SIM110 (numba has no `all`)
        if data[start + place] != data[other + place]:
            return False
    return True


@kernel
def _find(strings: Strings, found: Members) -> int:
    """Counts all members, writes those that there is room for, and gives the number of keys."""
    data, members, keys = strings.data, 0, 0
    for row in range(len(found.kinds)):
        end = strings.offsets[row + 1]
        at = _after_space(data, strings.offsets[row], end)
        kind, above = data[at] if at < end else NOT_ONE_VALUE, found.offsets[max(row - 1, 0)]
        if kind | _CASE_BIT == OBJECT:
            found.depths[row], at = 1, _after_space(data, at + 1, end)
            while at < end and data[at] | _CASE_BIT != _CLOSER:
                key_start = key_end = at
                if kind == OBJECT:
                    key_end = _after_string(data, at + 1, end)
                    at = _after_space(data, _after_space(data, key_end, end) + 1, end)
                start, at = at, _after_value(data, at, end, found, row, 1)
                if members < len(found.keys) and at <= end:
                    found.edges[2 * members], found.edges[2 * members + 1] = start, at
                    if kind == ARRAY and members > found.offsets[row]:
                        found.keys[members] = found.keys[members - 1]
                    elif above < found.offsets[row] and _is_key_at(data, key_start, key_end, found, found.keys[above]):
                        found.keys[members] = found.keys[above]
                    else:
                        found.key_edges[2 * keys], found.key_edges[2 * keys + 1] = key_start, key_end
                        found.keys[members], keys = keys, keys + 1
                members, above = members + (at <= end), above + 1
                at = _after_space(data, at, end)
                if at < end and data[at] == _COMMA:
                    at = _after_space(data, at + 1, end)
            at += 1
        else:
            at = _after_value(data, at, end, found, row, 0)
        found.kinds[row] = kind if _after_space(data, at, end) == end else NOT_ONE_VALUE
        found.offsets[row + 1] = members
    return keys
