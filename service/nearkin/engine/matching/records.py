"""Cuts records into words, and lays them out so that comparing two records reads little memory."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.engine.arrays import Array, offsets_of
from nearkin.engine.compiler import inlined, kernel
from nearkin.engine.machine import load_word, store_word
from nearkin.engine.matching.lists import Kind, Lists
from nearkin.engine.team import Team
from nearkin.engine.text.characters import DIGIT, IDEOGRAPH, KIND, LETTER, MARK, UNSPACED, character_kinds
from nearkin.engine.text.folding import Folding
from nearkin.engine.text.strings import PADDING, Strings, Tokens, add_token, code_point_at
from nearkin.engine.text.vocabulary import Vocabulary

LETTERS, DIGITS, MIXED = 1, 2, 3
"""What a word is made of. A mixed one, such as a model number, is a *code*."""
MOST_CHARACTERS, MOST_WORDS = 1000, 200
"""Of a value. Aligning two records takes the product of their words."""
KINDS = list(Kind)
_NAME, PERSON, LONG_TEXT, CODE, _NUMBER, DATE, EMAIL, PHONE = range(len(KINDS))
_BLOCK_VALUES = 1 << 15
_FOLDING = Folding(like_sklearn=False, lowercase=True, strip_accents="unicode", strip_emoji=False)
_AMOUNT = r"^-?[0-9]{1,30}(\.[0-9]+)?$"
_HYPHEN, _SLASH, _UNDERSCORE, _POINT, _APOSTROPHE, _SPACE = b"-/_.' "
_CURLY_APOSTROPHE = ord("’")
_I, _V, _X = b"ivx"


class Records(NamedTuple):
    """Has a value for each row and field, by row. Nothing stands between the letters of a value's words."""

    values: Array  # int64 (rows * fields + 1): each value's first word
    starts: Array  # int64 (words + 1): each word's first letter
    letters: Array  # uint16: the low bits of the code points
    terms: Array  # int32 (words)
    traits: Array  # uint32 (words): its shape in the two lowest bits, and above those a bit for each of its letters
    amounts: Array  # (rows, fields of amounts): NaN where the value is none
    amount_columns: Array  # int64 (fields): its column in `amounts`, or -1
    kinds: Array  # uint8 (fields): places in KINDS
    most_words: int  # of a record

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
    value_sizes: Array  # int32 (values): in words
    word_sizes: Array  # int32 (words): in letters
    letters: Array
    terms: Array
    traits: Array


def read_records(lists: Lists, team: Team) -> tuple[Records, Strings]:
    """Gives the records, and the spellings of their terms."""
    kinds, step = _kinds(lists), max(_BLOCK_VALUES // len(lists.columns), 1)

    def read_shard(starts: Array) -> tuple[list[_Block], Vocabulary]:
        vocabulary = Vocabulary()
        blocks = ([column[start : start + step] for column in lists.columns] for start in team.tracked(starts.tolist()))
        return [_block(columns, kinds, vocabulary) for columns in blocks], vocabulary

    starts = np.arange(0, lists.rows, step)
    shards = team.map(read_shard, np.array_split(starts, min(team.threads, len(starts))))
    blocks, vocabulary = shards.pop(0)
    for later, theirs in shards:  # terms are thus numbered as one thread would number them
        numbering = vocabulary.add(Tokens.whole(theirs.terms()))
        blocks += [block._replace(terms=numbering[block.terms]) for block in later]
    value_sizes, word_sizes, letters, terms, traits = team.map(np.concatenate, list(zip(*blocks, strict=True)))

    is_amount = np.array([kind == Kind.NUMBER for kind in lists.kinds])
    amounts = np.empty((lists.rows, is_amount.sum()))
    for place, field in enumerate(np.flatnonzero(is_amount)):
        column = lists.columns[field]
        numbers = pc.if_else(pc.match_substring_regex(column, _AMOUNT), column, None).cast(pa.float64())
        amounts[:, place] = numbers.to_numpy(zero_copy_only=False)
    amount_columns = np.where(is_amount, is_amount.cumsum() - 1, -1)
    values, words = team.map(offsets_of, [value_sizes, word_sizes])
    most_words = int(np.diff(values[:: len(kinds)]).max())
    return Records(
        values, words, letters, terms, traits, amounts, amount_columns, kinds, most_words
    ), vocabulary.terms()


def _kinds(lists: Lists) -> Array:
    """Long text only supports the fields that name a thing. Where there are none, it must do their work."""
    is_named = any(kind in (Kind.NAME, Kind.PERSON) for kind in lists.kinds)
    kinds = [kind if is_named or kind != Kind.TEXT else Kind.NAME for kind in lists.kinds]
    return np.array(list(map(KINDS.index, kinds)), np.uint8)


def _block(columns: list[pa.Array], kinds: Array, vocabulary: Vocabulary) -> _Block:
    by_row = np.arange(len(columns) * len(columns[0])).reshape(len(columns), -1).T.ravel()
    values = pa.concat_arrays(columns).take(by_row).fill_null("")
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
    sizes, traits, letters = np.empty(room, np.int32), np.empty(room, np.uint32), np.empty(room, np.uint16)
    count = _split(texts, character_kinds(), kinds, words, sizes, traits, letters)
    sizes, traits = sizes[: words.size].copy(), traits[: words.size].copy()
    return _Block(np.diff(words.offsets).astype(np.int32), sizes, letters[:count].copy(), vocabulary.add(words), traits)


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
def _split(
    texts: Strings, classes: Array, field_kinds: Array, words: Tokens, sizes: Array, traits: Array, letters: Array
) -> int:
    """Gives the number of letters.

    Unlike in prose, a code is one word however it is punctuated: KX-TG9332 is KXTG9332. So is each half of an email
    address. In scripts without spaces, each character is a word.
    """
    data, count, written, lettered = texts.data, 0, 0, 0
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
                sizes[count] = lettered - first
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
