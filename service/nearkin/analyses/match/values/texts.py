"""Reads a column of any type as trimmed texts, in which a blank is the empty string."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.engine.arrays import Array
from nearkin.engine.json.members import ARRAY, NULL, OBJECT, find_members
from nearkin.engine.json.quoting import QUOTE, unquoted
from nearkin.formats.columns import ERROR_VALUES
from nearkin.formats.json_fields import spans
from nearkin.formats.json_text import TEXT, first_bytes, is_text, json_texts

DOUBTFUL_BLANKS = ("null", "na", "nan", "nil")
"""These mostly stand for no value, but each is also somebody's name, and NA is Namibia."""
_BLANK_WORDS = r"""n/a n.a. n.a n\a (null) <null> <na> [null] \n none (none) (blank) (empty) undefined unknown unk
    missing tbd tba k.a. unbekannt inconnu desconocido - -- --- – — _ . .. ... ? ?? ??? * xxx xxxx"""
_BLANKS = (
    *DOUBTFUL_BLANKS,
    *_BLANK_WORDS.split(),
    *map(str.lower, sorted(ERROR_VALUES)),
    *("not available", "not applicable", "not known", "not given", "not provided", "not specified", "no data"),
)
_LONGEST_BLANK = max(map(len, _BLANKS))
_BLANK_SET = pa.array(_BLANKS, TEXT)
EMPTY = pa.scalar("", TEXT)
_LETTERS = r"A-Za-z\x{c0}-\x{1fff}\x{3040}-\x{d7ff}"
LETTER, NO_WORD = f"[{_LETTERS}]", rf"[^\d{_LETTERS}]"
"""Arrow compiles a pattern at each call, and with Unicode's exact classes that takes milliseconds."""


def plain_texts(values: pa.Array) -> pa.Array:
    """Gives the same text for 1995, 1995.0 and "1995.0". A list or an object gives its values, with commas between."""
    texts = values.cast(TEXT).fill_null("") if is_text(values.type) else _json_as_texts(json_texts(values))
    texts = pc.utf8_trim_whitespace(texts)
    has_zeros = np.asarray(pc.or_(pc.ends_with(texts, ".0"), pc.ends_with(texts, ".00")))
    return changed(texts, has_zeros, lambda some: pc.replace_substring_regex(some, r"^(-?\d+)\.0+$", r"\1"))


def without_placeholders(texts: pa.Array, real_words: Sequence[str] = ()) -> pa.Array:
    """Empties the texts such as N/A, except those that are spelled exactly like one of `real_words`."""
    is_blank = lengths(texts) <= _LONGEST_BLANK
    short = texts if is_blank.all() else texts.filter(is_blank)
    found = pc.is_in(pc.ascii_lower(short), _BLANK_SET)
    is_blank[is_blank.copy()] = found
    if real_words and is_blank.any():
        is_blank[is_blank.copy()] = pc.invert(pc.is_in(short.filter(found), pa.array(real_words, TEXT)))
    return emptied(texts, is_blank)


def joined_texts(columns: Sequence[pa.Array]) -> pa.Array:
    if len(columns) == 1:
        return columns[0]
    # An empty text in front keeps the rows that are all null, which Arrow would drop.
    parts = map(with_nulls, columns)
    joined = pc.binary_join_element_wise(EMPTY, *parts, pa.scalar(" ", TEXT), null_handling="skip")
    return pc.ascii_ltrim_whitespace(joined)


def with_nulls(texts: pa.Array) -> pa.Array:
    is_blank = lengths(texts) == 0
    return pc.if_else(is_blank, pa.scalar(None, TEXT), texts) if is_blank.any() else texts


def emptied(texts: pa.Array, chosen: Array) -> pa.Array:
    return pc.if_else(chosen, EMPTY, texts) if chosen.any() else texts


def changed(texts: pa.Array, chosen: Array, change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Changes only the chosen texts. A cheap test thus spares the others a regular expression."""
    if not chosen.any():
        return texts
    return (
        change(texts) if chosen.all() else pc.replace_with_mask(texts, pa.array(chosen), change(texts.filter(chosen)))
    )


def each_distinct(texts: pa.Array, change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    distinct = texts.dictionary_encode()
    return change(distinct.dictionary).take(distinct.indices)


def has_pattern(texts: pa.Array, pattern: str) -> Array:
    return np.array(pc.match_substring_regex(texts, pattern), np.bool_)


def is_digits(texts: pa.Array) -> Array:
    return np.array(pc.ascii_is_decimal(texts), np.bool_)


def lengths(texts: pa.Array) -> Array:
    """Counts bytes."""
    return np.asarray(pc.binary_length(texts))


def share(chosen: Array) -> float:
    return float(chosen.mean()) if len(chosen) else 0.0


def _json_as_texts(json: pa.Array) -> pa.Array:
    kinds = first_bytes(json)
    is_nested = (kinds == ARRAY) | (kinds == OBJECT)
    if is_nested.any():
        json = changed(json, is_nested, _members_as_text)
    return changed(emptied(json, (kinds == NULL) | (kinds == 0)), kinds == QUOTE, unquoted)


def _members_as_text(json: pa.Array) -> pa.Array:
    members = find_members(json)
    texts = _json_as_texts(spans(json.buffers()[2], members.edges, pa.array(np.arange(0, len(members.edges), 2))))
    is_filled = lengths(texts) > 0
    offsets = np.append(0, is_filled.cumsum())[members.offsets]
    return pc.binary_join(pa.LargeListArray.from_arrays(offsets, texts.filter(is_filled)), pa.scalar(", ", TEXT))
