"""Decides whether one edit makes two texts different documents. When in doubt, it does. All sizes are in words.

What one text only adds is mostly harmless. What stands in the place of something else is mostly a conflict. Each rule
that says otherwise names the case that it is for.
"""

from typing import NamedTuple

from nearkin.engine.compiler import inlined, routine
from nearkin.engine.verification.spans import Span
from nearkin.engine.verification.traits import (
    AFTER_LABEL,
    AFTER_PAUSE,
    CAPITALIZED,
    CONTRAST,
    IS_GLUED,
    MODEL,
    NEGATION,
    NUMBER,
    STARTS_LINE,
    STARTS_SENTENCE,
    UNIT,
    UPPER_CASE,
)

REASONS = ("content", "order", "number", "negation")
"""Of several, the later one is given."""
CONTENT, ORDER, NUMBERS, NEGATED = range(len(REASONS))
HARMLESS = -1
UPDATED = -2
"""A figure in an article, which is harmless unless there are many."""

SHORT = 25
"""In a shorter text, every word counts."""
LONG = 150
"""From this length, a text may be an article whose figures were updated."""
SHORTEST_BODY = 16
"""With less text outside an edit's sentence, there is nothing to show that the edit is a rewording."""
SHORTEST_LINE, LONGEST_LABEL, LONGEST_PHRASE, LONGEST_TITLE = 3, 4, 6, 12


class Pair(NamedTuple):
    """What holds for all the edits between two texts."""

    size: float  # of the shorter
    is_form: bool
    has_move: bool  # each text has an edit that is mostly of words from the other's
    is_permutation: bool  # every edited word has only moved
    threshold: float


@inlined
def has_moved(span: Span) -> bool:
    return 0 < 0.6 * (span.stop - span.start) <= span.moved


@inlined
def is_answer(span: Span, pair: Pair) -> bool:
    """Tells whether the span's sentence is in a form, or is a short field of its own."""
    return pair.is_form or (span.is_whole_field and span.sentence_size <= LONGEST_TITLE)


@routine
def judge(ours: Span, theirs: Span, pair: Pair, is_negated: bool, is_reworded: bool) -> int:
    """Gives one of REASONS, HARMLESS or UPDATED.

    `is_negated` says that one word is the other with a negating affix, and `is_reworded` that the rest of the text
    is about the edit's sentence.
    """
    if ours.size and theirs.size:
        return NEGATED if is_negated else _judge_replacement(ours, theirs, pair, is_reworded)
    return _judge_addition(ours if ours.size else theirs, pair, is_reworded)


@inlined
def _is_line(added: Span) -> bool:
    """Tells an added line, sentence or label from words that were put into a sentence."""
    if added.first & added.following & STARTS_SENTENCE:
        return True
    if added.first & STARTS_LINE and added.following & AFTER_PAUSE and added.size <= LONGEST_LABEL:
        return True
    # A line may be pasted before a text, or after one that does not end in a full stop.
    if added.start == 0:
        return added.size > LONGEST_PHRASE
    starts_anew = added.first & (CAPITALIZED | NEGATION | MODEL | NUMBER | IS_GLUED) == CAPITALIZED
    return starts_anew and added.following & STARTS_LINE != 0 and added.size >= SHORTEST_LINE


@inlined
def _judge_addition(added: Span, pair: Pair, is_reworded: bool) -> int:
    if pair.has_move and has_moved(added) and (added.telling or pair.is_permutation):
        return HARMLESS if is_reworded and not pair.is_permutation else ORDER
    if _is_line(added):
        if added.negations and added.size < SHORTEST_LINE:
            return NEGATED
        return CONTENT if pair.is_form and added.first & AFTER_LABEL else HARMLESS  # the other left it blank
    if added.negations and (added.size <= LONGEST_TITLE or pair.size < LONG):
        return NEGATED
    if not added.telling or is_reworded:
        return HARMLESS

    in_answer = is_answer(added, pair)
    all_counts = in_answer or pair.size < SHORT
    if added.numbers and (all_counts or added.sentence_size <= LONGEST_TITLE):
        return NUMBERS if added.some & NUMBER else CONTENT  # Rocky 2, and iPhone 15 Pro
    is_inside = added.sentence_start < added.start and added.stop < added.sentence_stop and not added.some & STARTS_LINE
    if all_counts and (is_inside or (added.first | added.following) & IS_GLUED):
        return CONTENT
    # A form must not lift a pair over a threshold that its answers would not reach.
    is_prefix = added.start == 0 and added.size < SHORTEST_LINE
    is_close = 1 - added.size / added.sentence_size >= pair.threshold**2
    return CONTENT if in_answer and not is_prefix and not is_close else HARMLESS


@inlined
def _is_dateline(span: Span) -> bool:
    """Tells the place or the agency that stands in capitals between a headline and its story."""
    is_upper = span.every & UPPER_CASE and not span.following & UPPER_CASE and span.size <= LONGEST_LABEL
    return bool(is_upper and 0 < span.start <= 2 * LONGEST_TITLE and span.some & STARTS_LINE)


@inlined
def _judge_replacement(ours: Span, theirs: Span, pair: Pair, is_reworded: bool) -> int:
    if pair.has_move and ((has_moved(ours) and has_moved(theirs)) or pair.is_permutation):
        return ORDER
    is_phrase, telling = max(ours.size, theirs.size) <= LONGEST_PHRASE, ours.telling + theirs.telling
    in_answer = is_answer(ours, pair)
    if (ours.negations > 0) != (theirs.negations > 0) and (is_phrase or pair.size < LONG):
        return NEGATED if is_phrase else CONTENT
    if ours.negations == theirs.negations == 1 and telling == 2 and ours.size + theirs.size == 3:
        return HARMLESS  # "don't" and "do not"
    if ours.some & theirs.some & NUMBER and (is_phrase or pair.size < LONG):
        is_entry = ours.first & AFTER_LABEL and ours.following & STARTS_LINE
        if pair.size < LONG or in_answer or is_entry or not (ours.has_only_figures and theirs.has_only_figures):
            return NUMBERS if is_phrase else CONTENT
        if ours.numbers + theirs.numbers == telling:
            return UPDATED
    if is_phrase and ours.some & (CONTRAST | MODEL | UNIT) and theirs.some & (CONTRAST | MODEL | UNIT):
        return CONTENT
    is_slight = not ours.telling or not theirs.telling or (_is_dateline(ours) and _is_dateline(theirs))
    return HARMLESS if is_reworded or (is_slight and pair.size >= SHORT and not in_answer) else CONTENT
