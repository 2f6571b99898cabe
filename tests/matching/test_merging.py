"""`kept` in one list: one record for each entity, with its blanks filled from the others."""

import io
import json
from datetime import date
from decimal import Decimal
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nearkin
from nearkin.documents.merging import merged
from nearkin.documents.table import Documents
from nearkin.formats.records import Records
from tests.matching.records import FIRMS

pytestmark = pytest.mark.usefixtures("kernels")
BLANKS = [None, "", " ", [], "#N/A"]
objects = st.dictionaries(st.sampled_from(["id", "a", "b", 'é"']), st.sampled_from([*BLANKS, 0, False, "x", {"y": 1}]))


def merged_by_hand(first, others):
    record = dict(first)
    for other in others:
        for key, value in other.items():
            if key != "id" and value not in BLANKS and record.get(key) in BLANKS:
                record[key] = value
    return record


@settings(max_examples=150)
@given(st.lists(st.tuples(objects, st.lists(objects, max_size=3)), min_size=1, max_size=4))
def test_objects_merge_as_they_would_by_hand(entities):
    every = [first for first, _ in entities] + [other for _, others in entities for other in others]
    owners = np.repeat(np.arange(len(entities)), [len(others) for _, others in entities])
    documents = Documents.numbered(Records.of_json([json.dumps(each).encode() for each in every], str))
    texts = merged(documents, owners, "id").json().to_pylist()
    for text, (first, others) in zip(texts, entities, strict=True):
        expected = merged_by_hand(first, others)
        assert list(json.loads(text).items()) == list(expected.items())
        assert expected != first or text == json.dumps(first)


def test_a_table_keeps_its_types_in_every_format():
    def table(firms, **columns):
        kinds = {"since": pa.date32(), "credit": pa.decimal128(8, 2), "tier": pa.dictionary(pa.int8(), pa.string())}
        own = {name: pa.array(values, kinds.get(name)) for name, values in columns.items()}
        return pa.table({name: [firm[name] for firm in firms] for name in FIRMS[0]} | own)

    day, none = date(2020, 2, 29), [None] * 29
    records = table(
        [*FIRMS[:30], FIRMS[0], FIRMS[0]],
        since=[None, *none, None, day],
        credit=[Decimal(0), *none, Decimal(5), None],
        tier=[" ", *none, "gold", "silver"],
        share=[np.nan, *none, 0.5, 0.25],
    )
    expected = table(
        FIRMS[:30], since=[day, *none], credit=[Decimal(0), *none], tier=["gold", *none], share=[0.5, *none]
    )
    job = nearkin.match(records, compare=list(FIRMS[0]))
    kept = job.table("kept")
    assert (kept.to_arrow().schema, kept.to_arrow().to_pylist()) == (expected.schema, expected.to_pylist())
    for format, read in {
        "csv": pd.read_csv,
        "xlsx": partial(pd.read_excel, engine="openpyxl"),
        "parquet": pd.read_parquet,
    }.items():
        kept.write(file := io.BytesIO(), format)
        assert read(io.BytesIO(file.getvalue())).loc[0, ["tier", "share"]].tolist() == ["gold", 0.5]
    assert job.table("kept", fields="tier", filter={"share": 0.5}).to_list() == [
        {"id": 0, "document": {"tier": "gold"}}
    ]


def test_a_collection_merges_a_table_s_row_with_an_object(api, name):
    lines = ["name,street,phone,note", *(",".join([*firm.values(), ""]) for firm in FIRMS)]
    api.post(f"/v1/collections/{name}/documents", content="\n".join(lines), headers={"Content-Type": "text/csv"})
    api.write(name, [FIRMS[7] | {"note": "pays late", "tags": ["new"]}])
    job, before = api.run("match", collection=name, compare=list(FIRMS[0])), api.export(name)[:60]
    before[7] |= {"note": "pays late", "tags": ["new"]}
    assert api.rows(job, "kept") == before
    file = api.get(f"/v1/jobs/{job['id']}/results/kept", params={"format": "parquet"}).content
    assert pd.read_parquet(io.BytesIO(file))["note"][7] == "pays late"
