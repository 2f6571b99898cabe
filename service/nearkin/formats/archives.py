"""Unpacks gzip, xz, bzip2, zstd and zip, never beyond the size limit."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa

from nearkin.formats.detection import Format
from nearkin.formats.upload import check_unpacked_size
from nearkin.schema.errors import Code, Problem

_OPENERS: dict[Format, Callable[[io.BytesIO], Any]] = {
    Format.GZIP: gzip.open,
    Format.XZ: lzma.open,
    Format.BZIP2: bz2.open,
    Format.ZSTD: lambda file: pa.CompressedInputStream(pa.BufferReader(file.getvalue()), "zstd"),
}
_CHUNK_BYTES = 1 << 20
_UTF8_NAME_FLAG = 0x800
_FOLDER_NOTES = {"__macosx", "thumbs.db", "desktop.ini"}
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    OSError,
    OverflowError,
    RuntimeError,
    ValueError,
)


def decompress(content: bytes, format: Format, max_unpacked_bytes: int) -> bytes:
    unpacked = io.BytesIO()
    with _damage_reported(format.name.lower()), _OPENERS[format](io.BytesIO(content)) as file:
        while chunk := file.read(_CHUNK_BYTES):
            unpacked.write(chunk)
            check_unpacked_size(unpacked.tell(), max_unpacked_bytes)
    return unpacked.getvalue()


def unzip(content: bytes, max_unpacked_bytes: int) -> list[tuple[str, bytes]]:
    """Each file's path and content, in the archive's order."""
    with _damage_reported("zip or xlsx"), zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = archive.infolist()
        check_unpacked_size(sum(member.file_size for member in members), max_unpacked_bytes)
        files = []
        for member in members:
            with archive.open(member) as file:
                # Without a size, `read` would inflate everything before noticing that the header lied.
                unpacked = file.read(member.file_size + 1)
            if not (path := _path(member)).endswith("/"):
                files.append((path, unpacked))
        return files


def is_hidden(path: str) -> bool:
    """Whether the file is one that a system adds to a folder unseen."""
    parts = [part.casefold() for part in path.split("/") if part not in (".", "..")]
    return any(part.startswith(".") or part in _FOLDER_NOTES for part in parts)


def _path(member: zipfile.ZipInfo) -> str:
    path = member.filename
    if not member.flag_bits & _UTF8_NAME_FLAG:
        # macOS writes UTF-8 names without saying so.
        with suppress(UnicodeError):
            path = path.encode("cp437").decode()
    return path.replace("\\", "/")


@contextmanager
def _damage_reported(kind: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise Problem(
            Code.INVALID_FILE,
            f"The {kind} file cannot be unpacked ({str(error)[:200]}). Save it again, with no password.",
        ) from None
