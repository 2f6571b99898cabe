"""Compares two texts: finds their edits, has each judged, and gives the weightiest conflict."""

from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined, routine
from nearkin.engine.text.strings import Strings
from nearkin.engine.verification.alignment import Aligner, spans_of
from nearkin.engine.verification.echoes import STEMS, count_echoes, stem_at, tally_shared
from nearkin.engine.verification.edits import Text, find_edits
from nearkin.engine.verification.rules import (
    HARMLESS,
    LONG,
    NUMBERS,
    REWORDED,
    SHORTEST_BODY,
    SHORTEST_LINE,
    UPDATED,
    Pair,
    has_moved,
    is_answer,
    is_line,
    judge,
)
from nearkin.engine.verification.spans import Span, describe
from nearkin.engine.verification.spelling import is_negated, spellings_of
from nearkin.engine.verification.wording import Wording

FEWEST_UPDATES, WORDS_PER_UPDATE = 3, 40
"""An article may have so many figures updated, or one in so many words."""
LEAST_ECHO, FEWEST_ECHOES = 0.25, 3
"""The share and the number of the words in a sentence's two versions that the rest of the text must have too."""
LONGEST_QUOTE = 12
"""Edits for one reason that lie within so many words are quoted together."""


class Workspace(NamedTuple):
    """One thread's buffers. All but the aligner's hold zeros between two pairs."""

    aligner: Aligner
    edited: Array  # bool (2, words of a text)
    losses: Array  # int32 (2, distinct words): how often the word is in that text's edits
    shared: Array  # int32 (STEMS): how often the stem is in what the texts share

    @classmethod
    def of(cls, wording: Wording) -> "Workspace":
        distinct, longest = wording.spellings.size, int(np.diff(wording.offsets).max(initial=0))
        edited, losses = np.zeros((2, longest), np.bool_), np.zeros((2, distinct), np.int32)
        return cls(Aligner.of(distinct, longest), edited, losses, np.zeros(STEMS, np.int32))


@inlined
def _text_of(wording: Wording, text: int) -> Text:
    start, stop = wording.offsets[text], wording.offsets[text + 1]
    return Text(wording.words[start:stop], wording.traits[start:stop])


@routine
def _mark_edits(a_words: Array, b_words: Array, edits: Array, step: int, edited: Array, losses: Array) -> None:
    """A `step` of 1 fills in `edited` and `losses`, and one of -1 clears them."""
    for edit in edits:
        for place in range(edit.a_start, edit.a_stop):
            edited[0, place] = step > 0
            losses[0, a_words[place]] += step
        for place in range(edit.b_start, edit.b_stop):
            edited[1, place] = step > 0
            losses[1, b_words[place]] += step


@routine
def _sides(a: Text, b: Text, edits: Array, place: int, edited: Array, losses: Array) -> tuple[Span, Span]:
    a_start, a_stop, b_start, b_stop = spans_of(edits, place)
    return describe(a, edited[0], a_start, a_stop, losses[1]), describe(b, edited[1], b_start, b_stop, losses[0])


@inlined
def _measure_moves(a: Text, b: Text, edits: Array, space: Workspace) -> tuple[bool, float]:
    """Gives a `Pair`'s `has_move` and `moved_share`."""
    a_moved, b_moved, moved, edited = False, False, 0, 0
    for place in range(len(edits) if len(edits) > 1 else 0):  # a move takes two
        ours, theirs = _sides(a, b, edits, place, space.edited, space.losses)
        a_moved, b_moved = a_moved | has_moved(ours), b_moved | has_moved(theirs)
        added = ours if ours.size else theirs
        if (ours.size and theirs.size) or has_moved(added) or not is_line(added):
            moved += ours.moved + theirs.moved
            edited += ours.stop - ours.start + theirs.stop - theirs.start
    return a_moved and b_moved, moved / max(edited, 1)


@inlined
def _is_reworded(a: Text, b: Text, ours: Span, theirs: Span, pair: Pair, spellings: Strings, space: Workspace) -> bool:
    """`space.shared` has the tally of the whole text."""
    edited, shared, start, stop = space.edited, space.shared, ours.sentence_start, ours.sentence_stop
    tally_shared(a, edited[0], start, stop, -1, spellings, shared)
    words, echoes, edited_echoes = count_echoes(a, edited[0], start, stop, spellings, shared)
    more = count_echoes(b, edited[1], theirs.sentence_start, theirs.sentence_stop, spellings, shared)
    is_word = ours.stop - ours.start == theirs.stop - theirs.start == 1
    own_echoes = shared[stem_at(a, ours.start, spellings)] if is_word else 0
    their_echoes = shared[stem_at(b, theirs.start, spellings)] if is_word else 0
    tally_shared(a, edited[0], start, stop, 1, spellings, shared)
    # One name for another, wherever it stands, is a template that was filled in.
    if (
        is_word
        and not own_echoes
        and min(space.losses[0, a.words[ours.start]], space.losses[1, b.words[theirs.start]]) > 1
    ):
        return False
    # So is one party for the other, where the text speaks of both.
    if is_word and ours.sentence_start and min(own_echoes, their_echoes) > 1:
        return False
    is_about = echoes + more[1] >= max(FEWEST_ECHOES, LEAST_ECHO * (words + more[0]))
    return is_about and (edited_echoes + more[2] > 0 or pair.size >= LONG)


@routine
def compare(
    wording: Wording, a_text: int, b_text: int, threshold: float, space: Workspace
) -> tuple[int, int, int, int, int]:
    """Gives a place in REASONS, and the start and stop in each text of the words that show it.

    With no conflict, it gives REWORDED if anything was replaced, and else HARMLESS.
    """
    a, b, spellings = _text_of(wording, a_text), _text_of(wording, b_text), wording.spellings
    edits = space.aligner.edits[: find_edits(a, b, spellings, space.aligner)]
    _mark_edits(a.words, b.words, edits, 1, space.edited, space.losses)
    has_move, moved_share = _measure_moves(a, b, edits, space)
    shorter = a_text if len(a.words) < len(b.words) else b_text
    size, is_form = wording.sizes[shorter], wording.is_form[shorter]
    pair = Pair(size, is_form, has_move, moved_share, threshold)

    reason, a_start, a_stop, b_start, b_stop, updates, tallied = HARMLESS, 0, 0, 0, 0, 0, 0
    was_reworded = is_lenient = False
    for place in range(len(edits)):
        ours, theirs = _sides(a, b, edits, place, space.edited, space.losses)
        negated = False
        if ours.stop - ours.start == theirs.stop - theirs.start == 1:
            our_word, their_word = spellings_of(spellings, a.words[ours.start], b.words[theirs.start])
            negated = is_negated(our_word, their_word)
        own, if_reworded = judge(ours, theirs, pair, negated, False), judge(ours, theirs, pair, negated, True)
        has_body = size - min(ours.sentence_size, theirs.sentence_size) >= SHORTEST_BODY and not is_answer(ours, pair)
        # Echoes take a pass over the whole text, and so are counted only where they would change the answer.
        if was_reworded and max(ours.size, theirs.size) <= SHORTEST_LINE:
            own = if_reworded  # whoever rewords a headline also changes a word here and there
        elif has_body and if_reworded != own:
            tally_shared(a, space.edited[0], tallied, len(a.words), 1, spellings, space.shared)
            tallied = len(a.words)
            if _is_reworded(a, b, ours, theirs, pair, spellings, space):
                own, was_reworded = if_reworded, ours.sentence_start == 0 and size < LONG
        updates += own == UPDATED
        if own == UPDATED and updates > max(FEWEST_UPDATES, size / WORDS_PER_UPDATE):
            own = NUMBERS
        is_lenient |= own < HARMLESS
        if own > reason:
            reason, a_start, a_stop, b_start, b_stop = own, ours.start, ours.stop, theirs.start, theirs.stop
        elif own == reason and ours.stop - a_start <= LONGEST_QUOTE:
            a_stop, b_stop = ours.stop, theirs.stop
    tally_shared(a, space.edited[0], 0, tallied, -1, spellings, space.shared)
    _mark_edits(a.words, b.words, edits, -1, space.edited, space.losses)
    return REWORDED if is_lenient and reason == HARMLESS else reason, a_start, a_stop, b_start, b_stop
