"""Finds the phrases that some texts have in common, as they spell them."""

from collections import Counter, defaultdict
from typing import NamedTuple

import regex

MOST_WORDS = 4
MOST_CHARACTERS = 60

# Where a script has no spaces, a unit is an ideograph or a syllable's worth of letters, and less than a word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Line_Break=Complex_Context}"
_WORD = rf"[[\w\p{{M}}]--[{_UNSPACED}]]+"
_UNIT = regex.compile(
    rf"({_WORD}(?:['’.]{_WORD})*(?:\+\+|#(?!\w))?|[\p{{Katakana}}ー]+|[เ-ไເ-ໄ]?[{_UNSPACED}][\p{{M}}ะาำๆະາຳ]*"
    r"|(?=\p{Extended_Pictographic}|\p{Regional_Indicator})\X)",
    regex.VERSION1,
)
_PART_OF_WORD = regex.compile(r"([\p{Han}\p{Hiragana}])|\p{Line_Break=Complex_Context}")
_JOINTS = frozenset(["", " ", "-", " & "])


class Phrase(NamedTuple):
    text: str
    units: tuple[str, ...]  # case-folded
    words: float
    support: int  # in how many of the texts it is


def common_phrases(texts: list[str], fewest: int) -> list[Phrase]:
    """Those in at least `fewest` texts. None crosses punctuation."""
    pieces: list[str] = []  # a gap and a unit, in turns
    owners: list[int] = []
    for number, text in enumerate(texts):
        own = _UNIT.split(text)[:-1]
        pieces += ["\n", *own[1:]] if own else []
        owners += [number] * (len(own) // 2)
    units = [unit.casefold() for unit in pieces[1::2]]
    joins = [*map(_JOINTS.__contains__, pieces[::2]), False]
    shares = {unit: _share_of_word(unit) for unit in set(units)}

    phrases: list[Phrase] = []
    # A phrase can be common only if it is without its last unit, so each grows from a shorter one.
    growing: list[tuple[tuple[str, ...], float, int, list[int]]] = [((), 0.0, 0, list(range(len(units))))]
    while growing:
        start, words, support, places = growing.pop()
        by_next, length = defaultdict(list), len(start)
        for place in places:
            if not length or joins[place + length]:
                by_next[units[place + length]].append(place)
        is_whole = length > 0 and (words >= 1 or length == 1)
        for unit, own_places in by_next.items():
            if len(own_places) >= fewest and (count := len({owners[place] for place in own_places})) >= fewest:
                if shares[unit] < 1 and count > 0.7 * support and words + shares[unit] <= MOST_WORDS:
                    is_whole = False  # it nearly always goes on in the same way, so it ends inside a word
                if words + shares[unit] <= MOST_WORDS:
                    growing.append(((*start, unit), words + shares[unit], count, own_places))
        if is_whole and not (shares[start[0]] < 1 and _starts_inside(places, units, joins)):
            spellings = ["".join(pieces[2 * place + 1 : 2 * (place + length)]) for place in places[:9]]
            phrases.append(Phrase(max(spellings, key=spellings.count)[:MOST_CHARACTERS], start, words, support))
    return phrases


def _share_of_word(unit: str) -> float:
    part = None if unit.isascii() else _PART_OF_WORD.match(unit)
    return 1.0 if part is None else 0.5 if part[1] else 0.34


def _starts_inside(places: list[int], units: list[str], joins: list[bool]) -> bool:
    before = Counter(units[place - 1] for place in places if joins[place])
    return max(before.values(), default=0) > 0.7 * len(places)
