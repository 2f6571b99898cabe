"""Documents in any form as a file to send. A file can be sent again, and need not fit in memory."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any, NamedTuple, Protocol
from zipfile import ZipFile

from nearkin.interface.encoding import as_json
from nearkin.interface.errors import NearkinError

PIECE_BYTES = 1 << 20
_CHUNK_DOCUMENTS = 5000
_IN_MEMORY_BYTES = 64 << 20


class Frame(Protocol):
    """A pandas, polars or Arrow table."""

    @property
    def columns(self) -> Any: ...


Documents = Iterable[str | Mapping[str, Any] | None] | Frame | str | os.PathLike[str] | IO[bytes]
"""Texts or dicts, a data frame or one of its columns, the path of a file or a folder, or an open file."""


class Body(NamedTuple):
    file: IO[bytes]
    media_type: str

    def size(self) -> int:
        return self.file.seek(0, os.SEEK_END)

    def pieces(self) -> Iterator[bytes]:
        self.file.seek(0)
        while piece := self.file.read(PIECE_BYTES):
            yield piece


def is_frame(documents: object) -> bool:
    return hasattr(type(documents), "columns")


def scratch_file() -> IO[bytes]:
    return SpooledTemporaryFile(_IN_MEMORY_BYTES)


def media_type_of(filename: str) -> str:
    from nearkin.formats.detection import declared_format
    from nearkin.formats.upload import Upload

    format = declared_format(Upload(filename=filename))
    return format.media_types[0] if format else "application/octet-stream"


@contextmanager
def body_of(documents: Documents | Body) -> Iterator[Body]:
    if isinstance(documents, Body):
        yield documents
    elif isinstance(documents, str | os.PathLike) and os.path.isfile(documents):  # noqa: PTH113 (a text may be too long for a path)
        with _readable():
            file = Path(documents).open("rb")  # noqa: SIM115
        with file:
            yield Body(file, media_type_of(file.name))
    else:
        with scratch_file() as scratch:
            with _readable():
                media_type = _write(documents, scratch)
            yield Body(scratch, media_type)


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        name = repr(str(error.filename or "the input")[:200])
        raise NearkinError("invalid_file", f"Cannot read {name}: {error.strerror}.") from None


def _write(documents: Any, file: IO[bytes]) -> str:
    """Gives the media type of what it wrote."""
    if isinstance(documents, str | os.PathLike):
        path = Path(documents).expanduser()
        if documents == "":  # which `Path` takes for the current folder
            raise NearkinError("invalid_file", "The path is empty. Put a single document in a list.")
        if path.is_dir():
            return _write_folder(path, file)
        with path.open("rb") as source:  # a pipe, as the shell's <(...) gives
            return _write(source, file)
    if is_frame(documents):
        from nearkin.interface.frames import write_frame

        write_frame(documents, file)
        return "application/vnd.apache.arrow.stream"
    if hasattr(type(documents), "read"):
        source = getattr(documents, "buffer", documents)
        if isinstance(source.read(0), str):
            file.write(source.read().encode())
        else:
            shutil.copyfileobj(source, file, PIECE_BYTES)
        return media_type_of(str(getattr(documents, "name", "")))
    if isinstance(documents, Mapping | bytes) or not isinstance(documents, Iterable):
        raise NearkinError(
            "invalid_document",
            f"Documents should be a list, a data frame, a path or an open file, not {type(documents).__name__}. "
            "Put a single document in a list.",
        )
    return _write_array(documents.to_pylist() if hasattr(documents, "to_pylist") else documents, file)


def _write_array(documents: Iterable[Any], file: IO[bytes]) -> str:
    rest, start = iter(documents), 0
    file.write(b"[")
    while chunk := list(islice(rest, _CHUNK_DOCUMENTS)):
        file.write(b"," * bool(start) + _as_items(chunk, start))
        start += len(chunk)
    file.write(b"]")
    return "application/json"


def _as_items(documents: list[Any], start: int) -> bytes:
    """Writes a JSON array without its brackets, or names the first document that has no form in JSON."""
    if bytes not in set(map(type, documents)):
        with suppress(NearkinError):
            return as_json(documents)[1:-1]
    for place, document in enumerate(documents, start):
        try:
            if type(document) is bytes:  # JSON would have it in base64, whose letters would then be compared
                raise NearkinError("invalid_document", "It is bytes. Decode it first.")
            as_json(document)
        except NearkinError as error:
            raise NearkinError("invalid_document", f"documents[{place}]: {error.detail}") from None
    return as_json(documents, "invalid_document")[1:-1]


def _write_folder(folder: Path, file: IO[bytes]) -> str:
    from nearkin.formats.archives import is_hidden

    with ZipFile(file, "w", strict_timestamps=False) as archive:
        for path in sorted(folder.rglob("*")):
            name = os.fsencode(path.relative_to(folder).as_posix()).decode(errors="backslashreplace")
            if not is_hidden(name) and path.is_file():
                archive.write(path, name)
    return "application/zip"
