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
    XLS = (".xls",), ("application/x-ole-storage",)
    ODS = (".ods",), ("application/vnd.oasis.opendocument.spreadsheet",)
    ARROW = (
        (".arrow", ".arrows", ".feather", ".ipc"),
        ("application/vnd.apache.arrow.stream", "application/vnd.apache.arrow.file"),
    )
    PARQUET = (".parquet", ".pq"), ("application/vnd.apache.parquet", "application/x-parquet")
    ZIP = (".zip",), ("application/zip", "application/x-zip-compressed")
    GZIP = (".gz", ".gzip"), ("application/gzip", "application/x-gzip")
    XZ = (".xz",), ("application/x-xz",)
    BZIP2 = (".bz2",), ("application/x-bzip2",)
    ZSTD = (".zst", ".zstd"), ("application/zstd",)

    def __init__(self, extensions: tuple[str, ...], media_types: tuple[str, ...]) -> None:
        self.extensions = extensions
        self.media_types = media_types


COMPRESSIONS = (Format.GZIP, Format.XZ, Format.BZIP2, Format.ZSTD)

OFFICE_MARK = b"\xd0\xcf\x11\xe0"
"""Only a file that starts so needs more than its first bytes to be told."""
_SIGNATURES = {
    Format.GZIP: re.compile(rb"\x1f\x8b"),
    Format.XZ: re.compile(rb"\xfd7zXZ"),
    Format.BZIP2: re.compile(rb"BZh\d(?:1AY&SY|\x17rE8P\x90)"),
    Format.ZSTD: re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"),
    # Of the old Office files, a workbook has a stream called Workbook or Book.
    Format.XLS: re.compile(OFFICE_MARK + rb".*?(?:W\0o\0r\0k\0b|B)\0o\0o\0k\0\0\0", re.DOTALL),
    Format.ARROW: re.compile(rb"ARROW1\0\0|\xff\xff\xff\xff"),
    Format.ZIP: re.compile(rb"PK\x03\x04|PK\x05\x06"),
    # A text may well start with these letters, but a page header or the footer follows them here.
    Format.PARQUET: re.compile(rb"PAR1[\x00-\x08\x0e-\x1f]"),
}
_FOREIGN_SIGNATURES = {
    "an old Office file but no workbook, or one with a password": re.compile(OFFICE_MARK),
    "a PDF": re.compile(rb"%PDF-\d"),
    "an image": re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a"),
    "a tar archive": re.compile(rb".{257}ustar[\0 ][0 ][0\0]", re.DOTALL),
    "a 7z or rar archive": re.compile(rb"7z\xbc\xaf|Rar!\x1a"),
}


def binary_format(content: bytes, subject: str = "The file") -> Format | None:
    """None for what may be text. An xlsx or ods workbook counts as a zip."""
    if found := next((format for format, signature in _SIGNATURES.items() if signature.match(content)), None):
        return found
    for description, signature in _FOREIGN_SIGNATURES.items():
        if signature.match(content):
            raise unsupported(f"{subject} is {description}.")
    return None


def declared_format(upload: Upload) -> Format | None:
    """The format that the file's name or media type states for what is inside any compression."""
    path = PurePosixPath(upload.filename.lower())
    is_compressed = any(path.suffix in format.extensions for format in COMPRESSIONS)
    extension = PurePosixPath(path.stem).suffix if is_compressed else path.suffix
    media_type = upload.media_type.partition(";")[0].strip().lower()
    formats = [format for format in Format if format not in COMPRESSIONS]
    by_name = (format for format in formats if extension in format.extensions)
    by_type = (format for format in formats if media_type in format.media_types)
    return next(by_name, None) or next(by_type, None)


def unsupported(finding: str) -> Problem:
    return Problem(
        Code.UNSUPPORTED_FORMAT,
        f"{finding} Send CSV, TSV, a workbook, JSON, NDJSON, Parquet, Arrow, text with a document a line, or a zip of "
        "text files, and state which by the file's extension or by a `Content-Type` such as text/csv, "
        "application/x-ndjson or text/plain.",
    )
