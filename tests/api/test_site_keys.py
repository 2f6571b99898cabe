"""A key that stands in a public page, and the pages that may send it."""

import json
import re
import subprocess
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from nearkin.api.public_view import PublicView
from nearkin.client.client import Client
from nearkin.local.backups import restore_backup, write_backup
from nearkin.local.redis_server import running_redis
from nearkin.schema.collections import CollectionSettings
from nearkin.schema.errors import Code, Problem
from nearkin.schema.lookups import SearchQuery
from nearkin.settings import Settings
from nearkin.store.collections import Collections
from nearkin.store.connection import Store
from tests.browser import browsing
from tests.service import NEARKIN, environment_with, eventually, ok, refused, running_api
from tests.test_docs import ROOT, examples

SITE_KEY = "c2l0ZQ=="
SITE, OWNER = ({"Authorization": f"Bearer {key}"} for key in (SITE_KEY, "owner"))
PUBLIC = ["title", "day", "section", "author", "place.city", "not", "unused"]
NEWS = [
    {
        "id": "ends",
        "Title": "hidden draft",
        "title": "Harbour strike ends",
        "body": "Dockers accept hidden terms",
        "Day": "2020-01-01",
        "day": "2025-03-10",
        "section": "work",
        "author": {"name": "Ann"},
        "author.email": "hidden@example.com",
        "place": {"city": "Oslo", "street": "hidden lane"},
        "margin": 5,
    },
    {"id": "begins", "TITLE": "Harbour strike begins", "body": "Dockers stop", "day": "2025-02-01", "section": "work"},
    {"id": "fish", "title": "Harbour fish market", "body": "New stalls", "day": "2025-03-01", "section": "food"},
]
HARBOUR = {"query": "harbour"}


@contextmanager
def serving(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def origins(tmp_path_factory):
    """Two sites, of which the service lists the first."""
    folder = tmp_path_factory.mktemp("site")
    (folder / "index.html").write_text('<link rel="icon" href="data:,">')
    with serving(folder) as listed, serving(folder) as other:
        yield listed, other


@pytest.fixture(scope="module")
def store_url(kernels, tmp_path_factory):
    with running_redis(tmp_path_factory.mktemp("store")) as url:
        yield url


@pytest.fixture(scope="module")
def keyless(store_url, origins):
    """The owner writes through this process, and visitors call another."""
    with running_api(store_url, cors_origins=origins[0]) as api:
        ok(api.put("/v1/collections/news", json={"text_fields": ["title^2", "body"], "public_fields": PUBLIC}), 201)
        api.write("news", NEWS)
        api.write("payroll", ["harbour"])
        yield api


@pytest.fixture(scope="module")
def indexes(tmp_path_factory):
    return tmp_path_factory.mktemp("indexes")


@pytest.fixture(scope="module")
def site(store_url, keyless, origins, indexes):
    """It has site keys and no others."""
    keys = f"{SITE_KEY}=news, {SITE_KEY} = shop,{SITE_KEY}=titles,{SITE_KEY}=planned,news-page=news,busy=news"
    settings = {"site_keys": keys, "cors_origins": f"{origins[0].upper()}/", "max_site_queries_per_second": 200}
    with running_api(store_url, index_dir=indexes, **settings) as api:
        yield api


def search(api, name="news", **query):
    return api.post(f"/v1/collections/{name}/search", json=HARBOUR | query, headers=SITE)


def similar(api, body, name="news"):
    return api.post(f"/v1/collections/{name}/similar", json=body, headers=SITE)


def ids(response):
    return sorted(hit["id"] for hit in ok(response)["results"])


def documents(response):
    return {hit["id"]: hit["document"] for hit in ok(response)["results"]}


def test_every_other_route_is_closed(site):
    operations = [
        (method, re.sub(r"{\w+}", "news", path))
        for path, methods in ok(site.get("/openapi.json"))["paths"].items()
        for method, operation in methods.items()
        if operation["security"]
    ]
    assert {("get", "/metrics"), ("post", "/v1/collections/news/check")} < set(operations)
    for method, path in [*operations, ("post", "/console/columns")]:
        refused(site.request(method, path), 401, "unauthorized")
        if not path.endswith(("/similar", "/search")):
            refused(site.request(method, path, headers=SITE), 403, "forbidden", "site key")
    for name in ("payroll", "absent", "NEWS"):
        refused(search(site, name), 403, "forbidden", "its own collection")
    refused(search(site, "planned"), 404, "not_found")
    whole_entry = {"Authorization": f"Bearer {SITE_KEY}=news"}
    refused(site.post("/v1/collections/news/search", json=HARBOUR, headers=whole_entry), 401, "unauthorized")


def test_the_console_asks_for_another_key(site):
    for path in ("jobs", "jobs/1", "collections", "collections/news", "models", "models/news"):
        assert "That key was not accepted" in site.get(f"/console/{path}", headers=SITE).text
    assert "This service needs a key" in site.get("/").text


def test_what_is_public_is_answered_as_for_the_owner(site, keyless):
    queries = [
        {"id": "ends", "fields": ["Id", "section", "AUTHOR.Name", "Place.City"], "collapse": 0.9, "diversity": 0.3},
        {"text": "harbour", "decay": {"field": "day", "half_life": "7d", "origin": "2025-03-10"}, "min_score": 0.1},
        {"like": [{"id": "fish"}], "unlike": [{"text": "stop"}], "filter": {"not": {"ID": {"in": ["begins"]}}}},
        {"text": "harbour", "filter": json.dumps({"any": [{"place.CITY": "Oslo"}, {" Section": "food"}]}), "k": 100},
    ]
    answers = ok(similar(site, queries))
    assert answers == ok(similar(keyless, queries))
    assert [len(answer["results"]) for answer in answers] == [2, 3, 1, 2]


def test_a_star_means_the_public_fields(site):
    found = documents(search(site, fields="*"))
    public = {"title": "Harbour strike ends", "day": "2025-03-10", "section": "work", "author": {"name": "Ann"}}
    assert found["ends"] == public | {"place.city": "Oslo", "not": None, "unused": None}
    assert found["begins"]["title"] == "Harbour strike begins"


@pytest.mark.parametrize("field", ["body", "BODY", "margin", "absent", "place", "place.street", "titles", "body.title"])
def test_other_fields_are_refused_wherever_they_are_named(site, field):
    for parameter, query in [
        ("fields", {"fields": ["title", field]}),
        ("fields", {"fields": f"*,{field}"}),
        ("filter", {"filter": {field: {"gt": 1}}}),
        ("filter", {"filter": json.dumps({"day": 1, "not": {"any": [{"day": 1}, {field: 1}]}})}),
        ("decay.field", {"decay": {"field": field, "half_life": "1d"}}),
    ]:
        for body in ({"id": "ends", **query}, [{"id": "fish"}, {"id": "ends", **query}]):
            refused(similar(site, body), 403, "forbidden", f"`{parameter}`", "public_fields")


def test_no_spelling_reaches_a_private_key(site, keyless):
    fields = ["Title", "author.email"]
    assert list(documents(search(keyless, fields=fields))["ends"].values()) == ["hidden draft", "hidden@example.com"]
    assert documents(search(site, fields=fields))["ends"] == {"Title": "Harbour strike ends", "author.email": None}
    assert documents(search(site, fields=["author.name"])) == documents(search(keyless, fields=["author.name"]))
    assert documents(search(site, fields=["author.name"]))["ends"]["author.name"]
    assert ids(search(site, filter={"not": {"not": {"Title": "hidden draft"}}})) == []
    assert ids(search(site, filter={"Title": "Harbour strike ends"})) == ["ends"]
    refused(search(site, filter={"author.email": "hidden@example.com"}), 403, "forbidden", "inside an object")
    decay = {"field": "Day", "half_life": "1d", "origin": "2025-03-10"}
    assert ok(similar(site, {"text": "harbour", "decay": decay}))["results"][0]["id"] == "ends"
    refused(search(site, filter={"NOT": {"in": [1]}}), 422, "invalid_parameter", "operator")
    refused(search(site, filter={"day": 1, "DAY": 2}), 422, "invalid_parameter", "already")


def test_explain_shows_only_public_text(site, keyless):
    refused(similar(site, {"id": "ends", "explain": True}), 403, "forbidden", "`explain`")
    refused(search(site, explain=True), 403, "forbidden", "`explain`")
    ok(keyless.put("/v1/collections/titles", json={"text_fields": ["Title^2"], "public_fields": ["title"]}), 201)
    keyless.write("titles", [{"id": 1, "Title": "red fox"}, {"id": 2, "Title": "red hidden", "title": "other"}])
    hits = ok(similar(site, {"text": "red hidden", "explain": True}, "titles"))["results"]
    assert {hit["id"]: list(hit["terms"]) for hit in hits} == {1: ["red"], 2: []}
    assert all(set(hit) == {"id", "score", "terms"} for hit in hits)


def test_no_problem_names_a_private_field(site):
    decay = {"field": "unused", "half_life": "1d"}
    refused(similar(site, {"id": "ends", "decay": decay}), 422, "invalid_parameter", "has a date there yet")
    assert "margin" not in search(site, filter={"unused": 1}).text
    refused(similar(site, {"id": "absent"}), 404, "not_found", "absent")

    def talkative(live, asked):
        raise Problem(Code.INVALID_PARAMETER, f"{asked.query}: Their fields are 'margin' and 'body'.")

    view = PublicView(CollectionSettings(public_fields=PUBLIC))
    for parameter in ("`filter`", "`decay.field`", "`other`"):
        with pytest.raises(Problem) as raised:
            view.results(talkative, None, SearchQuery(query=parameter), None)
        assert "margin" not in raised.value.detail


def test_a_change_holds_at_once_in_another_process_and_rebuilds_nothing(site, keyless, indexes):
    shop = [{"sku": "a", "id": "hidden", "text": "harbour map", "price": 3, "cost": 1}]
    keyless.write("shop", shop, id_field="sku")
    assert documents(search(site, "shop", fields="*", filter={"SKU": "a"})) == {"a": {}}
    refused(search(site, "shop", fields="id"), 403, "forbidden")
    files = {path: path.stat().st_mtime_ns for path in indexes.rglob("*.index")}

    with Client(str(keyless.base_url)) as client:
        collection = client.collection("shop").configure(public_fields=["price", "cost"])
        assert documents(search(site, "shop", fields="*")) == {"a": {"price": 3, "cost": 1}}
        words = ["collections", "configure", "shop", "--public-fields", "price", "--url", str(keyless.base_url)]
        subprocess.run([*NEARKIN, *words], env=environment_with(), capture_output=True, check=True)
        refused(search(site, "shop", filter={"cost": 1}), 403, "forbidden")
        assert files == {path: path.stat().st_mtime_ns for path in indexes.rglob("*.index")} != {}

        collection.configure(vectorizer={"stem": True}).add(shop, replace_all=True)
        assert documents(search(site, "shop", fields="*")) == {"a": {"price": 3}}
        assert collection.configure(public_fields=[]).info()["public_fields"] == []
    refused(keyless.put("/v1/collections/shop", json={"public_fields": "*"}), 422, "invalid_parameter", "Name each")


def test_a_backup_keeps_the_public_fields(keyless, store_url, redis_url, tmp_path):
    write_backup(Settings(redis_url=store_url), None, tmp_path / "backup.zip")
    restore_backup(Settings(redis_url=redis_url), None, tmp_path / "backup.zip")
    store = Store(Settings(redis_url=redis_url))
    assert Collections(store).get("news").public_fields == PUBLIC
    store.close()


@pytest.mark.parametrize(
    ("body", "status", "mention"),
    [
        ({"id": "ends", "k": 101}, 422, "100 results"),
        ([{"id": "ends", "k": 100}] * 11, 422, "1,000 results"),
        ([{"id": "ends"}] * 51, 413, "50 queries"),
        ({"like": [{"id": "ends"}] * 200, "unlike": [{"id": "fish"}]}, 422, "200 examples"),
        ({"id": "ends", "filter": {"any": [{"day": 1}] * 50}}, 422, "50 conditions"),
        ({"id": "ends", "fields": [f"author.{place}" for place in range(51)]}, 422, "50 fields"),
        ({"id": "ends", "fields": ["author" + ".name" * 9]}, 422, "8 dots"),
        ({"id": "ends", "fields": ["title", "TITLE"]}, 422, "two spellings"),
        ({"id": "ends", "collapse": 0.01}, 422, "0.3"),
        ({"text": "harbour " * 20_000}, 413, "131,072 bytes"),
    ],
)
def test_limits_hold_for_site_keys_alone(site, keyless, body, status, mention):
    assert mention in ok(similar(site, body), status)["detail"]
    assert ok(similar(keyless, body))


def test_a_chunked_body_has_the_same_limit(site):
    post, body = partial(site.post, "/v1/collections/news/search", headers=SITE), json.dumps(HARBOUR).encode()
    assert len(ids(post(content=iter([body.ljust(128 << 10)])))) == 3
    refused(post(content=iter([body.ljust(128 << 10), b" "])), 413, "too_large")


def test_each_query_counts_towards_the_keys_rate(site, origins):
    headers = {"Authorization": "Bearer busy", "Origin": origins[0]}
    # These are refused before any lookup, and so come faster than the rate on a slow machine too.
    post = partial(site.post, "/v1/collections/news/search", json=[HARBOUR | {"fields": "body"}] * 50, headers=headers)
    response = next(response for response in (post() for _ in range(50)) if response.status_code != 403)
    refused(response, 429, "too_many_requests", "NEARKIN_MAX_SITE_QUERIES_PER_SECOND")
    assert response.headers["Access-Control-Allow-Origin"] == origins[0]
    assert "Retry-After" in response.headers["Access-Control-Expose-Headers"]
    assert len(ids(search(site))) == 3
    assert eventually(lambda: post(json=HARBOUR).status_code == 200)


def test_only_the_two_routes_are_shared_and_only_with_listed_origins(site, origins):
    listed, other = ({"Origin": origin, "Access-Control-Request-Method": "POST"} for origin in origins)
    preflight = site.options("/v1/collections/absent/search", headers=listed)
    assert (preflight.status_code, preflight.headers["Access-Control-Allow-Origin"]) == (204, origins[0])
    assert "Access-Control-Allow-Credentials" not in preflight.headers
    assert preflight.headers["Vary"] == search(site).headers["Vary"] == "Origin"
    unshared = [("news/search", other), ("news/check", listed), ("news", listed), ("news/documents/search", listed)]
    for path, headers in unshared:
        for method in ("OPTIONS", "POST", "GET"):
            response = site.request(method, f"/v1/collections/{path}", headers=headers | SITE)
            assert [name for name in response.headers if name.startswith("access-control")] == []


def test_with_no_key_a_listed_origin_gets_the_two_routes_and_no_more(keyless, origins):
    listed, other = ({"Origin": origin} for origin in origins)
    post = partial(keyless.post, "/v1/collections/news/search", json=HARBOUR)
    assert len(ids(post(headers=listed))) == 3
    refused(post(headers=other), 403, "forbidden", "Origin")
    refused(post(headers=listed | {"Host": "nearkin.example"}), 403, "forbidden", "Host")
    refused(keyless.post("/v1/collections/news/documents", json=["new"], headers=listed), 403, "forbidden", "Origin")


def test_beside_other_keys_and_for_any_origin(keyless, store_url):
    with running_api(store_url, api_keys="owner", site_keys=f"{SITE_KEY}=news", cors_origins="*") as api:
        response = api.post("/v1/collections/news/search", json=HARBOUR | {"fields": "margin"}, headers=OWNER)
        assert documents(response)["ends"] == {"margin": 5}
        assert response.headers["Access-Control-Allow-Origin"] == "*"
        refused(search(api, fields="margin"), 403, "forbidden")
        assert "Access-Control-Allow-Origin" not in api.get("/v1/collections", headers=OWNER).headers


def test_the_documented_example_in_a_browser(site, origins):
    ((example, _),) = examples(ROOT / "docs" / "recommendations.md", "js")
    url = str(site.base_url).rstrip("/")
    script = example.replace("https://nearkin.example.com", url)

    def outcome(script):
        return page.evaluate(f"async () => {{ try {{ {script}; return titles }} catch (e) {{ return e.message }} }}")

    with browsing(url) as page:
        page.goto(origins[0])
        assert outcome(script) == ["Harbour strike begins", "Harbour fish market"]
        assert "public_fields" in outcome(script.replace('["title"]', '["body"]'))
        assert "valid key" in outcome(script.replace("news-page", "wrong"))
        assert outcome(script.replace("/similar", "/check")) == "Failed to fetch"
        assert outcome(script.replace("method:", 'credentials: "include", method:')) == "Failed to fetch"
        page.goto(origins[1])
        assert outcome(script) == "Failed to fetch"
        assert sum("blocked by CORS policy" in str(complaint) for complaint in page.complaints) == 3
        page.complaints.clear()
