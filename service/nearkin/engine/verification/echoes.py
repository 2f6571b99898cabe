"""Measures whether the text that two documents share is about a sentence in which they differ.

An article repeats its headline's words, and so shows that another headline is a rewording. A form, a disclaimer or a
stock description does not repeat what was filled in.
"""

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined, routine
from nearkin.engine.machine import load_word
from nearkin.engine.text.strings import Strings
from nearkin.engine.text.vocabulary import mixed
from nearkin.engine.verification.edits import Text
from nearkin.engine.verification.traits import IS_UNSPACED, SMALL

_STEM_BYTES, _STEM_BITS = 5, 16
STEMS = 1 << _STEM_BITS


@inlined
def stem_at(text: Text, place: int, spellings: Strings) -> int:
    """Hashes a word's first letters. In a script without spaces, a letter and the one before it stand for a word."""
    key, at = np.uint64(0), place - (place > 0 and text.traits[place] & IS_UNSPACED != 0)
    while at <= place:
        start, stop = spellings.offsets[text.words[at]], spellings.offsets[text.words[at] + 1]
        length = min(stop - start, _STEM_BYTES if spellings.data[start] < 0x80 else 8)
        key, at = mixed(key ^ load_word(spellings.data, start) << np.uint64(64 - 8 * length)), at + 1
    return int(np.intp(key >> np.uint64(64 - _STEM_BITS)))


@routine
def tally_shared(
    text: Text, edited: Array, start: int, stop: int, step: int, spellings: Strings, shared: Array
) -> None:
    """Adds `step` to `shared` for the stem of each telling word that is in no edit."""
    for place in range(start, stop):
        if not edited[place] and not text.traits[place] & SMALL:
            shared[stem_at(text, place, spellings)] += step


@routine
def count_echoes(
    text: Text, edited: Array, start: int, stop: int, spellings: Strings, shared: Array
) -> tuple[int, int, int]:
    """Counts the telling words, those of them that are `shared`, and those of these that are in an edit."""
    words = echoes = edited_echoes = 0
    for place in range(start, stop):
        if not text.traits[place] & SMALL:
            is_echoed = shared[stem_at(text, place, spellings)] > 0
            words, echoes, edited_echoes = words + 1, echoes + is_echoed, edited_echoes + (is_echoed & edited[place])
    return words, echoes, edited_echoes
