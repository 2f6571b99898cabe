"""Makes spellings that mean the same equal: letter case, compatibility forms, optional marks.

Python's own string functions define a folding. Their answer for each single character goes into a table,
which a kernel applies. Only a text in which characters affect each other goes through the functions first.
"""

import sys
import unicodedata
from typing import NamedTuple

import numpy as np
import regex

from nearkin.engine.arrays import Array
from nearkin.engine.cache import remembered
from nearkin.engine.compiler import kernel
from nearkin.engine.machine import load_word, store_word
from nearkin.engine.text.characters import EMOJI, characters_of, matching
from nearkin.engine.text.strings import EVERY_BYTE, HIGH_BITS, PADDING, Strings, Tokens, code_point_at
from nearkin.engine.text.substitution import replaced

_NEEDS_CONTEXT = 255

# NFKC would glue "TM" to the word before it. Thai and Khmer part their words with the zero-width space.
_SEPARATORS = regex.compile(r"[™℠®©\u200b´]")
# NFKC would make 102 of 10², and 11/2 of 1½.
_RAISED = r"[²³¹¼-¾⁰⁴-⁹⅐-⅞]"
_RAISED_AFTER_DIGIT = regex.compile(rf"(?<=[0-9])(?={_RAISED})")
_UNSPOKEN = regex.compile(
    r"[\p{Default_Ignorable_Code_Point}\u0640\u064b-\u065f\u0670\u20e3[\p{Mn}&&[\p{Hebrew}\p{Arabic}]]]+",
    regex.VERSION1,
)
_SPELLINGS = {"i\u0307": "i", "−": "-", "⁄": "/", "ё": "е", "Ё": "Е", "أ": "ا", "إ": "ا", "آ": "ا", "ٱ": "ا"}
# Sorting marks takes the square of their number, and no language has 30 on one letter (Unicode's stream-safe format).
_HEAPED_MARKS = regex.compile(r"\p{M}{30}\K\p{M}+")
_ACCENTS = regex.compile(r"[\u0300-\u036f]+")
_EMOJI = regex.compile(EMOJI)


class FoldTable(NamedTuple):
    slots: Array  # int32 (code points): the place of its replacement, or -1 if it stays as it is
    replacements: Strings
    mark_order: Array  # uint8 (code points): the canonical combining class, or _NEEDS_CONTEXT
    lowercase: bool


class Folding(NamedTuple):
    like_sklearn: bool
    lowercase: bool
    strip_accents: str | None
    strip_emoji: bool

    def __call__(self, texts: Strings) -> Strings:
        folded, in_context = self._by_table(texts)
        if not in_context.any():
            return folded
        return self._by_table(replaced(texts, Tokens.whole(texts).only(in_context), self.unify))[0]

    def unify(self, text: str) -> str:
        """The part of the folding in which a character may depend on its neighbours."""
        if self.like_sklearn:
            return text.lower() if self.lowercase else text
        text = _HEAPED_MARKS.sub("", text)
        text = unicodedata.normalize("NFKC", _RAISED_AFTER_DIGIT.sub(" ", _SEPARATORS.sub(" ", text)))
        text = _UNSPOKEN.sub("", text.casefold() if self.lowercase else text)
        for spelling, usual in _SPELLINGS.items():
            text = text.replace(spelling, usual)
        return unicodedata.normalize("NFKC", text)

    def fold(self, text: str) -> str:
        text = self.unify(_EMOJI.sub(" ", text) if self.strip_emoji else text)
        if self.strip_accents is None:
            return text
        text = unicodedata.normalize("NFKD", text)
        if self.strip_accents == "ascii":
            return text.encode("ascii", "ignore").decode()
        if self.like_sklearn:
            return "".join(character for character in text if not unicodedata.combining(character))
        # Marks in Indic scripts, Thai and kana are no accents: they spell the word.
        return unicodedata.normalize("NFC", _ACCENTS.sub("", text))

    def _by_table(self, texts: Strings) -> tuple[Strings, Array]:
        table, growth = _fold_table(self)
        folded = Strings(np.empty(len(texts.data) * growth + PADDING, np.uint8), texts.offsets.copy())
        in_context = np.zeros(texts.size, np.bool_)
        _fold(texts, table, folded, in_context)
        return folded, in_context


@remembered
def _fold_table(folding: Folding) -> tuple[FoldTable, int]:
    """The table, and by how many times a text can grow under it."""
    # No folding changes the ideographs and private characters that are left out, unless it drops them.
    points = np.r_[0x80:0x3400, 0xA000:0xD800, 0xF900:0x20000, 0x2F800:0x2FA20, 0xE0000:0xE1000]
    before = list(characters_of(points))
    after = folding.fold("\n".join(before)).split("\n")
    changed = [place for place, character in enumerate(before) if character != after[place]]
    replacements = Strings.of([*(after[place] for place in changed), ""]).piece()

    slots = np.full(sys.maxunicode + 1, len(changed) if folding.strip_accents == "ascii" else -1, np.int32)
    slots[points[changed]] = np.arange(len(changed))
    mark_order = np.zeros(sys.maxunicode + 1, np.uint8)
    if folding.like_sklearn:
        mark_order[ord("Σ")] = _NEEDS_CONTEXT  # its lower case differs at the end of a word
    else:
        composes = matching(regex.compile(rf"[\p{{NFC_Quick_Check=Maybe}}\uff9e\uff9f\u314f-\u3163]+|{_RAISED}+"))
        mark_order[points] = [unicodedata.combining(text[0]) if text else 0 for text in after]
        mark_order[composes] = _NEEDS_CONTEXT
    growth = max(-(-len(after[place].encode()) // len(before[place].encode())) for place in [0, *changed])
    return FoldTable(slots, replacements, mark_order, folding.lowercase), max(growth, 1)


@kernel
def _fold(texts: Strings, table: FoldTable, folded: Strings, in_context: Array) -> None:
    case_bit = np.uint64(0x20 * EVERY_BYTE if table.lowercase else 0)
    written = 0
    for text in range(len(in_context)):
        at, end = texts.offsets[text], texts.offsets[text + 1]
        previous_order = 0
        while at < end:
            word = load_word(texts.data, at)
            if not word & np.uint64(0x80):
                # ASCII: eight bytes at once if all are, else one. A sum's high bit says "at least this letter".
                from_a = word + np.uint64((0x80 - ord("A")) * EVERY_BYTE)
                past_z = word + np.uint64((0x7F - ord("Z")) * EVERY_BYTE)
                store_word(folded.data, written, word | (from_a & ~past_z) >> np.uint64(2) & case_bit)
                step = 1 if word & HIGH_BITS else min(8, end - at)
                at, written, previous_order = at + step, written + step, 0
                continue

            point, following = code_point_at(texts.data, at)
            order, slot = table.mark_order[point], table.slots[point]
            if order == _NEEDS_CONTEXT or 0 < order < previous_order:
                in_context[text] = True
            if slot < 0:
                store_word(folded.data, written, word)
                written += following - at
            else:
                for byte in range(table.replacements.offsets[slot], table.replacements.offsets[slot + 1]):
                    folded.data[written] = table.replacements.data[byte]
                    written += 1
            at, previous_order = following, order
        folded.offsets[text + 1] = written
