"""Unpacks gzip, xz, bzip2, zstd and zip, never beyond the size limit."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pyarrow as pa

from nearkin.formats.detection import Format
from nearkin.formats.spool import BLOCK_BYTES, Spool, SpoolFile, after_faults_of
from nearkin.formats.upload import check_unpacked_size
from nearkin.schema.errors import Code, Problem

_OPENERS: dict[Format, Callable[[Any], Any]] = {
    Format.GZIP: gzip.open,
    Format.XZ: lzma.open,
    Format.BZIP2: bz2.open,
    Format.ZSTD: lambda file: pa.CompressedInputStream(pa.PythonFile(file, "r"), "zstd"),
}
_ZIP = "zip or xlsx"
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


def decompress(content: Spool, format: Format, max_unpacked_bytes: int) -> Spool:
    def blocks() -> Iterator[bytes]:
        size = 0
        with (
            after_faults_of(content.size),
            _damage_reported(format.name.lower()),
            _OPENERS[format](SpoolFile(content)) as file,
        ):
            while block := file.read(BLOCK_BYTES):
                check_unpacked_size(size := size + len(block), max_unpacked_bytes)
                yield block
        content.size()  # whatever follows must arrive too

    return Spool(content.workspace, blocks())


class Zip:
    def __init__(self, content: Spool, max_unpacked_bytes: int) -> None:
        self._workspace = content.workspace
        with _damage_reported(_ZIP):
            self._archive = zipfile.ZipFile(SpoolFile(content))
        self.size = sum(member.file_size for member in self._archive.infolist())
        check_unpacked_size(self.size, max_unpacked_bytes)
        self._members = [(path, each) for each in self._archive.infolist() if not (path := _path(each)).endswith("/")]
        self.paths = [path for path, _ in self._members]

    def files(self) -> list[tuple[str, bytes]]:
        """Gives each file's path and content, in the archive's order."""
        return [(path, b"".join(self._blocks(member))) for path, member in self._members]

    def file(self, path: str) -> Spool:
        return Spool(self._workspace, self._blocks(dict(self._members)[path]))

    def _blocks(self, member: zipfile.ZipInfo) -> Iterator[bytes]:
        with _damage_reported(_ZIP), self._archive.open(member) as file:
            # Without a size, `read` would inflate everything before noticing that the header lied.
            while block := file.read(BLOCK_BYTES):
                yield block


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
