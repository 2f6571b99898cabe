"""Refuses JSON texts that are no documents, and names the first."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from nearkin.engine.json.members import NULL, OBJECT
from nearkin.engine.json.quoting import QUOTE
from nearkin.formats.json_fields import JsonFields
from nearkin.formats.json_text import joined
from nearkin.schema.errors import Code, Problem
from nearkin.settings import limits

Document = dict[str, Any] | str | None
decode_document = msgspec.json.Decoder(Document).decode

_UP_TO_NOT_A_NUMBER = re.compile(rb'((?:[^"NI-]++|"(?:[^"\\]++|\\.)*+"|-(?!I))*+)(?:NaN|-?Infinity|(.*))', re.DOTALL)


def checked_fields(texts: pa.Array, place: Callable[[int], str], is_json: bool) -> JsonFields:
    fields = JsonFields(texts)
    if not (are_valid := _has_kinds_of_documents(fields) if is_json else _are_documents(fields)):
        fields = JsonFields(pa.array(map(with_nulls_for_nan, texts.to_pylist()), texts.type))
        are_valid = _are_documents(fields)
    is_deep = fields.members.depths > limits().max_nesting
    for row in np.flatnonzero(fields.members.has_huge_number | is_deep | (not are_valid)).tolist():
        _require_document(fields.texts[row].as_py(), row, place)
        if is_deep[row]:
            raise too_deep(place(row))
    return fields


def with_nulls_for_nan(text: bytes, *, keeps_offsets: bool = False) -> bytes:
    """Python writes NaN and Infinity, which JSON lacks. They become null, as pandas itself writes them.

    To find where another fault is, they can become a value of their own length instead.
    """

    def replaced(found: re.Match[bytes]) -> bytes:
        if found[2] is not None:
            return found[0]
        return (found[1] + b'""').ljust(len(found[0])) if keeps_offsets else found[1] + b"null"

    return _UP_TO_NOT_A_NUMBER.sub(replaced, text) if b"NaN" in text or b"Infinity" in text else text


def too_deep(place: str) -> Problem:
    reason = f"It is nested more than {limits().max_nesting} levels deep (NEARKIN_MAX_NESTING)."
    return Problem(Code.INVALID_DOCUMENT, f"{place}: {reason}")


def _has_kinds_of_documents(fields: JsonFields) -> bool:
    kinds = fields.members.kinds
    return bool(((kinds == OBJECT) | (kinds == QUOTE) | (kinds == NULL)).all())


def _are_documents(fields: JsonFields) -> bool:
    if _has_kinds_of_documents(fields):
        with suppress(msgspec.DecodeError, RecursionError):
            msgspec.json.decode(b"[%b]" % joined(fields.texts, ","), type=msgspec.Raw)  # checks, and builds nothing
            return True
    return False


def _require_document(text: bytes | str, row: int, place: Callable[[int], str]) -> None:
    try:
        decode_document(text)
    except msgspec.ValidationError as error:
        reason = f"A document should be a string or an object ({error})."
        raise Problem(Code.INVALID_DOCUMENT, f"{place(row)}: {reason}") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise Problem(Code.MALFORMED_BODY, f"{place(row)} is not valid JSON ({error}).") from None
