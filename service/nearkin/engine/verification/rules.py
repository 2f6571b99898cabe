"""Decides whether one edit makes two texts different documents. When in doubt, it does. All sizes are in words.

What one text only adds is mostly harmless. What stands in the place of something else is mostly a conflict. Each rule
that says otherwise names the case that it is for.
"""

import math
from typing import NamedTuple

from nearkin.engine.compiler import inlined, routine
from nearkin.engine.verification.spans import Span
from nearkin.engine.verification.traits import (
    ADDRESSING,
    AFTER_LABEL,
    AFTER_PAUSE,
    CAPITALIZED,
    CONTRAST,
    IS_GLUED,
    IS_UNSPACED,
    MODEL,
    NEGATION,
    NUMBER,
    SIGN,
    STARTS_LINE,
    STARTS_SENTENCE,
    UNIT,
    UPPER_CASE,
)

REASONS = ("content", "order", "number", "negation")
"""Of several, the later one is given."""
CONTENT, ORDER, NUMBERS, NEGATED = range(len(REASONS))
HARMLESS, UPDATED, REWORDED = -1, -2, -3
"""No conflicts. The last two are figures or words of an article that were replaced, which a form would not allow."""

SHORT = 25
"""In a shorter text, every word counts."""
LONG = 150
"""From this length, a text may be an article whose figures were updated."""
SHORTEST_BODY = 16
"""With less text outside an edit's sentence, there is nothing to show that the edit is a rewording."""
SHORTEST_LINE = 3
LONGEST_LABEL = 4
LONGEST_PHRASE = 6
LONGEST_CLAUSE = 8
LONGEST_TITLE = 12
LONGEST_ENTRY = 5
"""A sentence this short states a number, as "The rent is $900" does, and does not report on it."""
CLOSE = 0.75
"""Below this `_closeness`, two sentences say different things."""
MOVED_BY_CHANCE = 0.5
"""Where passages were rewritten, up to this share of their words turn up in each other."""


class Pair(NamedTuple):
    """What holds for all the edits between two texts."""

    size: float  # of the shorter
    is_form: bool
    has_move: bool  # each text has an edit that is mostly of words from the other's
    moved_share: float  # of the edited words, without added lines
    threshold: float


@inlined
def has_moved(span: Span) -> bool:
    return 0 < 0.6 * (span.stop - span.start) <= span.moved


@inlined
def is_answer(span: Span, pair: Pair) -> bool:
    """Tells whether the span's sentence is in a form, or is a short field of its own."""
    return pair.is_form or (span.is_whole_field and span.sentence_size <= LONGEST_TITLE)


@routine
def judge(ours: Span, theirs: Span, pair: Pair, has_negating_affix: bool, is_reworded: bool) -> int:
    """Gives a place in REASONS, or HARMLESS, UPDATED or REWORDED.

    `has_negating_affix` says that one word is the other with such an affix, and `is_reworded` that the rest of the
    text is about the edit's sentence.
    """
    if ours.size and theirs.size:
        return NEGATED if has_negating_affix else _judge_replacement(ours, theirs, pair, is_reworded)
    added, gap = (ours, theirs) if ours.size else (theirs, ours)
    return _judge_addition(added, gap, pair, is_reworded)


@inlined
def _closeness(ours: Span, theirs: Span) -> float:
    """Gives about the cosine of the two sentences."""
    our_share = 1 - ours.sentence_edited / max(ours.sentence_size, 1.0)
    return math.sqrt(our_share * (1 - theirs.sentence_edited / max(theirs.sentence_size, 1.0)))


@inlined
def _is_clause(span: Span) -> bool:
    """Tells a short sentence that is no headline. Such a one states a single fact, and is seldom reworded."""
    return span.sentence_start > 0 and span.sentence_size <= LONGEST_CLAUSE


@inlined
def is_line(added: Span) -> bool:
    """Tells an added line, sentence or label from words that were put into a sentence."""
    if added.first & added.following & STARTS_SENTENCE:
        return True
    if added.first & STARTS_LINE and added.following & AFTER_PAUSE and added.size <= LONGEST_LABEL:
        return True
    # A line may be pasted before a text, or after one that does not end in a full stop.
    if added.start == 0:
        return added.size > LONGEST_PHRASE and added.following & (CAPITALIZED | IS_UNSPACED) != 0
    starts_anew = added.first & (CAPITALIZED | NEGATION | MODEL | NUMBER | IS_GLUED) == CAPITALIZED
    return starts_anew and added.following & STARTS_LINE != 0 and added.size >= SHORTEST_LINE


@inlined
def _judge_addition(added: Span, gap: Span, pair: Pair, is_reworded: bool) -> int:
    if pair.has_move and has_moved(added) and (added.telling or pair.moved_share == 1):
        return HARMLESS if is_reworded and pair.moved_share < 1 else ORDER
    if added.size == added.telling == 1 and added.some & SIGN and not added.some & NUMBER and pair.size < LONG:
        return CONTENT  # a ticked box, or a model's letter
    if is_line(added):
        if added.negations and added.size < SHORTEST_LINE:
            return NEGATED
        is_variant = added.some & MODEL and added.size <= LONGEST_LABEL and pair.size < SHORT
        is_filled_in = pair.is_form and added.first & AFTER_LABEL
        return CONTENT if is_variant or is_filled_in else HARMLESS
    if added.negations and (added.size <= LONGEST_TITLE or pair.size < LONG):
        return NEGATED
    if is_reworded and not _is_clause(added):
        return HARMLESS
    # What the texts share must not lift a pair over a threshold that its differing sentences are far from.
    closeness = _closeness(added, gap)
    if gap.sentence_edited and closeness < min(pair.threshold, CLOSE):
        return CONTENT
    if not added.telling:
        return CONTENT if added.some & SIGN and gap.sentence_edited and added.following & NUMBER else HARMLESS  # $5, 5%

    in_answer = is_answer(added, pair)
    all_counts = in_answer or pair.size < SHORT or _is_clause(added)
    if added.numbers and (all_counts or added.sentence_size <= LONGEST_TITLE):
        return NUMBERS if added.some & NUMBER else CONTENT  # Rocky 2, and iPhone 15 Pro
    is_inside = added.sentence_start < added.start and added.stop < added.sentence_stop and not added.some & STARTS_LINE
    if all_counts and (
        is_inside or (added.first | added.following) & IS_GLUED or (added.some & CONTRAST and added.start)
    ):
        return CONTENT
    if added.start == 0 and added.size < SHORTEST_LINE:
        return HARMLESS  # a prefix
    least = pair.threshold if in_answer else min(pair.threshold, CLOSE) * (pair.size >= SHORT)
    return CONTENT if closeness < least else HARMLESS


@inlined
def _is_dateline(span: Span) -> bool:
    """Tells the place or the agency that stands in capitals between a headline and its story."""
    is_upper = span.every & UPPER_CASE and not span.following & UPPER_CASE and span.size <= LONGEST_LABEL
    return bool(is_upper and 0 < span.start <= 2 * LONGEST_TITLE and span.some & STARTS_LINE)


@inlined
def _judge_replacement(ours: Span, theirs: Span, pair: Pair, is_reworded: bool) -> int:
    is_rewritten = is_reworded and pair.moved_share < MOVED_BY_CHANCE
    if pair.has_move and ((has_moved(ours) and has_moved(theirs) and not is_rewritten) or pair.moved_share == 1):
        return ORDER
    is_phrase, telling = max(ours.size, theirs.size) <= LONGEST_PHRASE, ours.telling + theirs.telling
    in_answer = is_answer(ours, pair)
    if (ours.negations > 0) != (theirs.negations > 0) and (is_phrase or pair.size < LONG):
        return NEGATED if is_phrase else CONTENT
    if ours.negations == theirs.negations == 1 and telling == 2 and ours.size + theirs.size == 3:
        return HARMLESS  # "don't" and "do not"
    if ours.some & theirs.some & NUMBER and (is_phrase or pair.size < LONG):
        longest = LONGEST_TITLE if ours.sentence_some & ADDRESSING else LONGEST_ENTRY * (ours.sentence_start > 0)
        is_entry = ours.sentence_size <= longest or (ours.first & AFTER_LABEL and ours.following & STARTS_LINE)
        if pair.size < LONG or in_answer or is_entry or not (ours.has_only_figures and theirs.has_only_figures):
            return NUMBERS if is_phrase else CONTENT
        if ours.numbers + theirs.numbers == telling:
            return UPDATED
    if is_phrase and ours.some & (CONTRAST | MODEL | UNIT) and theirs.some & (CONTRAST | MODEL | UNIT):
        return CONTENT
    is_wordier = ours.size != theirs.size and not (ours.telling and theirs.telling)  # "coming to" for "in"
    if ours.every & theirs.every & SIGN or (_is_clause(ours) and _is_clause(theirs) and not is_wordier):
        return CONTENT
    is_slight = not telling or is_wordier or (_is_dateline(ours) and _is_dateline(theirs))
    is_slight &= pair.size >= SHORT and not in_answer and _closeness(ours, theirs) >= CLOSE
    return REWORDED if is_reworded or is_slight else CONTENT
