"""Two values of one field, with the words marked that only one of them has.

Unlike texts, values are compared in any order, as "Doe, Jane" and "Jane Doe" must be.
"""

import unicodedata
from itertools import accumulate
from os.path import commonprefix

import regex

from nearkin.reports.excerpts import shortened
from nearkin.reports.passages import UNSPACED, Passage, Text, passage

_CHARACTERS, _WORDS = 900, 40
_LONGEST_RUN = 4
_WORD = regex.compile(
    rf"(?:(?={UNSPACED.pattern})\X|(?:[\w--{UNSPACED.pattern}]|(?<=\d)[.,](?=\d)){{1,60}}|\X) ?", regex.VERSION1
)
_UNIMPORTANT = regex.compile(r"[\u0300-\u036f\s]|(?<!\d)\p{P}|\p{P}(?!\d)|(?<=\d)\.0+\b|[`|]")
"""Accents, punctuation outside a number, and a decimal part of zeros."""


def plain(value: str) -> Passage:
    words = _WORD.findall(shortened(value[: 4 * _CHARACTERS], _CHARACTERS))
    return passage(Text("", words), [False] * len(words), _WORDS)


def marked(left: str, right: str) -> tuple[Passage, Passage]:
    ours, theirs = (_WORD.findall(value) for value in _around_difference(left, right))
    return _beside(ours, theirs), _beside(theirs, ours)


def _around_difference(*values: str) -> list[str]:
    """Leaves out the middle of a long common start, which would hide the first difference."""
    common, kept = len(commonprefix(values)), _CHARACTERS // 6  # noqa: RUF071
    if common > 3 * kept:
        values = tuple(f"{value[:kept]} … {value[common - kept :]}" for value in values)
    return [shortened(value[: 4 * _CHARACTERS], _CHARACTERS) for value in values]


def _beside(words: list[str], others: list[str]) -> Passage:
    """Runs of words count as one, since "TS-P462" and "tsp462" are the same."""
    keys, theirs = [_folded(word) for word in words], {run for run, _ in _runs(list(map(_folded, others)))}
    shared = {place for run, places in _runs(keys) if run in theirs for place in places}
    marks = [bool(key) and place not in shared for place, key in enumerate(keys)]
    for place in range(1, len(keys) - 1):  # one mark for a phrase, and not one for each of its words
        marks[place] |= not keys[place] and marks[place - 1] and marks[place + 1]
    return passage(Text("", words), marks, _WORDS)


def _runs(keys: list[str]) -> list[tuple[str, list[int]]]:
    filled = [place for place, key in enumerate(keys) if key]
    return [
        (run, filled[start : start + length])
        for start in range(len(filled))
        for length, run in enumerate(accumulate(keys[place] for place in filled[start : start + _LONGEST_RUN]), 1)
    ]


def _folded(word: str) -> str:
    folded: str = _UNIMPORTANT.sub("", unicodedata.normalize("NFKD", word.casefold()))
    return folded
