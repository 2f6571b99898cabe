"""Replaces parts of many texts. A kernel finds the parts, and Python sees each distinct one once."""

from collections.abc import Callable

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined, kernel
from nearkin.engine.machine import WINDOW, bytes_between, load_word, store_word, trailing_zeros
from nearkin.engine.text.strings import PADDING, Strings, Tokens
from nearkin.engine.text.vocabulary import Vocabulary


def substituted(texts: Strings, find: Callable[..., int], replace: Callable[[str], str], *tables: object) -> Strings:
    """The kernel `find(texts, parts, *tables)` lists spans that do not overlap, in order, and gives their number."""
    parts = Tokens.room(texts.data, int(texts.offsets[-1]), 1)
    parts.offsets[1] = find(texts, parts, *tables)
    return replaced(texts, parts, replace) if parts.size else texts


def replaced(texts: Strings, parts: Tokens, replace: Callable[[str], str]) -> Strings:
    distinct = Vocabulary()
    numbers = distinct.add(parts)
    replacements = Strings.of(list(map(replace, distinct.terms().decoded()))).piece()
    size = texts.offsets[-1] + np.diff(replacements.offsets)[numbers].sum() + PADDING
    spliced = Strings(np.empty(size, np.uint8), texts.offsets.copy())
    _splice(texts, parts, numbers, replacements, spliced)
    return spliced


@inlined
def next_between(data: Array, at: int, end: int, lowest: int, highest: int) -> int:
    """Finds the next byte in this range, and gives `end` if there is none."""
    while at < end:
        found = bytes_between(data, at, lowest, highest)
        if found:
            return min(at + int(trailing_zeros(found)), end)
        at += WINDOW
    return end


@inlined
def next_byte(data: Array, at: int, end: int, byte: int) -> int:
    return next_between(data, at, end, byte, byte)


@inlined
def is_letter(byte: int) -> bool:
    """Tells the letters of ASCII."""
    return ord("a") <= byte | 0x20 <= ord("z")


@inlined
def is_digit(byte: int) -> bool:
    return ord("0") <= byte <= ord("9")


@inlined
def _copy(source: Array, start: int, stop: int, target: Array, written: int) -> int:
    for step in range(0, stop - start, 8):
        store_word(target, written + step, load_word(source, start + step))
    return written + stop - start


@kernel
def _splice(texts: Strings, parts: Tokens, numbers: Array, replacements: Strings, spliced: Strings) -> None:
    part = written = 0
    for text in range(len(texts.offsets) - 1):
        at, end = texts.offsets[text], texts.offsets[text + 1]
        while part < len(numbers) and parts.starts[part] < end:
            start, stop = replacements.offsets[numbers[part]], replacements.offsets[numbers[part] + 1]
            written = _copy(texts.data, at, parts.starts[part], spliced.data, written)
            written = _copy(replacements.data, start, stop, spliced.data, written)
            at, part = parts.ends[part], part + 1
        spliced.offsets[text + 1] = written = _copy(texts.data, at, end, spliced.data, written)
