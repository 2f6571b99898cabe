"""Documents' texts cut into words, so that a page can mark some of them and leave out what lies far from those."""

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import groupby, takewhile
from typing import NamedTuple

import numpy as np
import regex

from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array
from nearkin.reports.excerpts import excerpts_of

LONGEST_TEXT = 8000
"""Characters. Comparing two texts takes time that is quadratic in their length."""

UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=Complex_Context}]")
_WORD = regex.compile(rf"(?:(?={UNSPACED.pattern})\X|[\w--{UNSPACED.pattern}]{{1,60}}|\X) ?", regex.VERSION1)
_CONTEXT_WORDS = 8


class Text(NamedTuple):
    id: str
    words: list[str]
    """Each with the space after it. In a script without spaces, a character is a word."""


class Passage(NamedTuple):
    id: str
    pieces: list[tuple[str, bool]]
    """Runs of text, and whether each is marked."""


def evenly(total: int, most: int) -> Array:
    return np.linspace(0, total - 1, min(total, most)).round().astype(np.int64)


def texts_in(documents: Documents, text_fields: list[str] | None) -> list[Text]:
    return [Text(id, _WORD.findall(line)) for id, line in excerpts_of(documents, text_fields, LONGEST_TEXT)]


def differences(left: Text, right: Text) -> tuple[list[bool], list[bool]]:
    """For each word of each text, whether the other lacks it at that place."""
    ours, theirs = ([word.rstrip().casefold() for word in text.words] for text in (left, right))
    start = _common_start(ours, theirs)
    end = _common_start(ours[start:][::-1], theirs[start:][::-1])
    middles = [words[start : len(words) - end] for words in (ours, theirs)]
    differs = [[False] * start + [True] * len(middle) + [False] * end for middle in middles]
    for *places, size in SequenceMatcher(None, middles[0], middles[1]).get_matching_blocks():
        for marks, place in zip(differs, places, strict=True):
            marks[start + place : start + place + size] = [False] * size
    return differs[0], differs[1]


def _common_start(ours: list[str], theirs: list[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, ours, theirs)))


def passage(text: Text, marks: Sequence[bool], most_words: int) -> Passage:
    """A long text keeps its start, and what surrounds its first marks."""
    wanted = set(range(2 * _CONTEXT_WORDS if any(marks) and len(marks) > most_words else most_words))
    for place in np.flatnonzero(marks).tolist():
        if len(wanted) < most_words:
            wanted.update(range(place - _CONTEXT_WORDS, place + _CONTEXT_WORDS + 1))
    words: list[tuple[str, bool]] = []
    for is_wanted, places in groupby(range(len(marks)), wanted.__contains__):
        words += [(text.words[place], marks[place]) for place in places] if is_wanted else [("… ", False)]

    pieces = []
    for is_marked, run in groupby(words, lambda word: word[1]):
        joined = "".join(word for word, _ in run)
        pieces += [(joined.rstrip(), is_marked), *[(" ", False)] * joined.endswith(" ")]
    return Passage(text.id, pieces)
