"""Parses the records of an upload, and refuses those that are no documents."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

import msgspec
import pyarrow.compute as pc

from nearkin.documents.fields import Document, decode_document
from nearkin.formats.records import Records
from nearkin.schema.errors import Code, Problem
from nearkin.settings import limits

_LATER_SAMPLE = 1000


def parsed_chunks(records: Records) -> Iterator[tuple[int, list[Document]]]:
    """Each with the place of its first document."""
    start, longest = 0, limits().max_document_bytes
    for rows in records.rows.chunks:
        if (
            rows.nbytes > longest
            and (place := pc.index(pc.greater(pc.binary_length(rows), longest), True).as_py()) >= 0
        ):
            detail = f"passes the limit of {longest:,} bytes (NEARKIN_MAX_DOCUMENT_BYTES)."
            raise Problem(Code.TOO_LARGE, f"{records.place(start + place)} {detail}")
        documents = _parse(records, start, rows.to_pylist())
        if is_too_deep(documents):
            place = next(place for place, document in enumerate(documents) if is_too_deep([document]))
            reason = f"It is nested more than {limits().max_nesting} levels deep (NEARKIN_MAX_NESTING)."
            raise refusal(records, start + place, reason)
        yield start, documents
        start += len(rows)


def first_documents(records: Records) -> list[Document]:
    return next((documents for _, documents in parsed_chunks(records)), [])


def later_sample(records: Records) -> list[Document]:
    """A few objects from each chunk after the first, as a file may join sources whose columns differ."""
    sample: list[Document] = []
    for rows in records.rows.chunks[1:]:
        for place in range(0, len(rows), len(records) // _LATER_SAMPLE + 1):
            with suppress(ValueError, RecursionError):  # a bad one is refused when its chunk is parsed
                sample.append(decode_document(rows[place].as_py()))
    return [document for document in sample if isinstance(document, dict) and not is_too_deep([document])]


def refusal(records: Records, row: int, reason: str) -> Problem:
    return Problem(Code.INVALID_DOCUMENT, f"{records.place(row)}: {reason}")


def is_too_deep(values: list[Any]) -> bool:
    for _ in range(limits().max_nesting + 1):
        kinds = set(map(type, values))
        if kinds == {dict}:  # the usual documents, without a step in the interpreter for each
            values = list(chain.from_iterable(map(dict.values, values)))
        elif kinds & {list, dict}:
            inner = (
                value.values() if type(value) is dict else value for value in values if type(value) in (list, dict)
            )
            values = list(chain.from_iterable(inner))
        else:
            return False
    return True


def _parse(records: Records, start: int, rows: list[bytes]) -> list[Document]:
    documents: list[Document] = []
    try:
        documents.extend(map(decode_document, rows))
    except msgspec.ValidationError as error:
        reason = f"A document should be a string or an object ({error})."
        raise refusal(records, start + len(documents), reason) from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        detail = f"{records.place(start + len(documents))} is not valid JSON ({error})."
        raise Problem(Code.MALFORMED_BODY, detail) from None
    return documents
