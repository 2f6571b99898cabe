import re

import jsonschema
from playwright.sync_api import expect

from tests.browser import browsing
from tests.service import ok


def test_answers_and_requests_fit_the_document(api):
    document = ok(api.get("/openapi.json"))
    assert set(re.findall(r"#/components/schemas/(\w+)", str(document))) <= set(document["components"]["schemas"])
    operation, body = document["paths"]["/v1/jobs"]["post"], {"type": "neighbors", "k": 2, "documents": ["a"]}

    def fits(value, part):
        schema = part["content"]["application/json"]["schema"] | {"components": document["components"]}
        return jsonschema.Draft202012Validator(schema).is_valid(value)

    assert fits(body, operation["requestBody"])
    assert not fits(body | {"threshold": 1}, operation["requestBody"])
    assert fits(ok(api.post("/v1/jobs", json=body), 202), operation["responses"]["202"])


def test_the_docs_page_works_offline(api):
    with browsing(str(api.base_url)) as page:
        page.goto(f"{api.base_url}/docs")
        page.get_by_text("Submit a job.").click()
        page.get_by_role("button", name="Try it out").click()
        page.get_by_role("button", name="Execute").click()
        expect(page.locator(".live-responses-table .response .response-col_status")).to_have_text("202")
