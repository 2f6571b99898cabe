"""What clustering knows of a language: its function words, and which words are forms of one."""

from collections import Counter, defaultdict
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.engine.arrays import Array
from nearkin.engine.team import Team
from nearkin.engine.text.counting import Corpus, count_terms
from nearkin.engine.text.language import base_forms, stop_list
from nearkin.engine.text.strings import Strings
from nearkin.schema.vectorizer import STOP_WORD_LANGUAGES, Vectorizer

FUNCTION_WORD_WEIGHT = 0.3
"""They are played down, and not dropped: "not" and "why" can be what sets a topic apart."""
TEXTS, CHARACTERS, COMMONEST = 1000, 300, 200
LEAST_SHARE = 0.05
"""Of all words, that must be a language's function words."""


def detect_language(texts: pa.Array) -> str | None:
    """The language whose function words are commonest, if any are common."""
    sample = texts.take(np.arange(0, len(texts), len(texts) // TEXTS + 1))
    starts = Corpus(Strings.of(pc.utf8_slice_codeunits(sample, 0, CHARACTERS)))
    counts, terms = count_terms(starts, Vectorizer(), Team()).spelled()
    frequencies = np.bincount(counts.terms)
    commonest = np.argsort(-frequencies, kind="stable")[:COMMONEST]
    votes: Counter[str] = Counter()
    words = terms.take(commonest).to_pylist()
    for word, frequency in zip(words, frequencies[commonest].tolist(), strict=True):
        votes.update(dict.fromkeys(_languages_by_word().get(word, ()), frequency))
    return next(
        (language for language, count in votes.most_common(1) if count >= LEAST_SHARE * frequencies.sum()), None
    )


@cache
def function_words(language: str | None) -> frozenset[str]:
    if language == "en":  # the other English list has words such as "order" and "computer"
        return frozenset([*stop_list("english"), "s", "t", "d", "m", "ll", "ve", "did", "does", "don", "just"])
    return frozenset(word.casefold() for word in stop_list(language if language in STOP_WORD_LANGUAGES else None))


def emphasis_of(terms: pa.Array, language: str | None) -> Array:
    listed = pc.is_in(terms, pa.array(sorted(function_words(language)), terms.type))
    return np.where(listed.to_numpy(zero_copy_only=False), FUNCTION_WORD_WEIGHT, 1.0)


def stem_numbers(terms: pa.Array, language: str, team: Team) -> Array:
    """The same number for terms with the same stem."""
    stem, step = base_forms(Vectorizer(stem=True, language=language), str), 50_000
    stems = [
        pa.array(stem(terms[first : first + step].to_pylist()), terms.type)
        for first in team.tracked(range(0, len(terms), step))
    ]
    numbers: Array = pa.concat_arrays(stems).dictionary_encode().indices.to_numpy()
    return numbers


@cache
def _languages_by_word() -> dict[str, list[str]]:
    """English comes first, and so wins a tie."""
    languages = defaultdict(list)
    for language in sorted(STOP_WORD_LANGUAGES, key=lambda language: (language != "en", language)):
        for word in function_words(language):
            if not word.isascii() or (len(word) > 1 and word.isalpha()):  # some lists have digits and all letters
                languages[word].append(language)
    return languages
