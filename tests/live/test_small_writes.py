"""Concurrent small writes are stored together, and each is answered as if it had come alone."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from redis import ConnectionError

from nearkin.store.group_commit import GroupCommit
from nearkin.store.writes import Writer
from tests.service import eventually
from tests.store.stores import exported


@pytest.fixture
def together(service, post, name):
    """Sends some requests while an earlier write is under way, so that they make one group."""
    post("documents?text_fields=title,text", json=[{"id": 0, "title": "a", "text": "b"}])
    groups, release = service.small_writes._groups, threading.Event()

    def send(*requests):
        release.clear()
        with ThreadPoolExecutor(len(requests) + 1) as pool:
            pool.submit(groups.submit, (name, None), None, lambda _: [release.wait(30)])
            eventually(lambda: groups._latest and not groups._latest[name, None].is_open)
            answers = [pool.submit(post, "documents", **request) for request in requests]
            eventually(lambda: len(groups._latest[name, None].writes) == len(requests))
            release.set()
        return [answer.result() for answer in answers]

    return send


def documents(*ids, key=None):
    rows = [{"title": "red", "text": f"fox {id}"} | ({} if id is None else {"id": id}) for id in ids]
    return {"json": rows, "headers": {"Idempotency-Key": key} if key else {}}


def writes_to(service, name):
    return int(service.collections.state(name).stamp.partition(".")[0])


def test_a_group_is_one_write_with_an_answer_for_each(service, name, post, together):
    lines = {"data": json.dumps(documents(9)["json"][0]) + "\n", "content_type": "application/x-ndjson"}
    requests = [documents(1, 2), documents(0), documents(None, 2**60 + 1, key=name), documents(None), lines]
    before = writes_to(service, name)
    answers = [answer.json for answer in together(*requests)]
    assert writes_to(service, name) == before + 1

    assert [(each["added"], each["replaced"]) for each in answers] == [(2, 0), (0, 1), (2, 0), (1, 0), (1, 0)]
    count = 1
    for answer in sorted(answers, key=lambda each: (each["documents"], -each["added"])):
        assert answer["documents"] == (count := count + answer["added"])
    assert ["ids" in each for each in answers] == [False, False, True, True, False]
    ids = {0, 1, 2, 9, *answers[2]["ids"], *answers[3]["ids"]}
    assert {each["id"] for each in exported(service.store, name)} == ids > {2**60 + 1}
    assert post("documents", **requests[2]).json == answers[2]


def test_indented_json_and_blank_lines_join_a_group_and_are_stored_as_they_would_be_alone(
    service, name, post, together
):
    indented = {"data": json.dumps(documents(1)["json"], indent=1).replace("\n", "\r\n"), "content_type": "text/json"}
    spaced = {"data": f"\n{json.dumps(documents(2)['json'][0])}\r\n \n", "content_type": "application/x-ndjson"}

    def stored():
        return [service.collections.document(name, id).json().to_pylist() for id in "12"]

    before = writes_to(service, name)
    together(indented, spaced)
    assert writes_to(service, name) == before + 1
    from_group = stored()
    for request in (indented, spaced):
        assert post("documents?encoding=utf-8", **request).json["replaced"] == 1
    assert stored() == from_group


@pytest.mark.parametrize(
    ("odd", "status", "mention"),
    [
        ({"json": [{"id": 7, "txet": "no text field"}]}, 422, "txet"),
        ({"json": [{"id": 7, "title": "a", "text": {"b": 1}}]}, 422, "documents[0]"),
        ({"json": [5]}, 422, "documents[0]"),
        ({"data": '{"text": "a"} {"text": "b"}', "content_type": "application/x-ndjson"}, 400, "line 1"),
        (documents(7, 7), 422, "both have the id"),
        ({"json": [{"id": 7, "text": "only one of the fields"}]}, 200, '"added":1'),
        (documents(1), 200, '"documents"'),
    ],
)
def test_an_odd_request_gets_its_own_answer_and_harms_no_other(service, name, together, odd, status, mention):
    first, answer, last = together(documents(1), odd, documents(2))
    assert (first.status_code, answer.status_code, last.status_code) == (200, status, 200)
    assert mention in answer.text
    assert {each["id"] for each in exported(service.store, name)} == {0, 1, 2} | ({7} if "added" in mention else set())


def test_a_repeated_request_in_a_group_is_stored_once(service, name, post, together):
    early, twin = documents(None, key=f"{name}-early"), documents(None, None, key=f"{name}-twin")
    first = post("documents", **early).json
    again, one, other, misused, plain = together(early, twin, twin, documents(5, key=f"{name}-early"), documents(6))
    assert (again.json, one.json, misused.json["code"]) == (first, other.json, "idempotency_mismatch")
    assert together(early, documents(7))[0].json == first
    assert plain.json["added"] == 1
    assert len(exported(service.store, name)) == 1 + 1 + 2 + 1 + 1


def test_a_group_whose_outcome_is_unknown_is_not_sent_again(service, name, together, monkeypatch):
    write = Writer.write

    def write_and_lose_the_reply(*arguments, **options):
        write(*arguments, **options)
        raise ConnectionError

    monkeypatch.setattr(Writer, "write", write_and_lose_the_reply)
    assert [answer.status_code for answer in together(documents(None), documents(None))] == [503, 503]
    assert len(exported(service.store, name)) == 3


def test_groups_follow_one_another_and_leave_nothing_behind():
    groups, busy, committed = GroupCommit(), threading.Lock(), []

    def commit(writes):
        assert busy.acquire(blocking=False)
        committed.extend(writes)
        threading.Event().wait(0.001)
        busy.release()
        return [-write for write in writes]

    with ThreadPoolExecutor(100) as pool:
        answers = list(pool.map(lambda write: groups.submit("key", write, commit), range(1000)))
    assert (answers, sorted(committed), groups._latest) == ([-each for each in range(1000)], list(range(1000)), {})
