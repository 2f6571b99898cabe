"""What kind of character each code point is."""

import re
import sys
from functools import cache

import numpy as np
import regex

from nearkin.engine.arrays import Array
from nearkin.engine.cache import remembered

OTHER, SPACE, LETTER, DIGIT, MARK, IDEOGRAPH, KANA, UNSPACED, SYMBOL, FLAG_HALF, NUMBER_SIGN = range(11)
KIND = 0x7F
PYTHON_WORD = 0x80
"""Set beside the kind on what Python's `\\w` matches, which is what scikit-learn builds its words from."""

EMOJI = r"[\p{Extended_Pictographic}\p{Emoji_Modifier}\p{Regional_Indicator}\u20e3]"

# A later line overrides an earlier one.
_PATTERNS = [
    (LETTER, r"[\p{L}\p{Nl}\p{No}]"),
    (IDEOGRAPH, r"[[\p{L}\p{Nl}]&&\p{Script_Extensions=Han}]"),
    (
        KANA,
        r"[\p{L}&&[\p{Script_Extensions=Hiragana}\p{Script_Extensions=Katakana}]--\p{Script_Extensions=Han}]",
    ),
    (UNSPACED, r"[\p{L}&&\p{Line_Break=Complex_Context}]"),  # Thai, Lao, Khmer, Burmese and their kin
    (DIGIT, r"\p{Nd}"),
    (MARK, r"\p{M}"),
    # Not ASCII's symbols, box drawing or the replacement character: in real text those are layout and damage.
    (SYMBOL, rf"[[\p{{So}}\p{{Sc}}\p{{Sm}}{EMOJI}]--[\x00-\x7f\u2500-\u25a1\ufffc\ufffd\p{{L}}\p{{M}}]]"),
    (FLAG_HALF, r"\p{Regional_Indicator}"),
    (NUMBER_SIGN, r"[$%<>]"),
]


def characters_of(points: Array) -> str:
    return points.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")


@cache
def _planes_in_use() -> str:
    return characters_of(np.arange(0x40000))


def matching(pattern: "regex.Pattern[str] | re.Pattern[str]") -> Array:
    """For each code point, whether it is in a run that the pattern matches."""
    found = np.zeros(sys.maxunicode + 1, np.bool_)
    for run in pattern.finditer(_planes_in_use()):
        found[run.start() : run.end()] = True
    return found


@remembered
def character_kinds() -> Array:
    kinds = np.zeros(sys.maxunicode + 1, np.uint8)
    for kind, pattern in _PATTERNS:
        kinds[matching(regex.compile(pattern + "+", regex.VERSION1))] = kind
    kinds[matching(re.compile(r"\s+"))] = SPACE
    kinds[matching(re.compile(r"\w+"))] |= PYTHON_WORD
    return kinds
