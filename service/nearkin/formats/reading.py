"""Turns an upload of any supported format into records."""

import re
from dataclasses import replace

from nearkin.formats.archives import Zip, decompress, is_hidden
from nearkin.formats.arrow_reader import read_arrow
from nearkin.formats.csv_layout import HEAD_BYTES, SEPARATORS, Layout, find_layout
from nearkin.formats.csv_quotes import row_place
from nearkin.formats.decoding import Text, line_at
from nearkin.formats.detection import (
    COMPRESSIONS,
    OFFICE_MARK,
    Format,
    binary_format,
    declared_format,
    unsupported,
)
from nearkin.formats.json_reader import decode_json, read_json, read_ndjson
from nearkin.formats.pieces import RecordPieces
from nearkin.formats.records import Records
from nearkin.formats.spool import Spool, after_faults_of
from nearkin.formats.text_reader import read_text, read_text_files
from nearkin.formats.upload import Upload
from nearkin.schema.errors import Code, Problem, shown

__all__ = ["MEDIA_TYPES", "Upload", "decode_json", "read_upload"]

MEDIA_TYPES = tuple(format.media_types[0] for format in Format)

_USUAL_SEPARATORS = {Format.CSV: ",", Format.TSV: "\t"}
_JSON_START = re.compile(rb'\s*+(?:\[\s*+[{"\]]|\{\s*+["}])')
_FIRST_BYTES = 4096
_OPENING_FENCE = re.compile(rb"```\w*(?=[\r\n])")
_UTF16_START = re.compile(rb"(?:[^\0]\0){2}|(?:\0[^\0]){2}")
_WHOLE_COPIES = 8
"""A workbook, or a zip of texts, is read whole. It then takes about so many times its unpacked size."""


def read_upload(content: Spool, upload: Upload, max_unpacked_bytes: int) -> RecordPieces:
    """Lines of text or JSON are read as they arrive. Any other format needs its end first."""
    with after_faults_of(content.size):
        format = _binary_format(content)
    if format and format in COMPRESSIONS:
        content = decompress(content, format, max_unpacked_bytes)
    with after_faults_of(content.size):
        if _binary_format(content) is Format.ZIP:
            return _read_zip(content, upload, max_unpacked_bytes)
        return _read_unpacked(content, upload, max_unpacked_bytes)


def _binary_format(content: Spool) -> Format | None:
    if not (first := content.read(0, _FIRST_BYTES)).startswith(OFFICE_MARK):
        return binary_format(first)
    content.workspace.hold(2 * _WHOLE_COPIES * content.size())
    return binary_format(content.read())


def _read_zip(content: Spool, upload: Upload, max_unpacked_bytes: int) -> RecordPieces:
    archive = Zip(content, max_unpacked_bytes)
    visible = [path for path in archive.paths if not is_hidden(path)]
    if len(visible) == 1 and visible != ["xl/workbook.xml"]:
        # People zip a large table to send it, and do not mean it as one document.
        only = replace(upload, filename=visible[0], media_type="")
        if declared_format(only) not in (None, Format.TEXT):
            with after_faults_of((file := archive.file(visible[0])).size):
                return _read_unpacked(file, only, max_unpacked_bytes)
    content.workspace.hold(_WHOLE_COPIES * archive.size)
    return RecordPieces.of(_read_files(content, archive.files(), upload, max_unpacked_bytes), content.workspace)


def _read_files(content: Spool, files: list[tuple[str, bytes]], upload: Upload, max_unpacked_bytes: int) -> Records:
    parts = dict(files)
    if "xl/workbook.xml" in parts:
        from nearkin.formats.workbook_reader import read_xlsx

        return read_xlsx(content.read(), upload, parts, max_unpacked_bytes)
    if parts.get("mimetype", b"").startswith(Format.ODS.media_types[0].encode()):
        return _read_other_workbook(content, upload, max_unpacked_bytes)
    if parts.keys() & {"[Content_Types].xml", "META-INF/manifest.xml"}:
        raise unsupported("The file is an office document, but no xlsx, xls or ods workbook.")
    files = [(path, text) for path, text in files if not is_hidden(path)]
    _refuse_sheet(upload)
    for path, text in files:
        if binary_format(text, f"{shown(path)} in the zip"):
            raise unsupported(f"{shown(path)} in the zip is not a text file.")
    return read_text_files(files, upload.encoding)


def _read_unpacked(content: Spool, upload: Upload, max_unpacked_bytes: int) -> RecordPieces:
    binary, first = _binary_format(content), content.read(0, _FIRST_BYTES)
    if binary in (*COMPRESSIONS, Format.ZIP):
        raise unsupported("The file is packed twice: take it out of its archive.")
    if binary is Format.XLS:
        return RecordPieces.of(_read_other_workbook(content, upload, max_unpacked_bytes), content.workspace)
    _refuse_sheet(upload)
    if binary is Format.PARQUET:
        from nearkin.formats.parquet_reader import read_parquet

        return read_parquet(content, upload, max_unpacked_bytes)
    if binary is Format.ARROW:
        return read_arrow(content, upload, max_unpacked_bytes)
    declared = declared_format(upload)
    if declared is Format.XLS:  # Many programs give this name to the tab-separated text that they export.
        declared = None
    if not first and declared not in (Format.CSV, Format.TSV, Format.NDJSON, Format.TEXT):
        raise Problem(Code.INVALID_FILE, "The file is empty. Save it again, and check the path that was sent.")
    if declared in (Format.XLSX, Format.ODS, Format.PARQUET, Format.ARROW, Format.ZIP):
        raise Problem(
            Code.INVALID_FILE,
            f"The file is sent as {declared.extensions[0]} but is something else. Correct its name or its "
            "`Content-Type`. With curl, send it with --data-binary.",
        )
    if declared is None and b"\0\0" in first:
        raise unsupported("The file's format is not known.")
    text = Text(content, upload.encoding, _row_at if declared in _USUAL_SEPARATORS else line_at, max_unpacked_bytes)
    with after_faults_of(text.size):
        return _read_text(text, declared, upload.wanted_columns, max_unpacked_bytes)


def _read_text(text: Text, declared: Format | None, wanted_columns: tuple[str, ...], limit: int) -> RecordPieces:
    if _UTF16_START.match(text.read(0, 4)):
        raise Problem(
            Code.INVALID_ENCODING,
            "There are NUL bytes in line 1, as in UTF-16 without a byte-order mark. Pass "
            "`encoding=utf-16le` or `encoding=utf-16be`, or save the file as UTF-8.",
        )
    if declared is not Format.TEXT:
        text = _without_code_fence(text)
    format = declared or _evident_format(text, wanted_columns)
    if format is Format.JSON:
        return read_json(text)
    if format is Format.NDJSON:
        return read_ndjson(text)
    if format is Format.TEXT and not _is_saved_sheet(text, wanted_columns):
        return read_text(text)
    from nearkin.formats.csv_reader import read_csv

    return read_csv(text, _layout(text, _USUAL_SEPARATORS.get(format, "\t"), wanted_columns), wanted_columns, limit)


def _read_other_workbook(content: Spool, upload: Upload, max_unpacked_bytes: int) -> Records:
    from nearkin.formats.workbook_reader import read_other_workbook

    return read_other_workbook(content.read(), upload, max_unpacked_bytes)


def _without_code_fence(text: Text) -> Text:
    """Data copied from a chat or a README brings Markdown's fence along. Lines keep their numbers."""
    if not (fence := _OPENING_FENCE.match(text.read(0, _FIRST_BYTES))):
        return text
    last = max(text.size() - HEAD_BYTES, fence.end())
    return text.part(fence.end(), last + len(text.read(last).rstrip().removesuffix(b"```")))


def _evident_format(text: Text, wanted_columns: tuple[str, ...]) -> Format:
    """For a file that nothing names, such as a bare gzip."""
    if _JSON_START.match(text.read(0, HEAD_BYTES)):
        return Format.JSON
    layout = _layout(text, ",", wanted_columns)
    if layout and layout.is_recognised:
        return Format.CSV
    raise unsupported("The file's format cannot be told from its content.")


def _layout(text: Text, usual_separator: str, wanted_columns: tuple[str, ...]) -> Layout | None:
    return find_layout(text.read(0, HEAD_BYTES + 1), usual_separator, wanted_columns)


def _is_saved_sheet(text: Text, wanted_columns: tuple[str, ...]) -> bool:
    """Excel saves its tab-separated "Unicode Text" as .txt."""
    layout = find_layout(text.read(0, _FIRST_BYTES), "\t", wanted_columns)
    if layout is None or layout.separator != "\t" or len(layout.header) == 1:
        return False
    return layout.is_recognised and (layout.header_row == 1 or layout.evenness == 1)


def _row_at(text: Text, offset: int) -> str:
    return row_place(text, SEPARATORS, offset)


def _refuse_sheet(upload: Upload) -> None:
    if upload.sheet is not None:
        raise Problem(Code.INVALID_PARAMETER, "`sheet`: The file is not a workbook. Leave `sheet` out.")
