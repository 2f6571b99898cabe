"""Cuts texts into chunks, which white space parts. In a script without spaces, each letter is a chunk.

Folding changes a text's length. Folded chunk by chunk, each word still knows where it stood in the text as it was sent.
"""

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined, kernel, routine
from nearkin.engine.text.characters import IDEOGRAPH, MARK, SPACE, UNSPACED, character_kinds
from nearkin.engine.text.joining import GAP_BYTE
from nearkin.engine.text.strings import Strings, Tokens, add_token, code_point_at
from nearkin.engine.text.words import kind_at
from nearkin.engine.verification.traits import (
    AFTER_LABEL,
    AFTER_PAUSE,
    CAPITALIZED,
    END,
    FILLER,
    IS_GLUED,
    NUMBER,
    SMALL,
    STARTS_FIELD,
    STARTS_LINE,
    STARTS_SENTENCE,
    UPPER_CASE,
)

FIELD_SEPARATOR = "\x1e"
"""Stands between a document's fields. It is white space."""
BLANK_FIELD = "∅"
"""Stands for a field with no text, so that a value which has moved to another field shows."""

_SENTENCE = AFTER_PAUSE | STARTS_SENTENCE
_MARKS = {
    ".!。।۔": _SENTENCE,
    "?؟": _SENTENCE | AFTER_LABEL,
    ":": AFTER_PAUSE | AFTER_LABEL,
    "\n\r": _SENTENCE | STARTS_LINE,
    FIELD_SEPARATOR: END,
    " \t'’\"": 0,
}
_BOUNDARIES = np.full(ord("。") + 2, AFTER_PAUSE, np.int32)
"""By code point. The last stands for all higher ones."""
for _marks, _traits in _MARKS.items():
    _BOUNDARIES[list(map(ord, _marks))] = _traits
_GLUE, _OPERATORS, _BRACKETS = tuple(b"-/?&=#"), tuple(b"<>=+$%-*/"), tuple(b"([")
_VOICED = (0xFF9E, 0xFF9F)
"""The marks of half-width kana, which Unicode counts as letters."""


def chunks_of(texts: Strings) -> tuple[Strings, Array]:
    """Gives the chunks, each with the white space after it, and the first chunk of each text."""
    edges, firsts = np.empty(texts.offsets[-1] + 1, np.int64), np.empty(texts.size + 1, np.int64)
    _cut(texts, character_kinds(), edges, firsts)
    return Strings(texts.data, edges[: firsts[-1] + 1]), firsts


def words_by_text(chunks: Strings, firsts: Array, folded: Strings, by_chunk: Tokens) -> tuple[Tokens, Array, Array]:
    """Gives each text's words, what stands before each, and where in the text its chunk starts.

    An operator that stands alone, as in "a < b", becomes a word too.
    """
    room = by_chunk.size + chunks.size
    words = Tokens.room(by_chunk.data, room, len(firsts) - 1)
    traits, starts = np.empty(room, np.int32), np.empty(room, np.int32)
    _gather(chunks, firsts, folded, by_chunk, _BOUNDARIES, words, traits, starts)
    return words, traits[: words.size], starts[: words.size]


@routine
def end_of_chunk(data: Array, kinds: Array, at: int, end: int) -> int:
    """Stops before the white space."""
    kind, following = kind_at(data, kinds, at, end)
    if IDEOGRAPH <= kind <= UNSPACED:
        while following < end and (
            kind_at(data, kinds, following, end)[0] == MARK or code_point_at(data, following)[0] in _VOICED
        ):
            following = code_point_at(data, following)[1]
        return following
    while at < end and kind != SPACE and not IDEOGRAPH <= kind <= UNSPACED:
        at = following
        while at < end and ord(" ") < data[np.uintp(at)] < 0x80:
            at += 1
        kind, following = kind_at(data, kinds, at, end)
    return at


@kernel
def _cut(texts: Strings, kinds: Array, edges: Array, firsts: Array) -> None:
    count = edges[0] = firsts[0] = 0
    for text in range(len(firsts) - 1):
        at, end = texts.offsets[text], texts.offsets[text + 1]
        while at < end:
            at = end_of_chunk(texts.data, kinds, at, end)
            kind, following = kind_at(texts.data, kinds, at, end)
            while kind == SPACE:
                at = following
                kind, following = kind_at(texts.data, kinds, at, end)
            count += 1
            edges[count] = at
        firsts[text + 1] = count


@inlined
def _boundary(data: Array, start: int, stop: int, boundaries: Array) -> int:
    while stop > start and data[stop - 1] == GAP_BYTE:
        stop -= 1
    traits, at = 0, start
    while at < stop:
        point, at = code_point_at(data, at)
        traits |= boundaries[np.uintp(min(point, len(boundaries) - 1))]
    if stop == start + 1 and data[start] in _GLUE:
        return IS_GLUED
    return 0 if stop == start + 1 and data[start] == ord(".") else traits  # as in U.S.A and example.com


@inlined
def _operator_in(data: Array, start: int, stop: int) -> tuple[int, int]:
    """Finds the operator that a chunk starts with, if any, as in +, <= and (-)."""
    start += start < stop and data[start] in _BRACKETS
    if start >= stop or data[start] not in _OPERATORS:
        return start, start
    return start, start + 1 + (start + 1 < stop and data[start + 1] == ord("="))


@inlined
def _case_of(data: Array, start: int, stop: int) -> int:
    start += data[start] in _BRACKETS
    if start >= stop or not ord("A") <= data[start] <= ord("Z"):
        return 0
    return CAPITALIZED | UPPER_CASE * (start + 1 < stop and ord("A") <= data[start + 1] <= ord("Z"))


@kernel
def _gather(
    chunks: Strings,
    firsts: Array,
    folded: Strings,
    by_chunk: Tokens,
    boundaries: Array,
    words: Tokens,
    traits: Array,
    starts: Array,
) -> None:
    data, count = folded.data, 0
    for text in range(len(firsts) - 1):
        done, before, in_heading = folded.offsets[firsts[text]], END, False
        for chunk in range(firsts[text], firsts[text + 1]):
            first, stop, start = by_chunk.offsets[chunk], by_chunk.offsets[chunk + 1], folded.offsets[chunk]
            start, end = _operator_in(data, start, folded.offsets[chunk + 1])
            is_operator = first == stop and end > start
            for token in range(first, stop + is_operator):
                if not is_operator:
                    start, end = by_chunk.starts[token], by_chunk.ends[token]
                own = before | _boundary(data, done, start, boundaries)
                if own & STARTS_LINE:
                    if is_operator and not own & STARTS_FIELD:  # it quotes the line, or is a list's bullet
                        break
                    own |= AFTER_LABEL * in_heading
                    in_heading = start > done + 1 and data[start - 2] == ord("#")
                if (
                    start > done
                    and data[start - 1] == ord("#")
                    and end < folded.offsets[chunk + 1]
                    and data[end] == ord(";")
                ):
                    own |= SMALL  # an entity that has lost its ampersand
                if is_operator:
                    own = own & ~IS_GLUED | SMALL | FILLER * (data[start] == ord("-"))  # most often a dash
                elif end == start + 1 and data[start] == ord("-"):
                    own |= NUMBER  # the sign of -$5
                traits[count] = own | _case_of(chunks.data, chunks.offsets[chunk], chunks.offsets[chunk + 1])
                starts[count] = chunks.offsets[chunk] - chunks.offsets[firsts[text]]
                count, done, before = add_token(words, count, start, end), end, AFTER_PAUSE * is_operator
        words.offsets[text + 1] = count
