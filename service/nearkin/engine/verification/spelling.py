"""Tells two spellings of the same words from different words."""

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined, routine
from nearkin.engine.machine import load_word
from nearkin.engine.text.strings import Strings
from nearkin.engine.text.substitution import is_digit, is_letter

_INNER = tuple(b".,/:_")
_POINT, _COMMA, _SPACE = b"., "
_VOWELS = tuple(b"aeiu\xc3\xc4")
"""With the first bytes of ü and ı."""
_SHORTEST_TYPO = 5
"""In shorter words, one letter makes another word too often."""


def _packed(affixes: str) -> Array:
    return np.array([int.from_bytes(affix.encode(), "little") for affix in affixes.split()], np.uint64)


_NEGATING_PREFIXES = _packed("a un in im il ir non dis mis anti de des ne nie не без бес o ن بی अ 불 비 미 무")
_NEGATING_SUFFIXES = _packed("less free los frei loos siz suz")


@inlined
def spellings_of(spellings: Strings, a: int, b: int) -> tuple[Array, Array]:
    data, offsets = spellings
    return data[offsets[a] : offsets[a + 1]], data[offsets[b] : offsets[b + 1]]


@inlined
def _next_letter(words: Array, spellings: Strings, word: int, at: int) -> tuple[int, int, int, int]:
    """Gives the next byte that is no separator, or -1, the separator before it, and the place after it."""
    separator = 0
    while word < len(words):
        spelling = spellings.data[spellings.offsets[words[word]] : spellings.offsets[words[word] + 1]]
        if at == len(spelling):
            word, at, separator = word + 1, 0, _SPACE
        elif at and spelling[at] in _INNER:
            at, separator = at + 1, _POINT if spelling[at] == _COMMA else spelling[at]
        else:
            return int(spelling[at]), separator, word, at + 1
    return -1, separator, word, at


@routine
def respelled(a: Array, b: Array, spellings: Strings) -> bool:
    """Tells whether the words have the same letters, as "follow up" and "followup" do. 1.5 is neither 15 nor 1/5."""
    a_word = a_at = b_word = b_at = previous = 0
    while True:
        letter, a_separator, a_word, a_at = _next_letter(a, spellings, a_word, a_at)
        other, b_separator, b_word, b_at = _next_letter(b, spellings, b_word, b_at)
        if letter != other or letter < 0:
            return letter == other
        is_spaced = min(a_separator, b_separator) == _SPACE
        if a_separator != b_separator and not is_spaced and is_digit(letter) and is_digit(previous):
            return False
        previous = letter


@inlined
def _common_ends(shorter: Array, longer: Array) -> tuple[int, int]:
    start = end = 0
    while start < len(shorter) and shorter[start] == longer[start]:
        start += 1
    while start + end < len(shorter) and shorter[-1 - end] == longer[-1 - end]:
        end += 1
    return start, end


@routine
def is_typo(a: Array, b: Array) -> bool:
    """Tells a plural, a contraction, a dropped letter, two swapped ones, and s for z. "Nitrite" is no "nitrate"."""
    shorter, longer = (a, b) if len(a) < len(b) else (b, a)
    start, end = _common_ends(shorter, longer)
    lost, added = len(shorter) - start - end, len(longer) - start - end
    if start == len(shorter) >= 3 and added == 1:
        return bool(longer[-1] == ord("s") or longer[-1] == longer[-2])
    if start >= 3 and end == 1 and not lost and len(longer) >= 2 * len(shorter):
        return True  # govt, dept
    if len(shorter) < _SHORTEST_TYPO or not start or not added or not is_letter(longer[start]):
        return False
    if lost == added == 2:
        return bool(a[start] == b[start + 1] and a[start + 1] == b[start])
    if lost == added == 1:
        return bool(min(a[start], b[start]) == ord("s") and max(a[start], b[start]) == ord("z"))
    return lost == 0 and added == 1


@inlined
def _is_among(letters: Array, affixes: Array) -> bool:
    packed = load_word(letters, 0) & ~np.uint64(0) >> np.uint64(64 - 8 * min(len(letters), 8))
    found = False
    for affix in affixes:
        found |= affix == packed
    return found and len(letters) <= 8


@routine
def is_negated(a: Array, b: Array) -> bool:
    """Tells whether one word is the other with a negating affix, as "unsafe", "sugarless" and "gelmedi" are."""
    shorter, longer = (a, b) if len(a) < len(b) else (b, a)
    extra = len(longer) - len(shorter)
    if not extra or len(shorter) < 3:
        return False
    start, _ = _common_ends(shorter, longer)
    if _common_ends(shorter, longer[extra:])[0] == len(shorter):
        return _is_among(longer[:extra], _NEGATING_PREFIXES)
    if start == len(shorter):
        return _is_among(longer[start:], _NEGATING_SUFFIXES)
    # Turkish puts m and a vowel between the stem and its endings.
    return bool(start >= 3 and extra <= 3 and longer[start] == ord("m") and longer[start + 1] in _VOWELS)
