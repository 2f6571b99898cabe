import csv
import io
import json

import pytest
from redis import Redis

from nearkin.local.redis_server import running_redis
from tests.browser import browsing
from tests.models.samples import column, reviews
from tests.service import ok, refused, running_api, running_worker


def predict(api, name, documents, **parameters):
    return ok(api.post(f"/v1/models/{name}/predict", json={"documents": documents, **parameters}))["rows"]


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


def test_a_model_is_saved_listed_used_replaced_and_removed(api, name):
    documents, new = reviews(100), [{"id": 2**70, "text": "w1 w4 w7"}, "w2 w5", None]
    job = api.run("train", documents, target="team", algorithm="logistic", model=name)
    described = ok(api.get(f"/v1/models/{name}"))
    assert (described["kind"], described["job"]) == ("classification", job["id"])
    assert described["metrics"] == job["summary"]["metrics"]
    assert described in ok(api.get("/v1/models"))["models"]

    rows = predict(api, name, new)
    assert [(row["id"], row["prediction"]) for row in rows[:2]] == [(2**70, "t1"), (1, "t2")]
    assert sum(rows[2]["probabilities"].values()) == pytest.approx(1)
    assert api.rows(api.run("predict", new, model=name)) == rows
    assert list(predict(api, name, new, top_classes=1)[0]["probabilities"]) == ["t1"]
    assert "probabilities" not in predict(api, name, new, top_classes=0)[0]
    assert predict(api, name, []) == []

    again = {"type": "train", "documents": documents, "target": "stars", "model": name}
    refused(api.post("/v1/jobs", json=again), 409, "conflict", "overwrite")
    api.run(**again, overwrite=True)
    assert 40 < predict(api, name, new)[0]["prediction"] < 60
    assert api.delete(f"/v1/models/{name}").status_code == 204
    refused(api.post(f"/v1/models/{name}/predict", json={"documents": new}), 404, "not_found", name)
    refused(api.post("/v1/jobs", json={"type": "predict", "model": name, "documents": new}), 404, "not_found")


def test_files_train_and_predict_with_the_models_text_fields(api, name):
    rows = [(each["team"], each["text"], f"{each['stars']:.1f}") for each in reviews(60)]
    form = {"type": "train", "target": "stars", "text_fields": "title^2,body", "model": name}
    form |= {"tune": json.dumps({"alpha": [0.1, 1]}), "cv": "2"}
    file = {"file": ("reviews.csv", as_csv([("title", "body", "Stars"), *rows]))}
    job = api.ended(ok(api.post("/v1/jobs", data=form, files=file), 202))
    assert (job["params"]["task"], job["summary"]["trials"]) == ("regression", 2)
    for table in ("rows", "trials", "terms", "mistakes"):
        for format in ("csv", "xlsx"):
            assert api.get(f"/v1/jobs/{job['id']}/results/{table}", params={"format": format}).status_code == 200

    content = as_csv([("body", "title"), ("w1 w2", "t0")])
    from_file = ok(api.post(f"/v1/models/{name}/predict", content=content, headers={"Content-Type": "text/csv"}))
    assert from_file["rows"] == predict(api, name, [{"title": "t0", "body": "w1 w2"}])
    assert from_file["rows"] != predict(api, name, [{"title": "w1 w2", "body": "t0"}])

    path = f"/v1/models/{name}/predict"
    refused(api.post(path, json={}), 422, "invalid_parameter", "documents")
    refused(api.post(path, json={"documents": ["a"], "k": 1}), 422, "invalid_parameter", "`k`")
    refused(api.post(path, json={"documents": [7]}), 422, "invalid_document")


def test_a_collection_trains_and_is_predicted(api, name):
    documents = reviews(90)
    api.write(name, documents)
    api.run("train", collection=name, target="team", model=name, filter={"team": {"in": ["t0", "t1"]}})
    rows = api.rows(api.run("predict", collection=name, model=name))
    assert rows == predict(api, name, documents)
    assert set(column(rows, "prediction")) == {"t0", "t1"}


def test_a_saved_clustering_predicts_through_the_route_and_as_a_job(api, name):
    texts = [f"{topic} n{row}" for topic in ("red fox den", "blue jay nest") for row in range(10)]
    clusters = column(api.rows(api.run("cluster", texts, k=2, model=name)), "cluster")
    new = ["a jay's nest", "fox", "unknown"]
    rows, job = predict(api, name, new), api.run("predict", new, model=name)
    assert [row["prediction"] for row in rows] == [clusters[-1], clusters[0], None]
    assert (api.rows(job), job["summary"]["empty"]) == (rows, 1)
    assert rows[0]["label"] in api.get(f"/v1/jobs/{job['id']}/report").text


def test_a_model_outlives_its_job_and_every_process_and_a_read_key_may_use_it(tmp_path, kernels):
    with running_redis(tmp_path) as url, running_worker(url, concurrency=1), running_api(url) as api:
        job = api.run("train", reviews(50), target="stars", model="kept")
        before = predict(api, "kept", ["w1 w2"])
        assert api.delete(f"/v1/jobs/{job['id']}").status_code == 204
    with running_redis(tmp_path) as url, running_api(url, api_keys="write", read_keys="read") as api:
        api.headers["Authorization"] = "Bearer read"
        assert predict(api, "kept", ["w1 w2"]) == before
        refused(api.delete("/v1/models/kept"), 403, "forbidden")


def test_reports_draw_their_charts_and_show_users_text_as_text(api, name):
    markup = "<img src=x onerror=alert(1)></script>"
    documents = [
        each | {"text": f"{markup} {each['text']}", "team": markup + each["team"]} for each in reviews(120, 25)
    ]
    grid = {"min_df": [1, 500], "stop_words": [[markup]]}
    jobs = []
    for target, algorithm in (("stars", "ridge"), ("team", "linear_svm"), ("team", "naive_bayes")):
        jobs += [api.run("train", documents, target=target, algorithm=algorithm, model=name, overwrite=True, tune=grid)]
        jobs += [api.run("predict", documents, model=name)]
    with browsing(str(api.base_url)) as page:
        for job in jobs:
            page.goto(f"{api.base_url}/v1/jobs/{job['id']}/report")
            page.wait_for_selector(".chart canvas")
            assert markup in page.inner_text("main")
            assert page.locator("img").count() == 0


@pytest.mark.parametrize("targets", [[1, 2, 3], [5, 5, 5], ["a", "a", "b"], [True, False, True]])
def test_the_smallest_jobs_have_reports(api, name, targets):
    documents = [{"text": text, "y": y} for text, y in zip(["red", "blue", ""], targets, strict=True)]
    for job in (api.run("train", documents, target="y", model=name), api.run("predict", ["unknown"], model=name)):
        assert "Predict" in api.get(f"/v1/jobs/{job['id']}/report").raise_for_status().text


def test_documents_and_collections_are_read_by_the_models_fields(api, name):
    documents = [{"sku": each["id"], "body": each["text"], "team": each["team"]} for each in reviews(60)]
    api.run("train", documents, target="team", id_field="sku", text_fields=["body"], model=name)
    new = [{"sku": "a", "title": "w2 w5", "body": "w1 w4 w7"}]
    rows = predict(api, name, new)
    assert rows == [{"id": "a", "prediction": "t1"}] == api.rows(api.run("predict", new, model=name))
    assert predict(api, name, [{"id": "a", "text": "w1 w4 w7"}]) == rows

    api.write(name, new, id_field="sku", text_fields="title")
    assert api.rows(api.run("predict", collection=name, model=name)) == rows
    api.write(name, [{"sku": "a", "title": "w1 w4 w7"}])
    assert api.rows(api.run("predict", collection=name, model=name)) == rows


def test_a_model_from_another_tokenizer_warns(api, shared_redis, name):
    api.run("train", reviews(60), target="team", model=name)
    assert api.run("predict", ["w1"], model=name)["warnings"] == []
    with Redis.from_url(shared_redis) as redis:
        about = json.loads(redis.hget(f"nearkin:model:{name}", "about"))
        about["made_by"]["tokenizer"] = 0
        redis.hset(f"nearkin:model:{name}", "about", json.dumps(about))
    (warning,) = api.run("predict", ["w1"], model=name)["warnings"]
    assert "another release" in warning
    assert ok(api.post(f"/v1/models/{name}/predict", json={"documents": ["w1"]}))["warnings"] == [warning]
