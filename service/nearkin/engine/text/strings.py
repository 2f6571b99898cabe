"""Many strings in one UTF-8 buffer."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined
from nearkin.engine.machine import WINDOW

PADDING = WINDOW
"""Spare bytes after a buffer's last string, so that kernels may read a window and write eight bytes at a time."""
EVERY_BYTE = 0x0101010101010101
HIGH_BITS = np.uint64(0x80 * EVERY_BYTE)


class Strings(NamedTuple):
    data: Array  # uint8
    offsets: Array  # int64 (strings + 1)

    @classmethod
    def of(cls, texts: Sequence[str] | pa.Array) -> "Strings":
        """Arrow's own memory, read-only and not padded. `piece` makes a copy for kernels."""
        array = texts if isinstance(texts, pa.Array) else pa.array(texts, pa.large_string())
        _, offsets, data = array.buffers()
        return cls(np.frombuffer(data, np.uint8), np.frombuffer(offsets, np.int64)[array.offset :][: len(array) + 1])

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    def piece(self, start: int = 0, stop: int | None = None) -> "Strings":
        offsets = self.offsets[start : None if stop is None else stop + 1]
        data = np.empty(offsets[-1] - offsets[0] + PADDING, np.uint8)
        data[:-PADDING] = self.data[offsets[0] : offsets[-1]]
        return Strings(data, offsets - offsets[0])

    def arrow(self) -> pa.Array:
        return pa.LargeStringArray.from_buffers(self.size, pa.py_buffer(self.offsets), pa.py_buffer(self.data))

    def decoded(self) -> list[str]:
        texts: list[str] = self.arrow().to_pylist()
        return texts


class Tokens(NamedTuple):
    """Each text's tokens, as spans of a padded buffer. Spans may overlap."""

    data: Array  # uint8
    starts: Array  # int64 (tokens)
    ends: Array  # int64 (tokens)
    offsets: Array  # int64 (texts + 1): text i has the tokens from offsets[i] to offsets[i + 1]

    @classmethod
    def room(cls, data: Array, capacity: int, texts: int) -> "Tokens":
        return cls(data, np.empty(capacity, np.int64), np.empty(capacity, np.int64), np.zeros(texts + 1, np.int64))

    @classmethod
    def whole(cls, strings: Strings) -> "Tokens":
        """Each of some padded strings as one token."""
        return cls(strings.data, strings.offsets[:-1], strings.offsets[1:], np.array([0, strings.size]))

    @classmethod
    def one(cls, text: str) -> "Tokens":
        data = bytearray(text.encode()) + bytes(PADDING)
        edges = np.array([0, len(data) - PADDING, 0, 1])
        return cls(np.frombuffer(data, np.uint8), edges[:1], edges[1:2], edges[2:])

    @property
    def size(self) -> int:
        return int(self.offsets[-1])

    def only(self, chosen: Array) -> "Tokens":
        """Some of the tokens, as one text."""
        starts = self.starts[chosen]
        return Tokens(self.data, starts, self.ends[chosen], np.array([0, len(starts)]))

    def decoded(self, text: int) -> list[str]:
        own = slice(self.offsets[text], self.offsets[text + 1])
        spans = zip(self.starts[own].tolist(), self.ends[own].tolist(), strict=True)
        return [self.data[start:end].tobytes().decode() for start, end in spans]


@inlined
def add_token(tokens: Tokens, count: int, start: int, end: int) -> int:
    tokens.starts[np.uintp(count)] = start
    tokens.ends[np.uintp(count)] = end
    return count + 1


@inlined
def code_point_at(data: Array, at: int) -> tuple[int, int]:
    """The code point, and where the next one starts. The bytes are valid UTF-8."""
    lead = np.int64(data[np.uintp(at)])
    if lead < 0x80:
        return int(lead), at + 1
    width = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    point = lead & (0x7F >> width)
    for following in range(at + 1, at + width):
        point = point << 6 | data[np.uintp(following)] & 0x3F
    return int(point), int(at + width)


@inlined
def start_before(data: Array, at: int) -> int:
    """Finds where the character that ends at `at` starts."""
    at -= 1
    while data[at] & 0xC0 == 0x80:
        at -= 1
    return at
