import bz2
import gzip
import io
import lzma
import random
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
import xlsxwriter

from nearkin.schema.errors import Code, Problem
from tests.formats.uploads import LIMIT, documents, ipc, parquet, problem, records, workbook, zipped

COMPRESSORS = {"xz": lzma.compress, "bz2": bz2.compress, "zst": lambda content: pa.compress(content, "zstd", True)}
EXPECTED = [{"id": "a.txt", "text": "red fox"}]
FILES = {
    "a.csv": b"id,text\na.txt,red fox\n",
    "a.tsv": b"id\ttext\na.txt\tred fox\n",
    "a.json": b'[{"id": "a.txt", "text": "red fox"}]',
    "a.ndjson": b'{"id": "a.txt", "text": "red fox"}\n',
    "a.xlsx": workbook(first=[["id", "text"], ["a.txt", "red fox"]]),
    "a.parquet": parquet({"id": ["a.txt"], "text": ["red fox"]}),
    "a.arrow": ipc({"id": ["a.txt"], "text": ["red fox"]}, compression="lz4"),
    "a.feather": ipc({"id": ["a.txt"], "text": ["red fox"]}, pa.ipc.new_file),
    "a.zip": zipped({"a.txt": "red fox"}),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_is_read_named_or_not_and_gzipped_or_not(name):
    packed = gzip.compress(FILES[name])
    assert documents(FILES[name], name.upper(), media_type="text/plain") == EXPECTED
    assert documents(FILES[name], media_type="application/x-www-form-urlencoded") == EXPECTED
    assert documents(packed, name + ".gz") == EXPECTED
    assert documents(packed, media_type="application/gzip") == EXPECTED


@pytest.mark.parametrize(("extension", "compress"), COMPRESSORS.items())
def test_other_compressions_are_read_whole_and_within_the_limit(extension, compress):
    content = compress(b"key,body\n") + compress(b"a,fox\n")
    assert documents(content, f"a.csv.{extension}") == [{"key": "a", "body": "fox"}]
    assert problem(content[:-3], f"a.csv.{extension}").code is Code.INVALID_FILE
    assert problem(compress(bytes(LIMIT // 8)) * 9).code is Code.TOO_LARGE


@pytest.mark.parametrize("media_type", ["text/csv", "Text/CSV; charset=utf-8", "application/vnd.ms-excel"])
def test_the_media_type_names_a_file_that_has_no_extension(media_type):
    assert documents("key,body\na,b\n", "upload", media_type=media_type) == [{"key": "a", "body": "b"}]


@pytest.mark.parametrize(
    "content",
    [
        b"red fox\nblue hen\n",
        b"%PDF-1.7",
        b"\xd0\xcf\x11\xe0",
        zipped({"[Content_Types].xml": "", "word/document.xml": ""}),
        zipped({"a.txt": "fox", "b.pdf": "%PDF-1.7"}),
        gzip.compress(gzip.compress(b"text\nfox")),
    ],
    ids=["prose", "pdf", "xls", "docx", "pdf in a zip", "gzip twice"],
)
def test_an_unknown_format_says_what_to_send(content):
    refusal = problem(content)
    assert refusal.code is Code.UNSUPPORTED_FORMAT
    assert "text/csv" in refusal.detail


def test_text_has_a_document_a_line():
    content = 'text\r\n\r\n \r\n"red", fox\u2028too\r\n'
    assert documents(content, "a.txt") == ["text", '"red", fox\u2028too']
    assert records(content, "a.txt").place(1) == "line 4"


def test_excels_unicode_text_is_a_table():
    assert documents("id\ttext\r\na.txt\tred fox\r\n".encode("utf-16"), "a.txt") == EXPECTED


def test_a_zip_skips_folders_and_hidden_files():
    files = {"d/": "", "d/é.txt": "a\nb", "__MACOSX/d/é.txt": b"\xff", "d/.DS_Store": b"\xff", "./e": ""}
    assert documents(zipped(files)) == [{"id": "d/é.txt", "text": "a\nb"}, {"id": "./e", "text": ""}]


def test_a_bad_byte_in_a_zip_names_its_file():
    content = zipped({"a.txt": "fox", "b.txt": b"\ncaf\xe9"})
    assert "line 2 of file 'b.txt'" in problem(content).detail
    assert documents(content, encoding="latin1")[1]["text"] == "\ncafé"


def test_a_zip_of_one_table_is_that_table():
    assert documents(zipped({"export.csv": FILES["a.csv"]}), "export.zip") == EXPECTED


def test_a_sheet_keeps_its_types_and_row_numbers():
    rows = [
        [],
        [None, "Reviews"],
        [None, "ID ", "text", "seen", "score"],
        [None, "007", "fox", date(2024, 2, 1), 1.5],
        [],
        [None, 7.0, None, datetime(2024, 2, 1, 9, 30), True],
    ]
    content = workbook(first=rows)
    assert documents(content) == [
        {"ID": "007", "text": "fox", "seen": "2024-02-01", "score": 1.5},
        {"ID": 7, "text": "", "seen": "2024-02-01T09:30:00", "score": True},
    ]
    assert repr(documents(content)[1]["ID"]) == "7"
    assert records(content).place(1) == "row 6"


def test_sheet_picks_a_sheet():
    content = workbook(first=[["text"], ["fox"]], second=[["text"], ["hen"]], third=[])
    assert documents(content) == [{"text": "fox"}]
    assert documents(content, sheet="Second") == [{"text": "hen"}]
    assert documents(content, sheet="third") == []
    assert "'first', 'second', 'third'" in problem(content, sheet="fourth").detail


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.zip"])
def test_only_a_workbook_has_sheets(name):
    assert problem(FILES[name], name, sheet="first").code is Code.INVALID_PARAMETER


def test_parquet_keeps_its_types():
    moment = 1_700_000_000_000_000_001
    columns = {
        "id": pa.array([2**63], pa.uint64()),
        "text": [b"fox"],
        "missing": [float("nan")],
        "single": pa.array([0.1], pa.float32()),
        "price": [Decimal("1.25")],
        "at": [datetime(2024, 2, 1, tzinfo=UTC)],
        "visits": pa.array([[{"at": moment}]], pa.list_(pa.struct({"at": pa.timestamp("ns")}))),
        "tags": [["a", "b"]],
        "counts": pa.array([[("a", 1)]], pa.map_(pa.string(), pa.int8())),
    }
    assert documents(parquet(columns)) == [
        {
            "id": 2**63,
            "text": "fox",
            "missing": None,
            "single": 0.1,
            "price": 1.25,
            "at": "2024-02-01T00:00:00Z",
            "visits": [{"at": "2023-11-14T22:13:20.000000001"}],
            "tags": ["a", "b"],
            "counts": {"a": 1},
        }
    ]


def test_parquet_is_read_across_row_groups():
    texts = ["a", None, "b", "a", "c"]
    content = parquet({"text": texts, "tags": [[text] for text in texts]}, row_group_size=2)
    assert documents(content) == [{"text": text, "tags": [text]} for text in texts]


def test_damaged_column_metadata_in_parquet_is_a_problem():
    content = parquet({"text": ["fox"]}, store_schema=False)
    # Making the column required contradicts the count of nulls that is stored with it.
    damaged = content.replace(b"\x25\x02\x18\x04text", b"\x25\x00\x18\x04text")
    assert problem(damaged).code is Code.INVALID_FILE


def test_an_empty_workbook_file_says_so():
    assert "empty" in problem(b"", "a.xlsx").detail


def sheet_of(cells):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        for name, text in cells.items():
            sheet.write_string(name, text)
    return file.getvalue()


OVERSIZED = {
    "gzip": lambda: gzip.compress(b"a" * (LIMIT + 1)),
    "zip": lambda: zipped({"a.txt": "a" * LIMIT, "b.txt": "a"}),
    "far cell": lambda: sheet_of({"A1": "text", "ZZ9999": "stray"}),
    "shared string": lambda: sheet_of({f"A{row}": "a" * 30_000 for row in range(1, 200)}),
    "repeated string": lambda: parquet({"text": ["a" * 30_000] * 200}),
    "repeated number": lambda: parquet({"n": pa.repeat(0, LIMIT // 2)}),
    "long header": lambda: b"text," + b"a" * 30_000 + b"\n" + b"a,b\n" * 200,
}


@pytest.mark.parametrize("build", OVERSIZED.values(), ids=OVERSIZED)
def test_a_small_file_cannot_unpack_beyond_the_limit(build):
    assert problem(build()).code is Code.TOO_LARGE


@pytest.mark.parametrize("name", [*FILES, "a.csv.gz"])
def test_a_damaged_file_is_read_or_is_the_clients_mistake(name):
    content = FILES.get(name) or gzip.compress(FILES["a.csv"])
    generator = random.Random(0)
    statuses = set()
    for _ in range(100):
        start = generator.randrange(len(content))
        rest = generator.choice([b"", generator.randbytes(1) + content[start + 1 :]])
        try:
            records(content[:start] + rest, name)
        except Problem as refusal:
            statuses.add(refusal.code.status // 100)
    assert statuses == {4}


def test_a_sheet_of_notes_before_the_data_is_not_taken_for_it():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        book.add_worksheet("About").write_column("A1", ["Survey export", "The answers are on the next sheet"])
        book.add_worksheet("Answers").write_column("A1", ["text", "fox", "hen"])
    assert "'Answers'" in problem(file.getvalue()).detail
    assert len(documents(file.getvalue(), sheet="About")) == 1
