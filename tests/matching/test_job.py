"""The match job's parameters and tables."""

import csv
import io

import pandas as pd
import pytest

import nearkin
from nearkin import NearkinError
from nearkin.analyses.base import Inputs
from nearkin.analyses.run import analyse
from nearkin.cli.outputs import Destination
from nearkin.documents.partitions import in_partitions, whole_table
from nearkin.documents.rows import batches_of
from nearkin.engine.stages import Stages
from nearkin.formats.writing import json_rows
from nearkin.interface.records import records_of
from nearkin.library.catalog import FileCatalog
from nearkin.schema.documents import FileOptions
from nearkin.schema.job_types import parse_job
from nearkin.schema.similarity import SENT
from nearkin.usecases.preparing import JobRequest, OtherSide
from nearkin.usecases.running import load_job
from tests.matching.records import AGAINST, FIRMS, ONE_LIST, OURS, THEIRS
from tests.service import ok, refused
from tests.stages import among_workers, partitions_of

pytestmark = pytest.mark.usefixtures("kernels")
MATCHES = [None] * 20 + [f"b{row}" for row in range(20)]


def column(table, name):
    return [row[name] for row in table]


def test_the_tables_of_one_list():
    job = nearkin.match(ONE_LIST)
    assert column(job, "entity") == [f"r{row}" for row in (*range(40), *range(10), 0)]
    assert [list(row) for row in job] == [["id", "entity", "probability"]] * 51
    assert [row["id"] for row in job if row["probability"] is None] == [f"r{row}" for row in range(10, 40)]
    assert job.table("kept").to_list() == ONE_LIST[:40]
    pairs = job.table("pairs").to_list()
    assert {(pair["a"], pair["b"]) for pair in pairs} >= {(f"r{row}", f"r{40 + row}") for row in range(10)}
    assert column(pairs, "probability") == sorted(column(pairs, "probability"), reverse=True)
    assert (list(pairs[0]), list(pairs[0]["evidence"])) == (["a", "b", "probability", "evidence"], list(FIRMS[0]))
    counts = {"documents": 51, "matches": len(pairs), "matched": 21, "entities": 40, "kept": 40}
    assert counts.items() <= job.summary.items()


@pytest.mark.parametrize("form", [list, pd.DataFrame])
def test_the_tables_of_two_lists(form):
    job = nearkin.match(form(OURS), **AGAINST | {"against": form(THEIRS)})
    assert (column(job, "match"), list(job.to_list()[0])) == (MATCHES, ["id", "match", "probability"])
    assert [row["probability"] is None for row in job] == [match is None for match in MATCHES]
    assert job.table("kept").to_list() == OURS[:20]
    assert {"matched": 20, "unmatched": 20, "against": 40, "against_unmatched": 20}.items() <= job.summary.items()

    both = job.table(fields="*")
    assert (column(both, "document"), column(both, "b_document")) == (OURS, [None] * 20 + THEIRS[:20])
    both.write(file := io.BytesIO(), "csv")
    rows = list(csv.DictReader(file.getvalue().decode("utf-8-sig").splitlines()))
    assert column(rows, "b.Tel") == [""] * 20 + column(rows, "phone")[20:]
    assert job.table(fields="Tel").to_arrow()["b.Tel"].to_pylist() == [None] * 20 + column(THEIRS, "Tel")[:20]
    weights = job.table("pairs").to_pandas()["evidence.street"].tolist()
    assert weights == [pair["evidence"]["street"] for pair in job.table("pairs")]
    assert len(job.table("pairs", filter={"evidence.street": {"gt": 0}})) == 20


@pytest.mark.parametrize("format", ["csv", "xlsx", "ndjson", "parquet"])
@pytest.mark.parametrize("options", [{}, {"against": [{"name": "Quite Another", "street": "X", "phone": "1"}]}])
def test_every_table_can_be_saved_where_nothing_matches(tmp_path, format, options):
    job = nearkin.match(OURS[:1], **options)
    for name in ("rows", "pairs", "review", "kept"):
        job.table(name, fields="*").save(tmp_path / f"{name}.{format}")
    assert (len(job.table("pairs")), job.table("kept").to_list()) == (0, OURS[:1])


def test_records_need_no_text(tmp_path):
    lines = [f"{firm['phone']},{firm['phone'][::-1]}" for firm in FIRMS]
    (tmp_path / "codes.csv").write_text("\n".join(["account,serial", *lines, lines[3]]))
    assert column(nearkin.match(tmp_path / "codes.csv"), "entity") == [*range(60), 3]
    gaps = [*FIRMS, {}, None, {"name": " "}, {"name": None}, FIRMS[3]]
    assert column(nearkin.match(gaps), "entity") == [*range(64), 3]


def test_bare_strings_are_records_of_one_field():
    names = column(FIRMS, "name")
    assert column(nearkin.match([*names, names[5].upper()]), "entity") == [*range(60), 5]
    job = nearkin.match(names[:30], against=THEIRS, against_id_field="ref", compare="text=Company")
    assert column(job, "match") == MATCHES[:30]


def test_filter_within_and_an_earlier_job():
    records = [record | {"shop": int(record["id"] in ("r41", "r42"))} for record in ONE_LIST]
    job = nearkin.match(records, within="shop", filter={"not": {"id": "r0"}})
    entities = {row["id"]: row["entity"] for row in job}
    assert [entities.get(id) for id in ("r0", "r41", "r43", "r50")] == [None, "r41", "r3", "r40"]
    plain = nearkin.match(ONE_LIST)
    assert nearkin.match(from_job=nearkin.duplicates(ONE_LIST)).to_list() == plain.to_list()
    assert nearkin.duplicates(from_job=plain).to_list() == nearkin.duplicates(ONE_LIST).to_list()


@pytest.mark.parametrize(
    ("parameters", "mention"),
    [
        ({"vectorizer": {"stem": True}}, "`duplicates`"),
        ({"text_fields": ["name"]}, "`compare`"),
        ({"against": "some", "against_text_fields": ["name"]}, "title=name"),
        ({"one_to_one": True}, "`against`"),
        ({"min_probability": 0}, "`min_probability`"),
        ({"compare": ["name", "stret"]}, "Did you mean 'street'"),
        ({"answers": [{"a": "a1", "b": "a99", "match": True}]}, "'a99'"),
    ],
)
def test_what_cannot_be_done_is_refused_at_once(api, parameters, mention):
    response = api.post("/v1/jobs", json={"type": "match", "documents": OURS, **parameters})
    refused(response, 422, "invalid_parameter", mention)


def test_the_other_side_is_asked_for_its_ids_only_if_it_seems_to_have_some():
    ours = [{"code": record["id"], "name": record["name"]} for record in OURS]
    with pytest.raises(NearkinError, match="against_id_field=ref"):
        nearkin.match(ours, id_field="code", against=THEIRS)
    job = nearkin.match(ours, id_field="code", against=FIRMS[20:])
    assert (job.to_list()[21]["match"], "numbered" in job.warnings[0]) == (1, True)


def test_numbered_records_are_shown_with_the_column_that_seems_to_have_their_ids(tmp_path):
    ours = [{"Customer No": f"K-{row}", **firm} for row, firm in enumerate(FIRMS[:3])]
    theirs = [{**firm, "SKU": f"S{row}"} for row, firm in enumerate(FIRMS[2:5])]
    job = nearkin.match(ours, against=theirs)
    assert [warning.split("`")[1] for warning in job.warnings] == ["id_field=Customer No", "against_id_field=SKU"]
    Destination([tmp_path / "pairs.csv"], table="pairs").deliver(job)
    assert pd.read_csv(tmp_path / "pairs.csv")[["a", "a.Customer No", "b.SKU"]].values.tolist() == [[2, "K-2", "S0"]]
    job.table("review").save(tmp_path / "review.csv")
    assert list(pd.read_csv(tmp_path / "review.csv"))[3:5] == ["a.Customer No", "b.SKU"]
    for records, options in (ours, {"id_field": False}), (ours, {"id_field": "Customer No"}), (FIRMS[:3], {}):
        assert "likely_ids" not in nearkin.match(records, **options).summary


def test_collections_as_either_side_and_params_sent_again(api, name):
    api.write(ours := f"{name}-ours", OURS)
    api.write(name, THEIRS[:10], id_field="ref")
    api.write(name, THEIRS[10:])
    job = api.run("match", collection=ours, against=name, compare=AGAINST["compare"])
    assert column(api.rows(job), "match") == MATCHES
    assert column(api.rows(job, fields="*"), "b_document") == [None] * 20 + THEIRS[:20]
    again = api.run(**job["params"])
    assert (again["params"], api.rows(again)) == (job["params"], api.rows(job))

    alone = api.run("match", from_job=api.run("duplicates", ONE_LIST)["id"])
    assert (alone["params"]["compare"], alone["summary"]["entities"]) == (list(FIRMS[0]), 40)
    assert api.rows(api.run(**alone["params"])) == api.rows(alone)
    described = ok(api.get("/openapi.json"))["components"]["schemas"]["MatchJobRequest"]["properties"]
    assert not {"vectorizer", "text_fields", "against_text_fields"} & {*described, *job["params"]}


@pytest.mark.parametrize("is_against", [False, True])
def test_many_workers_give_the_same_to_the_digit(monkeypatch, is_against):
    answers = [{"a": "r30", "b": "a1" if is_against else "r12", "match": True}]
    job = parse_job({"type": "match", "answers": answers, "against": SENT if is_against else None})
    other = OtherSide(None, lambda choice: records_of(OURS, choice, FileOptions())) if is_against else None
    loaded = load_job(JobRequest(job, lambda: records_of(ONE_LIST, job, FileOptions()), other), FileCatalog(None))

    def outcome(stages):
        inputs = Inputs(in_partitions(loaded.documents), in_partitions(loaded.against) if is_against else ())
        done = analyse(inputs, loaded.job, stages)
        batches = {name: batches_of(whole_table(table)) for name, table in done.tables.items()}
        tables = {name: [row for batch in own for row in json_rows(batch).to_pylist()] for name, own in batches.items()}
        return done.summary, tables

    alone, shared = outcome(Stages()), among_workers()
    monkeypatch.setattr("nearkin.documents.partitions.PARTITION_ROWS", 4)
    with partitions_of(700):
        assert outcome(shared) == alone
    assert all(count > 2 for name, count in shared.scheduler.names if name.endswith("_rows"))


def test_the_other_file_has_a_sheet_and_an_encoding_of_its_own(api, tmp_path):
    with pd.ExcelWriter(book := tmp_path / "both.xlsx") as writer:
        pd.DataFrame(OURS).to_excel(writer, sheet_name="ours", index=False)
        pd.DataFrame(THEIRS).to_excel(writer, sheet_name="theirs", index=False)
    assert column(nearkin.match(book, **AGAINST | {"against": book}, against_sheet="theirs"), "match") == MATCHES

    def submit(**options):
        files = {"file": ("a.xlsx", book.read_bytes()), "against": ("b.csv", "name\nCafé Müller".encode("cp1252"))}
        return api.post("/v1/jobs", data={"type": "match", **options}, files=files)

    refused(submit(), 422, "invalid_encoding", "`against_encoding=windows-1252`")
    assert api.ended(ok(submit(against_encoding="windows-1252"), 202))["summary"]["against"] == 1
    with pytest.raises(NearkinError, match="`against_sheet`: It goes with a file"):
        nearkin.match(book, against_sheet="theirs")


def test_compare_vouches_for_a_header_that_looks_like_a_record(tmp_path):
    lines = [f"{firm['phone']},{firm['phone'][::-1]},{firm['phone'][2:]}" for firm in FIRMS]
    (path := tmp_path / "codes.csv").write_text("\n".join(["4000000001,4000000002,4000000002", *lines]))
    with pytest.raises(NearkinError, match=r"no header.*`compare`"):
        nearkin.match(path, against=path)
    job = nearkin.match(path, against=path, compare="4000000001,4000000002,4000000002_3")
    assert column(job, "match") == list(range(60))
