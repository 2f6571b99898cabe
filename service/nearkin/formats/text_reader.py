"""Reads plain text: a document a line, or a document a file."""

from array import array
from dataclasses import replace
from functools import partial

import msgspec

from nearkin.formats.decoding import as_utf8, last_line
from nearkin.formats.records import Records
from nearkin.formats.table_rows import json_objects


def read_lines(text: bytes) -> Records:
    """Each line that is not blank, as it stands."""
    lines = text.splitlines()
    numbers = array("q", (number for number, line in enumerate(lines, 1) if line and not line.isspace()))
    return Records([lines[number - 1] for number in numbers], lambda index: f"line {numbers[index]}")


def read_text(text: bytes) -> Records:
    lines = read_lines(text)
    return replace(lines, rows=[msgspec.json.encode(line.decode()) for line in lines.rows])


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
