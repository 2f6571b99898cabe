import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

from tests.local_jobs import run
from tests.oracle import SKLEARN, assert_neighbors, cosines, duplicates_of, without_self, zipf_texts
from tests.service import ok, refused


def test_against_equals_sklearn_fitted_on_the_collection(api, name):
    theirs, ours = zipf_texts(2300, 5), zipf_texts(200, 5, seed=1) + zipf_texts(30, 5)
    api.put(f"/v1/collections/{name}", json={"vectorizer": SKLEARN})
    api.write(name, [{"id": row, "text": text} for row, text in enumerate(theirs)])
    fitted = TfidfVectorizer().fit(theirs)
    scores = (fitted.transform(ours) @ fitted.transform(theirs).T).toarray().round(12)
    assert_neighbors(api.rows(api.run("neighbors", ours, against=name, k=4)), scores, 4)

    job = api.run("duplicates", ours, against=name, threshold=0.6)
    expected = [int(own.round(10).argmax()) if own.max() >= 0.6 else None for own in scores]
    assert [row["duplicate_of"] for row in api.rows(job)] == expected
    pairs = api.rows(job, "pairs", fields="text")
    assert sorted([pair["a"], pair["b"]] for pair in pairs) == np.argwhere(scores >= 0.6).tolist()
    assert all(
        (pair["a_document"]["text"], pair["b_document"]["text"]) == (ours[pair["a"]], theirs[pair["b"]])
        for pair in pairs
    )
    refused(
        api.post("/v1/jobs", json={"type": "neighbors", "documents": ["a"], "against": name, "vectorizer": {}}),
        422,
        "invalid_parameter",
    )


def test_two_lists_may_keep_their_text_in_different_fields(api, name):
    api.write(
        name,
        [{"id": 1, "title": "oak lamp", "notes": ""}, {"id": 2, "title": "steel desk"}],
        text_fields="title^2,notes",
    )
    for documents in (["oak lamp"], [{"title": "oak lamp", "notes": None, "name": "not this one"}]):
        row = api.rows(api.run("duplicates", documents, against=name, threshold=1))[0]
        assert row == {"id": 0, "duplicate_of": 1, "score": 1, "identical": True}


def test_a_job_on_a_collection_takes_a_filter(api, name):
    api.write(name, [{"id": row, "text": "red", "even": row % 2 == 0} for row in range(5)])
    assert [row["id"] for row in api.rows(api.run("neighbors", collection=name, filter={"even": True}))] == [0, 2, 4]
    assert ok(api.get(f"/v1/collections/{name}"))["documents"] == 5


def test_within_equals_brute_force_among_equal_groups():
    texts, groups = zipf_texts(400, 4, 60), np.arange(400) % 3
    documents = [
        {"text": text, "shop": str(group) if row % 2 else int(group)}
        for row, (text, group) in enumerate(zip(texts, groups, strict=True))
    ]
    scores = cosines(texts) * (groups == groups[:, None])
    assert_neighbors(run("neighbors", documents, within=["shop"], vectorizer=SKLEARN).rows, without_self(scores), 10)
    rows = run("duplicates", documents, within=["shop"], threshold=0.8, vectorizer=SKLEARN).rows
    assert [row["duplicate_of"] for row in rows] == duplicates_of(scores, 0.8)


@pytest.mark.parametrize("count", [1, 300])
def test_the_histogram_counts_each_documents_best_score(count):
    texts = zipf_texts(count)
    histogram = run("duplicates", [*texts, ""], vectorizer=SKLEARN).summary["histogram"]
    best = without_self(cosines([*texts, ""])).max(axis=1)[:-1]
    assert (histogram["counts"], histogram["documents"]) == (np.histogram(best, histogram["edges"])[0].tolist(), count)
