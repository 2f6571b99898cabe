from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

from tests.oracle import zipf_texts
from tests.service import ok, refused, running_api


def check(api, name, documents, **options):
    rows = ok(api.post(f"/v1/collections/{name}/check", json={"documents": documents, **options}))["rows"]
    return [row["duplicate_of"] for row in rows]


def test_each_is_compared_with_the_collection_and_with_earlier_kept_rows(api, name):
    api.write(name, [{"id": 0, "text": "late parcel"}])
    documents = ["Late parcel!", "wrong invoice", "wrong invoice", "", "", "late parcel and wrong colour"]
    assert check(api, name, documents) == [0, None, 1, None, None, None]
    assert check(api, name, [{"id": 0, "text": "late parcel"}]) == [None]
    assert check(api, name, []) == []
    assert len(api.export(name)) == 1


def test_a_check_of_several_blocks_keeps_each_row_in_its_place(api, name):
    stored = [{"id": number, "text": f"parcel{number} invoice{number}"} for number in range(4500)]
    api.write(name, stored)
    # Every third is the stored document itself, which is no duplicate.
    sent = [each | {"id": -each["id"]} if each["id"] % 3 else each for each in stored]
    assert check(api, name, sent) == [number if number % 3 else None for number in range(4500)]


def test_the_id_field_may_change_after_a_first_check(api, name):
    documents = [{"id": 1, "sku": "a", "text": "late parcel"}, {"id": 2, "sku": "b", "text": "late parcel"}]
    for id_field, original in (("id", 1), ("sku", "a")):
        api.put(f"/v1/collections/{name}", json={"id_field": id_field}).raise_for_status()
        assert check(api, name, documents) == [None, original]


def test_add_stores_the_new_ones_once(api, name):
    api.put(f"/v1/collections/{name}", json={"vectorizer": {"preset": "sklearn"}})
    documents = [{"id": "a", "text": "late parcel"}, {"id": "b", "text": "late parcel"}, {"id": "c", "text": "refund"}]
    for _ in range(2):
        assert check(api, name, documents, add=True) == [None, "a", None]
    assert check(api, name, [{"id": "d", "text": "refund for a broken lamp"}], add=True) == [None]

    taken = {"documents": [{"id": "e", "text": "new"}, {"id": "a", "text": "other"}], "add": True}
    refused(api.post(f"/v1/collections/{name}/check", json=taken), 409, "conflict", "'a'")
    assert [document["id"] for document in api.export(name)] == ["a", "c", "d"]


def test_a_repeated_request_gets_its_first_answer(api, name):
    api.put(f"/v1/collections/{name}")
    request = {"content": b"late parcel\nrefund", "headers": {"Content-Type": "text/plain", "Idempotency-Key": name}}
    first, second = (ok(api.post(f"/v1/collections/{name}/check?add=true", **request)) for _ in range(2))
    assert (
        first
        == second
        == {"rows": [{"id": each["id"], "duplicate_of": None, "score": None} for each in api.export(name)]}
    )


def test_within_keeps_customers_apart(api, name):
    api.write(name, [{"id": number, "text": "late parcel", "customer": number} for number in range(50)])
    customers = ["42", 99, None, 99, None]
    documents = [{"id": f"new{place}", "text": "late parcel", "customer": each} for place, each in enumerate(customers)]
    assert check(api, name, documents, within=["customer"]) == [42, None, None, "new1", None]
    versions = [{"text": "crash", "version": version} for version in ("1.1", "1.10", 1.1, "1e3", 1000)]
    api.write(name, [{"id": "versioned", "text": "other", "version": None}])
    assert check(api, name, versions, within=["version"]) == [None, None, 0, None, None]
    typo = {"documents": documents, "within": ["custmer"]}
    refused(api.post(f"/v1/collections/{name}/check", json=typo), 422, "invalid_parameter", "custmer")


def test_of_racing_copies_one_is_stored_while_other_writes_go_on(api, shared_redis, name):
    api.put(f"/v1/collections/{name}")
    with running_api(shared_redis, api_keys="writer", read_keys="reader") as other, ThreadPoolExecutor(8) as pool:
        other.headers["Authorization"] = "Bearer writer"

        def send(number):
            if number % 8 == 7:
                return api.write(name, [{"id": number, "text": f"unrelated{number}"}]) and []
            return check((api, other)[number % 2], name, [{"id": number, "text": f"ticket{number // 8}"}], add=True)

        assert [match for answer in pool.map(send, range(160)) for match in answer].count(None) == 20
        assert len({document["text"] for document in api.export(name)}) == len(api.export(name)) == 40

        other.headers["Authorization"] = "Bearer reader"
        assert check(other, name, ["ticket0"]) != [None]
        refused(other.post(f"/v1/collections/{name}/check", json={"documents": ["a"], "add": True}), 403, "forbidden")


FORM = "Product\nDesk lamp\nWhat went wrong?\nThe {} {}\nHave you read the manual?\nYes\nMay we call you back?\nYes"


def test_a_correction_is_stored_and_says_what_it_conflicts_with(api, name):
    api.write(name, [{"id": "old", "text": "This bread contains sesame and is baked daily in our own ovens"}])
    path, text = f"/v1/collections/{name}/check", "This bread contains no sesame and is baked daily in our own ovens"
    body = {"documents": [{"id": "new", "text": text}], "threshold": 0.8}
    (plain,) = ok(api.post(path, json=body | {"verify": False}))["rows"]
    assert plain.keys() == {"id", "duplicate_of", "score"}
    assert plain["duplicate_of"] == "old"
    conflict = {"a": "new", "b": "old", "score": plain["score"], "reason": "negation", "a_text": "no", "b_text": ""}
    assert ok(api.post(path, json=body | {"add": True}))["rows"] == [
        {"id": "new", "duplicate_of": None, "score": None, "conflicts": [conflict]}
    ]
    assert check(api, name, ["RE: " + text, text.replace(" no", "")], threshold=0.8) == ["new", "old"]


def test_check_and_a_job_keep_the_same_fillings_of_a_form(api, name):
    texts = [
        FORM.format(part, fault)
        for part in ("plug", "cable", "shade", "bulb", "base")
        for fault in ["hums", "melts", "cracks", "sparks", "wobbles"]
    ]
    texts += [texts[-1].upper(), texts[3] + "\nSent from my phone", "Fwd: " + texts[20]]
    documents, expected = [{"id": id, "text": text} for id, text in enumerate(texts)], [None] * 25 + [24, 3, 20]
    api.put(f"/v1/collections/{name}")
    assert [row["duplicate_of"] for row in api.rows(api.run("duplicates", documents, threshold=0.5))] == expected
    assert check(api, name, documents, threshold=0.5) == expected
    assert [check(api, name, [each], threshold=0.5, add=True)[0] for each in documents] == expected
    assert len(api.export(name)) == 25


def test_a_copy_is_found_behind_any_number_of_stored_reorderings(api, name):
    texts = [" ".join(order) for order in permutations("12345")]
    api.write(name, [{"id": id, "text": text} for id, text in enumerate(texts)])
    assert check(api, name, [texts[-1] + "."]) == [119]


def test_a_duplicate_says_in_which_other_fields_it_disagrees(api, name):
    api.write(name, [{"id": "a", "text": "Aspirin tablets", "strength": "75 mg", "form": "Oral"}])
    sent = [{"id": "b", "text": "Aspirin tablets", "strength": "300 mg", "form": "oral"}]
    (row,) = ok(api.post(f"/v1/collections/{name}/check", json={"documents": sent}))["rows"]
    assert (row["duplicate_of"], row["disagreements"]) == ("a", ["strength"])


def test_k_adds_the_closest_documents_whatever_they_score(api, name):
    texts = ["printer jams on thick paper", "scanner lid is loose", "printer is out of paper", "login fails"]
    api.write(name, [{"id": f"s{id}", "text": text} for id, text in enumerate(texts)])
    path, sent = f"/v1/collections/{name}", ["paper stuck in printer tray", "tray stuck again", "quantum"]
    first, second, third = ok(api.post(f"{path}/check", json={"documents": sent, "k": 2}))["rows"]
    assert first["duplicate_of"] is None
    assert first["similar"] == ok(api.post(f"{path}/similar", json={"text": sent[0], "k": 2}))["results"]
    assert {each["id"] for each in first["similar"]} == {"s0", "s2"}
    assert ([each["id"] for each in second["similar"]], third["similar"]) == ([0], [])
    refused(api.post(f"{path}/check", json={"documents": ["a"] * 10_001, "k": 1}), 422, "result_too_large", "`k`")


def test_a_job_against_a_collection_names_each_side_in_conflicts_and_members(api, name):
    api.write(
        name,
        [
            {"id": "s0", "text": "oak shelf 80 cm wide", "side": "stored"},
            {"id": "s1", "text": "wool rug", "side": "stored"},
        ],
    )
    sent = [
        {"id": "n0", "text": "Wool rug!", "side": "sent"},
        {"id": "n1", "text": "oak shelf 90 cm wide", "side": "sent"},
    ]
    path = f"/v1/jobs/{api.run('duplicates', sent, against=name, threshold=0.5)['id']}"
    (conflict,) = ok(api.get(f"{path}/results/conflicts"))["rows"]
    assert [conflict[key] for key in ("a", "b", "a_text", "b_text")] == ["n1", "s0", "90", "80"]
    members = ok(api.get(f"{path}/results/members?fields=side"))["rows"]
    assert [(row["id"], row["kept"], row["document"]["side"]) for row in members] == [
        ("s1", True, "stored"),
        ("n0", False, "sent"),
    ]
    assert "<mark>90</mark>" in api.get(f"{path}/report").text


def test_the_closest_within_a_group_are_those_of_a_filtered_lookup(post):
    texts = zipf_texts(700, 5, 60)
    documents = [
        {"id": row, "text": text, "shop": [row % 9, str(row % 9)][row % 2], "open": row % 4 > 0}
        for row, text in enumerate(texts)
    ]
    for some in (documents[:300], documents[300:680]):  # the index is sealed on the first, and the rest is its tail
        post("documents", json=some)
        post("similar", json={"id": 0})
    for document in documents[680:]:
        (row,) = post("check", json={"documents": [document], "within": ["shop", "open"], "k": 4}).json["rows"]
        query = {"text": document["text"], "filter": {"shop": document["id"] % 9, "open": document["open"]}, "k": 4}
        assert row["similar"] == post("similar", json=query).json["results"]
