"""Turns an upload of any supported format into records."""

import re
from dataclasses import replace

from nearkin.formats.archives import decompress, is_hidden, unzip
from nearkin.formats.arrow_reader import read_arrow
from nearkin.formats.csv_layout import SEPARATORS, find_layout
from nearkin.formats.csv_quotes import offset_place
from nearkin.formats.decoding import as_utf8, last_line
from nearkin.formats.detection import COMPRESSIONS, Format, binary_format, declared_format, unsupported
from nearkin.formats.json_reader import decode_json, read_json, read_json_rows, read_ndjson
from nearkin.formats.records import Records
from nearkin.formats.text_reader import read_text, read_text_files
from nearkin.formats.upload import Upload, check_separators
from nearkin.schema.errors import Code, Problem, shown

__all__ = ["MEDIA_TYPES", "Upload", "decode_json", "read_json_rows", "read_upload"]

MEDIA_TYPES = tuple(format.media_types[0] for format in Format)

_USUAL_SEPARATORS = {Format.CSV: ",", Format.TSV: "\t"}
_JSON_START = re.compile(rb'\s*+(?:\[\s*+[{"\]]|\{\s*+["}])')
_HEAD_BYTES = 4096
_OPENING_FENCE = re.compile(rb"```\w*(?=[\r\n])")
_UTF16_START = re.compile(rb"(?:[^\0]\0){2}|(?:\0[^\0]){2}")


def read_upload(upload: Upload, max_unpacked_bytes: int) -> Records:
    if (format := binary_format(upload.content)) and format in COMPRESSIONS:
        upload = replace(upload, content=decompress(upload.content, format, max_unpacked_bytes))
    if binary_format(upload.content) is Format.ZIP:
        return _read_zip(upload, max_unpacked_bytes)
    return _read_unpacked(upload, max_unpacked_bytes)


def _read_zip(upload: Upload, max_unpacked_bytes: int) -> Records:
    files = unzip(upload.content, max_unpacked_bytes)
    paths = {path for path, _ in files}
    if "xl/workbook.xml" in paths:
        from nearkin.formats.workbook_reader import read_xlsx

        return read_xlsx(upload, dict(files), max_unpacked_bytes)
    if dict(files).get("mimetype", b"").startswith(Format.ODS.media_types[0].encode()):
        return _read_other_workbook(upload, max_unpacked_bytes)
    if paths & {"[Content_Types].xml", "META-INF/manifest.xml"}:
        raise unsupported("The file is an office document, but no xlsx, xls or ods workbook.")
    files = [(path, content) for path, content in files if not is_hidden(path)]
    if len(files) == 1:
        # People zip a large table to send it, and do not mean it as one document.
        only = replace(upload, filename=files[0][0], content=files[0][1], media_type="")
        if declared_format(only) not in (None, Format.TEXT):
            return _read_unpacked(only, max_unpacked_bytes)
    _refuse_sheet(upload)
    for path, content in files:
        if binary_format(content, f"{shown(path)} in the zip"):
            raise unsupported(f"{shown(path)} in the zip is not a text file.")
    return read_text_files(files, upload.encoding)


def _read_unpacked(upload: Upload, max_unpacked_bytes: int) -> Records:
    binary = binary_format(upload.content)
    if binary in (*COMPRESSIONS, Format.ZIP):
        raise unsupported("The file is packed twice: take it out of its archive.")
    if binary is Format.XLS:
        return _read_other_workbook(upload, max_unpacked_bytes)
    _refuse_sheet(upload)
    if binary is Format.PARQUET:
        from nearkin.formats.parquet_reader import read_parquet

        return read_parquet(upload, max_unpacked_bytes)
    if binary is Format.ARROW:
        return read_arrow(upload, max_unpacked_bytes)
    declared = declared_format(upload)
    if declared is Format.XLS:  # Many programs give this name to the tab-separated text that they export.
        declared = None
    if not upload.content and declared not in (Format.CSV, Format.TSV, Format.NDJSON, Format.TEXT):
        raise Problem(Code.INVALID_FILE, "The file is empty. Save it again, and check the path that was sent.")
    if declared in (Format.XLSX, Format.ODS, Format.PARQUET, Format.ARROW, Format.ZIP):
        raise Problem(
            Code.INVALID_FILE,
            f"The file is sent as {declared.extensions[0]} but is something else. Correct its name or its "
            "`Content-Type`. With curl, send it with --data-binary.",
        )
    if declared is None and b"\0\0" in upload.content[:_HEAD_BYTES]:
        raise unsupported("The file's format is not known.")

    text = as_utf8(upload.content, upload.encoding, _last_row if declared in _USUAL_SEPARATORS else last_line)
    if _UTF16_START.match(text):
        raise Problem(
            Code.INVALID_ENCODING,
            "There are NUL bytes in line 1, as in UTF-16 without a byte-order mark. Pass "
            "`encoding=utf-16le` or `encoding=utf-16be`, or save the file as UTF-8.",
        )
    check_separators(text, max_unpacked_bytes)
    if declared is not Format.TEXT:
        text = _without_code_fence(text)
    format = declared or _evident_format(text, upload.wanted_columns)
    if format is Format.JSON:
        return read_json(text)
    if format is Format.NDJSON:
        return read_ndjson(text)
    if format is Format.TEXT and not _is_saved_sheet(text, upload.wanted_columns):
        return read_text(text)
    from nearkin.formats.csv_reader import read_csv

    return read_csv(text, _USUAL_SEPARATORS.get(format, "\t"), upload.wanted_columns, max_unpacked_bytes)


def _read_other_workbook(upload: Upload, max_unpacked_bytes: int) -> Records:
    from nearkin.formats.workbook_reader import read_other_workbook

    return read_other_workbook(upload, max_unpacked_bytes)


def _without_code_fence(text: bytes) -> bytes:
    """Data copied from a chat or a README brings Markdown's fence along. Lines keep their numbers."""
    fence = _OPENING_FENCE.match(text)
    return text[fence.end() :].rstrip().removesuffix(b"```") if fence else text


def _evident_format(text: bytes, wanted_columns: tuple[str, ...]) -> Format:
    """For a file that nothing names, such as a bare gzip."""
    if _JSON_START.match(text):
        return Format.JSON
    layout = find_layout(text, ",", wanted_columns)
    if layout and layout.is_recognised:
        return Format.CSV
    raise unsupported("The file's format cannot be told from its content.")


def _is_saved_sheet(text: bytes, wanted_columns: tuple[str, ...]) -> bool:
    """Excel saves its tab-separated "Unicode Text" as .txt."""
    layout = find_layout(text[:_HEAD_BYTES], "\t", wanted_columns)
    if layout is None or layout.separator != "\t" or len(layout.header) == 1:
        return False
    return layout.is_recognised and (layout.header_row == 1 or layout.evenness == 1)


def _last_row(text: bytes) -> str:
    return offset_place(text, SEPARATORS, len(text))


def _refuse_sheet(upload: Upload) -> None:
    if upload.sheet is not None:
        raise Problem(Code.INVALID_PARAMETER, "`sheet`: The file is not a workbook. Leave `sheet` out.")
