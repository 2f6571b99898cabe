"""A user's columns come back from a job or a collection as they were sent."""

import io

import pandas as pd
import pytest

from tests.formats.test_typed_files import FRAME
from tests.formats.test_workbooks import cells_in, formatted_workbook
from tests.service import ok


def frame_at(api, path):
    answer = api.get(path)
    assert answer.headers["Content-Type"] == "application/vnd.apache.parquet"
    return pd.read_parquet(io.BytesIO(answer.content))


def test_kept_rows_of_parquet_have_its_schema(api):
    sent = FRAME.assign(text=["red fox", "red fox", "grey owl"])
    job = api.ended(ok(api.post("/v1/jobs?type=duplicates", files={"file": sent.to_parquet()}), 202))
    results = f"/v1/jobs/{job['id']}/results"
    pd.testing.assert_frame_equal(frame_at(api, f"{results}/kept?format=parquet"), sent.iloc[[0, 2]])
    chosen = frame_at(api, f"{results}?format=parquet&fields=level,count")[["level", "count"]]
    pd.testing.assert_frame_equal(chosen, sent[["level", "count"]].reset_index(drop=True))


def test_a_collection_keeps_its_types_through_a_patch(api, name):
    sent, path = FRAME.assign(id=[1, 2, 3]).reset_index(drop=True), f"/v1/collections/{name}/documents"
    ok(api.post(path, files={"file": sent.to_parquet()}))
    pd.testing.assert_frame_equal(frame_at(api, f"{path}?format=parquet"), sent)
    ok(api.patch(f"{path}/3", json={"count": 4}))
    sent.loc[2, "count"] = 4
    pd.testing.assert_frame_equal(frame_at(api, f"{path}?format=parquet"), sent)
    job = api.ended(ok(api.post("/v1/jobs", json={"type": "duplicates", "collection": name}), 202))
    pd.testing.assert_frame_equal(frame_at(api, f"/v1/jobs/{job['id']}/results/kept?format=parquet"), sent)


def test_a_patched_row_of_a_table_is_read_filtered_and_found(api, name):
    sent = pd.DataFrame({"id": [1, 2], "text": ["red fox", "grey owl"], "data": [b"test", b"\xff"], "old": [1, 2]})
    path = f"/v1/collections/{name}"
    ok(api.post(f"{path}/documents", files={"file": sent.to_parquet()}))
    expected = {"id": 1, "text": "blue hen", "data": "test", "tags": ["a"]}
    assert ok(api.patch(f"{path}/documents/1", json={"text": "blue hen", "old": None, "tags": ["a"]})) == expected
    assert ok(api.get(f"{path}/documents/1")) == expected
    assert '"id":1' in api.post(f"{path}/similar", json={"text": "blue hen", "filter": {"tags": "a"}}).text
    job = api.ended(ok(api.post("/v1/jobs", json={"type": "duplicates", "collection": name}), 202))
    assert list(frame_at(api, f"/v1/jobs/{job['id']}/results/kept?format=parquet")["data"]) == [b"\xff", b"test"]
    assert ok(api.post(f"{path}/documents/delete", json={"filter": {"tags": "a"}}))["deleted"] == 1


@pytest.mark.parametrize("id_field", ["false", "sku"])
def test_a_workbook_comes_back_cell_for_cell(api, name, id_field):
    sent, path = formatted_workbook(), f"/v1/collections/{name}/documents"
    job = api.ended(ok(api.post(f"/v1/jobs?type=duplicates&id_field={id_field}", files={"file": sent}), 202))
    assert cells_in(api.get(f"/v1/jobs/{job['id']}/results/kept?format=xlsx").content) == cells_in(sent)
    ok(api.post(f"{path}?id_field={id_field}", files={"file": sent}))
    assert cells_in(api.get(f"{path}?format=xlsx").content) == cells_in(sent)


def test_a_formatted_code_is_an_id_and_a_filters_value_with_its_zeros(api, name):
    path = f"/v1/collections/{name}/documents"
    ok(api.post(f"{path}?id_field=sku", files={"file": formatted_workbook()}))
    assert ok(api.get(f"{path}/SKU-0007"))["share"] == 0.15
    assert ok(api.post(f"{path}/delete", json={"filter": {"zip": "00042"}}))["deleted"] == 1
