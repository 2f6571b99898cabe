"""Tells an upload's format: by its first bytes, else its name, else its media type."""

import re
from enum import Enum
from pathlib import PurePosixPath

from nearkin.formats.upload import Upload
from nearkin.schema.errors import Code, Problem


class Format(Enum):
    """Each format's file extensions and media types, the usual ones first."""

    JSON = (".json",), ("application/json", "text/json")
    NDJSON = (
        (".ndjson", ".jsonl"),
        ("application/x-ndjson", "application/ndjson", "application/jsonl", "application/x-jsonlines"),
    )
    # Browsers on Windows send CSV under Excel's type. A real .xls file is known by its first bytes.
    CSV = (".csv",), ("text/csv", "application/csv", "application/vnd.ms-excel")
    TSV = (".tsv", ".tab"), ("text/tab-separated-values", "text/tsv")
    TEXT = (".txt", ".text"), ("text/plain",)
    XLSX = (".xlsx", ".xlsm"), ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",)
    PARQUET = (".parquet", ".pq"), ("application/vnd.apache.parquet", "application/x-parquet")
    ZIP = (".zip",), ("application/zip", "application/x-zip-compressed")
    GZIP = (".gz", ".gzip"), ("application/gzip", "application/x-gzip")

    def __init__(self, extensions: tuple[str, ...], media_types: tuple[str, ...]) -> None:
        self.extensions = extensions
        self.media_types = media_types


_SIGNATURES = {
    Format.GZIP: re.compile(rb"\x1f\x8b"),
    Format.ZIP: re.compile(rb"PK\x03\x04|PK\x05\x06"),
    # A text may well start with these letters, but a page header or the footer follows them here.
    Format.PARQUET: re.compile(rb"PAR1[\x00-\x08\x0e-\x1f]"),
}
_FOREIGN_SIGNATURES = {
    "an .xls or .doc file, or one with a password": re.compile(rb"\xd0\xcf\x11\xe0"),
    "a PDF": re.compile(rb"%PDF-\d"),
    "an image": re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a"),
    "a tar archive": re.compile(rb".{257}ustar[\0 ][0 ][0\0]", re.DOTALL),
    "compressed with neither gzip nor zip": re.compile(rb"\xfd7zXZ|BZh\d1AY&SY|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a"),
}


def binary_format(content: bytes, subject: str = "The file") -> Format | None:
    """None for what may be text. A workbook counts as a zip."""
    for description, signature in _FOREIGN_SIGNATURES.items():
        if signature.match(content):
            raise unsupported(f"{subject} is {description}.")
    return next((format for format, signature in _SIGNATURES.items() if signature.match(content)), None)


def declared_format(upload: Upload) -> Format | None:
    """The format that the file's name or media type states for what is inside any gzip."""
    path = PurePosixPath(upload.filename.lower())
    extension = PurePosixPath(path.stem).suffix if path.suffix in Format.GZIP.extensions else path.suffix
    media_type = upload.media_type.partition(";")[0].strip().lower()
    formats = [format for format in Format if format is not Format.GZIP]
    by_name = (format for format in formats if extension in format.extensions)
    by_type = (format for format in formats if media_type in format.media_types)
    return next(by_name, None) or next(by_type, None)


def unsupported(finding: str) -> Problem:
    return Problem(
        Code.UNSUPPORTED_FORMAT,
        f"{finding} Send CSV, TSV, xlsx, JSON, NDJSON, Parquet, text with a document a line, or a zip of "
        "text files, and state which by the file's extension or by a `Content-Type` such as text/csv, "
        "application/x-ndjson or text/plain.",
    )
