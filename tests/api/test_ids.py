"""Ids as people's files have them: repeated, blank, with a decimal point, or not wanted."""

import json

import pytest

from nearkin.documents.intake import take_in
from nearkin.schema.documents import FieldChoice
from nearkin.schema.errors import Code, Problem
from tests.formats.uploads import records, workbook
from tests.service import ok, refused

PASTED_TWICE = "id,text\n7,oak table\n8,steel lamp\n7,oak table\n"


def ids_of(content, filename, prefix=None, **choice):
    return take_in(records(content, filename), FieldChoice(**choice), id_prefix=prefix).ids()


def test_a_row_that_was_pasted_twice_is_found(api):
    job = api.ended(ok(api.post("/v1/jobs?type=duplicates", files={"file": ("a.csv", PASTED_TWICE)}), 202))
    assert [(row["id"], row["duplicate_of"]) for row in api.rows(job)] == [("7", None), ("8", None), ("7", "7")]
    assert [row["text"] for row in api.rows(job, "kept")] == ["oak table", "steel lamp"]
    assert api.get(f"/v1/jobs/{job['id']}/report").status_code == 200


@pytest.mark.parametrize(("content", "prefix"), [(PASTED_TWICE, "new"), (PASTED_TWICE + "8,brass lamp\n", None)])
def test_an_id_of_two_stored_or_different_rows_is_refused_with_a_way_round(content, prefix):
    with pytest.raises(Problem, match=r"row \d and row \d both have the id .*`id_field: false`") as raised:
        ids_of(content, "a.csv", prefix)
    assert raised.value.code is Code.DUPLICATE_ID
    assert len(set(ids_of(content, "a.csv", prefix, id_field=False))) == content.count("\n") - 1


def test_a_blank_id_never_takes_another_rows():
    sheet = workbook(Sheet=[["id", "text"], [1, "oak"], [2, "elm"], [None, "ash"], [4, "fir"]])
    assert ids_of(sheet, "a.xlsx") == [1, 2, "#2", 4]
    assert ids_of("id,text\n1,oak\n,elm\n", "a.csv") == ["1", "#1"]
    assert ids_of("id,text\n50,oak\n,elm\n", "a.csv") == ["50", 1]
    assert ids_of('{"id": 1.0, "text": "oak"}\n{"id": NaN, "text": "elm"}', "a.jsonl") == [1, "#1"]


def test_an_id_has_one_spelling():
    sent = [101.0, -3, 10**30, "é", 'a"b', "007"]
    assert ids_of("\n".join(json.dumps({"id": id, "text": "oak"}) for id in sent), "a.jsonl") == [101, *sent[1:]]
    with pytest.raises(Problem, match="both have the id"):
        ids_of('{"id": "\\u00e9", "text": "oak"}\n{"id": "é", "text": "elm"}', "a.jsonl")


def test_a_new_id_is_written_into_the_document():
    sent = b'"oak"\n{}\n{"ID": null, "n": 1.10}\n{"id": 5, "text": "elm"}\n{"text": "ash"} \r\n'
    intake = take_in(records(sent, "a.jsonl"), FieldChoice(), id_prefix="x")
    assert intake.documents.json().to_pylist() == [
        '{"text":"oak","id":"x-0"}',
        '{"id":"x-1"}',
        '{"ID":"x-2","n":1.10}',
        '{"id": 5, "text": "elm"}',
        '{"text": "ash","id":"x-4"}',
    ]


def test_rows_are_numbered_though_a_column_is_called_id(api, name):
    sent = [{"id": "a", "text": "oak table"}, {"id": "a", "text": "steel lamp"}]
    job = api.run("duplicates", sent, id_field=False)
    assert (job["params"]["id_field"], [row["id"] for row in api.rows(job)]) == (False, [0, 1])
    assert api.rows(job, "kept") == sent

    first, _ = api.write(name, sent, id_field="false")["ids"]
    assert api.write(name, sent[:1])["documents"] == 3
    assert ok(api.patch(f"/v1/collections/{name}/documents/{first}", json={"id": "b"}))["id"] == "b"
    assert api.rows(api.run("neighbors", collection=name))[-1]["id"] == first
    refused(api.post(f"/v1/collections/{name}/documents?id_field=id", json=sent[:1]), 409, "conflict", "`id_field`")


def test_a_heading_that_reads_as_a_weight_is_a_heading(api, name):
    file, query = ("a.csv", "Area m^2,Flow s^-1\nsmall loft,slow\nlarge barn,fast\n"), "text_fields=Area m^2,Flow s^-1"
    job = api.ended(ok(api.post(f"/v1/jobs?type=vectorize&{query}", files={"file": file}), 202))
    assert set(api.rows(job)[0]["terms"]) == {"small", "loft", "slow"}
    for _ in range(2):
        ok(api.post(f"/v1/collections/{name}/documents?{query}", files={"file": file}))
    job = api.run("vectorize", collection=name, text_fields=["Area m^2"])
    assert set(api.rows(job)[0]["terms"]) == {"small", "loft"}
