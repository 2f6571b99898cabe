import math
from collections import Counter

import pytest

from tests.oracle import zipf_texts
from tests.service import ok, refused, running_api

NEWS = [
    {"id": "strike", "text": "harbour strike ends after talks", "day": "2024-05-01"},
    {"id": "copy", "text": "Harbour strike ends after talks!", "day": "2024-05-01"},
    {"id": "begins", "text": "harbour strike begins before talks", "day": "2024-04-01"},
    {"id": "again", "text": "harbour strike begins before the talks", "day": "2024-04-02"},
    {"id": "rail", "text": "rail strike called off", "day": "2024-05-08T00:00:00Z"},
    {"id": "fish", "text": "harbour fish market"},
    {"id": "jam", "text": "plum jam"},
]


@pytest.fixture
def ask(api, name):
    api.write(name, NEWS)
    return lambda route="similar", **query: ok(api.post(f"/v1/collections/{name}/{route}", json=query))["results"]


def ids(results):
    return [result["id"] for result in results]


def test_by_id_leaves_the_document_out_and_by_text_does_not(ask):
    assert ask(id="strike", k=1) == [{"id": "copy", "score": 1}]
    assert ask(text=NEWS[0]["text"], k=2) == [{"id": "strike", "score": 1}, {"id": "copy", "score": 1}]
    assert ids(ask(id="strike", min_score=0.3)) == ["copy", "begins", "again"]


@pytest.mark.parametrize("query", [{"text": "zebra"}, {"text": ""}, {"route": "search", "query": "zebra ?"}])
def test_a_query_with_no_known_term_gives_an_empty_list(ask, query):
    assert ask(**query) == []


def test_a_querys_unseen_words_count_in_its_length(api, name):
    api.write(name, ["reset password"])
    text = "reset password crashes android tablet"
    score = ok(api.post(f"/v1/collections/{name}/similar", json={"text": text}))["results"][0]["score"]
    assert score == pytest.approx(math.sqrt(2 / 5))
    assert api.rows(api.run("neighbors", [text], against=name))[0]["neighbors"][0]["score"] == score


def test_liked_and_disliked_examples(ask):
    assert set(ids(ask(like=[{"id": "fish"}, {"text": "plum"}]))) == {"jam", "strike", "copy", "begins", "again"}
    assert ids(ask(like=[{"text": "strike"}], k=1)) == ["strike"]
    assert ids(ask(like=[{"text": "strike"}], unlike=[{"id": "fish"}, {"text": "talks"}], k=1)) == ["rail"]


def test_collapse_drops_what_is_close_to_the_query_or_to_a_better_result(ask):
    assert ids(ask(id="strike", collapse=0.8, k=3)) == ["begins", "fish", "rail"]


def test_diversity_reorders_by_rank_score_and_leaves_the_score_a_cosine(ask):
    plain, varied = ask(text="harbour strike"), ask(text="harbour strike", diversity=0.6, k=3)
    assert (ids(plain)[:2], ids(varied)[0], set(ids(varied)[1:])) == (["strike", "copy"], "strike", {"fish", "rail"})
    assert all({"id": each["id"], "score": each["score"]} in plain for each in varied)
    assert varied[0]["rank_score"] == pytest.approx(0.4 * varied[0]["score"])
    assert varied[0]["rank_score"] > varied[1]["rank_score"] >= varied[2]["rank_score"]


def test_decay_halves_a_rank_each_half_life(ask):
    found = ask(text="harbour strike", decay={"field": "day", "half_life": "7d", "origin": "2024-05-08"})
    factors = {"rail": 1, "strike": 0.5, "copy": 0.5, "again": 2 ** (-36 / 7), "begins": 2 ** (-37 / 7), "fish": 0}
    assert {each["id"]: each["rank_score"] / each["score"] for each in found} == pytest.approx(factors)
    assert found == sorted(found, key=lambda each: -each["rank_score"])
    assert ids(ask(text="harbour strike", decay={"field": "day", "half_life": "1d"}, k=2)) == ["rail", "strike"]


@pytest.mark.parametrize("fresh", [[], ["harbour festival opens with music and food"]])
def test_diversity_orders_old_documents_as_it_did_when_they_were_new(api, name, fresh):
    texts = ["harbour strike ends", "harbour strike ends today", "strike talks at the harbour", "a rail strike in May"]
    texts += ["the old harbour has a new market for fish, fruit, bread, cheese and flowers"]
    api.write(name, [{"id": row, "text": text, "day": "2024-01-01"} for row, text in enumerate(texts)])
    api.write(name, [{"id": "fresh", "text": text, "day": "2024-09-01"} for text in fresh])

    def order(**query):
        query |= {"text": "harbour strike", "diversity": 0.2}
        found = ok(api.post(f"/v1/collections/{name}/similar", json=query))["results"]
        assert found == sorted(found, key=lambda each: -each["rank_score"])
        return [id for id in ids(found) if id != "fresh"]

    assert order(decay={"field": "day", "half_life": "7d", "origin": "2024-09-01"}) == order() == [0, 2, 1, 3, 4]


@pytest.mark.parametrize("query", [{"id": "strike"}, {"route": "search", "query": "harbour talks talks zebra"}])
def test_explained_terms_sum_to_the_score(ask, query):
    found = ask(explain=True, fields=["day"], **query)
    assert [sum(each["terms"].values()) for each in found] == pytest.approx([each["score"] for each in found], abs=1e-8)
    fish = next(each for each in found if each["id"] == "fish")
    assert (list(fish["terms"]), fish["document"]) == (["harbour"], {"day": None})


def test_search_is_bm25_on_the_collection_as_it_is_now(api, name):
    texts = zipf_texts(900, 10, 300)
    for start, stop in ((0, 700), (700, 900)):
        api.write(name, [{"id": row, "text": texts[row] + " w1" * (start // 100)} for row in range(start, stop)])
        counts = [Counter(document["text"].split()) for document in api.export(name)]
        mean = sum(each.total() for each in counts) / stop
        frequencies = Counter(word for each in counts for word in each)
        idf = {word: math.log(1 + (stop - df + 0.5) / (df + 0.5)) for word, df in frequencies.items()}
        for query in texts[:20]:
            scores = [
                sum(
                    idf[word] * own[word] * 2.5 / (own[word] + 1.5 * (0.25 + 0.75 * own.total() / mean))
                    for word in query.split()
                )
                for own in counts
            ]
            best = sorted((row for row in range(stop) if scores[row]), key=lambda row: -round(scores[row], 8))[:10]
            found = ok(api.post(f"/v1/collections/{name}/search", json={"query": query}))["results"]
            assert found == [{"id": row, "score": pytest.approx(scores[row])} for row in best]


@pytest.mark.parametrize(
    ("body", "status", "mention"),
    [
        ({"id": "nope"}, 404, "nope"),
        ({"like": [{"id": ""}]}, 404, "document"),
        ({}, 422, "`text`"),
        ({"id": "jam", "text": "a"}, 422, "one of"),
        ({"id": "jam", "filter": {"any": [{"a": 1}, {"year": {"after": 3}}]}}, 422, "filter.any[1].year.after"),
        ({"id": "jam", "decay": {"field": "day", "half_life": "soon"}}, 422, "decay.half_life"),
        ({"id": "jam", "decay": {"field": "dya", "half_life": "1d"}}, 422, "dya"),
        ([{"id": "jam"}, {"id": "jam", "k": 0}], 422, "[1]"),
    ],
)
def test_wrong_queries(api, name, ask, body, status, mention):
    code = "not_found" if status == 404 else "invalid_parameter"
    refused(api.post(f"/v1/collections/{name}/similar", json=body), status, code, mention)


def test_a_deleted_collection_is_gone_from_lookups_and_from_the_disk(kernels, shared_redis, name, tmp_path):
    with running_api(shared_redis, index_dir=tmp_path / "indexes") as api:
        # Large enough to be built by a process of its own.
        api.write(name, [{"id": row, "text": f"red w{row // 2}", "padding": "x" * 9000} for row in range(1000)])
        assert ok(api.post(f"/v1/collections/{name}/similar", json={"id": 4, "k": 1}))["results"] == [
            {"id": 5, "score": 1}
        ]
        assert len(list(tmp_path.rglob("*.index"))) == 1
        api.delete(f"/v1/collections/{name}")
        assert list(tmp_path.rglob("*.index")) == []
        refused(api.post(f"/v1/collections/{name}/similar", json={"id": 4}), 404, "not_found", name)
