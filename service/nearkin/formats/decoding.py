"""Text in the encoding that its sender named, as UTF-8. Nothing is guessed."""

import codecs
import re
from collections.abc import Callable, Iterator
from copy import copy
from typing import NoReturn

import pyarrow as pa
import webencodings

from nearkin.formats.json_fields import one_text
from nearkin.formats.pieces import COPIES
from nearkin.formats.spool import BLOCK_BYTES, Spool
from nearkin.formats.upload import ITEM_BYTES, check_unpacked_size, count_of
from nearkin.formats.workspace import Workspace
from nearkin.schema.errors import Code, Problem, shown

Span = tuple[int, int]

_ALL = 1 << 61
# One emoji makes a Python string take four bytes a character, so a file is never a single string.
_DECODED_BYTES = 1 << 16
_SEARCHED_BYTES = 1 << 16
_LAST_CHARACTER = re.compile(rb"[\xc0-\xff][\x80-\xbf]*\Z")


class BadByte(Problem):
    def __init__(self, byte: int, place: str, encoding: str) -> None:
        super().__init__(
            Code.INVALID_ENCODING,
            f"The byte 0x{byte:02X} in {place} is not valid in the encoding {shown(encoding)}. Pass the "
            "file's own with `encoding=`, such as `encoding=windows-1252`, or save the file as UTF-8.",
        )
        self.place = place


class _UndecodableError(Exception):
    """Has the byte that follows all that could be decoded."""


def lines_before(text: "Text", offset: int) -> int:
    breaks = 0
    for start in range(0, offset, BLOCK_BYTES):
        block = text.read(start, min(start + BLOCK_BYTES + 1, offset))  # with one byte more, for a CR LF on its edge
        own = memoryview(block)[:BLOCK_BYTES]
        breaks += count_of(own, b"\n") + (count_of(own, b"\r") - block.count(b"\r\n") if b"\r" in block else 0)
    return breaks


def line_at(text: "Text", offset: int) -> str:
    return f"line {lines_before(text, offset) + 1}"


class Text:
    """A file's text without its byte-order mark, which is decoded and checked as far as it is read.

    `place` names an offset, for a bad byte.
    """

    def __init__(
        self,
        content: Spool,
        encoding: str | None = None,
        place: Callable[["Text", int], str] = line_at,
        max_unpacked_bytes: int = _ALL,
    ) -> None:
        self.workspace, self._content, self._label = content.workspace, content, encoding or "utf-8"
        self._place, self._limit = place, max_unpacked_bytes
        head = content.read(0, len(codecs.BOM_UTF8))
        is_utf16 = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        if webencodings.lookup(self._label) is webencodings.UTF8 and not is_utf16:
            self._bytes, self._start = content, len(head) * (head == codecs.BOM_UTF8)
        else:
            self._bytes, self._start = Spool(self.workspace, _transcoded(content, self._label)), 0
        self._checked, self._separators, self._has_ended = 0, 0, False
        self._failure: Problem | None = None
        self.lines = 0
        """About so many have been checked."""

    def reach(self, size: int) -> int:
        """Waits for so many bytes. Gives that number, or a smaller one if there are no more."""
        while self._checked < size and not self._has_ended:
            if self._failure:
                raise self._failure
            try:
                self._check_block()
            except Problem as problem:
                self._failure = problem
                self._content.size()  # a file that is damaged, or broke off, is named as that
        return min(size, self._checked)

    def size(self) -> int:
        return self.reach(_ALL)

    def read(self, start: int = 0, stop: int = _ALL) -> bytes:
        return self._bytes.read(self._start + start, self._start + self.reach(stop))

    def view(self, start: int, stop: int) -> memoryview:
        return self._bytes.view(self._start + start, self._start + self.reach(stop))

    def part(self, start: int, stop: int) -> "Text":
        part = copy(self)
        part._start, part._checked, part._has_ended = self._start + start, max(stop - start, 0), True
        return part

    def memory_for(self, size: int) -> int:
        """Estimates what it takes to read so many of its bytes."""
        return COPIES * size + ITEM_BYTES * self._separators * size // max(self._checked, 1)

    def find(self, wanted: bytes, start: int = 0) -> int:
        """Gives the offset of the next byte that is among `wanted`, or else the text's size."""
        while block := self.read(start, start + _SEARCHED_BYTES):
            if found := [at for byte in wanted if (at := block.find(byte)) >= 0]:
                return start + min(found)
            start += len(block)
        return self.size()

    def has(self, byte: bytes) -> bool:
        return self.find(byte) < self.size()

    def skip_space(self, start: int = 0) -> int:
        while (block := self.read(start, start + _SEARCHED_BYTES)).isspace():
            start += len(block)
        return start + len(block) - len(block.lstrip())

    def line_end(self, start: int) -> int:
        """Gives the offset after the next line break, or else the text's size."""
        at = self.find(b"\r\n", start)
        return self.reach(at + 1 + (self.read(at, at + 2) == b"\r\n"))

    def line_spans(self, size: int, start: int = 0) -> Iterator[Span]:
        """Cuts the text between lines, into at least one span."""
        while True:
            yield start, (start := self.line_end(start + size))
            if self.reach(start + 1) <= start:
                return

    def _check_block(self) -> None:
        start = self._start + self._checked
        try:
            block = self._bytes.read(start, start + BLOCK_BYTES)
        except _UndecodableError as error:
            self._refuse(error.args[0], self._bytes.filled)
        is_last = len(block) < BLOCK_BYTES
        if not is_last and (last := _LAST_CHARACTER.search(block, BLOCK_BYTES - 3)):
            block = block[: last.start()]
        if not is_utf8(block):
            try:
                block.decode()
            except UnicodeDecodeError as error:
                self._refuse(block[error.start], self._checked + error.start)
        # Each row or item takes some room of its own, so a text of tiny ones would take many times its own size.
        feeds = count_of(block, b"\n")
        separators = self._separators + feeds + count_of(block, b",")
        check_unpacked_size(separators * ITEM_BYTES, self._limit)
        self.lines += max(feeds, count_of(block, b"\r")) if b"\r" in block else feeds
        self._checked, self._separators, self._has_ended = self._checked + len(block), separators, is_last

    def _refuse(self, byte: int, offset: int) -> NoReturn:
        raise BadByte(byte, self._place(self.part(0, offset), offset), self._label) from None


def held_text(content: bytes, encoding: str | None = None, place: Callable[[Text, int], str] = line_at) -> Text:
    return Text(Spool(Workspace(), [content]), encoding, place)


def as_utf8(content: bytes, encoding: str | None, place: Callable[[Text, int], str] = line_at) -> bytes:
    """Gives all of a small text."""
    if encoding is None and is_utf8(content):
        return content.removeprefix(codecs.BOM_UTF8)
    return held_text(content, encoding, place).read()


def is_utf8(content: bytes) -> bool:
    try:
        if not content.isascii():
            one_text(content).validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _transcoded(content: Spool, label: str) -> Iterator[bytes]:
    chunks = (
        block[start : start + _DECODED_BYTES]
        for block in content.blocks()
        for start in range(0, len(block), _DECODED_BYTES)
    )
    try:
        yield from map(str.encode, webencodings.iter_decode(chunks, label, errors="strict")[0])
    except UnicodeDecodeError as error:
        yield error.object[: error.start].decode(error.encoding, "replace").encode()
        raise _UndecodableError(error.object[error.start]) from None
    except (LookupError, UnicodeError):
        raise Problem(
            Code.INVALID_PARAMETER,
            f"`encoding`: {shown(label)} cannot be read. Use a name such as utf-8, utf-16le, windows-1252 "
            "or shift_jis.",
        ) from None
