"""Runs of words, and runs of characters, as scikit-learn defines them."""

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined, kernel
from nearkin.engine.machine import load_word, store_word
from nearkin.engine.text.characters import SPACE, character_kinds
from nearkin.engine.text.strings import PADDING, Strings, Tokens, add_token, code_point_at

_BLANK = ord(" ")


def word_ngrams(words: Tokens, shortest: int, longest: int) -> Tokens:
    """Writes the words out with one space between them, so that each run is a span."""
    length = int((words.ends[: words.size] - words.starts[: words.size]).sum()) + words.size
    capacity = words.size * (longest - shortest + 1)
    grams = Tokens.room(np.empty(length + PADDING, np.uint8), capacity, len(words.offsets) - 1)
    _word_ngrams(words, shortest, longest, np.empty(words.size + 1, np.int64), grams)
    return grams


def character_ngrams(texts: Strings, shortest: int, longest: int, within_words: bool) -> Tokens:
    # Padding turns the word and the space of "a " into the three characters of " a ".
    length = 3 * int(texts.offsets[-1]) // 2 + 2 * texts.size
    grams = Tokens.room(np.empty(length + PADDING, np.uint8), length * (longest - shortest + 1), texts.size)
    split = _ngrams_within_words if within_words else _ngrams_across_words
    split(texts, character_kinds(), shortest, longest, np.empty(length + 1, np.int64), grams)
    return grams


@inlined
def _add_runs(edges: Array, units: int, gap: int, shortest: int, longest: int, grams: Tokens, count: int) -> int:
    """Unit i starts at `edges[i]`, and ends `gap` bytes before the next."""
    for length in range(shortest, longest + 1):
        for first in range(units - length + 1):
            count = add_token(grams, count, edges[np.uintp(first)], edges[np.uintp(first + length)] - gap)
    return count


@kernel
def _word_ngrams(words: Tokens, shortest: int, longest: int, edges: Array, grams: Tokens) -> None:
    count = written = 0
    for text in range(len(words.offsets) - 1):
        first, units = words.offsets[text], words.offsets[text + 1] - words.offsets[text]
        for unit in range(units):
            edges[unit] = written
            start, length = words.starts[first + unit], words.ends[first + unit] - words.starts[first + unit]
            for step in range(0, length, 8):
                store_word(grams.data, written + step, load_word(words.data, start + step))
            grams.data[written + length] = _BLANK
            written += length + 1
        edges[units] = written
        count = _add_runs(edges, units, 1, shortest, longest, grams, count)
        grams.offsets[text + 1] = count


@inlined
def _is_space(data: Array, kinds: Array, at: int, end: int) -> bool:
    return at < end and bool(kinds[code_point_at(data, at)[0]] == SPACE)


@inlined
def _add_character(grams: Tokens, edges: Array, units: int, word: int, width: int) -> int:
    store_word(grams.data, edges[units], word)
    edges[units + 1] = edges[units] + width
    return units + 1


@kernel
def _ngrams_across_words(
    texts: Strings, kinds: Array, shortest: int, longest: int, edges: Array, grams: Tokens
) -> None:
    """Two or more white spaces count as one space. A single one stays what it is."""
    data, count = texts.data, 0
    edges[0] = 0
    for text in range(len(texts.offsets) - 1):
        at, end, units = texts.offsets[text], texts.offsets[text + 1], 0
        while at < end:
            point, following = code_point_at(data, at)
            word, width = load_word(data, at), following - at
            while kinds[point] == SPACE and _is_space(data, kinds, following, end):
                word, width, following = np.uint64(_BLANK), 1, code_point_at(data, following)[1]
            units = _add_character(grams, edges, units, word, width)
            at = following
        count = _add_runs(edges, units, 0, shortest, longest, grams, count)
        edges[0] = edges[units]
        grams.offsets[text + 1] = count


@kernel
def _ngrams_within_words(
    texts: Strings, kinds: Array, shortest: int, longest: int, edges: Array, grams: Tokens
) -> None:
    """Each word gets a space on both sides. One that is still too short counts once, whole."""
    data, count = texts.data, 0
    edges[0] = 0
    for text in range(len(texts.offsets) - 1):
        at, end = texts.offsets[text], texts.offsets[text + 1]
        while at < end:
            units = _add_character(grams, edges, 0, _BLANK, 1)
            while at < end:
                word, start = load_word(data, at), at
                point, at = code_point_at(data, at)
                if kinds[np.uintp(point)] == SPACE:
                    break
                units = _add_character(grams, edges, units, word, at - start)
            if units > 1:
                units = _add_character(grams, edges, units, _BLANK, 1)
                count = _add_runs(edges, units, 0, min(shortest, units), longest, grams, count)
                edges[0] = edges[units]
        grams.offsets[text + 1] = count
