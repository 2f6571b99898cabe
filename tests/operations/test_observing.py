import json

from prometheus_client.parser import text_string_to_metric_families

from tests.service import eventually, ok, refused, running_api, running_worker


def figures(api):
    families = text_string_to_metric_families(api.get("/metrics").text)
    return {(each.name, *sorted(each.labels.values())): each.value for family in families for each in family.samples}


def test_metrics_and_logs_follow_a_job_and_hold_no_key(redis_url, capfd):
    with running_api(redis_url, api_keys="secret-key", log_level="debug") as api:
        refused(api.get("/metrics", headers={"Authorization": "Bearer secret-guess"}), 401, "unauthorized")
        api.headers.update({"Authorization": "Bearer secret-key", "X-Request-Id": "trace-1"})
        failing = api.submit("neighbors", [""])
        waiting = figures(api)
        assert (waiting["nearkin_queue_depth", "small"], waiting["nearkin_workers",]) == (1, 0)
        assert waiting["nearkin_queue_age_seconds", "small"] > 0 < waiting["nearkin_redis_used_bytes",]

        with running_worker(redis_url, 1, 1):
            api.ended(failing)
            api.run("neighbors", ["a"])
            api.write("news", ["a"])
            response = api.post("/v1/collections/news/similar", json={"text": "a"})
            assert (len(ok(response)["results"]), response.headers["X-Request-Id"]) == (1, "trace-1")
            eventually(lambda: figures(api)["nearkin_workers",] == 1)
            later = figures(api)
    assert later["nearkin_jobs_ended_total", "failed", "neighbors", "no_terms"] == 1
    assert (
        later["nearkin_job_seconds_bucket", "64.0", "neighbors"] == later["nearkin_job_seconds_count", "neighbors"] == 2
    )
    assert later["nearkin_lookup_seconds_count", "similar"] == 1

    output = capfd.readouterr().err
    lines = [json.loads(line) for line in output.splitlines()]
    about_job = {(line["message"], line.get("request_id")) for line in lines if line.get("job_id") == failing["id"]}
    assert about_job >= {("Request", "trace-1"), ("Job", "trace-1")}
    assert "secret" not in output


def test_the_limits_on_the_queue_the_rate_and_a_document(redis_url):
    limits = {"max_queued_jobs": 1, "max_requests_per_second": 20, "max_document_bytes": 100, "max_nesting": 2}
    with running_api(redis_url, **limits) as api:
        api.submit("neighbors", ["a"])
        response = api.post("/v1/jobs", json={"type": "neighbors", "documents": ["a"]})
        refused(response, 429, "queue_full", "NEARKIN_MAX_QUEUED_JOBS")
        assert response.headers["Retry-After"] == "1"
        path = "/v1/collections/news/documents"
        refused(api.post(path, json=["a", "b" * 100]), 413, "too_large", "NEARKIN_MAX_DOCUMENT_BYTES", "[1]")
        refused(api.post(path, json=[{"text": "a", "x": [[1]]}]), 422, "invalid_document", "NEARKIN_MAX_NESTING")

        answers = [api.get("/v1/collections") for _ in range(100)]
        refused(next(each for each in answers if each.status_code != 200), 429, "too_many_requests", "20")
        assert api.answers("/healthz")
        eventually(lambda: api.answers("/v1/collections"))
