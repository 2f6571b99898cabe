import csv
import io
import itertools
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nearkin.schema.errors import Code, Problem
from nearkin.settings import limits
from tests.formats.uploads import documents, problem, records

CLEAN = 'id,text\n007,"red, fox"\n12345678901234567890,Grüße\n'
EXPECTED = [{"id": "007", "text": "red, fox"}, {"id": "12345678901234567890", "text": "Grüße"}]
SAVED = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "semicolons": "id;text\n007;red, fox\n12345678901234567890;Grüße\n",
    "tabs": "id\ttext\n007\tred, fox\n12345678901234567890\tGrüße\n",
    "sep line": "sep=^\nid^text\n007^red, fox\n12345678901234567890^Grüße\n",
    "empty rows": "\n" * 100 + CLEAN.replace("\n", "\n\n  \n,\n,,,\n"),
    "title": "Reviews, 2024\n\n" + CLEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
    "padded title": "Reviews,\n" + CLEAN,
    "export details": "Exported,today\nBy,me\n" + CLEAN,
    "padded header": CLEAN.replace("id,text", " id,text "),
    "spaces after separators": 'id, text\n007, "red, fox"\n12345678901234567890, Grüße\n',
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "empty columns in the header only": CLEAN.replace("text", "text,,"),
    "empty cells in one row only": CLEAN.replace('fox"', 'fox",,""'),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_table_reads_the_same_however_it_was_saved(content):
    assert documents(content, "a.csv") == EXPECTED


@pytest.mark.parametrize("above", ["", "Survey\n", "Survey;;\n;;\n", "By;me\nOn;Monday\n\n"])
def test_a_header_of_unknown_names_is_found(above):
    content = above + "Nr;Kommentar;Preis, EUR\n1;gut, danke;1,5\n2;na ja;2\n"
    found = records(content, "a.csv")
    assert (found.columns, len(found.rows)) == (["Nr", "Kommentar", "Preis, EUR"], 2)


def test_the_wanted_columns_point_to_the_header():
    content = "Body\nBy,me\nkey,BODY\na,red fox\n"
    assert documents(content, "a.csv", wanted_columns=("body",)) == [{"key": "a", "BODY": "red fox"}]


@pytest.mark.parametrize("header", ["key,body,kind", ",body,kind"])
def test_a_value_called_text_is_no_header(header):
    assert len(documents(header + "\na,red fox,text\nb,blue hen,image\n", "a.csv")) == 2


@pytest.mark.parametrize(
    "content",
    [
        "1,red fox\n2,blue hen\n",
        "The fox is red.\nThe hen is blue.\n",
        "the red fox ran far away\nthe blue hen stayed at home\n",
        "狐は赤いです\n鶏は青いです\n梟は夜に飛びます\n",
        "spam,win a prize now\nham,see you at noon\nspam,claim your cash\n",
        "狐は赤いです。\n鶏は青いです。\n",
        "doc:1.txt,fox\ndoc:2.txt,hen\n",
        "A1,fox\nA2,hen\n",
        "fox,12.5\nhen,3\n",
        "2024-01-01,fox\n2024-01-02,hen\n",
        "ann@example.org,fox\nbo@example.org,hen\n",
        "bird,hen\nbeast,fox\nbird,owl\n",
        "n/a,The fox is red.\n3,The hen is blue.\n",
        "Where is my parcel?\nHow do I pay?\n",
    ],
)
def test_a_first_document_is_not_taken_for_the_header(content):
    assert "no header: row 1" in problem(content, "a.csv").detail


@pytest.mark.parametrize(
    "content",
    [
        "When,Say in a few words what we should have done better\n2024-03-01,Ship sooner\n",
        "Name,Describe your visit.  Be brief.\nAnn,It was fine\n",
        "Land,2023,2024\nPeru,5,6\n",
        "Product name\nOak lamp\nSteel chair\n",
        "Nom du produit\nLampe en bois\n",
        "What went wrong?\nThe lamp came late\n",
        "Avis client\nLa lampe est arrivée en retard et cassée\n",
        "title,spam\nwin a prize,spam\nlunch,ham\n",
        "betreff,spam\nwin a prize,spam\nlunch at noon,ham\n",
        "review,positive\ngood,positive\nbad,negative\n",
        "Description,Paid\nOak lamp,Paid\nSteel chair,\n",
        "Vendor,Paid\nAcme,Paid\nBolt,\n",
        "col1,col2\nA100,oak desk lamp\nA101,steel chair\n",
        "A1,A2\nA100,oak desk lamp\nA101,steel chair\n",
        "ref1,article\nA100,oak desk lamp\nA101,steel chair\n",
        "search term\noak lamp\nsteel chair\n",
        "Reason for leaving\nBetter pay\nMoved away\n",
        "Legal Entity\nAcme Ltd\nBolt GmbH\n",
        "Why did you cancel\nToo dear\nMoved away\n",
        "What could we have done better\nShip it sooner\nAnswer the phone\n",
        "Название товара\nДубовая лампа\nСтальной стул\n",
        "Dog breed\nBorder collie\nGreat Dane\n",
        "商品の説明\n机のランプです\n鉄の椅子です\n",
        "Etunimi,Sukunimi\nAino,Virtanen\n",
    ],
)
def test_a_header_is_not_taken_for_a_document(content):
    assert records(content, "a.csv").columns == content.split("\n")[0].split(",")


@pytest.mark.parametrize(
    "content", ["red fox\nblue hen\n", "Oak desk lamp\nSteel chair\n", "oak desk lamp,home\nred steel chair,office\n"]
)
def test_a_list_of_phrases_does_not_lose_its_first(content):
    assert "no header" in problem(content, "a.csv").detail


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("Article,,Amounts,\nNr,Bezeichnung,Netto,Brutto", ["Nr", "Bezeichnung", "Netto", "Brutto"]),
        ("id,text,Price,\n,,Net,Gross", ["id", "text", "Net", "Gross"]),
        ("Item,Item,Price,Cost\nSKU,Name,Net,Net", ["SKU", "Name", "Price Net", "Cost Net"]),
    ],
)
def test_a_header_of_two_rows_is_one_header(header, names):
    found = records(f"{header}\n1,oak lamp,10,12\n2,steel chair,20,24\n", "a.csv")
    assert (found.columns, len(found), found.place(0)) == (names, 2, "row 3")


def test_a_document_below_an_unnamed_column_is_no_second_header():
    assert len(documents("text,price,\nlamp,on request,new\nchair,20,old\ndesk,30,old\n", "a.csv")) == 3


@pytest.mark.parametrize("header", ["text", "Comment"])
@pytest.mark.parametrize(
    ("lines", "texts"),
    [
        ("red, fox\nblue, hen\n\ngreen, owl", ["red, fox", "blue, hen", "green, owl"]),
        ('"red, fox"\n"blue\nhen"\na;b', ["red, fox", "blue\nhen", "a;b"]),
        ('"Red," he said\n"blue\nhen', ['"Red," he said', '"blue', "hen"]),
    ],
)
def test_one_column_is_never_split(header, lines, texts):
    assert documents(f"{header}\n{lines}", "a.csv") == [{header: text} for text in texts]


def test_unnamed_and_repeated_columns_keep_their_cells():
    assert documents(",text,tag,tag,\n0,fox,a,b,\n", "a.csv") == [
        {"column_1": "0", "text": "fox", "tag": "a", "tag_4": "b"}
    ]


def test_two_text_columns_are_ambiguous():
    assert "Columns 1 and 3" in problem("text,id,text\na,1,b\n", "a.csv").detail


def test_short_rows_are_padded_in_place():
    found = documents('id,text,tag\n1\n2,b,x\n3,"c\nd"\n4\n', "a.csv")
    assert ["|".join(document.values()) for document in found] == ["1||", "2|b|x", "3|c\nd|", "4||"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("2,red,fox,x\n", "4 cells in row 3 (line 4)"),
        ("2,red, fox,\n", "4 cells in row 3 (line 4)"),
        ('2,"red,x\n3,blue,x\n', "row 3 (line 4), a cell starts with a quote"),
        ('2,"red,x\n3,"blue",x\n', "row 3 (line 4), a cell starts with a quote"),
    ],
)
def test_a_row_that_would_be_misread_is_named(rows, message):
    assert message in problem('id,text,tag\n1,"a\nb",x\n' + rows, "a.csv").detail


@pytest.mark.parametrize(
    ("rows", "texts"),
    [
        ('1\t"open\n2\t"Hi" he said\n3\t5" nail\n', ['"open', '"Hi" he said', '5" nail']),
        ('1\t"two\nlines"\n2\t"say ""hi"""\n', ["two\nlines", 'say "hi"']),
    ],
)
def test_tsv_is_read_with_and_without_quoting(rows, texts):
    assert [document["text"] for document in documents("id\ttext\n" + rows, "a.tsv")] == texts


def test_tsv_quotes_that_fit_both_readings_are_refused():
    assert "row 2" in problem('id\ttext\n1\t"open\n2\tclosed"\n', "a.tsv").detail


def test_places_count_rows_as_a_spreadsheet_and_lines_as_an_editor():
    found = records('Title\n\nid,text\n1,"a\nb"\n\n2\n', "a.csv")
    assert [found.place(0), found.place(1)] == ["row 4", "row 6 (line 7)"]


@pytest.mark.parametrize("content", ["", "\n\n", ",,\n", "id,text", "id,text\n,\n"])
def test_a_table_may_have_no_rows(content):
    assert documents(content, "a.csv") == []


def test_a_cell_may_be_long():
    text = "wörd, " * 50_000
    assert documents(f'id,text\n1,"{text}"\n', "a.csv") == [{"id": "1", "text": text}]


def test_a_legacy_encoding_is_read_only_when_named():
    content = ('id,text\n1,"a\nb"\n' + "2,plain\n" * 10_000 + "3,café\n").encode("cp1252")
    refusal = problem(content, "a.csv")
    assert refusal.code is Code.INVALID_ENCODING
    assert "0xE9 in row 10003 (line 10004)" in refusal.detail
    assert "encoding=" in refusal.detail
    assert documents(content, "a.csv", encoding="latin1")[-1]["text"] == "café"


def test_a_byte_order_mark_wins_over_the_named_encoding():
    assert documents(CLEAN.encode("utf-16"), "a.csv", encoding="latin1") == EXPECTED


def test_utf16_without_a_mark_must_be_named():
    assert "utf-16le" in problem("id,text\n1,a\n".encode("utf-16-le"), "a.csv").detail
    assert documents(CLEAN.encode("utf-16-le"), "a.csv", encoding="utf-16le") == EXPECTED


def test_an_unknown_encoding_is_an_invalid_parameter():
    assert problem(CLEAN, "a.csv", encoding="klingon").code is Code.INVALID_PARAMETER


CELLS = st.text('ab ,;\t|"\n\r\\\0é😀', max_size=8)


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(st.lists(st.tuples(CELLS, CELLS), max_size=6), st.sampled_from(",;|"), st.booleans())
def test_what_the_csv_module_writes_is_read_back(cells, separator, quote_all):
    rows = [{"id": str(index), "text": text, "tag": tag} for index, (text, tag) in enumerate(cells)]
    file = io.StringIO()
    quoting = csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL
    writer = csv.DictWriter(file, ["id", "text", "tag"], delimiter=separator, quoting=quoting)
    writer.writeheader()
    writer.writerows(rows)
    assert documents(file.getvalue(), "a.csv") == rows


@pytest.mark.parametrize("seed", range(3))
def test_where_a_file_is_cut_into_blocks_does_not_show(seed, monkeypatch):
    def outcome(content):
        try:
            found = records(content, "a.csv")
        except Problem as refusal:
            return refusal.detail
        return found.rows.to_pylist(), [found.place(row) for row in range(len(found))]

    generator = random.Random(seed)
    cells = ["a", "", '"b,\n""c"""', '"\r\n"', "\ufeffd", '""'] * 8 + ['5" disk', '"open', '"e" ', "f,g"]
    rows = (",".join(generator.choices(cells, k=generator.choice([2, 2, 2, 1]))) for _ in itertools.count())
    files = ["id,text\n" + generator.choice(["\n", "\r\n"]).join(itertools.islice(rows, 6)) for _ in range(40)]
    whole = list(map(outcome, files))
    monkeypatch.setattr(limits(), "piece_bytes", 3)
    assert whole == list(map(outcome, files))
