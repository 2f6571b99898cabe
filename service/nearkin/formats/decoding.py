"""Text in the encoding that its sender named, as UTF-8. Nothing is guessed."""

import codecs
from collections.abc import Callable
from contextlib import suppress
from io import BytesIO

import pyarrow as pa
import webencodings

from nearkin.formats.json_fields import one_text
from nearkin.schema.errors import Code, Problem, shown

# One emoji makes a Python string take four bytes a character, so a file is never a single string.
_CHUNK_BYTES = 1 << 16


class BadByte(Problem):
    def __init__(self, byte: int, place: str, encoding: str) -> None:
        super().__init__(
            Code.INVALID_ENCODING,
            f"The byte 0x{byte:02X} in {place} is not valid in the encoding {shown(encoding)}. Pass the "
            "file's own with `encoding=`, such as `encoding=windows-1252`, or save the file as UTF-8.",
        )
        self.place = place


def last_line(text: bytes) -> str:
    """Names the line on which `text` ends."""
    breaks = text.count(b"\n") + text.count(b"\r") - text.count(b"\r\n")
    return f"line {breaks + 1}"


def as_utf8(content: bytes, encoding: str | None, place_of_end: Callable[[bytes], str] = last_line) -> bytes:
    """The text without its byte-order mark. `place_of_end` is given all that precedes a bad byte."""
    label = encoding or "utf-8"
    if webencodings.lookup(label) is webencodings.UTF8:
        with suppress(pa.ArrowInvalid):  # then the decoder finds the bad byte, or the mark of another encoding
            one_text(content).validate(full=True)
            return content.removeprefix(codecs.BOM_UTF8)
    chunks = (content[start : start + _CHUNK_BYTES] for start in range(0, len(content), _CHUNK_BYTES))
    decoded = BytesIO()
    try:
        for piece in webencodings.iter_decode(chunks, label, errors="strict")[0]:
            decoded.write(piece.encode())
    except UnicodeDecodeError as error:
        decoded.write(error.object[: error.start].decode(error.encoding, "replace").encode())
        raise BadByte(error.object[error.start], place_of_end(decoded.getvalue()), label) from None
    except (LookupError, UnicodeError):
        raise Problem(
            Code.INVALID_PARAMETER,
            f"`encoding`: {shown(label)} cannot be read. Use a name such as utf-8, utf-16le, windows-1252 "
            "or shift_jis.",
        ) from None
    return decoded.getvalue()
