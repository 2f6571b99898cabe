import json

import pytest

from nearkin.api.file_preview import preview_of
from nearkin.documents.intake import take_in
from nearkin.documents.survey import Survey
from nearkin.formats.records import Records
from nearkin.schema.documents import Grouping
from nearkin.schema.errors import Problem
from tests.formats.uploads import records, workbook
from tests.service import ok, refused

SOON = "More details will follow, so please look again next week"
STOCK = [
    ["Item no", "Name", "Description", "Price"],
    ["k1", "Pine stool", None, 30],
    ["k2", "Pine stool", None, 30],
    ["k3", "Tin kettle", SOON, 12],
    ["k4", "Door mat", SOON, 9],
    ["k5", "Cork board", "A framed board of natural cork with twenty pins", 14],
]
REMARKS = [f"The {animal} came back to the farm on its own" for animal in ("fox", "hen", "owl", "ram", "cow", "pig")]


def as_records(documents):
    return Records.of_json([json.dumps(document).encode() for document in documents], str)


def chosen(documents, **choice):
    return take_in(as_records(documents), Grouping.parse(choice)).text_fields


def beside_remarks(heading, values):
    return [{heading: values[row % len(values)], "remark": remark} for row, remark in enumerate(REMARKS)]


def test_names_count_beside_a_placeholder_description(api):
    file = workbook(stock=STOCK)
    response = api.post("/v1/jobs?type=duplicates", files={"file": ("stock.xlsx", file)})
    job = api.ended(ok(response, 202))
    assert job["params"]["text_fields"] == preview_of(Survey(records(file))).chosen == ["Name", "Description"]
    assert [row["duplicate_of"] for row in api.rows(job)] == [None, 0, None, None, None]


@pytest.mark.parametrize(
    ("heading", "values"),
    [
        ("Name", ["Mug", "Rug"]),
        ("Artikel", ["Tasse", "Teppich", "Stuhl", "Lampe", "Tisch", "Regal"]),
        ("a", ["Pixel 7", "Marketing 101", "Route 66", "Studio 54"]),
        ("a", ["12 Mill Lane", "4 High Street", "9 Elm Road", "70 Quay Side"]),
        ("a", ["北京今天下雨", "股票市场上涨", "上海明天下雪", "新款手机发布"]),
        ("Comment", ["n/a", "n/a", "n/a", "n/a", "slow"]),
    ],
)
def test_short_names_are_text(heading, values):
    assert chosen(beside_remarks(heading, values)) == [heading, "remark"]


@pytest.mark.parametrize(
    "pattern",
    [
        "AB-10{}",
        "INV 200{}",
        "{}.50",
        "{} kg",
        "EUR 1{}",
        "2024-05-0{}T10:00:00Z",
        "2024-05-0{} 10:00 PM",
        "{} September 2024",
        "Mon, {} May 2024 10:00:00 GMT",
        "March {}, 2024 at 9:15 am",
        "{}. März 2024",
        "2024年5月{}日",
        "https://shop.example/a{} https://shop.example/b",
        "ann{}@shop.example",
    ],
)
def test_codes_amounts_dates_and_links_are_no_text(pattern):
    documents = beside_remarks("a", [pattern.format(row) for row in range(1, 7)])
    assert chosen(documents) == chosen(documents, text_fields="*") == ["remark"]


@pytest.mark.parametrize(
    ("heading", "values"),
    [("a", ["post", "billing"]), ("a", ["In stock", "Sold out"]), ("Team name", ["red", "blue", "tan", "ash", "jet"])],
)
def test_categories_are_text_only_when_all_is_asked_for(heading, values):
    assert chosen(beside_remarks(heading, values)) == ["remark"]
    assert chosen(beside_remarks(heading, values), text_fields="*") == [heading, "remark"]


@pytest.mark.parametrize("text_fields", [None, "*"])
def test_ids_and_within_fields_are_no_text(text_fields):
    documents = beside_remarks("name", ["Ann Lee", "Bo Ek", "Cy Orr", "Di Fox", "Ed Poe", "Flo Ray"])
    assert chosen(documents, text_fields=text_fields) == ["name", "remark"]
    assert chosen(documents, text_fields=text_fields, within="name") == ["remark"]
    assert chosen(documents, text_fields=text_fields, id_field="Name") == ["remark"]


def test_rows_that_repeat_make_no_categories():
    documents = beside_remarks("a", ["Red barn", "Old mill", "Top field", "Low pond", "Far wood", "New yard"])
    assert chosen(documents * 50) == ["a", "remark"]


def test_a_column_that_starts_late_in_the_file_is_found():
    assert chosen([{"title": "fox"}] * 10_000 + [{"body": remark} for remark in REMARKS] * 9) == ["title", "body"]


def test_all_text_goes_with_weights_and_odd_headings():
    documents = [{"text": "fox", "title": "Red fox", "notes m^2": "big den", "tags": ["wild", "shy"], "legs": 4}]
    assert chosen(documents) == ["text"]
    assert chosen(documents, text_fields="title^2,*") == ["title^2", "text", "notes m^2^1", "tags"]
    with pytest.raises(Problem, match="no column of text"):
        chosen([{"legs": 4}], text_fields="*")


def test_all_text_is_resolved_in_collections_and_their_jobs(api, name):
    path, documents = f"/v1/collections/{name}", beside_remarks("team", ["post", "billing"])
    api.write(name, documents, text_fields="*")
    api.write(name, [{"remark": "The goat stayed out"}], text_fields="*")
    assert ok(api.get(path))["text_fields"] == ["team", "remark"]
    refused(api.post(f"{path}/documents?text_fields=*", json=[{"title": "A goat"}]), 409, "conflict", "'title'")

    api.write(name, documents, text_fields="remark", replace_all=True)
    api.write(name, [{"remark": "The goat stayed out", "title": "A goat"}])
    assert api.submit("vectorize", collection=name)["params"]["text_fields"] == ["remark"]
    job = api.submit("vectorize", collection=name, text_fields="*")
    assert job["params"]["text_fields"] == ["team", "remark", "title"]


@pytest.mark.parametrize("is_filled", [False, True])
def test_all_text_in_a_collections_settings(api, name, is_filled):
    path, documents = f"/v1/collections/{name}", beside_remarks("team", ["post", "billing"])
    api.write(name, documents if is_filled else [])
    ok(api.put(path, json={"text_fields": "*"}))
    api.write(name, documents)
    assert ok(api.get(path))["text_fields"] == ["team", "remark"]
