"""Reads plain text: a document a line, or a document a file."""

from collections.abc import Iterator
from functools import partial
from io import BytesIO
from itertools import chain, filterfalse, islice

import msgspec

from nearkin.formats.decoding import as_utf8, last_line
from nearkin.formats.records import Records
from nearkin.formats.table_rows import json_objects

_BLOCK_BYTES = 1 << 20


def read_lines(text: bytes) -> Records:
    """Each line that is not blank, as it stands."""
    return Records(_filled_lines(text), partial(_line_number, text))


def read_text(text: bytes) -> Records:
    return Records(map(msgspec.json.encode, map(bytes.decode, _filled_lines(text))), partial(_line_number, text))


def read_text_files(files: list[tuple[str, bytes]], encoding: str | None) -> Records:
    """A document for each file, with the path as its id."""
    names = ["id", "text"]
    places = [f"file {path!r}" for path, _ in files]
    documents = (
        (path, as_utf8(content, encoding, partial(_line_of, place)).decode())
        for (path, content), place in zip(files, places, strict=True)
    )
    return Records(json_objects(names, documents), places.__getitem__, names)


def _line_of(file: str, before: bytes) -> str:
    return f"{last_line(before)} of {file}"


def _lines(text: bytes) -> Iterator[bytes]:
    """A block at a time, so that the text is never there twice."""
    file = BytesIO(text)
    blocks = iter(lambda: file.read(_BLOCK_BYTES) + file.readline(), b"")
    return chain.from_iterable(map(bytes.splitlines, blocks))


def _filled_lines(text: bytes) -> Iterator[bytes]:
    return filterfalse(bytes.isspace, filter(None, _lines(text)))


def _line_number(text: bytes, index: int) -> str:
    numbers = (number for number, line in enumerate(_lines(text), 1) if line.strip())
    return f"line {next(islice(numbers, index, None))}"
