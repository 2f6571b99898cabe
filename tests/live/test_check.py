from concurrent.futures import ThreadPoolExecutor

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
