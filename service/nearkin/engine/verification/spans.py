"""Describes one text's side of an edit, in the few facts that the rules go by. All sizes are in words."""

from typing import NamedTuple

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined, routine
from nearkin.engine.verification.edits import Text, traits_at
from nearkin.engine.verification.traits import (
    FIGURE,
    IS_GLUED,
    MODEL,
    NEGATION,
    NUMBER,
    SMALL,
    STARTS_FIELD,
    STARTS_SENTENCE,
    UNIT,
    UPPER_CASE,
    size_of,
)

_LONGEST_SENTENCE = 40
"""On each side of an edit. Some texts have no punctuation."""


class Span(NamedTuple):
    start: int
    stop: int
    size: float
    some: int  # the traits that one of its words has
    every: int  # and those that all have
    first: int  # the traits of its first word
    following: int  # and of the word after it
    telling: int  # how many of its words are not SMALL
    negations: int
    numbers: int
    moved: int  # how many of its words the other text has in an edit
    has_only_figures: bool  # among its numbers
    sentence_start: int
    sentence_stop: int
    sentence_size: float
    sentence_some: int
    sentence_edited: float  # the size of all its words that are in an edit
    is_whole_field: bool  # its sentence is, and the text has other fields


@routine
def describe(text: Text, edited: Array, start: int, stop: int, others_losses: Array) -> Span:
    traits = text.traits
    size, some, every, telling, negations, numbers, figures, moved = 0.0, 0, -1, 0, 0, 0, 0, 0
    for place in range(start, stop):
        own = traits[place]
        size, some, every = size + size_of(own), some | own, every & own
        telling, negations = telling + (own & SMALL == 0), negations + (own & NEGATION != 0)
        numbers, figures = numbers + (own & (NUMBER | MODEL) != 0), figures + (own & FIGURE != 0)
        moved += others_losses[text.words[place]] > 0

    # Words that are missing at a sentence's end belong to that sentence, and not to the next.
    first = start - (start == stop > 0 and traits_at(traits, start) & STARTS_SENTENCE != 0)
    last = stop
    while first > max(start - _LONGEST_SENTENCE, 0) and not traits[first] & STARTS_SENTENCE:
        first -= 1
    while last < stop + _LONGEST_SENTENCE and not traits_at(traits, last) & STARTS_SENTENCE:
        last += 1
    sentence_size, sentence_some, sentence_edited = 0.0, 0, 0.0
    for place in range(first, last):
        sentence_size, sentence_some = sentence_size + size_of(traits[place]), sentence_some | traits[place]
        sentence_edited += size_of(traits[place]) * edited[place]
    is_field = traits_at(traits, first) & traits_at(traits, last) & STARTS_FIELD != 0 and last - first < len(traits)
    has_only_figures = numbers == figures and not _is_code_or_measure(traits, start, stop)
    return Span(
        start=start,
        stop=stop,
        size=size,
        some=some,
        every=every,
        first=traits_at(traits, start),
        following=traits_at(traits, stop),
        telling=telling,
        negations=negations,
        numbers=numbers,
        moved=moved,
        has_only_figures=has_only_figures,
        sentence_start=first,
        sentence_stop=last,
        sentence_size=sentence_size,
        sentence_some=sentence_some,
        sentence_edited=sentence_edited,
        is_whole_field=is_field,
    )


@inlined
def _is_code_or_measure(traits: Array, start: int, stop: int) -> bool:
    """Tells numbers such as those in INV-12, 2025-03-04 and 5 mg."""
    before, after = traits_at(traits, start) & IS_GLUED != 0, traits_at(traits, stop) & IS_GLUED != 0
    if before and (traits[start - 1] & (UPPER_CASE | IS_GLUED) or after):
        return True
    is_date = after and traits[stop] & NUMBER and (stop - start > 1 or traits_at(traits, stop + 1) & IS_GLUED)
    return bool(is_date or traits_at(traits, stop) & UNIT)
