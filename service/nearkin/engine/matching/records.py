"""Cuts records into words, and lays them out so that comparing two records reads little memory."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.engine.arrays import Array, offsets_of
from nearkin.engine.compiler import inlined, kernel
from nearkin.engine.matching.lists import Kind, Lists
from nearkin.engine.team import Team
from nearkin.engine.text.characters import DIGIT, IDEOGRAPH, KIND, LETTER, MARK, UNSPACED, character_kinds
from nearkin.engine.text.folding import Folding
from nearkin.engine.text.strings import PADDING, Strings, Tokens, add_token, code_point_at
from nearkin.engine.text.vocabulary import Vocabulary

LETTERS, DIGITS, MIXED = 1, 2, 3
"""What a word is made of. A mixed one, such as a model number, is a *code*."""
MOST_CHARACTERS = 1000
"""Of a value. Two records that agree so far have said enough."""
KINDS = list(Kind)
TEXT, PERSON, DATE, EMAIL = map(KINDS.index, (Kind.TEXT, Kind.PERSON, Kind.DATE, Kind.EMAIL))
_BLOCK_VALUES = 1 << 16
_FOLDING = Folding(like_sklearn=False, lowercase=True, strip_accents="unicode", strip_emoji=False)
_AMOUNT = r"^-?[0-9]{1,30}(\.[0-9]+)?$"
_HYPHEN, _SLASH, _UNDERSCORE, _POINT, _APOSTROPHE = b"-/_.'"
_CURLY_APOSTROPHE = ord("’")


class Records(NamedTuple):
    """Has a value for each row and field, by row. Nothing stands between the letters of a value's words."""

    values: Array  # int64 (rows * fields + 1): each value's first word
    starts: Array  # int64 (words + 1): each word's first letter
    letters: Array  # uint16: the low bits of the code points
    terms: Array  # int32 (words)
    shapes: Array  # uint8 (words): LETTERS, DIGITS or MIXED
    amounts: Array  # float32 (rows, fields of amounts): NaN where the value is none
    amount_columns: Array  # int64 (fields): its column in `amounts`, or -1
    kinds: Array  # uint8 (fields): places in KINDS

    @property
    def rows(self) -> int:
        return len(self.amounts)

    @property
    def fields(self) -> int:
        return len(self.kinds)

    @property
    def row_starts(self) -> Array:
        return self.values[:: self.fields]


class _Block(NamedTuple):
    words: Tokens
    letters: Array
    ends: Array  # (words): in `letters`
    shapes: Array


def read_records(lists: Lists, team: Team) -> tuple[Records, Strings]:
    """Gives the records, and the spellings of their terms."""
    vocabulary, step = Vocabulary(), max(_BLOCK_VALUES // len(lists.columns), 1)
    starts, parts = range(0, lists.rows, step), []
    for first in team.tracked(starts[:: 4 * team.threads]):
        some = [start for start in starts if first <= start < first + 4 * team.threads * step]
        for block in team.map(lambda start: _block([each[start : start + step] for each in lists.columns]), some):
            sizes = np.diff(block.words.offsets).astype(np.int32), np.diff(block.ends, prepend=0).astype(np.int32)
            parts.append((*sizes, block.letters, vocabulary.add(block.words), block.shapes))
    value_sizes, word_sizes, letters, terms, shapes = map(np.concatenate, zip(*parts, strict=True))

    is_amount = np.array([kind == Kind.NUMBER for kind in lists.kinds])
    amounts = np.empty((lists.rows, is_amount.sum()), np.float32)
    for place, field in enumerate(np.flatnonzero(is_amount)):
        column = lists.columns[field]
        numbers = pc.if_else(pc.match_substring_regex(column, _AMOUNT), column, None).cast(pa.float32())
        amounts[:, place] = numbers.to_numpy(zero_copy_only=False)
    amount_columns = np.where(is_amount, is_amount.cumsum() - 1, -1)
    layout = offsets_of(value_sizes), offsets_of(word_sizes)
    return Records(*layout, letters, terms, shapes, amounts, amount_columns, _kinds(lists)), vocabulary.terms()


def _kinds(lists: Lists) -> Array:
    """Long text only supports the fields that name a thing. Where there are none, it must do their work."""
    is_named = any(kind in (Kind.NAME, Kind.PERSON) for kind in lists.kinds)
    kinds = [kind if is_named or kind != Kind.TEXT else Kind.NAME for kind in lists.kinds]
    return np.array(list(map(KINDS.index, kinds)), np.uint8)


def _block(columns: list[pa.Array]) -> _Block:
    by_row = np.arange(len(columns) * len(columns[0])).reshape(len(columns), -1).T.ravel()
    values = pa.concat_arrays(columns).take(by_row).fill_null("")
    if pc.max(pc.binary_length(values)).as_py() > MOST_CHARACTERS:
        values = pc.utf8_slice_codeunits(values, 0, MOST_CHARACTERS)
    if ord("+") in np.frombuffer(values.buffers()[2], np.uint8):  # an S8+ is no S8
        values = pc.replace_substring(values, "+", " plus ")
    texts = _FOLDING(Strings.of(values).piece())
    room = int(texts.offsets[-1]) + 1
    words = Tokens.room(np.empty(room + PADDING, np.uint8), room, texts.size)
    block = _Block(words, np.empty(room, np.uint16), np.empty(room, np.int64), np.empty(room, np.uint8))
    letters = _split(texts, character_kinds(), block)
    return _Block(words, block.letters[:letters].copy(), block.ends[: words.size], block.shapes[: words.size].copy())


@inlined
def _is_joint(point: int) -> bool:
    return point in (_HYPHEN, _SLASH, _UNDERSCORE, _POINT)


@inlined
def _shape_of(kind: int) -> int:
    return DIGITS if kind == DIGIT else LETTERS if LETTER <= kind <= UNSPACED else 0


@inlined
def _run_at(data: Array, kinds: Array, at: int, end: int) -> tuple[int, int]:
    """Gives the end and the shape of the run of letters, digits and joints that starts here."""
    shape = 0
    while at < end:
        point, following = code_point_at(data, at)
        own = _shape_of(kinds[point] & KIND)
        if not (own or _is_joint(point) or point in (_APOSTROPHE, _CURLY_APOSTROPHE)):
            return at if shape else following, shape
        at, shape = following, shape | own
    return at, shape


@kernel
def _split(texts: Strings, kinds: Array, block: _Block) -> int:
    """Unlike in prose, a code is one word however it is punctuated: KX-TG9332 is KXTG9332. Gives the letters' number.

    In scripts without spaces, each character is a word.
    """
    data, words = texts.data, block.words
    count = written = letters = 0
    for text in range(len(texts.offsets) - 1):
        at, end = texts.offsets[text], texts.offsets[text + 1]
        while at < end:
            stop, run_shape = _run_at(data, kinds, at, end)
            start, shape, is_unspaced = written, 0, False
            while at < stop or shape:
                point, following = code_point_at(data, at) if at < stop else (0, at)
                kind = kinds[point] & KIND
                own, is_alone = _shape_of(kind), IDEOGRAPH <= kind <= UNSPACED
                parts = (_is_joint(point) and run_shape != MIXED) or is_alone or (is_unspaced and kind != MARK)
                if shape and (parts or at == stop):
                    block.ends[count], block.shapes[count] = letters, shape
                    count, start, shape = add_token(words, count, start, written), written, 0
                if own:
                    for byte in range(at, following):
                        words.data[written + byte - at] = data[byte]
                    block.letters[letters] = point & 0xFFFF
                    written, letters, shape = written + following - at, letters + 1, shape | own
                    is_unspaced = is_alone or (is_unspaced and kind == MARK)
                at = following
        words.offsets[text + 1] = count
    return letters
