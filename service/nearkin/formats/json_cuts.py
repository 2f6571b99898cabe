"""Cuts a long JSON array of documents between its items, and checks the text's syntax a piece at a time."""

import re
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import msgspec

from nearkin.engine.json.members import find_members
from nearkin.formats.decoding import Text, line_at
from nearkin.formats.json_checks import with_nulls_for_nan
from nearkin.formats.json_fields import one_text
from nearkin.formats.spool import BLOCK_BYTES
from nearkin.schema.errors import Code, Problem

STAND_IN = b"0,"
"""Takes the place of the items that were cut out. No document is a number."""

_DOCUMENTS = re.compile(rb'[{,]\s*+"documents"\s*+:\s*+\[')
_AFTER_ITEM = re.compile(rb"\s*+(.?)", re.DOTALL)
_LONGEST_TOKEN = 16
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


class Cut(NamedTuple):
    """Some whole items, which a comma follows."""

    start: int
    stop: int
    items: int
    has_nan: bool

    def array(self, text: Text) -> bytes:
        content = b"".join([b"[", text.view(self.start, self.stop), b"]"])
        return with_nulls_for_nan(content) if self.has_nan else content


class Malformed(Problem):
    def __init__(self, detail: str, offset: int | None = None) -> None:
        super().__init__(Code.MALFORMED_BODY, detail)
        self.offset = offset


class CutJson:
    """Once the `cuts` are out, the *rest* is a short text of the same shape, with the array's last items.

    A small text has no cuts.
    """

    def __init__(self, text: Text, *, allows_nan: bool) -> None:
        self.text, self._allows_nan, self.cuts = text, allows_nan, list[Cut]()
        size = text.workspace.piece_bytes
        self._opening = self._resumed = _array_opening(text) if text.reach(size + 1) > size else 0
        while self._opening and (cut := self._next_cut()):
            self.cuts.append(cut)
            self._resumed = cut.stop + 1
        self.rest_memory = text.memory_for(self._opening + text.size() - self._resumed)

    def rest(self) -> tuple[bytes, Callable[[int], str]]:
        """Gives the rest, and what names an offset in it."""
        if not self.cuts:
            return self.text.read(), lambda offset: line_and_column(self.text, offset)
        before = self.text.read(0, self._opening) + STAND_IN
        return (
            before + self.text.read(self._resumed),
            lambda offset: line_and_column(self.text, offset + (self._resumed - len(before)) * (offset >= len(before))),
        )

    def _next_cut(self) -> Cut | None:
        """Gives None where the array ends within a piece's length."""
        text, start, size = self.text, self._resumed, self.text.workspace.piece_bytes
        while text.reach(start + size + 1) > start + size:
            with text.workspace.share(text.memory_for(size)):
                block = b"".join([b"[", text.view(start, start + size)])
                ends = find_members(one_text(block)).edges[1::2]
                for count in range(len(ends), max(len(ends) - 2, 0), -1):  # the last item may not be whole
                    after = _AFTER_ITEM.match(block, int(ends[count - 1]))
                    assert after
                    if after[1] == b",":
                        return Cut(
                            start, start + after.start(1) - 1, count, self._check(memoryview(block)[1 : after.end()])
                        )
                    if after[1] == b"]":
                        return None
                try:
                    self._check(memoryview(block)[1:])
                except Malformed as problem:  # or a broken item would seem to be as long as the file
                    if not len(ends) and block[1:].lstrip().startswith(b"]"):
                        return None
                    if problem.offset is None or problem.offset < size - _LONGEST_TOKEN:
                        raise
            size *= 2
        return None

    def _check(self, items: memoryview) -> bool:
        """Checks the items that follow the last cut, with a comma after each. Says whether they have a NaN."""
        before = b"[" + STAND_IN
        content = b"".join([before, items, b"0]"])

        def place(offset: int) -> str:
            return line_and_column(self.text, self._resumed + min(offset - len(before), len(items)))

        return valid(content, place, allows_nan=self._allows_nan) is not content


def _array_opening(text: Text) -> int:
    """Gives the offset after the `[` of the text's array, or of its `documents`. Gives 0 if that is not near."""
    start = text.skip_space()
    if text.read(start, start + 1) == b"[":
        return start + 1
    head = text.read(0, BLOCK_BYTES)
    for found in islice(_DOCUMENTS.finditer(head), 8):
        with suppress(msgspec.DecodeError, RecursionError):  # it is inside another member
            msgspec.json.decode(head[: found.end()] + b"]}", type=msgspec.Raw)
            return found.end()
    return 0


def valid(content: bytes, place: Callable[[int], str], *, allows_nan: bool) -> bytes:
    """Gives the very same object, unless it had to replace a NaN."""
    try:
        parsed(content, msgspec.Raw, str if allows_nan else place)
        return content
    except Malformed:
        if not allows_nan:
            raise
    parsed(with_nulls_for_nan(content, keeps_offsets=True), msgspec.Raw, place)
    return with_nulls_for_nan(content)


def parsed(content: bytes, type: Any, place: Callable[[int], str]) -> Any:
    try:
        return msgspec.json.decode(content, type=type)
    except msgspec.ValidationError as error:
        raise Malformed(f"The JSON has the wrong shape: {error}.") from None
    except msgspec.DecodeError as error:
        # msgspec gives the offset only in its message, and none where the text ends early.
        found = re.fullmatch(r"(?:JSON is malformed: )?(.*?)(?: \(byte (\d+)\))?", str(error), re.DOTALL)
        assert found
        offset = int(found[2]) if found[2] else len(content)
        raise Malformed(f"The JSON is malformed at {place(offset)}: {found[1]}.", offset) from None
    except RecursionError:
        raise Malformed("The JSON is nested too deeply. Flatten it.") from None


def line_and_column(text: Text, offset: int) -> str:
    column, stop = 1, offset
    while stop:
        block = text.read(max(stop - BLOCK_BYTES, 0), stop)
        line = block[max(block.rfind(b"\n"), block.rfind(b"\r")) + 1 :]
        column += len(line.translate(None, _CONTINUATION_BYTES))
        stop = stop - len(block) if len(line) == len(block) else 0
    return f"{line_at(text, offset)}, column {column}"
