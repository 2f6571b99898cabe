"""Lists the edits between two texts that are more than spelling."""

from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined, routine
from nearkin.engine.text.strings import Strings
from nearkin.engine.verification.alignment import Aligner, align, set_edit, spans_of
from nearkin.engine.verification.spelling import is_negated, is_typo, respelled, spellings_of
from nearkin.engine.verification.traits import CAPITALIZED, END, FACTS, FILLER, STARTS_SENTENCE

_MOST_RESPELLED = 4
"""Words, that one compound may be written as."""


class Text(NamedTuple):
    words: Array
    traits: Array


@inlined
def traits_at(traits: Array, place: int) -> int:
    """The end of a text is a boundary of every kind."""
    return traits[np.uintp(place)] if place < len(traits) else END


@routine
def find_edits(a: Text, b: Text, spellings: Strings, aligner: Aligner) -> int:
    """Writes `aligner.edits`, and gives their number."""
    edits, found, count = aligner.edits, align(a.words, b.words, aligner), 0
    for place in range(found):
        a_start, a_stop, b_start, b_stop = _without_respellings(a, b, spans_of(edits, place), spellings)
        if _are_fillers(a.traits[a_start:a_stop]) and _are_fillers(b.traits[b_start:b_stop]):
            continue
        shift = 0
        if a_start == a_stop or b_start == b_stop:
            before = min(a_start - (edits[count - 1].a_stop if count else 0), b_start)
            after = min(
                (edits[place + 1].a_start if place + 1 < found else len(a.words)) - a_stop, len(b.words) - b_stop
            )
            text, start, stop = (b, b_start, b_stop) if a_start == a_stop else (a, a_start, a_stop)
            shift = _shift_to_sentences(text, start, stop, before, after)
        count = set_edit(edits, count, a_start + shift, a_stop + shift, b_start + shift, b_stop + shift)
    return count


@inlined
def _are_fillers(traits: Array) -> bool:
    place = 0
    while place < len(traits) and traits[place] & FILLER:
        place += 1
    return place == len(traits)


@inlined
def _without_respellings(
    a: Text, b: Text, spans: tuple[int, int, int, int], spellings: Strings
) -> tuple[int, int, int, int]:
    """Takes off each end of an edit the words that are only spelled otherwise."""
    a_start, a_stop, b_start, b_stop = spans
    choice = 0
    while choice < 2 * _MOST_RESPELLED**2 and a_start < a_stop and b_start < b_stop:
        at_end, ours, theirs = choice % 2, 1 + choice // 2 % _MOST_RESPELLED, 1 + choice // 2 // _MOST_RESPELLED
        choice += 1
        if ours > a_stop - a_start or theirs > b_stop - b_start:
            continue
        a_at, b_at = (a_stop - ours, b_stop - theirs) if at_end else (a_start, b_start)
        is_same = respelled(a.words[a_at : a_at + ours], b.words[b_at : b_at + theirs], spellings)
        if not is_same and ours == theirs == 1 and not (a.traits[a_at] | b.traits[b_at]) & FACTS:
            our_word, their_word = spellings_of(spellings, a.words[a_at], b.words[b_at])
            # Names and codes may differ by just one letter, as Johnson and Johnston do.
            are_names = a.traits[a_at] & b.traits[b_at] & CAPITALIZED and abs(len(our_word) - len(their_word)) <= 1
            is_same = not are_names and is_typo(our_word, their_word) and not is_negated(our_word, their_word)
        if is_same and at_end:
            a_stop, b_stop, choice = a_at, b_at, 0
        elif is_same:
            a_start, b_start, choice = a_at + ours, b_at + theirs, 0
    return a_start, a_stop, b_start, b_stop


@inlined
def _shift_to_sentences(text: Text, start: int, stop: int, before: int, after: int) -> int:
    """An added sentence that starts as the next one does fits in several places. Finds where it stands whole."""
    words, shift = text.words, 0
    while shift > -before and words[start + shift - 1] == words[stop + shift - 1]:
        shift -= 1
    while not traits_at(text.traits, start + shift) & traits_at(text.traits, stop + shift) & STARTS_SENTENCE:
        if shift >= after or words[start + shift] != words[stop + shift]:
            return 0
        shift += 1
    return shift
