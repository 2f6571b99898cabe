"""Where an upload is cut into pieces must never show."""

import json
import random
import threading

import pytest

from nearkin.documents.intake import Intake, take_in_pieces
from nearkin.documents.survey import Survey
from nearkin.documents.table import Documents
from nearkin.formats.reading import Upload, read_upload
from nearkin.formats.spool import Spool
from nearkin.formats.workspace import MemoryBudget, Workspace
from nearkin.schema.documents import FieldChoice
from nearkin.schema.errors import Problem
from nearkin.settings import limits
from tests.formats.random_files import random_upload
from tests.formats.uploads import LIMIT
from tests.service import eventually

MIB = 1 << 20


def outcome(content, filename, choice, makes_ids, piece_bytes):
    choice, blocks = FieldChoice.parse(choice), (content[at : at + 50] for at in range(0, len(content), 50))
    with Workspace(MemoryBudget(MIB), piece_bytes) as workspace:
        try:
            upload = Upload(filename=filename, wanted_columns=choice.field_names())
            pieces = read_upload(Spool(workspace, blocks), upload, LIMIT)
            intake = take_in_pieces(Survey(pieces), lambda some: some.table, choice, id_prefix="new" * makes_ids)
        except Problem as problem:
            return problem.code.name, problem.detail
        tables = [intake.documents.table] if isinstance(intake, Intake) else intake.kept
        (schema,) = {table.schema.serialize().to_pybytes() for table in tables}
        documents = Documents.concat(tables)
        places = [pieces.place(row) for row in range(len(intake))]
    rows = documents.json().to_pylist(), documents.table["id"].to_pylist(), documents.sequences().tolist()
    return rows, schema, intake.text_fields, intake.unnamed.tolist(), places


@pytest.fixture
def tiny_blocks(monkeypatch):
    """Even a small file then goes to the disk, and is decoded in many blocks."""
    monkeypatch.setattr("nearkin.formats.spool.HELD_BYTES", 20)
    monkeypatch.setattr("nearkin.formats.decoding.BLOCK_BYTES", 37)
    monkeypatch.setattr("nearkin.formats.decoding._SEARCHED_BYTES", 9)


def test_tiny_pieces_give_the_same_documents_fields_errors_and_places(request):
    uploads = list(map(random_upload, range(150)))
    whole = [outcome(*upload, MIB) for upload in uploads]
    request.getfixturevalue("tiny_blocks")
    for seed, upload in enumerate(uploads):
        assert outcome(*upload, random.Random(seed).choice([1, 30, 100])) == whole[seed], upload
    faults = [each[0] for each in whole if isinstance(each[0], str)]
    assert 40 < len(faults) < 110
    assert {"DUPLICATE_ID", "MALFORMED_BODY", "INVALID_ENCODING", "INVALID_DOCUMENT", "INVALID_FILE"} <= set(faults)


def test_fields_are_guessed_from_all_the_pieces():
    rows = [{"sku": row, "name": f"lamp of oak no{'x' * (row % 50)}"} for row in range(2500)]
    rows[1777]["remark"] = "the only row that has these many words in it"
    content = "\n".join(map(json.dumps, rows)).encode()
    found = outcome(content, "a.jsonl", {}, False, 20_000)
    assert (found[2], found[4][-1]) == (["name", "remark"], "line 2500")


def test_a_repeated_id_names_both_its_lines():
    content = b"".join(b'{"id": %d, "text": "fox %d"}\n\n' % (row % 40, row) for row in range(50))
    assert outcome(content, "a.jsonl", {}, True, 100)[1].startswith("line 1 and line 81 both have the id 0.")


def test_a_line_that_is_too_long_is_named_whether_or_not_it_was_read(monkeypatch):
    monkeypatch.setattr(limits(), "max_document_bytes", 100)
    for piece_bytes in (5, MIB):
        code, detail = outcome(b"red fox\nhen\n" + b"long " * 50 + b"\nowl", "a.txt", {}, False, piece_bytes)
        assert (code, detail[:31]) == ("TOO_LARGE", "line 3 passes the limit of 100 ")


def test_shares_wait_their_turn_but_a_small_one_never_behind_a_large_one():
    budget, order = MemoryBudget(400 * MIB), []

    def take(size):
        with budget.share(size * MIB):
            order.append(size)

    waiting = [threading.Thread(target=take, args=[size]) for size in (5000, 60)]
    with budget.share(200 * MIB):
        for count, thread in enumerate(waiting, 1):
            thread.start()
            eventually(lambda count=count: len(budget._large._line) == count)
        take(30)
    for thread in waiting:
        thread.join()
    assert order == [30, 5000, 60]
