from contextlib import closing

import pytest

from nearkin.documents.against import against_collection
from nearkin.documents.preparation import StoredDocuments, prepare_on_collection
from nearkin.live.indexes import LiveIndexes
from nearkin.schema.errors import Problem
from nearkin.schema.job_types import parse_job
from nearkin.settings import Settings
from nearkin.store.collections import Collections
from nearkin.store.connection import Store
from nearkin.store.jobs import Jobs, Submission
from tests.service import ok, refused

POSTS = [
    {"id": 1, "text": "red fox", "status": "open", "day": "31/05/2024", "by": {"team": "a"}, "tags": [], "due": None},
    {"id": 2, "text": "red hen", "status": "shut", "day": "01/06/2024", "by": {"team": "b"}, "tags": [], "due": ""},
]
PRODUCTS = [
    {"code": "p1", "title": "Pine stool", "description": "Three legs and a round seat", "shop": "north"},
    {"code": "p2", "title": "Tin kettle", "description": "Whistles when the water boils", "shop": "north"},
]


def with_filter(api, name, filter):
    """The answers of every route that takes a filter."""
    path = f"/v1/collections/{name}"
    yield api.post(f"{path}/similar", json={"text": "red", "filter": filter})
    yield api.post(f"{path}/search", json={"query": "red", "filter": filter})
    yield api.post("/v1/jobs", json={"type": "vectorize", "collection": name, "filter": filter})
    yield api.post("/v1/jobs", json={"type": "vectorize", "documents": POSTS, "filter": filter})
    yield api.post(f"{path}/documents/delete", json={"filter": filter})


@pytest.mark.parametrize(
    ("filter", "mentions"),
    [
        ({"not": {"sttaus": "open"}}, ["'sttaus'", "Did you mean 'status'?"]),
        ({"any": [{"status": "open"}, {"not": {"by.taem": {"in": ["a"]}}}]}, ["Did you mean 'by.team'?"]),
        ({"team": "a"}, ["Did you mean 'by.team'?"]),
        ({"not": {"day": {"gte": "2024-01-01"}}}, ["ISO date", "'day'", "/2024'"]),
        ({"not": {"status": {"lt": 3}}}, ["a number", "'status'"]),
        ({"not": {"by": "a"}}, ["'by'", "{'team'"]),
    ],
)
def test_a_filter_that_cannot_be_meant_is_refused_everywhere(api, name, filter, mentions):
    api.write(name, POSTS)
    for response in with_filter(api, name, filter):
        refused(response, 422, "invalid_parameter", "`filter`: ", *mentions)
    assert api.export(name) == POSTS


def test_a_blank_field_is_known(api, name):
    api.write(name, POSTS)
    filter = {"any": [{"tags": "a"}, {"due": {"lt": "2024-01-01"}}, {"Due": {"gt": 0}}]}
    assert [response.status_code for response in with_filter(api, name, filter)] == [200, 200, 202, 202, 200]


def test_a_field_is_known_while_a_living_document_has_it(api, name):
    path, pinned = f"/v1/collections/{name}", {"filter": {"pinned": True}}

    def search():
        return api.post(f"{path}/search", json={"query": "red", **pinned})

    def delete(**headers):
        return api.post(f"{path}/documents/delete", json=pinned, headers=headers)

    api.put(path)
    assert (ok(search()), ok(delete())["deleted"]) == ({"results": []}, 0)
    api.write(name, POSTS)
    refused(search(), 422, "invalid_parameter", "'pinned'")
    api.write(name, [{"id": 3, "text": "red jay", "pinned": True}])
    assert [hit["id"] for hit in ok(search())["results"]] == [3]

    once = {"Idempotency-Key": name}
    assert ok(delete(**once)) == ok(delete(**once)) == {"deleted": 1, "documents": 2}
    for response in (search(), delete()):
        refused(response, 422, "invalid_parameter", "'pinned'")


@pytest.mark.parametrize("option", ["text_fields", "id_field", "within", "target"])
def test_a_slip_gets_its_near_spelling(api, option):
    job = {"type": "train" if option == "target" else "neighbors", "documents": POSTS, option: "statsu"}
    refused(api.post("/v1/jobs", json=job), 422, "invalid_parameter", f"`{option}`", "Did you mean 'status'?")


def test_the_other_sides_fields(api, name):
    api.write(name, PRODUCTS, id_field="code", text_fields="description")
    job = {"type": "neighbors", "documents": [{"name": "tin kettle", "town": "Ely"}], "against": name}
    done = api.run(**job, against_text_fields=["title"], against_id_field="code")
    assert api.rows(done)[0]["neighbors"] == [{"id": "p2", "score": 1}]
    params = api.submit(**job)["params"]
    assert (params["against_id_field"], params["against_text_fields"]) == ("code", ["description"])

    for changes, mentions in [
        ({"against_id_field": "title"}, ["`against_id_field`", "'code'"]),
        ({"against_text_fields": ["titel"]}, ["`against_text_fields`", name, "Did you mean 'title'?"]),
        ({"within": ["town"]}, ["`within`", name, "'town'"]),
        ({"against": None, "against_id_field": "code"}, ["`against_id_field`", "`against`"]),
        ({"against": None, "against_text_fields": ["title"]}, ["`against_text_fields`", "`against`"]),
    ]:
        refused(api.post("/v1/jobs", json=job | changes), 422, "invalid_parameter", *mentions)


def test_within_needs_its_field_in_a_collection_that_has_documents(api, shared_redis, name, tmp_path):
    api.put(f"/v1/collections/{name}")
    with closing(Store(Settings(redis_url=shared_redis, index_dir=tmp_path))) as store:
        indexes = LiveIndexes(store)
        indexes.current(name).require_within(["state"])
        api.write(name, POSTS)
        indexes.current(name).require_within(["status", "due"])
        with pytest.raises(Problem, match=f"`within`: In the collection '{name}': No document has 'state'"):
            indexes.current(name).require_within(["state"])


def test_check_knows_the_collections_fields(api, name):
    api.write(name, [each | {"summary": "Made by hand"} for each in PRODUCTS], text_fields="title,description")
    path, body = f"/v1/collections/{name}/check", {"documents": [{"title": "Mat", "summary": "Of coir", "town": "Ely"}]}
    assert ok(api.post(path, json=body))["rows"][0]["duplicate_of"] is None
    refused(api.post(path, json=body | {"within": ["town"], "add": True}), 422, "invalid_parameter", name, "'town'")


def sent_to_products(api, name, documents):
    api.write(
        name, [each | {"notes": "Sold out since the spring"} for each in PRODUCTS], text_fields="title,description"
    )
    yield api.post("/v1/jobs", json={"type": "duplicates", "against": name, "documents": documents})
    yield api.post(f"/v1/collections/{name}/documents", json=documents)


@pytest.mark.parametrize(
    ("documents", "other"),
    [
        ([{"name": "Tin kettle", "description": "Whistles"}], "name"),
        ([{"title": "Tin kettle", "descripton": "Whistles"}], "descripton"),
        ([{"title": "Tin kettle", "text": "Whistles"}], "text"),
        ([{"title": "Tin kettle", "description": "Whistles"}, {"name": "Mat", "description": "Coir"}], "name"),
    ],
)
def test_a_look_alike_of_a_text_field_is_not_passed_over(api, name, documents, other):
    for response in sent_to_products(api, name, documents):
        refused(response, 422, "ambiguous_fields", f"'{other}'")
    refused(api.post(f"/v1/collections/{name}/check", json={"documents": documents}), 422, "ambiguous_fields", other)


@pytest.mark.parametrize(
    "others",
    [
        {},
        {"author": "Ann Lee", "town": "New York", "status": "on sale", "price": 3},
        {"notes": "A field that the collection has too"},
        {"description": None, "summary": "Another field, as the null says"},
    ],
)
def test_a_text_field_may_be_left_out(api, name, others):
    assert [each.status_code for each in sent_to_products(api, name, [{"title": "Mat", **others}])] == [202, 200]


def test_a_model_does_not_pass_over_a_look_alike(api, name):
    api.run("cluster", PRODUCTS, k=2, model=name)
    renamed = [{"Artikel": "Tin kettle", "description": "Whistles"}]
    api.write(name, renamed)
    for response in (
        api.post(f"/v1/models/{name}/predict", json={"documents": renamed}),
        api.post("/v1/jobs", json={"type": "predict", "model": name, "collection": name}),
    ):
        refused(response, 422, "ambiguous_fields", "'title'", "`text_fields=Artikel,description`")


@pytest.mark.parametrize("side", ["own", "other"])
@pytest.mark.parametrize("change", ["swap", "delete", "rename"])
def test_a_collection_that_changes_just_before_submission(api, shared_redis, name, side, change):
    own, other, changed = f"{name}-own", f"{name}-other", f"{name}-{side}"
    api.write(own, POSTS)
    api.write(other, POSTS)
    with closing(Store(Settings(redis_url=shared_redis))) as store:
        ours, theirs = Collections(store).state(own), Collections(store).state(other)
        job = parse_job({"type": "duplicates", "collection": own, "against": other})
        job, counterpart = against_collection(job, stored(theirs))
        job = prepare_on_collection(job, stored(ours), counterpart)
        if change == "delete":
            ok(api.post(f"/v1/collections/{changed}/documents/delete", json={"ids": [1, 2]}))
        elif change == "swap":
            api.write(changed, [], replace_all=True)
        else:
            api.write(changed, PRODUCTS, replace_all=True, text_fields="title")
        with pytest.raises(Problem, match="changed during this request"):
            Jobs(store).submit(Submission(job, None, counterpart.text_fields, [ours, theirs]), None)


def stored(state):
    return StoredDocuments(state.collection, state.snapshot.pieces, state.snapshot.sampled_pieces)
