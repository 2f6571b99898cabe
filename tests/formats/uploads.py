"""Builds files, and reads them as the service would."""

import io
import json
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nearkin.documents.table import Documents
from nearkin.formats.reading import Upload, read_upload
from nearkin.formats.spool import Spool
from nearkin.formats.workspace import Workspace
from nearkin.formats.writing import write_table
from nearkin.schema.errors import Problem

LIMIT = 1 << 22


def records(content, filename="", **details):
    content = content.encode() if isinstance(content, str) else content
    return read_upload(Spool(Workspace(), [content]), Upload(filename=filename, **details), LIMIT).whole()


def documents(content, filename="", **details):
    rows = Documents.numbered(records(content, filename, **details)).json().to_pylist()
    assert not any("\n" in row or "\r" in row for row in rows)
    return [json.loads(row) for row in rows]


def problem(content, filename="", **details):
    with pytest.raises(Problem) as raised:
        records(content, filename, **details)
    return raised.value


def exported(found, format, page_rows=1000):
    pages = pa.table({"document": found.rows}).to_batches(page_rows)
    return b"".join(write_table(format, lambda: iter(pages)))


def parquet(columns, **options):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, **options)
    return file.getvalue()


def ipc(columns, new=pa.ipc.new_stream, **options):
    table, file = pa.table(columns), io.BytesIO()
    with new(file, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, max_chunksize=1000)
    return file.getvalue()


def zipped(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return file.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()
