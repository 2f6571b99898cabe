"""Converts between plain strings and JSON's quoted ones, a column at a time."""

import numpy as np
import pyarrow as pa

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined, kernel
from nearkin.engine.machine import load_word, store_word, trailing_zeros
from nearkin.engine.text.strings import EVERY_BYTE, HIGH_BITS, PADDING, Strings

QUOTE, BACKSLASH, SPACE = b'"\\ '
_OPEN, _COLON, _COMMA, _CLOSE = b"{:,}"
_ONES, _QUOTES, _BACKSLASHES, _SPACES = (np.uint64(byte * EVERY_BYTE) for byte in (1, QUOTE, BACKSLASH, SPACE))
_LONGEST_ESCAPE = len(r"\u001f")
_HEX_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)
_U = ord("u")
_LETTER_OF, _BYTE_OF = np.full(128, _U, np.uint8), np.arange(256, dtype=np.uint8)
for _byte, _letter in zip(b'"\\\b\f\n\r\t', b'"\\bfnrt', strict=True):
    _LETTER_OF[_byte], _BYTE_OF[_letter] = _letter, _byte


def quoted(texts: pa.Array) -> pa.Array:
    """Writes each string as JSON, as msgspec does. A null counts as an empty string."""
    strings = read_only(texts)
    room = _room(_LONGEST_ESCAPE * _bytes_in(strings) + 2 * strings.size, strings.size)
    _quote(strings, room)
    return _filled(room)


def json_objects(keys: pa.Array, values: pa.Array, offsets: Array) -> pa.Array:
    """Writes an object for each range of plain keys and of values that are JSON."""
    names, texts, rows = read_only(keys), read_only(values), len(offsets) - 1
    room = _room(_LONGEST_ESCAPE * _bytes_in(names) + _bytes_in(texts) + len('"":,') * names.size + 2 * rows, rows)
    _write_objects(names, texts, np.array(offsets, np.int64), room)
    return _filled(room)


def unquoted(texts: pa.Array) -> pa.Array:
    """Reads valid JSON strings. Any other value, and a null, gives an empty string."""
    strings = read_only(texts)
    room = _room(_bytes_in(strings), strings.size)
    _unquote(strings, room)
    return _filled(room)


def read_only(texts: pa.Array) -> Strings:
    """Arrow's memory is sometimes writable, and numba would compile a kernel once for each case."""
    strings = Strings.of(texts.fill_null("") if texts.null_count else texts)
    strings.data.flags.writeable = strings.offsets.flags.writeable = False
    return strings


def _bytes_in(strings: Strings) -> int:
    return int(strings.offsets[-1] - strings.offsets[0])


def _room(size: int, strings: int) -> Strings:
    """Arrow's pool reuses pages, and those that are never written cost nothing."""
    return Strings(np.frombuffer(pa.allocate_buffer(size + PADDING), np.uint8), np.zeros(strings + 1, np.int64))


def _filled(room: Strings) -> pa.Array:
    return Strings(room.data[: room.offsets[-1]], room.offsets).arrow()


@inlined
def _special_bytes(word: np.uint64) -> np.uint64:
    """Sets the high bit of the first quote, backslash or control character, and perhaps of later bytes."""
    quotes, backslashes = word ^ _QUOTES, word ^ _BACKSLASHES
    found = ((quotes - _ONES) & ~quotes) | ((backslashes - _ONES) & ~backslashes) | ((word - _SPACES) & ~word)
    return found & HIGH_BITS


@inlined
def _is_special(byte: int) -> bool:
    return (byte < SPACE) | (byte == QUOTE) | (byte == BACKSLASH)


@inlined
def next_special(data: Array, at: int, end: int) -> int:
    """Finds the next quote, backslash or control character, or else `end`."""
    while at < end and at + 8 <= len(data):
        found = _special_bytes(load_word(data, at))
        if found:
            return min(at + (int(trailing_zeros(found)) >> 3), end)
        at += 8
    while at < end and not _is_special(data[at]):
        at += 1
    return min(at, end)


@inlined
def _copy(data: Array, at: int, size: int, out: Array, written: int) -> None:
    """It may write up to seven bytes too many."""
    done = 0
    while done < size and at + done + 8 <= len(data):
        store_word(out, written + done, load_word(data, at + done))
        done += 8
    for rest in range(done, size):
        out[written + rest] = data[at + rest]


@inlined
def _copy_plain(data: Array, at: int, end: int, out: Array, written: int) -> int:
    """Copies up to the next special byte, and gives how many bytes that were."""
    size = next_special(data, at, end) - at
    _copy(data, at, size, out, written)
    return size


@inlined
def _write_quoted(data: Array, at: int, end: int, out: Array, written: int) -> int:
    out[written] = QUOTE
    written += 1
    while at < end:
        size = _copy_plain(data, at, end, out, written)
        at, written = at + size, written + size
        if at < end:
            byte = data[at]
            out[written], out[written + 1] = BACKSLASH, _LETTER_OF[byte]
            at, written = at + 1, written + 2
            if _LETTER_OF[byte] == _U:
                for shift in range(12, -1, -4):
                    out[written] = _HEX_DIGITS[(byte >> shift) & 15]
                    written += 1
    out[written] = QUOTE
    return written + 1


@kernel
def _quote(strings: Strings, room: Strings) -> None:
    for row in range(len(strings.offsets) - 1):
        start, end = strings.offsets[row], strings.offsets[row + 1]
        room.offsets[row + 1] = _write_quoted(strings.data, start, end, room.data, room.offsets[row])


@kernel
def _write_objects(keys: Strings, values: Strings, offsets: Array, room: Strings) -> None:
    out, written = room.data, 0
    for row in range(len(offsets) - 1):
        out[written] = _OPEN
        written += offsets[row] == offsets[row + 1]
        for member in range(offsets[row], offsets[row + 1]):
            written = _write_quoted(keys.data, keys.offsets[member], keys.offsets[member + 1], out, written + 1)
            out[written] = _COLON
            size = values.offsets[member + 1] - values.offsets[member]
            _copy(values.data, values.offsets[member], size, out, written + 1)
            written += 1 + size
            out[written] = _COMMA
        out[written] = _CLOSE
        written += 1
        room.offsets[row + 1] = written


@inlined
def _code_unit(data: Array, at: int) -> int:
    unit = 0
    for place in range(at, at + 4):
        unit = unit << 4 | (data[place] & 15) + 9 * (data[place] >> 6)
    return unit


@inlined
def _write_utf8(point: int, out: Array, written: int) -> int:
    following = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000)
    out[written] = (0xFF80 >> following) & 0xFF | point >> 6 * following if following else point
    for place in range(1, following + 1):
        out[written + place] = 0x80 | (point >> 6 * (following - place)) & 0x3F
    return written + following + 1


@kernel
def _unquote(strings: Strings, room: Strings) -> None:
    data, out, written = strings.data, room.data, 0
    for row in range(len(strings.offsets) - 1):
        at, end = strings.offsets[row] + 1, strings.offsets[row + 1]
        while at < end and data[strings.offsets[row]] == QUOTE:
            size = _copy_plain(data, at, end, out, written)
            at, written = at + size, written + size
            if at == end or data[at] != BACKSLASH:
                break
            if data[at + 1] != _U:
                out[written] = _BYTE_OF[data[at + 1]]
                at, written = at + 2, written + 1
                continue
            point, at = _code_unit(data, at + 2), at + 6
            if 0xD800 <= point < 0xDC00:  # the first of a surrogate pair
                point, at = 0x10000 + ((point - 0xD800) << 10) + _code_unit(data, at + 2) - 0xDC00, at + 6
            written = _write_utf8(point, out, written)
        room.offsets[row + 1] = written
