"""What verification knows of each word: its class, and what stands between it and the word before."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined
from nearkin.engine.text import word_classes

(
    NUMBER,  # has a digit, or spells a number, a month or a day
    FIGURE,  # a NUMBER that news may update: no code, date or measure
    UNIT,
    MODEL,
    CONTRAST,
    NEGATION,
    SMALL,  # a function word in its text's language, or a symbol
    SIGN,  # a symbol or a single letter, for which nothing else can stand
    ADDRESSING,
    FILLER,  # an article or a prefix such as "RE", which may come and go
    SYLLABLE,  # one ideograph or kana, which is about half a word
    CHARACTER,  # one letter of Thai or its kin, which is about a quarter of one
    AFTER_PAUSE,  # follows punctuation
    STARTS_SENTENCE,
    STARTS_LINE,
    STARTS_FIELD,
    IS_GLUED,  # follows a hyphen, a slash or the like, with no space
    AFTER_LABEL,  # follows a colon, a question or a heading
    CAPITALIZED,
    UPPER_CASE,
) = (1 << bit for bit in range(20))
IS_UNSPACED = SYLLABLE | CHARACTER
END = AFTER_PAUSE | STARTS_SENTENCE | STARTS_LINE | STARTS_FIELD
"""What stands before a text's first word, and after its last."""
FACTS = NUMBER | NEGATION | MODEL | CONTRAST | UNIT

LISTS = {
    NUMBER | FIGURE: word_classes.NUMBER_WORDS,
    NUMBER: word_classes.DATE_WORDS,
    UNIT: word_classes.UNITS,
    MODEL: word_classes.MODEL_WORDS,
    CONTRAST: word_classes.CONTRASTS,
    NEGATION: word_classes.NEGATIONS,
    ADDRESSING: word_classes.ADDRESSING,
    FILLER | SMALL: word_classes.PREFIXES | word_classes.ARTICLES,
}
_WHOLE = r"\p{Nd}{1,4}|\p{Nd}+(?:,\p{Nd}{2,3})+"
"""Five digits with no comma are more likely an order's number than an amount."""
_PATTERNS = {
    NUMBER: r"\p{Nd}",
    FIGURE: rf"^-?(?:{_WHOLE})(?:[.,:]\p{{Nd}}+)?(?:k|m|bn|tn|p|s|st|nd|rd|th|am|pm|ft|km|mph)?$",
    NEGATION: word_classes.KOREAN_NEGATIONS,
    SIGN: "^[a-rt-z]$",
    SYLLABLE: r"^[\p{Han}\p{Hiragana}\p{Katakana}ー]",
    CHARACTER: r"^[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]",
}


def classes_of(words: pa.Array, listed: Callable[[frozenset[str]], pa.Array]) -> Array:
    """`listed` spells a list's words as the texts' are spelled."""
    classes = np.zeros(len(words), np.int32)
    for trait, pattern in _PATTERNS.items():
        classes[pc.match_substring_regex(words, pattern).to_numpy(zero_copy_only=False)] |= trait
    # A pattern for "no letter" would take longer to compile than a check takes.
    is_symbol = ~pc.utf8_is_alnum(pc.utf8_slice_codeunits(words, 0, 1)).to_numpy(zero_copy_only=False)
    classes[is_symbol & (classes & NUMBER == 0)] |= SIGN | SMALL
    classes[pc.equal(words, "-").to_numpy(zero_copy_only=False)] = SIGN  # it may be the minus of -$5
    for trait, members in LISTS.items():
        classes[pc.is_in(words, listed(members)).to_numpy(zero_copy_only=False)] |= trait
    return classes


@inlined
def size_of(traits: int) -> float:
    """Counts a word in a way that compares across scripts."""
    return 0.5 if traits & SYLLABLE else 0.25 if traits & CHARACTER else 1.0
