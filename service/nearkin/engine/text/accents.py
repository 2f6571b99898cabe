"""Drops the accents that people also write a word without, and keeps those that make it another word."""

import unicodedata
from functools import lru_cache

import numpy as np
import regex

from nearkin.engine.cache import remembered
from nearkin.engine.text.characters import character_kinds, characters_of
from nearkin.engine.text.strings import Strings
from nearkin.engine.text.substitution import substituted
from nearkin.engine.text.words import Letters, find_words_with

# Unicode does not take these apart into a letter and a mark.
_WHOLE = {"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"}
# Only Latin, Greek and loose stress marks. The marks of й, of Indic scripts, of Thai and of kana spell the word.
_POINTS = np.r_[0xC0:0x250, 0x300:0x400, 0x1E00:0x2000]

# A Vietnamese word is one syllable, and each of its marks counts. Other languages, too, mark their words of one
# syllable to tell them apart: où, sí, è, é.
_VOWEL = r"[aeiouy][\u0300-\u0303\u0306\u0309\u031b\u0323]*"
_SYLLABLE = regex.compile(rf"(?:[bcdđghklmnprstvx]|[cgknpt]h|ngh?|tr|qu|gi)?(?:{_VOWEL}){{1,3}}(?:[cmnpt]|ch|n[gh])?")
_ALSO_UNMARKED = frozenset("à são não léo léon théo léa théa chéa león seán".split())  # noqa: SIM905
_OTHER_WORDS = frozenset(
    """schön schöne zählen zählt fördern fördert förderung drücken drückt drücker würde würden hätte hätten wären
    könnte könnten möchte möchten müsste schwül bär äpfel mütter väter brüder töchter vögel gärten öfen häfen küchen
    lösen tränken wählen stück sägen träge nützen
    año años campaña campañas caña peña cuña uña uñas moño soñar ordeñar eñe papá mamá bebé inglés más sábana
    pêche péché pêcheur pécheur côte côté coté tâche tâches sûr mûr jeûne marché salé maïs âgé
    avó avô país pôde maçã
    för får här hål häl höra kär låda läsa lösa mål sår väg våg röd råd
    säde sää tää välittää näin väli
    ölü öldü öldürmek sık sıra şık kır açı acı kâr hâlâ
    łaska łata sąd kąt pąk
    πότε πού πώς ή νόμος νομός""".casefold().split()
)
"""Common words, in German, Spanish, French, Portuguese, Swedish, Finnish, Turkish, Polish and Greek, that are other
common words without their marks."""


def without_accents(texts: Strings) -> Strings:
    return substituted(texts, find_words_with, unaccented, _accented(), character_kinds())


@lru_cache(1 << 16)
def unaccented(word: str) -> str:
    lower = word.casefold()
    is_syllable = _SYLLABLE.fullmatch(unicodedata.normalize("NFD", lower)) and lower not in _ALSO_UNMARKED
    return word if is_syllable or lower in _OTHER_WORDS else word.translate(bare_letters())


@remembered
def bare_letters() -> dict[int, str]:
    """Makes a table for `str.translate`."""
    whole = str.maketrans(_WHOLE | {letter.upper(): bare.upper() for letter, bare in _WHOLE.items()})
    bare = {
        ord(letter): regex.sub(r"\p{Mn}", "", unicodedata.normalize("NFD", letter)).translate(whole)
        for letter in regex.findall(r"[\p{L}\p{Mn}]", characters_of(_POINTS))
    }
    return {point: letters for point, letters in bare.items() if letters != chr(point)}


@remembered
def _accented() -> Letters:
    return Letters.of(bare_letters())
