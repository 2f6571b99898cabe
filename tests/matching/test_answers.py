"""Answers: in a request, and by way of a sheet that a person fills in."""

import csv
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest

import nearkin
from nearkin import Client, NearkinError
from nearkin.schema.answers import MOST_ANSWERS
from tests.matching.records import AGAINST, FIRMS, OURS, THEIRS
from tests.service import ok, refused
from tests.surface import tools

pytestmark = pytest.mark.usefixtures("kernels")
DOUBTFUL = [*OURS, {"id": "=1+1", "name": FIRMS[45]["name"], "street": FIRMS[46]["street"], "phone": "Zürich"}]


def answers(*triples):
    return [{"a": a, "b": b, "match": match} for a, b, match in triples]


@pytest.fixture(scope="module")
def doubtful():
    return nearkin.match(DOUBTFUL, **AGAINST)


def test_they_are_obeyed_in_either_order_and_spelling():
    given = answers(("7", 2, True), (2, 7.0, "Yes"), (np.int64(60), "0", np.False_), (3, 4, np.nan))
    job = nearkin.match([*FIRMS, FIRMS[0]], answers=given)
    assert [row["entity"] for row in job] == [*range(7), 2, *range(8, 61)]
    assert job.summary["answers"] == 2
    assert not {(row["a"], row["b"]) for row in job.table("review")} & {(2, 7), (0, 60)}


def test_a_no_across_the_groups_of_within_joins_no_others():
    relative = FIRMS[0] | {"name": FIRMS[0]["name"].split()[0] + " " + FIRMS[59]["name"], "phone": FIRMS[59]["phone"]}
    records = [*(firm | {"shop": 1} for firm in FIRMS[:50]), relative | {"shop": 2}, FIRMS[0] | {"shop": 2}]
    job = nearkin.match(records, within="shop", min_probability=0.99, answers=answers((0, 50, False)))
    assert [row["entity"] for row in job] == list(range(52))
    assert all((row["a"] < 50) == (row["b"] < 50) for row in job.table("review"))


@pytest.mark.parametrize(
    ("given", "options", "mention"),
    [
        (answers((1, 99, True), (98, 2, False)), {}, "id 99, which an answer has as `b`. In all, 2 ids"),
        (answers((1, 2, True)), {"filter": {"not": {"odd": 1}}}, "passes `filter` has the id 1"),
        (answers((1, "1", False)), {}, "1 is paired with itself"),
        (answers((1, 2, True), ("2", 1, False)), {}, "as a match, and also as none"),
        (answers((1, 2, True), (3, 2, True), (3, 4, True), (1, 4, False)), {}, "1 = 2 = 3 = 4"),
        (answers((1, 2, True)), {"within": "odd"}, "`within` keeps them apart"),
        (answers((1, 50, True)), {"against": FIRMS[:9]}, "No record in `against` has the id 50"),
        (answers((1, 5, True), (2, 5, True)), {"against": FIRMS, "one_to_one": True}, "5 in `against` is answered"),
        (answers((1, 2, "maybe")), {}, "answers[0]: `match` is 'maybe'"),
        (answers((None, 2, True)), {}, "lacks the id"),
        ([{"a": 1, "b": 2}], {}, "needs `a`, `b` and `match`"),
        (pd.DataFrame({"id": [1], "match": [2]}), {}, "no column 'a', 'b'"),
        ({"a": 1, "b": 2, "match": True}, {}, "a list such as"),
    ],
)
def test_those_that_cannot_be_obeyed_are_refused(given, options, mention):
    with pytest.raises(NearkinError, match="`answers`") as error:
        nearkin.match([firm | {"odd": row % 2} for row, firm in enumerate(FIRMS)], answers=given, **options)
    assert mention in error.value.detail


def test_two_lists_have_ids_of_their_own():
    job = nearkin.match(FIRMS[:30], against=FIRMS[30:], answers=answers((1, 1, True), (2, 3, True), (3, 2, False)))
    assert [row["match"] for row in job][:4] == [None, 1, 3, None]


def test_their_number_is_limited(api):
    body = {"type": "match", "documents": FIRMS, "answers": answers((1, 2, True)) * (MOST_ANSWERS + 1)}
    refused(api.post("/v1/jobs", json=body), 422, "invalid_parameter", "`answers`", str(MOST_ANSWERS))


def test_a_csv_sheet_comes_back_as_excel_saves_it(api, tmp_path, doubtful):
    doubtful.table("review").save(path := tmp_path / "review.csv")
    header, *rows = csv.reader(path.read_text("utf-8-sig").splitlines())
    paired = ["a.name", "b.Company", "a.street", "b.Address", "a.phone", "b.Tel"]
    assert header == ["a", "b", "match", *paired, "probability", *(f"evidence.{name}" for name in FIRMS[0])]
    assert {row[2] for row in rows} == {""}
    row = next(row for row in rows if row[:2] == ["'=1+1", "b26"])
    assert row[3:7] == [FIRMS[45]["name"], THEIRS[26]["Company"], FIRMS[46]["street"], FIRMS[46]["street"]]
    row[2] = " Y"
    with path.open("w", encoding="windows-1252", newline="") as file:
        csv.writer(file, delimiter=";").writerows([header, *rows])

    expected = answers(("=1+1", "b26", True))
    with Client(f"http://127.0.0.1:{api.port}") as client:
        job = client.match(DOUBTFUL, answers=path, **AGAINST)
        assert (job.params["answers"], job.to_list()[-1]["match"]) == (expected, "b26")
    files = {"file": ("a.json", json.dumps(DOUBTFUL)), "against": ("b.json", json.dumps(THEIRS))}
    files["answers"] = "review.csv", path.read_bytes()
    response = api.post("/v1/jobs", data={"type": "match", "against_id_field": "ref"}, files=files)
    assert ok(response, 202)["params"]["answers"] == expected


def test_a_frame_of_the_review_comes_back_with_a_column_added(doubtful):
    frame = doubtful.table("review", fields="*").to_pandas()
    frame.loc[0, "match"] = False
    assert nearkin.match(DOUBTFUL, answers=frame, **AGAINST).params["answers"] == answers((*frame.iloc[0, :2], False))


def test_the_command_gives_workbooks_and_takes_them_back(tmp_path):
    pd.DataFrame(DOUBTFUL).drop(columns="id").to_csv(tmp_path / "a.csv", index=False)
    pd.DataFrame(THEIRS).to_excel(tmp_path / "b.xlsx", index=False)
    command, given = ["match", "a.csv", "--against", "b.xlsx", "--no-one-to-one"], []
    for name, word in (("first.xlsx", "NO"), ("second.xlsx", True)):
        assert tools.rows_from(*command, "--table", "review", "-o", name, cwd=tmp_path) == []
        book = openpyxl.load_workbook(tmp_path / name)
        book.active["C2"] = word
        book.save(tmp_path / name)
        given.append((book.active["A2"].value, book.active["B2"].value))
        command += ["--answers", name]
    pairs = {(row["a"], row["b"]) for row in tools.rows_from(*command, "--table", "pairs", cwd=tmp_path)}
    assert [pair in pairs for pair in given] == [False, True]

    tools.rows_from(*command, "-o", "out.xlsx", cwd=tmp_path)
    both = pd.read_excel(tmp_path / "out.xlsx", engine="openpyxl").dropna(subset="match")[:20]
    assert both["name"].str.upper().tolist() == both["b.Company"].tolist()
    assert "would be overwritten" in tools.error_from(*command, "--table", "review", "-o", "first.xlsx", cwd=tmp_path)
    book.active["C2"] = "perhaps"
    book.save(tmp_path / "second.xlsx")
    assert "'second.xlsx', row 2: `match` is 'perhaps'" in tools.error_from(*command, cwd=tmp_path)


def test_a_no_holds_for_each_copy_of_a_row_that_was_pasted_twice():
    job = nearkin.match([*OURS, OURS[25]], answers=answers(("a25", "b5", False)), one_to_one=False, **AGAINST)
    assert [row["match"] for row in job if row["id"] in ("a24", "a25")] == ["b4", None, None]
