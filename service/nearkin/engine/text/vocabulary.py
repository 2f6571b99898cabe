"""Numbers distinct terms from 0, in the order in which they first appear."""

import secrets
from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array, grown
from nearkin.engine.compiler import inlined, kernel
from nearkin.engine.machine import load_word, prefetch, store_word
from nearkin.engine.text.strings import PADDING, Strings, Tokens

UNKNOWN = -1
_SLOT = np.dtype([("key", np.uint64), ("length", np.int32), ("term", np.int32)])
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_BATCH = 256
_SALT = secrets.randbits(62)


class TermTable(NamedTuple):
    """Open addressing. A slot's key is the term itself if it fits eight bytes, and else its hash."""

    slots: Array  # _SLOT (a power of two); free where the length is 0
    spellings: Strings
    salt: int  # random, so that no input can be made to collide; the numbering does not depend on it


class Vocabulary:
    def __init__(self) -> None:
        spellings = Strings(np.zeros(8192, np.uint8), np.zeros(257, np.int64))
        self.table = TermTable(np.zeros(512, _SLOT), spellings, _SALT)
        self.size = 0

    @classmethod
    def of(cls, table: TermTable, size: int) -> "Vocabulary":
        vocabulary = cls()
        vocabulary.table, vocabulary.size = table, size
        return vocabulary

    @classmethod
    def of_terms(cls, terms: Strings) -> "Vocabulary":
        """Numbers distinct terms in their order."""
        vocabulary = cls()
        vocabulary.add(Tokens.whole(terms.piece()))
        return vocabulary

    def branched(self) -> "Vocabulary":
        """Gives one that can be added to while other threads read this one. Only one branch may be added to."""
        slots = self.table.slots.view(np.uint8).copy().view(_SLOT)
        return Vocabulary.of(self.table._replace(slots=slots), self.size)

    def terms(self, start: int = 0) -> Strings:
        return Strings(self.table.spellings.data, self.table.spellings.offsets[start : self.size + 1])

    def find(self, tokens: Tokens) -> Array:
        """Each token's number, or UNKNOWN."""
        numbers = np.empty(tokens.size, np.int32)
        _number(tokens, 0, self.table, self.size, False, np.empty(_BATCH, np.uint64), numbers)
        return numbers

    def add(self, tokens: Tokens) -> Array:
        """Each token's number. No token may be empty."""
        numbers, keys = np.empty(tokens.size, np.int32), np.empty(_BATCH, np.uint64)
        done = 0
        while True:
            done, self.size = _number(tokens, done, self.table, self.size, True, keys, numbers)
            if done == len(numbers):
                return numbers
            self._make_room(int(tokens.ends[done] - tokens.starts[done]))

    def _make_room(self, length: int) -> None:
        slots, (data, offsets), salt = self.table
        if 2 * self.size >= len(slots):
            slots = np.zeros(len(slots) * (4 if len(slots) < 1 << 21 else 2), _SLOT)
            _move_slots(self.table.slots, slots, salt)
        data = grown(data, int(offsets[self.size]) + length + 4096)
        self.table = TermTable(slots, Strings(data, grown(offsets, len(slots) // 2 + 1)), salt)


@inlined
def mixed(bits: np.uint64) -> np.uint64:
    bits *= _MIXER
    return (bits ^ bits >> np.uint64(32)) * _MIXER


@inlined
def _home(key: np.uint64, slots: Array, salt: int) -> np.uint64:
    return mixed(key ^ np.uint64(salt)) >> np.uint64(32) & np.uint64(len(slots) - 1)


@inlined
def _key(data: Array, start: int, length: int, salt: int) -> np.uint64:
    key: np.uint64 = load_word(data, start)
    if length <= 8:
        return key & ~np.uint64(0) >> np.uint64(64 - 8 * length)
    key = mixed(key ^ np.uint64(salt))
    for step in range(8, length - 8, 8):
        key = mixed(key ^ key >> np.uint64(29) ^ load_word(data, start + step))
    return np.uint64(key ^ load_word(data, start + length - 8))


@inlined
def _same_bytes(left: Array, left_start: int, right: Array, right_start: int, length: int) -> bool:
    """For more than eight bytes."""
    difference = load_word(left, left_start + length - 8) ^ load_word(right, right_start + length - 8)
    for step in range(0, length - 8, 8):
        difference |= load_word(left, left_start + step) ^ load_word(right, right_start + step)
    return not difference


@kernel
def _number(
    tokens: Tokens, first: int, table: TermTable, size: int, adding: bool, keys: Array, numbers: Array
) -> tuple[int, int]:
    """Stops early when the table is full. Gives how many tokens have a number, and the table's new size."""
    slots, (spellings, offsets), salt = table
    for batch in range(first, len(numbers), len(keys)):
        stop = min(batch + len(keys), len(numbers))
        # Asking for a batch of slots ahead lets their cache misses overlap.
        for token in range(np.uintp(batch), np.uintp(stop)):
            key = _key(tokens.data, tokens.starts[token], tokens.ends[token] - tokens.starts[token], salt)
            keys[token - np.uintp(batch)] = key
            prefetch(slots, _home(key, slots, salt))

        for token in range(np.uintp(batch), np.uintp(stop)):
            key, start = keys[token - np.uintp(batch)], tokens.starts[token]
            length, place = tokens.ends[token] - start, _home(key, slots, salt)
            slot = slots[place]
            while slot.length and not (
                slot.key == key
                and slot.length == length
                and (length <= 8 or _same_bytes(tokens.data, start, spellings, offsets[slot.term], length))
            ):
                place = (place + np.uint64(1)) & np.uint64(len(slots) - 1)
                slot = slots[place]

            if adding and not slot.length:
                if 2 * size >= len(slots) or offsets[size] + length + PADDING > len(spellings):
                    return int(np.intp(token)), size
                for step in range(0, length, 8):
                    store_word(spellings, offsets[size] + step, load_word(tokens.data, start + step))
                offsets[size + 1] = offsets[size] + length
                slot.key, slot.length, slot.term = key, length, size
                size += 1
            numbers[token] = slot.term if slot.length else UNKNOWN
    return len(numbers), size


@kernel
def _move_slots(old: Array, new: Array, salt: int) -> None:
    for slot in old:
        if slot.length:
            place = _home(slot.key, new, salt)
            while new[place].length:
                place = (place + np.uint64(1)) & np.uint64(len(new) - 1)
            new[place] = slot
