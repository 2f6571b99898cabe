"""Finds the small words of a corpus, such as "the" and "of", which say nothing of what a text is about.

Which languages the corpus is in follows from its terms' frequencies, since "die" is such a word only in German.
"""

import json
import re
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from nearkin.engine.arrays import Array
from nearkin.engine.cache import remembered
from nearkin.engine.compiler import kernel
from nearkin.engine.machine import trailing_zeros
from nearkin.engine.text.analyzer import Analyzer
from nearkin.engine.text.language import stop_list
from nearkin.engine.text.strings import Strings, Tokens
from nearkin.engine.text.vocabulary import UNKNOWN, Vocabulary
from nearkin.engine.text.word_classes import NEGATIONS, NUMBER_WORDS, PREFIXES
from nearkin.schema.vectorizer import STOP_WORD_LANGUAGES, Vectorizer

LEAST_SHARE, FEWEST_WORDS = 0.05, 3
"""A corpus is in a language if that language's function words are this share of its terms, and this many."""
LANGUAGES = sorted(STOP_WORD_LANGUAGES, key=lambda language: (language != "en", language))
"""English comes first, and so wins a tie."""
_NO_WORD = re.compile(r"\d+|[b-df-hj-np-rt-xz]")
_EVERY_LANGUAGE = np.int64(1) << len(LANGUAGES)
_SPELLING_OPTIONS = {"preset", "strip_accents", "language", "stem", "lemmatize"}
_SPELLING_STRIPS = {"hyphens", "apostrophes", "particles"}

# scikit-learn's English list has words that do say something, and lacks the auxiliaries' short forms.
_TELLING = """amount back bill bottom call co cry de describe detail empty fill find fire front full inc interest
    last ltd mill move name part serious show side sincere system thick thin top un"""
_AUXILIARIES = "s t d m ll ve did does don just im ive youre youve hes shes theyre weve thats theres whats"


class Listed(NamedTuple):
    """The terms of a vocabulary that are function words in some language."""

    terms: Array  # their numbers
    languages: Array  # int64: a bit for each of LANGUAGES

    @classmethod
    def none(cls) -> "Listed":
        return cls(np.zeros(0, np.int64), np.zeros(0, np.int64))

    def extended(self, later: "Listed", first: int) -> "Listed":
        """Adds those of the terms that are numbered from `first` on."""
        return Listed(np.append(self.terms, first + later.terms), np.append(self.languages, later.languages))


@cache
def function_words(language: str | None) -> frozenset[str]:
    if language == "en":  # the other English list has words such as "order" and "computer"
        return frozenset({*stop_list("english"), *_AUXILIARIES.split()} - {*_TELLING.split()})
    return frozenset(word.casefold() for word in stop_list(language if language in STOP_WORD_LANGUAGES else None))


def listed_among(terms: Strings, options: Vectorizer) -> Listed:
    """The terms are padded. Negations and numbers are on no list, and neither are runs of characters."""
    if options.analyzer != "word":
        return Listed.none()
    spelling = options.model_dump(include=_SPELLING_OPTIONS) | {"strip": sorted(_SPELLING_STRIPS & {*options.strip})}
    vocabulary, languages = _lists(json.dumps(spelling))
    places = vocabulary.find(Tokens.whole(terms))
    found = np.flatnonzero(places != UNKNOWN)
    return Listed(found, languages[places[found]])


def languages_in(listed: Listed, frequencies: Array, fewest_words: int = FEWEST_WORDS) -> list[int]:
    """Gives places in LANGUAGES, the commonest first. A word that several languages have counts for the first alone."""
    least, found = LEAST_SHARE * frequencies.sum(), list[int]()
    while True:
        totals, words = np.zeros((2, len(LANGUAGES) + 1), np.int64)
        _count_votes(listed, frequencies, sum(1 << language for language in found), totals, words)
        totals = (totals * (words >= fewest_words))[:-1]
        if totals.max() <= least:
            return found
        found.append(int(totals.argmax()))


@kernel
def _count_votes(listed: Listed, frequencies: Array, taken: int, totals: Array, words: Array) -> None:
    """Sums each language's frequencies and counts its words, of the words that none of the `taken` languages has."""
    for place, term in enumerate(listed.terms):
        bits = listed.languages[place] if frequencies[term] and not listed.languages[place] & taken else 0
        while bits:
            totals[trailing_zeros(bits)] += frequencies[term]
            words[trailing_zeros(bits)] += 1
            bits &= bits - 1


def function_terms(listed: Listed, frequencies: Array) -> Array:
    """Gives the numbers of the corpus's function words. A term that no document has is as any unseen one."""
    spoken = sum((1 << language for language in languages_in(listed, frequencies)), _EVERY_LANGUAGE)
    terms: Array = listed.terms[(listed.languages & spoken != 0) & (frequencies[listed.terms] > 0)]
    return terms


@lru_cache(maxsize=16)
def _lists(options_json: str) -> tuple[Vocabulary, Array]:
    terms, languages = _terms_of_lists(options_json)
    vocabulary = Vocabulary()
    vocabulary.add(Tokens.whole(terms))
    return vocabulary, languages


@remembered
def _terms_of_lists(options_json: str) -> tuple[Strings, Array]:
    analyze = Analyzer(Vectorizer.model_validate_json(options_json))

    def terms(words: frozenset[str]) -> set[str]:
        """Some lists have phrases, digits and the whole alphabet."""
        tokens = analyze(Strings.of(list(words)).piece())
        alone = tokens.only(tokens.offsets[:-1][np.diff(tokens.offsets) == 1])
        return {term for term in alone.decoded(0) if not _NO_WORD.fullmatch(term)}

    bits, telling = dict.fromkeys(terms(PREFIXES), int(_EVERY_LANGUAGE)), terms(NEGATIONS | NUMBER_WORDS)
    for place, language in enumerate(LANGUAGES):
        for term in terms(function_words(language)) - telling:
            bits[term] = bits.get(term, 0) | 1 << place
    return Strings.of(list(bits)).piece(), np.array(list(bits.values()), np.int64)
