"""Cuts the values of records into words."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.engine.arrays import Array
from nearkin.engine.compiler import inlined, kernel
from nearkin.engine.machine import load_word, store_word
from nearkin.engine.matching.lists import EMAIL
from nearkin.engine.text.characters import DIGIT, IDEOGRAPH, KIND, LETTER, MARK, UNSPACED, character_kinds
from nearkin.engine.text.folding import Folding
from nearkin.engine.text.strings import PADDING, Strings, Tokens, add_token, code_point_at

LETTERS, DIGITS, MIXED = 1, 2, 3
"""What a word is made of. A mixed one, such as a model number, is a *code*."""
MOST_CHARACTERS, MOST_WORDS = 1000, 200
"""Of a value. Aligning two records takes the product of their words."""
_FOLDING = Folding(like_sklearn=False, lowercase=True, strip_accents="unicode", strip_emoji=False)
_HYPHEN, _SLASH, _UNDERSCORE, _POINT, _APOSTROPHE, _SPACE = b"-/_.' "
_CURLY_APOSTROPHE = ord("’")
_I, _V, _X = b"ivx"


class Block(NamedTuple):
    words: Tokens
    ends: Array  # int64 (words): in `letters`
    traits: Array
    letters: Array


def cut_into_words(rows: pa.Table, kinds: Array) -> Block:
    """Takes the values by row, and so each row's words stay together."""
    by_row = np.arange(len(kinds) * len(rows)).reshape(len(kinds), -1).T.ravel()
    values = pa.concat_arrays([chunk for column in rows.columns for chunk in column.chunks]).take(by_row).fill_null("")
    if pc.max(pc.binary_length(values)).as_py() > MOST_CHARACTERS:
        values = pc.utf8_slice_codeunits(values, 0, MOST_CHARACTERS)
    spelled = np.frombuffer(values.buffers()[2], np.uint8)
    if ord("+") in spelled:  # an S8+ is no S8
        values = pc.replace_substring(values, "+", " plus ")
    if ord("#") in spelled:
        values = pc.replace_substring_regex(values, r"\b([A-G])#", r"\1 sharp ")
    texts = _FOLDING(Strings.of(values).piece())
    room = int(texts.offsets[-1]) + 1
    words = Tokens.room(np.empty(room + PADDING, np.uint8), room, texts.size)
    block = Block(words, np.empty(room, np.int64), np.empty(room, np.uint32), np.empty(room, np.uint16))
    letters = _split(texts, character_kinds(), kinds, block)
    return Block(words, block.ends[: words.size], block.traits[: words.size], block.letters[:letters])


@inlined
def _is_joint(point: int) -> bool:
    return point in (_HYPHEN, _SLASH, _UNDERSCORE, _POINT)


@inlined
def _shape_of(kind: int) -> int:
    return DIGITS if kind == DIGIT else LETTERS if LETTER <= kind <= UNSPACED else 0


@inlined
def _traits_of(word: Array, shape: int) -> int:
    """The small Roman numerals, which set kings, sequels and models apart, count as digits."""
    bits, is_roman = 0, 2 <= len(word) <= 5
    for letter in word:
        bits |= 4 << letter % 30
        is_roman &= letter in (_I, _V, _X)
    return bits | (DIGITS if is_roman else shape)


@inlined
def _run_at(data: Array, classes: Array, at: int, end: int) -> tuple[int, int]:
    """Gives the end and the shape of the run of letters, digits and joints that starts here."""
    shape = 0
    while at < end:
        point, following = code_point_at(data, at)
        own = _shape_of(classes[point] & KIND)
        if not (own or _is_joint(point) or point in (_APOSTROPHE, _CURLY_APOSTROPHE)):
            break
        at, shape = following, shape | own
    return at, shape


@kernel
def _split(texts: Strings, classes: Array, field_kinds: Array, block: Block) -> int:
    """Gives the number of letters.

    Unlike in prose, a code is one word however it is punctuated: KX-TG9332 is KXTG9332. So is each half of an email
    address. In scripts without spaces, each character is a word.
    """
    data, (words, ends, traits, letters) = texts.data, block
    count = written = lettered = 0
    for text in range(len(texts.offsets) - 1):
        at, end, is_email = texts.offsets[text], texts.offsets[text + 1], field_kinds[text % len(field_kinds)] == EMAIL
        start, first, shape, is_unspaced = written, lettered, 0, False
        run_start, run_end, is_joined = at, at, False
        while at <= end and count - words.offsets[text] < MOST_WORDS:
            point, following = code_point_at(data, at) if at < end else (_SPACE, at + 1)
            kind = classes[np.uintp(point)] & KIND
            own, is_alone = _shape_of(kind), IDEOGRAPH <= kind <= UNSPACED
            parts = is_alone or (is_unspaced and kind != MARK)
            if not own and _is_joint(point):
                if at >= run_end:
                    run_end, run_shape = _run_at(data, classes, run_start, end)
                    is_joined = is_email or run_shape == MIXED
                is_decimal = point == _POINT and shape == DIGITS and not is_joined and following < end
                if is_decimal and classes[data[following]] & KIND == DIGIT:  # it tells the term 1.5 from 15
                    words.data[written] = _POINT
                    written += 1
                else:
                    parts |= not is_joined
            elif not own and point not in (_APOSTROPHE, _CURLY_APOSTROPHE):
                parts, run_start = True, following
            if parts and shape:
                ends[count] = lettered
                traits[count] = _traits_of(letters[first:lettered], LETTERS if is_email else shape)
                count, start, first, shape = add_token(words, count, start, written), written, lettered, 0
            if own:
                store_word(words.data, written, load_word(data, at))
                letters[np.uintp(lettered)] = point & 0xFFFF
                written, lettered, shape = written + following - at, lettered + 1, shape | own
                is_unspaced = is_alone or (is_unspaced and kind == MARK)
            at = following
        words.offsets[text + 1] = count
    return lettered
