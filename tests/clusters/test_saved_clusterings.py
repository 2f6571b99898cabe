import pytest

from tests.clusters.corpora import COMPLAINT_TEXTS, planted
from tests.service import ok, refused

NEW = ["my card is not working", "the delivery was late", "forgot my password", "zebra", None]


def predicted(api, name, documents):
    return ok(api.post(f"/v1/models/{name}/predict", json={"documents": documents}))["rows"]


@pytest.mark.parametrize("parameters", [{}, {"algorithm": "kmeans"}, {"vectorizer": {"lsa": 8}}], ids=str)
def test_the_documents_of_a_clustering_predict_their_own_rows(api, name, parameters):
    texts, _ = planted([80, 60, 40, 20])
    rows = api.rows(api.run("cluster", texts, k=4, model=name, **parameters))
    again = api.rows(api.run("predict", texts, model=name))
    assert again == predicted(api, name, texts)
    assert [(row["prediction"], row["label"]) for row in again] == [(row["cluster"], row["label"]) for row in rows]
    assert [row["score"] for row in again] == pytest.approx([row["score"] for row in rows])


def test_params_show_what_was_chosen(api):
    def chosen(**parameters):
        params = api.run("cluster", COMPLAINT_TEXTS, **parameters)["params"]
        return [params[name] for name in ("k", "algorithm", "word_forms", "function_words")]

    assert chosen() == ["auto", "topics", "en", "en"]
    assert chosen(k=2, vectorizer={"stem": False, "lsa": 3}) == [2, "kmeans", "none", "en"]
    assert chosen(vectorizer={"preset": "sklearn"}) == ["auto", "topics", "none", "none"]


def test_renaming_and_merging_change_later_predictions(api, name):
    api.run("cluster", COMPLAINT_TEXTS, k=3, model=name)
    assert [row["prediction"] for row in predicted(api, name, NEW)] == [0, 1, 2, None, None]

    model = ok(api.patch(f"/v1/models/{name}", json={"merge": [[2, 0]], "rename": {"2": "Account"}}))
    assert model == ok(api.get(f"/v1/models/{name}"))
    assert [(each["cluster"], each["size"], each["parts"]) for each in model["clusters"]] == [
        (1, 5, [1]),
        (2, 10, [0, 2]),
    ]
    rows = predicted(api, name, NEW)
    assert [row["prediction"] for row in rows] == [2, 1, 2, None, None]
    assert rows[0]["label"] == rows[2]["label"] == "Account"
    assert 0 < rows[0]["score"] < 1


def test_a_change_that_cannot_be_made_changes_nothing(api, name):
    api.run("cluster", COMPLAINT_TEXTS, k=3, model=name)
    path = f"/v1/models/{name}"
    before = ok(api.get(path))
    for change, mention in [
        ({}, "rename"),
        ({"rename": {"7": "x"}}, "no cluster 7"),
        ({"rename": {"0": " "}}, "rename"),
        ({"rename": {"0": "x", "1": "x"}}, "both"),
        ({"merge": [[0, 0]]}, "twice"),
        ({"merge": [[0]]}, "merge"),
        ({"merge": [[0, 1]], "rename": {"1": "x"}}, "merged into cluster 0"),
    ]:
        refused(api.patch(path, json=change), 422, "invalid_parameter", mention)
    assert ok(api.get(path)) == before
    refused(api.patch(path + "x", json={"rename": {"0": "x"}}), 404, "not_found")
    refused(api.post("/v1/jobs", json={"type": "cluster", "documents": ["a"], "model": name}), 409, "conflict")


def test_only_a_clustering_can_be_changed(api, name):
    api.run("train", [{"text": text, "n": row} for row, text in enumerate(COMPLAINT_TEXTS)], target="n", model=name)
    refused(api.patch(f"/v1/models/{name}", json={"rename": {"0": "x"}}), 409, "conflict", "not a clustering")
