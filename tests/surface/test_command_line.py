import json
import os
import random
import signal
import subprocess
import time

import openpyxl
import pandas as pd
import psutil
import pytest
import scipy.sparse

from nearkin import Client
from nearkin.schema.job_types import JOB_TYPES
from tests.service import NEARKIN, eventually, free_port
from tests.surface.tools import SAMPLE, TICKETS, error_from, nearkin, nearkin_from_nothing, on_terminal, rows_from

pytestmark = pytest.mark.usefixtures("kernels")


@pytest.mark.parametrize(
    "words",
    [
        "vectorize --top-terms 3 --stop-words english --ngram-range 1,2 --no-lowercase --max-df 0.5",
        "neighbors --k 2 --within channel --fields * --format csv",
        "duplicates --threshold 0.5 --table pairs --fields text",
        "duplicates --threshold 0.5 --no-verify --table members",
        'cluster --k 3 --id-field false --where {"cluster":1}',
        "match --fields *",
        "train --tune --target channel",
    ],
)
def test_here_and_on_a_service_give_the_same_bytes(words, url):
    run = nearkin if words.startswith("duplicates") else nearkin_from_nothing  # The workbook's test starts that one.
    here, there = run(*words.split(), SAMPLE), nearkin(*words.split(), SAMPLE, "--url", url)
    assert (here.returncode, here.stdout, here.stderr) == (0, there.stdout, there.stderr)
    assert len(here.stdout.splitlines()) > 3


def test_help_lists_every_job_type_and_loads_nothing_heavy():
    ran = nearkin_from_nothing("--help", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert all(f"  {name} ".encode() in ran.stdout for name in JOB_TYPES)
    assert not {b"numpy", b"pyarrow", b"httpx", b"rich", b"redis"} & set(ran.stderr.split())


def test_a_workbook_is_cleaned_and_reported_on(tmp_path):
    pd.DataFrame({"sku": ["007", "008", "009"], "name": ["Oak desk lamp", "Red chair", "oak desk lamp"]}).to_excel(
        tmp_path / "in.xlsx", index=False
    )
    words = "duplicates in.xlsx --id-field sku --table kept -o clean.xlsx -o report.html"
    assert rows_from(*words.split(), cwd=tmp_path, run=nearkin_from_nothing) == []
    assert list(openpyxl.load_workbook(tmp_path / "clean.xlsx").active.values)[1:] == [
        ("007", "Oak desk lamp"),
        ("008", "Red chair"),
    ]
    assert "1 duplicate in 3 documents" in (tmp_path / "report.html").read_text()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["clean.xlsx", "in.xlsx", "report.html"]


def test_lines_from_a_pipe_become_a_matrix(tmp_path):
    rows_from(
        "vectorize", "-o", tmp_path / "m.npz", "--tf", "count", "--idf", "none", "--norm", "null", stdin=b"b a b\nc"
    )
    assert scipy.sparse.load_npz(tmp_path / "m.npz").toarray().tolist() == [[1, 2, 0], [0, 0, 1]]


def test_against_a_file_is_as_against_a_collection(url, name, tmp_path):
    assert rows_from("collections", "add", name, SAMPLE, "--url", url)[0]["added"] == len(TICKETS)
    words, new = ["neighbors", "--k", "2", "--against"], b"id,question\n1,charged twice for my tent\n"
    here = rows_from(*words, SAMPLE, stdin=new)
    assert here == rows_from(*words, name, "--url", url, stdin=new)
    assert here[0]["neighbors"][0]["id"].startswith("T-")


def test_an_earlier_jobs_documents_are_matched_with_a_file_and_saved_with_their_types(client, url, tmp_path):
    earlier = client.vectorize(pd.DataFrame({"code": ["007", "008"], "text": ["red fox", "blue hen"]}), id_field="code")
    (tmp_path / "theirs.csv").write_text("code,text\nt1,blue hen\n")
    words = f"duplicates --from-job {earlier.id} --against theirs.csv --table kept -o kept.parquet --url {url}"
    rows_from(*words.split(), cwd=tmp_path)
    assert pd.read_parquet(tmp_path / "kept.parquet").to_dict("list") == {"code": ["007"], "text": ["red fox"]}


def test_a_model_saved_here_predicts_as_one_on_a_service(client, name, tmp_path):
    client.train(TICKETS, target="channel", model=name)
    rows_from("train", SAMPLE, "--target", "channel", "--model", name)
    (saved,) = rows_from("models", "list", run=nearkin_from_nothing)
    assert "--overwrite" in error_from("train", SAMPLE, "--target", "channel", "--model", name)
    rows = rows_from("predict", SAMPLE, "--model", saved["path"], run=nearkin_from_nothing)
    assert rows == client.predict(TICKETS, model=name).to_list()
    (tmp_path / "notes.nearkin").write_text("mine")
    assert "is not a model" in error_from("models", "delete", tmp_path / "notes.nearkin")


def test_a_clustering_in_a_file_is_renamed(tmp_path):
    path = tmp_path / "topics.nearkin"
    rows_from("cluster", SAMPLE, "--k", 2, "--model", path)
    rows_from("models", "update", path, "--merge", "[[0, 1]]", "--rename", '{"0": "all"}')
    assert {row["label"] for row in rows_from("predict", SAMPLE, "--model", path)} == {"all"}


def test_jobs_and_collections(url, name, monkeypatch):
    monkeypatch.setenv("NEARKIN_URL", url)
    rows_from("collections", "add", name, stdin=SAMPLE.read_bytes(), run=nearkin_from_nothing)
    assert rows_from("collections", "export", name) == TICKETS
    assert rows_from("collections", "similar", name, TICKETS[1]["text"], "--k", 1) == [{"id": "T-102", "score": 1}]
    assert rows_from("collections", "remove", name, "T-101", "T-102") == [{"deleted": 2}]
    (job,) = rows_from("neighbors", "--collection", name, "--detach")
    assert len(rows_from("jobs", "results", job["id"], run=nearkin_from_nothing)) == len(TICKETS) - 2


@pytest.mark.parametrize(
    ("words", "mention"),
    [
        ("neighbors missing.csv", "No such file"),
        ("neighbors in.csv --k 0", "`--k`"),
        ("neighbors in.csv --kk 1", "No such option"),
        ("neighbors in.csv -o link.csv", "is an input"),
        ("neighbors . -o in.csv", "is an input"),
        ("neighbors in.csv -o out.pdf", ".xlsx"),
        ("neighbors in.csv -o no/out.csv", "no such folder"),
        ("neighbors in.csv --detach", "--url"),
        ("duplicates missing.csv --table keep", "It has rows, pairs, groups, members, conflicts, kept"),
        ("neighbors missing.csv -o out.npz", "only for a matrix"),
        ("neighbors missing.csv -o out.html --breakdown text", "`--breakdown`"),
        ("neighbors", "empty"),
        ("neighbors missing.csv --where [1]", "--where"),
        ("--nonsense", "No such option"),
        ("neighbors in.csv --stop-words english -o out.csv", "stop_words"),
        ("jobs list --url http://127.0.0.1:{port}", "Is Nearkin running?"),
    ],
)
def test_an_error_is_one_line_and_changes_no_file(words, mention, tmp_path):
    (tmp_path / "in.csv").write_text("text\nto be\n")
    (tmp_path / "link.csv").symlink_to("in.csv")
    assert mention in error_from(*words.format(port=free_port()).split(), cwd=tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["text\nto be\n"] * 2


def test_a_terminal_gets_a_summary_and_no_ones_control_codes(tmp_path):
    text = "red \x1b]0;title\x07 fox [bold]"
    (tmp_path / "in.json").write_text(json.dumps([text, text, "hen"]))
    shown = on_terminal("duplicates", tmp_path / "in.json")
    assert "duplicates 1 · kept 2" in shown
    assert r"red \x1b]0;title\x07 fox [bold]" in shown


def test_ctrl_c_stops_a_job_at_once(tmp_path):
    words = [f"w{number}" for number in range(300)]
    choices = random.Random(0).choices
    (tmp_path / "in.txt").write_text("\n".join(" ".join(choices(words, k=8)) for _ in range(200_000)))
    with subprocess.Popen(
        [*NEARKIN, "neighbors", "in.txt", "-o", "out.csv"], cwd=tmp_path, stderr=subprocess.PIPE
    ) as ran:
        eventually(lambda: psutil.Process(ran.pid).cpu_times().user > 2)
        started = time.monotonic()
        ran.send_signal(signal.SIGINT)
        assert (ran.stderr.read(), ran.wait()) == (b"", -signal.SIGINT)
    assert time.monotonic() - started < 2
    assert [path.name for path in tmp_path.iterdir()] == ["in.txt"]


def test_ctrl_c_cancels_the_job_on_a_service(idle_url, monkeypatch):
    monkeypatch.setenv("NEARKIN_API_KEY", "schlüssel")
    with Client(idle_url) as client, subprocess.Popen([*NEARKIN, "vectorize", SAMPLE, "--url", idle_url]) as ran:
        job = eventually(lambda: next(client.jobs(type="vectorize"), None))
        time.sleep(0.3)  # for the answer to its submission
        ran.send_signal(signal.SIGINT)
        assert (ran.wait(), job.refresh().status) == (130, "canceled")


def test_numbers_and_switches_reach_a_job_on_a_collection(api, url, name):
    api.write(name, TICKETS)
    words = ["--threshold", ".8", "--max-pairs", "5", "--no-verify", "--detach"]
    (job,) = rows_from("duplicates", "--collection", name, "--url", url, *words)
    assert {"threshold": 0.8, "max_pairs": 5, "verify": False}.items() <= api.ended(job)["params"].items()
