"""Reads files that have a document a line."""

from array import array
from dataclasses import replace

import msgspec

from nearkin.formats.records import Records


def read_lines(text: bytes) -> Records:
    """Each line that is not blank, as it stands."""
    lines = text.splitlines()
    numbers = array("q", (number for number, line in enumerate(lines, 1) if line and not line.isspace()))
    return Records([lines[number - 1] for number in numbers], lambda index: f"line {numbers[index]}")


def read_text(text: bytes) -> Records:
    lines = read_lines(text)
    return replace(lines, rows=[msgspec.json.encode(line.decode()) for line in lines.rows])
