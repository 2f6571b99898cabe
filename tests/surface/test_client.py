import csv
import io
import pickle
import subprocess
import sys
import time
import typing

import numpy as np
import pandas as pd
import polars as pl
import pytest

from nearkin import Client, NearkinError
from nearkin.schema.job_types import JOB_TYPES
from tests.service import free_port
from tests.surface.tools import SAMPLE, TICKETS, unreliable

TEXTS = ["red fox", "blue hen", "red fox", None]


def raised(call, *arguments, **options):
    with pytest.raises(NearkinError) as caught:
        call(*arguments, **options)
    return caught.value


def test_every_form_of_input_gives_what_http_gives(api, client, tmp_path):
    expected = api.rows(api.run("neighbors", TICKETS, k=3))
    pd.DataFrame(TICKETS).to_csv(tmp_path / "t.csv.gz", index=False)
    forms = [TICKETS, iter(TICKETS), SAMPLE, str(tmp_path / "t.csv.gz"), io.BytesIO(SAMPLE.read_bytes())]
    forms += [pd.DataFrame(TICKETS), pd.DataFrame(TICKETS).set_index("id"), pl.DataFrame(TICKETS)]
    for documents in forms:
        assert client.neighbors(documents, k=3).to_list() == expected


def test_columns_and_untidy_frames(client):
    for texts in (pd.Series(TEXTS), pd.Series(TEXTS, dtype="string"), pl.Series(TEXTS), np.array(TEXTS)):
        assert [row["duplicate_of"] for row in client.duplicates(texts)] == [None, None, 0, None]
    frame = pd.DataFrame({"text": [42, "42", np.nan], 7: pd.to_datetime(["2020-01-02", None, None])})
    assert [row["duplicate_of"] for row in client.duplicates(frame)] == [None, 0, None]
    assert len(client.duplicates(frame.astype({"text": str}).to_dict("records")).table()) == 3


def test_a_folder_has_a_document_for_each_visible_file(client, tmp_path):
    (tmp_path / "in").mkdir()
    for name in ("a.txt", "in/b.md", ".hidden"):
        (tmp_path / name).write_text("red fox\nruns")
    assert [(row["id"], row["duplicate_of"]) for row in client.duplicates(tmp_path)] == [
        ("a.txt", None),
        ("in/b.md", "a.txt"),
    ]


def test_frames_keep_integer_ids_and_spread_the_fields(client):
    documents = [{"id": 2**60 + row, "text": text, "score": row} for row, text in enumerate(TEXTS)]
    job = client.duplicates(documents, fields=["text", "score"])
    for frame in (job.to_pandas(), job.to_polars()):
        assert list(frame.columns) == ["id", "duplicate_of", "score", "identical", "text", "document.score"]
        assert int(frame["duplicate_of"][2]) == 2**60
    assert client.vectorize(["fox", None]).to_polars()["terms"].to_list() == [[{"key": "fox", "value": 1.0}], []]
    assert client.duplicates(["a", "b"]).table("pairs").to_pandas().empty


def test_long_tables_and_long_parameters(client):
    stop_words = [f"word{number}" for number in range(2000)]
    job = client.vectorize((f"word{number} fox" for number in range(12_000)), vectorizer={"stop_words": stop_words})
    assert [(row["id"], len(row["terms"])) for row in job] == [(row, 1 + (row >= 2000)) for row in range(12_000)]


def test_saving_leaves_the_old_file_when_it_fails(client, tmp_path):
    job, path = client.duplicates(TEXTS), tmp_path / "kept.csv"
    job.table("kept").save(path)
    assert raised(job.table("nonsense").save, path).code == "not_found"
    assert [row["id"] for row in csv.DictReader(path.read_text("utf-8-sig").splitlines())] == ["0", "1", "3"]
    assert list(tmp_path.iterdir()) == [path]


def test_collections(client, name):
    news = client.collection(name).configure(vectorizer={"stem": True})
    odd_ids = ["..", "a/b?c#d", "50% ü", 7]
    assert news.add([{"id": id, "text": f"red foxes {id}"} for id in odd_ids])["added"] == 4
    assert [news.get(id)["id"] for id in odd_ids] == odd_ids
    assert news.update(7, {"text": "blue hen"})["text"] == "blue hen"
    assert news.similar("blue hens") == [{"id": 7, "score": 1}]
    assert news.similar_each(["hen", {"id": ".."}], k=1) == [news.similar("hen", k=1), news.similar(id="..", k=1)]
    assert [hit["id"] for hit in news.search("hen")] == [7]
    assert news.check(["blue hen"])[0]["duplicate_of"] == 7
    assert len(client.neighbors(news).table()) == len(news.documents().to_pandas()) == 4
    assert (news.remove(".."), news.remove([7, 8]), news.info()["documents"]) == (1, 1, 2)
    news.delete()
    assert name not in [each["name"] for each in client.collections()]


def test_models(client, name):
    shares = []
    job = client.train(TICKETS, target="channel", model=name, tune={"alpha": [0.1, 1]}, progress=shares.append)
    assert (shares[-1], len(job.table("trials"))) == (1, 2)
    assert client.model(name).predict(TICKETS) == client.predict(TICKETS, model=name, progress=True).to_list()
    client.model(name).delete()
    assert raised(client.model(name).info).code == "not_found"


def test_a_clustering_is_merged_and_renamed(client, name):
    client.cluster(TICKETS, k=2, model=name)
    client.model(name).update(merge=[[0, 1]], rename={0: "all"})
    assert {row["label"] for row in client.model(name).predict(TICKETS)} == {"all"}


@pytest.mark.parametrize("job_type", [name for name in JOB_TYPES if hasattr(Client, name)])
def test_each_verb_names_its_job_types_parameters(job_type):
    hints = typing.get_type_hints(getattr(Client, job_type))
    named = {*hints, *typing.get_args(hints["options"])[0].__annotations__}
    assert set(JOB_TYPES[job_type].model_json_schema()["properties"]) - named == {"type"}


def test_every_failure_is_one_exception_with_a_code(client):
    assert raised(client.neighbors, TEXTS, k=0).status == 422
    assert raised(client.neighbors, ["to be"], vectorizer={"stop_words": "english"}).code == "no_terms"
    assert raised(client.neighbors, "just a text " * 100).code == "invalid_file"
    assert raised(client.neighbors, {"text": "alone"}).code == "invalid_document"
    assert raised(client.neighbors, [object()]).code == "invalid_document"
    assert raised(Client, "ftp://127.0.0.1").code == "invalid_parameter"
    with Client(f"http://user:secret@127.0.0.1:{free_port()}", retry_seconds=0) as lost:
        error = pickle.loads(pickle.dumps(raised(lost.collections)))
    assert (error.code, "secret" in str(error)) == ("unreachable", False)


def test_keys_and_coming_back_later(idle_url):
    with Client(idle_url) as stranger, Client(idle_url, "schlüssel") as client:
        assert raised(stranger.collections).code == "unauthorized"
        job = client.job(client.neighbors(TEXTS, wait=False).id)
        assert raised(job.wait, timeout=0.1).code == "timeout"
        assert job.id in [each.id for each in client.jobs(status="queued")]
        assert raised(job.cancel().to_list).code == "canceled"


def test_retries_change_nothing_twice(api, name, tmp_path):
    with unreliable(api) as proxy, Client(proxy.url) as client:
        news = client.collection(name)
        proxy.faults += ["drop", 503, "cut"]
        assert news.add(iter(TEXTS))["added"] == news.info()["documents"] == 4

        proxy.faults += ["drop"]
        job = client.duplicates(news)
        assert [each.id for each in client.jobs() if each.params["collection"] == name] == [job.id]
        proxy.faults += ["cut", None, "cut"]
        job.save(tmp_path / "rows.ndjson")
        assert job.to_list() == api.rows(job.info)
        assert len((tmp_path / "rows.ndjson").read_text().splitlines()) == 4

        proxy.faults += ["drop"]
        news.delete()
        assert raised(news.delete).code == "not_found"

        proxy.faults, proxy.requests = ["drop"], []
        assert raised(client.model(name).update, merge=[[0, 1]]).code == "unreachable"
        assert proxy.requests == ["PATCH"]


def test_retry_after_is_obeyed_within_the_clients_patience(api):
    with unreliable(api) as proxy, Client(proxy.url, retry_seconds=5) as client:
        proxy.faults, proxy.retry_after, started = [429], 1, time.monotonic()
        assert client.analyze("Red fox") == ["red", "fox"]
        assert time.monotonic() - started >= 1
        proxy.faults, proxy.retry_after = [503], 3600
        assert raised(client.collections).status == 503


def test_the_client_loads_no_numeric_library(url):
    program = f"""
import sys, nearkin
assert "httpx" not in sys.modules
for documents in (["red fox"], {str(SAMPLE)!r}):
    nearkin.Client({url!r}).neighbors(documents).to_list()
assert not {{"numba", "numpy", "pandas", "pyarrow", "scipy", "sklearn"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_lists_arrive_as_they_were_given(client):
    assert client.train(TICKETS, target="channel", auto=[]).params["auto"] == []
    assert client.train(TICKETS, target="channel", auto="").params["auto"] == []
    names = [" padded", "a,b", '["odd']
    for name in names:
        assert client.vectorize([{name: "fox"}], text_fields=[name]).params["text_fields"] == [name]
