"""Turns a column of JSON values into a typed column, where that changes no value."""

from contextlib import suppress
from datetime import timedelta
from uuid import UUID

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.engine.arrays import Array, offsets_of
from nearkin.engine.json.quoting import unquoted
from nearkin.formats.json_fields import JsonFields
from nearkin.formats.json_text import JSON, TEXT, as_json_column, concatenate, first_bytes, joined, json_texts
from nearkin.formats.nested import with_children

_NULL, _NUMBER = b"n-"
_KIND_OF_BYTE = np.arange(256, dtype=np.uint8)
_KIND_OF_BYTE[list(b"0123456789")], _KIND_OF_BYTE[ord("f")], _KIND_OF_BYTE[0] = _NUMBER, ord("t"), _NULL

_PYTHON_TYPES = {pa.duration("s").id: timedelta, pa.uuid().id: UUID}
"""For the types that Arrow cannot parse."""
_EXACT_DIGITS = 15
_LONG_INTEGER = r"^-?\d{17,}$"
_ALL_BUT_DIGITS = r"^[-0.]+|0*\.?0*([eE].*)?$|\."


class MisfitError(ValueError):
    """Some value is not of the type, or would be rounded."""


def value_kinds(texts: pa.Array) -> Array:
    """Gives each value's first byte, with `-` for all numbers, `t` for both booleans and `n` where it is absent."""
    kinds: Array = _KIND_OF_BYTE[first_bytes(texts)]
    return kinds


def count_values(texts: pa.Array) -> int:
    return int((value_kinds(texts) != _NULL).sum())


def as_text(texts: pa.Array) -> pa.Array:
    """Gives strings without their quotes, and other values as the JSON that they are."""
    kinds = value_kinds(texts)
    if (is_string := kinds == ord('"')).all():
        return unquoted(texts)
    others = _without_nulls(texts, kinds)
    return pc.if_else(is_string, unquoted(texts), others) if is_string.any() else others


class NaturalType:
    """Finds the type of a JSON column that comes in pieces."""

    def __init__(self) -> None:
        self.kinds: set[int] = set()
        self.numbers = [pa.int64(), pa.uint64(), pa.float64()]
        """The types that hold all numbers so far."""
        self.items: NaturalType | None = None

    def add(self, texts: pa.Array, depth: int = 0) -> None:
        self.kinds |= set(np.unique(value_kinds(texts)).tolist()) - {_NULL}
        if self.kinds == {_NUMBER}:
            # Every type holds short whole numbers with no sign, which is what most columns have.
            is_short = pc.less_equal(pc.binary_length(texts), _EXACT_DIGITS)
            others = texts.filter(pc.invert(pc.and_(pc.ascii_is_decimal(texts), is_short)))
            self.numbers = [kind for kind in self.numbers if not len(others) or fits(others, kind)]
        elif self.kinds == set(b"[") and depth < 2:
            self.items = self.items or NaturalType()
            self.items.add(JsonFields(texts).items()[1], depth + 1)

    def found(self) -> pa.DataType | None:
        """None stands for plain values of several kinds, or numbers that would be rounded, which only text can hold."""
        if self.kinds == set(b"[") and self.items and (item := self.items.found()) != JSON:
            return pa.large_list(item or TEXT)
        if self.kinds & set(b"[{"):
            return JSON
        if self.kinds == {_NUMBER}:
            return next(iter(self.numbers), None)
        return pa.bool_() if self.kinds == set(b"t") else TEXT if self.kinds <= set(b'"') else None


def fits(texts: pa.Array, kind: pa.DataType) -> bool:
    with suppress(MisfitError):
        parsed(texts, kind)
        return True
    return False


def parsed(texts: pa.Array, kind: pa.DataType, *, lax: bool = False) -> pa.Array:
    """Undoes `json_texts` for the types that `as_struct` stores, or raises `MisfitError`. If `lax`, all fits text.

    A string gives the bytes of its text, since nothing tells base64 from a word such as "test".
    """
    if kind == TEXT and lax:
        return as_text(texts)
    kinds = value_kinds(texts)
    if kind == JSON:
        return as_json_column(_without_nulls(texts, kinds))
    if not np.isin(kinds, [_NULL, _json_kind(kind)]).all():
        raise MisfitError
    try:
        if pa.types.is_nested(kind):
            return _nested(JsonFields(texts), kinds == _NULL, kind, lax)
        return _plain(_without_nulls(texts, kinds), kind)
    except (pa.ArrowException, msgspec.DecodeError, OverflowError):
        raise MisfitError from None


def _json_kind(kind: pa.DataType) -> int:
    if pa.types.is_nested(kind):
        return ord("{" if pa.types.is_struct(kind) or pa.types.is_map(kind) else "[")
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return _NUMBER
    return ord("t" if pa.types.is_boolean(kind) else "n" if pa.types.is_null(kind) else '"')


def _plain(texts: pa.Array, kind: pa.DataType) -> pa.Array:
    if texts.null_count == len(texts):
        return pa.nulls(len(texts), kind)
    if python_type := _PYTHON_TYPES.get(kind.id):
        everything = b"[%b]" % joined(texts.fill_null("null"), ",")
        values = pa.array(msgspec.json.decode(everything, type=list[python_type | None]), kind)  # type: ignore[valid-type]
        if not json_texts(values).equals(texts.fill_null("null")):
            raise MisfitError
        return values
    if pa.types.is_time(kind) or pa.types.is_timestamp(kind):
        moments = concatenate("1970-01-01T" if pa.types.is_time(kind) else "", as_text(texts))
        # Milliseconds are written with six digits, which Arrow refuses for their own type.
        return moments.cast(pa.timestamp("ns" if kind.unit == "ns" else "us", getattr(kind, "tz", None))).cast(kind)
    values = as_text(texts).cast(kind)
    if pa.types.is_floating(kind) and _is_rounded(texts, values):
        raise MisfitError
    return values


def _is_rounded(texts: pa.Array, floats: pa.Array) -> bool:
    """A number is kept if its float is written with the same digits, and it is no integer beyond what floats count."""
    if floats.type == pa.float64():
        has_exponent = pc.match_substring(texts, "e", ignore_case=True)
        is_doubtful = pc.or_(pc.greater(pc.binary_length(texts), _EXACT_DIGITS), has_exponent)
        texts, floats = texts.filter(is_doubtful), floats.filter(is_doubtful)
    if pc.any(pc.match_substring_regex(texts, _LONG_INTEGER)).as_py():
        return True
    return not _digits(json_texts(floats).filter(floats.is_valid())).equals(_digits(texts.drop_null()))


def _nested(values: JsonFields, is_null: Array, kind: pa.DataType, lax: bool) -> pa.Array:
    if pa.types.is_struct(kind):
        if not set(values.names) <= set(kind.names):
            raise MisfitError
        children = [parsed(values.column(field.name), field.type) for field in kind]
        return with_children(pa.array(is_null, mask=is_null), children, kind)
    if pa.types.is_map(kind):
        objects = msgspec.json.decode(b"[%b]" % joined(values.texts, ","), type=list[dict[str, msgspec.Raw] | None])
        lengths = np.array([len(each or ()) for each in objects], np.int64)
        keys = pa.array([key for each in objects for key in each or ()], TEXT).cast(kind.key_type)
        items = pa.array([bytes(item) for each in objects for item in (each or {}).values()], TEXT)
        offsets, mask = offsets_of(lengths), pa.array(is_null)
        return pa.MapArray.from_arrays(offsets, keys, parsed(items, kind.item_type), kind, mask=mask)
    rows, items = values.items()
    items = parsed(items, kind.value_type, lax=lax)
    offsets = offsets_of(np.bincount(rows, minlength=len(is_null)))
    return pa.LargeListArray.from_arrays(offsets, items, mask=pa.array(is_null)).cast(kind)


def _digits(numbers: pa.Array) -> pa.Array:
    """Gives the significant digits, which are the same in 1.50, 15e-1 and 1.5."""
    return pc.replace_substring_regex(numbers, _ALL_BUT_DIGITS, "")


def _without_nulls(texts: pa.Array, kinds: Array) -> pa.Array:
    """Makes Arrow's null of JSON's."""
    return pc.if_else(kinds == _NULL, pa.scalar(None, TEXT), texts) if (kinds == _NULL).any() else texts
