"""Cuts folded text into words: Nearkin's way, for every script, or scikit-learn's."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined, kernel
from nearkin.engine.machine import WINDOW, bytes_between, load_word, trailing_zeros
from nearkin.engine.text.characters import (
    DIGIT,
    FLAG_HALF,
    IDEOGRAPH,
    KIND,
    LETTER,
    MARK,
    NUMBER_SIGN,
    OTHER,
    PYTHON_WORD,
    SPACE,
    SYMBOL,
    UNSPACED,
    character_kinds,
)
from nearkin.engine.text.strings import EVERY_BYTE, HIGH_BITS, Strings, Tokens, add_token, code_point_at, start_before
from nearkin.engine.text.substitution import next_between

_BLANK, _BANG, _HASH, _OPEN, _CLOSE, _PLUS, _COMMA, _MINUS, _POINT = b" !#()+,-."
_SLASH, _COLON, _EQUALS, _UNDERSCORE = b"/:=_"
LONGEST_WORD = 64
"""In bytes. `find_words_with` cuts longer runs, which are no words."""


def split_words(texts: Strings, like_sklearn: bool) -> Tokens:
    # No character gives more tokens than it has bytes.
    tokens = Tokens.room(texts.data, int(texts.offsets[-1]), texts.size)
    (_split_like_sklearn if like_sklearn else _split)(texts, character_kinds(), tokens)
    return tokens


def blank_numbers(texts: Strings) -> None:
    """Overwrites each number with spaces, with its sign and its unit. A word with a digit in it stays."""
    _blank_numbers(split_words(texts, like_sklearn=False), character_kinds())


class Letters(NamedTuple):
    """Some code points, none of which is ASCII, and the range of their first bytes."""

    has: Array  # bool (code points)
    lowest: int
    highest: int

    @classmethod
    def of(cls, points: Collection[int]) -> "Letters":
        has = np.zeros(len(character_kinds()), np.bool_)
        has[list(points)] = True
        return cls(has, chr(min(points)).encode()[0], chr(max(points)).encode()[0])


@kernel
def find_words_with(texts: Strings, parts: Tokens, wanted: Letters, kinds: Array) -> int:
    """Lists the runs of letters that have one of the `wanted`."""
    data, count = texts.data, 0
    for text in range(len(texts.offsets) - 1):
        done, end = texts.offsets[text], texts.offsets[text + 1]
        at = next_between(data, done, end, wanted.lowest, wanted.highest)
        while at < end:
            point, following = code_point_at(data, at)
            if wanted.has[point]:
                start, stop = at, following
                while start > at - LONGEST_WORD and kind_before(data, kinds, start, done) in (LETTER, MARK):
                    start = start_before(data, start)
                while stop < at + LONGEST_WORD and kind_at(data, kinds, stop, end)[0] in (LETTER, MARK):
                    stop = kind_at(data, kinds, stop, end)[1]
                count = add_token(parts, count, start, stop)
                following = done = stop
            at = next_between(data, following, end, wanted.lowest, wanted.highest)
    return count


@inlined
def _skip_ascii_word(data: Array, at: int, end: int) -> int:
    """Passes ASCII letters and digits, eight at a time: a loop over bytes would mispredict each word's end."""
    while at < end:
        word = load_word(data, at)
        low = word & ~HIGH_BITS
        lower = low | np.uint64(0x20 * EVERY_BYTE)
        letters = (lower + np.uint64((0x80 - 0x61) * EVERY_BYTE)) & ~(lower + np.uint64((0x7F - 0x7A) * EVERY_BYTE))
        digits = (low + np.uint64((0x80 - 0x30) * EVERY_BYTE)) & ~(low + np.uint64((0x7F - 0x39) * EVERY_BYTE))
        others = (~(letters | digits) | word) & HIGH_BITS
        if others:
            return min(at + (int(trailing_zeros(others)) >> 3), end)
        at += 8
    return end


@inlined
def _among(data: Array, at: int, first: int, last: int) -> np.uint64:
    bits: np.uint64 = bytes_between(data, at, first, last)
    return bits


@inlined
def _ascii_word_bits(data: Array, at: int) -> np.uint64:
    return _among(data, at, ord("a"), ord("z")) | _among(data, at, ord("A"), ord("Z")) | _digit_bits(data, at)


@inlined
def _digit_bits(data: Array, at: int) -> np.uint64:
    return _among(data, at, ord("0"), ord("9"))


@inlined
def _doubtful_bits(data: Array, at: int) -> np.uint64:
    """Marks the bytes that may do more than part two words: all that `_split` has a rule for, and a few between."""
    other_scripts = _among(data, at, 0x80, 0xFF)
    before_digit = (_digit_bits(data, at) | other_scripts) >> np.uint64(1) | np.uint64(1 << WINDOW - 1)
    marks = _among(data, at, _BANG, _BANG) | _among(data, at, _HASH, ord("%")) | _among(data, at, _PLUS, _PLUS)
    marks |= _among(data, at, _MINUS, _MINUS) | _among(data, at, _COLON, ord(">"))
    marks |= _among(data, at, _UNDERSCORE, _UNDERSCORE) | _among(data, at, _COMMA, _SLASH) & before_digit
    return marks | other_scripts


@inlined
def _add_plain_words(
    letters: np.uint64, doubtful: np.uint64, shortest: int, at: int, end: int, tokens: Tokens, count: int
) -> tuple[int, int, bool]:
    """Adds a window's runs of `letters` up to its first `doubtful` byte, with no branch that depends on a word.

    Gives where the rest starts, the new count, and whether that rest starts with something for the full rules.
    """
    if end - at < WINDOW:
        inside = (np.uint64(1) << np.uint64(end - at)) - np.uint64(1)
        letters, doubtful = letters & inside, doubtful & inside
    plain, after_letter = (doubtful - np.uint64(1)) & ~doubtful, letters << np.uint64(1)
    starts, stops = letters & ~after_letter, after_letter & ~letters & plain
    while stops:
        start, stop = trailing_zeros(starts), trailing_zeros(stops)
        add_token(tokens, count, at + start, at + stop)
        count += stop - start >= shortest
        starts, stops = starts & starts - np.uint64(1), stops & stops - np.uint64(1)
    step = trailing_zeros(starts | doubtful)
    return at + step, count, bool(doubtful) or not step


@kernel
def _split_like_sklearn(texts: Strings, kinds: Array, tokens: Tokens) -> None:
    """Runs of two or more word characters."""
    data, count = texts.data, 0
    for text in range(len(texts.offsets) - 1):
        start, end = texts.offsets[text], texts.offsets[text + 1]
        while start < end:
            if data[np.uintp(start)] < 0x80:
                letters = _ascii_word_bits(data, start) | _among(data, start, _UNDERSCORE, _UNDERSCORE)
                other_scripts = _among(data, start, 0x80, 0xFF)
                start, count, is_stuck = _add_plain_words(letters, other_scripts, 2, start, end, tokens, count)
                if not is_stuck:
                    continue
            point, second = code_point_at(data, start)
            if not kinds[np.uintp(point)] & PYTHON_WORD:
                start = second
                continue
            at = following = second
            while following < end:
                at = following = _skip_ascii_word(data, following, end)
                if at < end:
                    point, following = code_point_at(data, at)
                    if not kinds[np.uintp(point)] & PYTHON_WORD:
                        break
                    at = following
            add_token(tokens, count, start, at)
            count += at > second
            start = following
        tokens.offsets[text + 1] = count


@inlined
def kind_at(data: Array, kinds: Array, at: int, end: int) -> tuple[int, int]:
    if at >= end:
        return OTHER, at + 1
    point, following = code_point_at(data, at)
    return int(kinds[np.uintp(point)] & KIND), following


@inlined
def kind_before(data: Array, kinds: Array, at: int, start: int) -> int:
    return kind_at(data, kinds, start_before(data, at), at)[0] if at > start else OTHER


@inlined
def _end_of_word(data: Array, kinds: Array, at: int, end: int) -> int:
    """Takes in marks, inner underscores, what stands inside 3.5 and 1/2, and the ending of C++, C# and O-."""
    start = at
    while True:
        at = _skip_ascii_word(data, at, end)
        byte = data[np.uintp(at)]
        if at == end or byte == _BLANK:
            return at
        kind, following = kind_at(data, kinds, at, end)
        if LETTER <= kind <= MARK:
            at = following
            continue
        next_kind = kind_at(data, kinds, following, end)[0]
        goes_on = LETTER <= next_kind <= DIGIT
        if (byte == _UNDERSCORE and goes_on) or (
            byte in (_POINT, _COMMA, _SLASH, _COLON)
            and next_kind == DIGIT
            and kind_before(data, kinds, at, start) == DIGIT
        ):
            at = following
        elif byte == _PLUS and following < end and data[following] == _PLUS:
            return at + 2
        elif byte == _MINUS:
            is_grade = at - start <= 2 and data[start] >= ord("A") and next_kind <= SPACE
            return following if is_grade else at
        else:
            return following if byte in (_PLUS, _HASH) and not goes_on else at


@inlined
def _split_unspaced(data: Array, kinds: Array, at: int, end: int, tokens: Tokens, count: int) -> tuple[int, int]:
    """Without spaces, a word's end is unknown. Overlapping pieces of about a word's length match in its place.

    Those are one and two ideographs, two kana, and two and three letters, with their marks, of Thai and its kin.
    """
    first = count
    start, previous, earlier = at, -1, -1
    kind, following = kind_at(data, kinds, at, end)
    lettered = kind == UNSPACED
    while IDEOGRAPH <= kind <= UNSPACED and (kind == UNSPACED) == lettered:
        stop = following
        next_kind, following = kind_at(data, kinds, stop, end)
        while next_kind == MARK:
            stop = following
            next_kind, following = kind_at(data, kinds, stop, end)
        if lettered and earlier >= 0:
            count = add_token(tokens, count, earlier, stop)
        if previous >= 0:
            count = add_token(tokens, count, previous, stop)
        if kind == IDEOGRAPH:
            count = add_token(tokens, count, at, stop)
        earlier, previous, at, kind = previous, at, stop, next_kind
    return at, count if count > first else add_token(tokens, count, start, at)


@inlined
def _starts_number(data: Array, kinds: Array, at: int, start: int, end: int) -> bool:
    """-100, -$100 and .5 do. The marks in COVID-19, 10-20, "wait--3 more" and "so...3" do not."""
    kind, following = kind_at(data, kinds, at + 1, end)
    if data[at] == _MINUS and following < end and (kind in (NUMBER_SIGN, SYMBOL) or data[at + 1] == _POINT):
        kind = kind_at(data, kinds, following, end)[0]
    joins = LETTER <= kind_before(data, kinds, at, start) <= MARK or (at > start and data[at - 1] == data[at])
    return kind == DIGIT and not joins


@inlined
def _end_of_sign(data: Array, kinds: Array, at: int, end: int) -> int:
    """Of a face such as :) or :-(, or of !=. If there is none, `at`."""
    last = at + 1 + (at + 1 < end and data[at] == _COLON and data[at + 1] == _MINUS)
    fits = last < end and (data[last] in (_OPEN, _CLOSE) if data[at] == _COLON else data[last] == _EQUALS)
    is_alone = data[at] == _BANG or kind_at(data, kinds, last + 1, end)[0] <= SPACE
    return int(last + 1) if fits and is_alone else at


@inlined
def _touches_number(data: Array, kinds: Array, at: int, start: int, end: int) -> bool:
    before = at - 1 if at > start and data[at - 1] == _BLANK else at
    after = at + 2 if at + 1 < end and data[at + 1] == _BLANK else at + 1
    return kind_before(data, kinds, before, start) == DIGIT or kind_at(data, kinds, after, end)[0] == DIGIT


@kernel
def _split(texts: Strings, kinds: Array, tokens: Tokens) -> None:
    data, count = texts.data, 0
    for text in range(len(texts.offsets) - 1):
        at = start = texts.offsets[text]
        end = texts.offsets[text + 1]
        while at < end:
            if data[np.uintp(at)] < 0x80:
                letters, doubtful = _ascii_word_bits(data, at), _doubtful_bits(data, at)
                at, count, is_stuck = _add_plain_words(letters, doubtful, 1, at, end, tokens, count)
                if not is_stuck:
                    continue
            kind, following = kind_at(data, kinds, at, end)
            if LETTER <= kind <= DIGIT:
                following = _end_of_word(data, kinds, at, end)
                count = add_token(tokens, count, at, following)
                following += following < end and data[np.uintp(following)] == _BLANK
            elif kind <= SPACE:
                if data[np.uintp(at)] in (_MINUS, _POINT) and _starts_number(data, kinds, at, start, end):
                    if kind_at(data, kinds, following, end)[0] == DIGIT:
                        following = _end_of_word(data, kinds, following, end)
                    count = add_token(tokens, count, at, following)
                elif data[np.uintp(at)] in (_COLON, _BANG) and _end_of_sign(data, kinds, at, end) > at:
                    following = _end_of_sign(data, kinds, at, end)
                    count = add_token(tokens, count, at, following)
            elif IDEOGRAPH <= kind <= UNSPACED:
                following, count = _split_unspaced(data, kinds, at, end, tokens, count)
            elif kind == FLAG_HALF:
                next_kind, after_pair = kind_at(data, kinds, following, end)
                following = after_pair if next_kind == FLAG_HALF else following
                count = add_token(tokens, count, at, following)
            elif kind == SYMBOL or (kind == NUMBER_SIGN and _touches_number(data, kinds, at, start, end)):
                count = add_token(tokens, count, at, following)
            at = following
        tokens.offsets[text + 1] = count


@kernel
def _blank_numbers(tokens: Tokens, kinds: Array) -> None:
    for token in range(tokens.offsets[-1]):
        at, end = tokens.starts[token], tokens.ends[token]
        kind = OTHER
        while at < end and kind in (OTHER, DIGIT, NUMBER_SIGN):
            kind, at = kind_at(tokens.data, kinds, at, end)
        if kind in (OTHER, DIGIT, NUMBER_SIGN) and tokens.data[tokens.starts[token]] not in (_COLON, _BANG):
            for byte in range(tokens.starts[token], end):
                tokens.data[byte] = _BLANK
