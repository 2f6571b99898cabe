"""A workbook's columns come back as they were. openpyxl writes what goes in, and reads what comes out."""

import csv
import io
import re
import zipfile
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path

import openpyxl
import pyarrow as pa
import pytest

from nearkin.documents.fields import texts_of
from nearkin.documents.intake import take_in
from nearkin.formats.writing import arrow_table, write_table
from nearkin.schema.documents import FieldChoice, TextField
from nearkin.schema.errors import Code
from tests.formats.uploads import documents, exported, problem, records, workbook, zipped

COLUMNS = {
    "zip": [(42, "00000"), (12345, "00000"), (None, "General")],
    "sku": [(7, '"SKU-"0000'), (123456789, r"000\-00\-0000"), (7, "General")],
    "share": [(0.15, "0%"), (1, "0%"), (0.125, "0.0%")],
    "price": [(19.9, "#,##0.00 €"), ("#N/A", "General"), (20, '"$"#,##0.00')],
    "day": [(date(2024, 2, 1), "mm-dd-yy"), (date(1900, 1, 5), "dd.mm.yyyy"), (None, "General")],
    "moment": [(datetime(2024, 2, 1, 9, 30, 5), "yyyy-mm-dd hh:mm:ss"), (datetime(2024, 2, 2), "m/d/yy h:mm")],
    "clock": [(time(9, 30), "h:mm"), (timedelta(hours=30), "[h]:mm:ss"), ("noon", "General")],
    "mixed": [(True, "General"), ("007", "@"), (date(2024, 2, 1), "d-mmm")],
    "count": [(1, "General"), (None, "General"), (3, "General")],
    "text": [("red fox", "General"), ("see", "General"), ("#1 hen", "General")],
}
LINKS = {"J3": "https://example.invalid/a?b=1#c", "J4": "mailto:a@example.invalid", "I2": "https://example.invalid/1"}


def formatted_workbook():
    book = openpyxl.Workbook()
    for column, (name, cells) in enumerate(COLUMNS.items(), 1):
        book.active.cell(1, column, name)
        for row, (value, format) in enumerate(cells, 2):
            book.active.cell(row, column, value).number_format = format
    for place, link in LINKS.items():
        book.active[place].hyperlink = link
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def cells_in(content):
    def link(cell):
        return cell.hyperlink and "#".join(filter(None, [cell.hyperlink.target, cell.hyperlink.location]))

    rows = openpyxl.load_workbook(io.BytesIO(content)).active
    return [[(cell.value, cell.data_type, cell.number_format, link(cell)) for cell in row] for row in rows]


def test_every_cell_comes_back_with_its_format_and_link():
    content = formatted_workbook()
    assert cells_in(exported(records(content), "xlsx")) == cells_in(content)


def test_json_and_csv_keep_the_zeros_of_codes_and_the_values_of_numbers():
    expected = {
        "zip": ["00042", "12345", ""],
        "sku": ["SKU-0007", "123-45-6789", 7],
        "share": [0.15, 1, 0.125],
        "price": [19.9, "#N/A", 20],
        "day": ["2024-02-01", "1900-01-05", None],
        "moment": ["2024-02-01T09:30:05", "2024-02-02T00:00:00", None],
        "count": [1, None, 3],
    }
    content = formatted_workbook()
    rows = list(csv.DictReader(io.StringIO(exported(records(content), "csv").decode("utf-8-sig"))))
    for name, values in expected.items():
        assert repr([document[name] for document in documents(content)]) == repr(values)
        assert [row[name] for row in rows] == ["" if value is None else str(value) for value in values]


def test_a_sheets_columns_have_types_in_parquet():
    page = pa.record_batch({"document": records(formatted_workbook()).rows.chunk(0)})
    schema = arrow_table(lambda: iter([page])).schema
    types = {name: str(schema.field(name).type) for name in ("zip", "share", "price", "day", "count")}
    assert types == {
        "zip": "large_string",
        "share": "double",
        "price": "large_string",
        "day": "date32[day]",
        "count": "int64",
    }


def test_formats_are_found_where_cells_do_not_state_their_places():
    with zipfile.ZipFile(io.BytesIO(formatted_workbook())) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    parts[sheet] = re.sub(rb' r="[A-Z]?[12]"', b"", parts[sheet])
    assert documents(zipped(parts)) == documents(formatted_workbook())


def test_times_become_date_cells_unless_a_sheet_would_change_them():
    moments = [datetime(2024, 2, 1, 9, 30), datetime(1850, 1, 1), datetime(2024, 2, 1, 0, 0, 0, 1), None]
    page = pa.record_batch({"at": moments, "zoned": [datetime(2024, 2, 1, tzinfo=UTC)] * 4})
    rows = cells_in(b"".join(write_table("xlsx", lambda: iter([page]))))[1:]
    assert [row[0][0] for row in rows] == [moments[0], "1850-01-01T00:00:00", "2024-02-01T00:00:00.000001", None]
    assert rows[0][1][0] == "2024-02-01T00:00:00Z"


XLS = Path(__file__).with_name("products.xls").read_bytes()


def test_xls_is_read():
    assert documents(XLS, media_type="application/vnd.ms-excel") == [
        {"id": 7, "text": "oak lamp", "added": "2024-02-01", "price": 19.5},
        {"id": 8, "text": "Grüße", "added": "2024-02-02", "price": "#N/A"},
    ]
    assert "'Products', 'Other'" in problem(XLS, sheet="third").detail
    assert problem(XLS[:3000] + XLS[4000:]).code is Code.INVALID_FILE


def test_text_that_is_called_xls_is_read_as_what_it_is():
    assert documents("id\ttext\na\tfox\n", "export.xls") == [{"id": "a", "text": "fox"}]


def ods(text, repeats=1):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'.format
    rows = f"<table:table-row>{cell('text')}</table:table-row>"
    rows += f'<table:table-row table:number-rows-repeated="{repeats}">{cell(text)}</table:table-row>'
    table = f'<office:spreadsheet><table:table table:name="first">{rows}</table:table></office:spreadsheet>'
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest/>",
            "content.xml": f"<office:document-content><office:body>{table}</office:body></office:document-content>",
        }
    )


def test_ods_is_read():
    assert documents(ods("red fox", repeats=2)) == [{"text": "red fox"}] * 2


@pytest.mark.parametrize("repeats", [500, 1_000_000])
def test_repeated_rows_of_ods_cannot_pass_the_limit(repeats):
    assert problem(ods("a" * 30_000, repeats)).code is Code.TOO_LARGE


def test_error_cells_are_blank_as_texts_and_as_ids():
    content = workbook(first=[["id", "text"], ["#N/A", "#N/A"], ["#N/A", "#DIV/0!"], ["a", "#1 hen"]])
    intake, fields = take_in(records(content), FieldChoice()), TextField.parse_all(["text"])
    assert intake.ids() == [0, 1, "a"]
    assert cells_in(exported(records(content), "xlsx")) == cells_in(content)
    assert texts_of(documents(content), fields) == ["", "", "#1 hen"]
    for each in (intake.documents, intake.documents.as_json()):
        assert each.texts(fields).to_pylist() == ["", "", "#1 hen"]


def test_a_date_that_hides_a_time_leaves_its_column_typed():
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["text", "day"])
    for row, number in enumerate([45000, 45000.5, None], 2):
        book.active.append(["fox", number])
        book.active.cell(row, 2).number_format = "yyyy-mm-dd" if number else "General"
    book.save(file)
    found = records(file.getvalue())
    days = pa.ipc.open_file(exported(found, "arrow")).read_all()["day"]
    assert days.to_pylist() == [datetime(2023, 3, 15), datetime(2023, 3, 15, 12), None]
    assert cells_in(exported(found, "xlsx")) == cells_in(file.getvalue())
