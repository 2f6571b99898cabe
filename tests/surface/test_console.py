import csv
import json

import pytest
from playwright.sync_api import expect

from nearkin import Client
from tests.browser import browsing
from tests.matching.records import FIRMS, OURS
from tests.surface.tools import HOSTILE, TICKETS

expect.set_options(timeout=30_000)
COLUMN = f"Why, {HOSTILE}?"
DOCUMENTS = [
    {"id": f"{HOSTILE}{row}", COLUMN: f"{HOSTILE} {text}", "kind": f"{HOSTILE}{row % 2}"}
    for row, text in enumerate(
        ["red fox runs far", "blue hen", "red fox runs far", "blue hen sits", "red jay", "blue owl"]
    )
]


@pytest.fixture(scope="module")
def browser_page(api):
    with browsing("http://127.0.0.1:") as page:
        yield page


@pytest.fixture
def page(browser_page):
    browser_page.set_viewport_size({"width": 360, "height": 740})
    yield browser_page
    complaints, browser_page.complaints[:] = list(browser_page.complaints), []
    assert complaints == []


def drop(page, name, content):
    script = "([name, text]) => { const t = new DataTransfer(); t.items.add(new File([text], name)); return t; }"
    page.dispatch_event("main", "drop", {"dataTransfer": page.evaluate_handle(script, [name, content])})


def shows_as_text(page, where="main"):
    expect(page.locator(where)).to_contain_text(HOSTILE[:25])
    assert page.locator("main img").count() == 0
    assert page.locator("html").evaluate("root => root.scrollWidth <= root.clientWidth")


@pytest.mark.parametrize("job_type", ["duplicates", "neighbors", "vectorize", "cluster", "train"])
def test_from_a_dropped_file_to_the_download(page, url, job_type):
    page.goto(url)
    drop(page, f"{HOSTILE}.json", json.dumps(DOCUMENTS))
    shows_as_text(page, "#preview")
    for box in page.locator("[name=text_fields]").all():
        box.set_checked(box.get_attribute("value") == COLUMN)
    page.check(f"[name=type][value={job_type}]")
    for option, value in {"cluster": {"k": "2"}, "train": {"target": "kind"}}.get(job_type, {}).items():
        page.fill(f"fieldset:enabled [name={option}]", value)
    page.get_by_role("button", name="Run").click()

    report = page.frame_locator("iframe")
    expect(report.locator("canvas").first).to_be_attached()
    shows_as_text(report, "body")
    shows_as_text(page)
    with page.expect_download() as download:
        page.get_by_label(f"{job_type}-rows as csv").click()
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert [(row["id"], row[COLUMN]) for row in rows] == [(each["id"], each[COLUMN]) for each in DOCUMENTS]
    page.get_by_role("link", name="Jobs").click()
    shows_as_text(page)


def test_two_files_are_matched_with_a_sheet_of_answers(page, url):
    def choose(name, content):
        file = {"name": f"{name}.json", "mimeType": "application/json", "buffer": json.dumps(content).encode()}
        page.set_input_files(f"fieldset:enabled [type=file][name={name}]", file)

    page.goto(url)
    drop(page, "ours.json", json.dumps(OURS))
    page.check("[name=type][value=match]")
    expect(page.locator("[name=text_fields]:visible, fieldset:enabled [name=vectorizer]")).to_have_count(0)
    choose("against", FIRMS[20:])
    choose("answers", [{"a": "a21", "b": 1, "match": "no"}])
    page.get_by_role("button", name="Run").click()
    with page.expect_download() as download:
        page.get_by_label("match-rows as csv").click()
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert [row["b.name"] for row in rows[19:23]] == ["", FIRMS[20]["name"], "", FIRMS[22]["name"]]


def test_every_text_column_is_ticked_until_it_gets_another_use(page, url):
    page.goto(url)
    drop(page, "a.csv", "sku,Name,Description\nk1,Tin kettle,Whistles when the water boils\nk2,Door mat,\n")
    ticked = page.locator("[name=text_fields]:checked")
    expect(ticked).to_have_count(2)
    page.check("[name=type][value=train]")
    page.fill("fieldset:enabled [name=target]", "name")
    page.keyboard.press("Tab")
    expect(ticked).to_have_count(1)
    expect(ticked).to_have_value("Description")


def test_verification_can_be_turned_off(page, url):
    for choice, title in (("automatic", "No duplicates"), ("false", "1 duplicate")):
        page.goto(url)
        drop(page, "a.csv", "text\ndog bites man\nman bites dog\n")
        page.check("[name=type][value=duplicates]")
        page.locator("fieldset:enabled summary").click()
        page.locator("fieldset:enabled [name=verify]").select_option(label=choice)
        page.get_by_role("button", name="Run").click()
        expect(page.frame_locator("iframe").locator("h1")).to_contain_text(title)


def test_by_keyboard_alone(page, url):
    def tab_to(text):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.innerText") == text:
                return page.keyboard.press("Enter")
        raise AssertionError(text)

    page.goto(url)
    tab_to("Try some sample tickets")
    expect(page.locator("#preview")).to_contain_text(f"{len(TICKETS)} documents")
    tab_to("Run")
    expect(page.locator("iframe")).to_be_visible()
    with page.expect_download() as download:
        tab_to("ndjson")
    assert len(download.value.path().read_text().splitlines()) == len(TICKETS)


def test_a_file_in_another_encoding_becomes_a_collection(page, url, name):
    page.goto(url)
    content = f"id,text\n1,café {HOSTILE}\n2,café crème\n3,thé vert\n".encode("cp1252")
    page.set_input_files("#file", {"name": "menu.csv", "mimeType": "text/csv", "buffer": content})
    expect(page.locator("#preview .problem")).to_contain_text("encoding")
    page.fill("[name=encoding]", "windows-1252")
    page.keyboard.press("Enter")
    page.get_by_text("Add to a collection").click()
    page.fill("[name=name]", name)
    page.keyboard.press("Enter")
    shows_as_text(page, "#hits")

    page.fill("#query", "CAFÉ crème")
    page.keyboard.press("Enter")
    expect(page.locator("#hits .id")).to_have_text(["2", "1"])
    shows_as_text(page, "#hits")
    page.get_by_text("More like this").first.click()
    expect(page.locator("#hits .id")).to_have_text(["1"])
    page.fill("#query", "vert")
    page.get_by_role("button", name="Search").click()
    expect(page.locator("#hits .id")).to_have_text(["3"])

    page.get_by_text("Run a job on it").click()
    page.get_by_role("button", name="Run").click()
    expect(page.frame_locator("iframe").locator("h1")).to_have_text("No duplicates in 3 documents")
    page.goto(f"{url}/console/collections")
    page.get_by_role("link", name=name).click()
    page.get_by_text("Delete this collection").click()
    page.get_by_text("Yes, delete it").click()
    expect(page.locator("h1")).to_have_text("Collections")
    expect(page.locator("main")).not_to_contain_text(name)


def test_a_model_can_be_tried(page, url, client, name):
    client.train([{"text": each[COLUMN], HOSTILE: each["kind"]} for each in DOCUMENTS], target=HOSTILE, model=name)
    page.goto(f"{url}/console/models")
    shows_as_text(page)
    page.get_by_role("link", name=name).click()
    page.fill("#query", "blue hen")
    page.keyboard.press("Enter")
    expect(page.locator("dd").first).to_have_text(f"{HOSTILE}1")
    shows_as_text(page)


def test_a_key_is_asked_for_and_only_ever_sent_as_a_header(page, idle_url, name):
    with Client(idle_url, "schlüssel") as client:
        client.collection(name).add(["red fox"])
        job = client.neighbors(collection=name, wait=False)
    addresses = []
    page.on("request", lambda sent: addresses.append(sent.url))
    assert name not in page.goto(f"{idle_url}/console/jobs").text()
    page.fill("#key", "wrong")
    page.keyboard.press("Enter")
    expect(page.locator("main")).to_contain_text("not accepted")
    page.fill("#key", "schlüssel")
    page.keyboard.press("Enter")
    page.click(f"[href$='{job.id}']")
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("h1")).to_contain_text("canceled")
    assert (page.context.cookies(), [each for each in addresses if "ssel" in each]) == ([], [])
    page.get_by_text("Forget key").click()
    expect(page.locator("#key")).to_be_visible()


def test_other_pages_can_neither_frame_nor_drive_it(api):
    assert "frame-ancestors 'none'" in api.get("/").headers["Content-Security-Policy"]
    elsewhere = {"Origin": "http://127.0.0.1:1"}
    assert api.get("/console/jobs", headers=elsewhere).status_code == 403
    assert api.post("/console/columns", files={"file": ("a.txt", b"fox")}, headers=elsewhere).status_code == 403


@pytest.mark.parametrize("content", [b"", b"[]", b"[1]", b'{"a": 1}\n{"a"', b"[{}]", b"[" * 900 + b"]" * 900])
def test_a_bad_file_is_explained(api, content):
    answer = api.post("/console/columns", files={"file": ("a.json", content)})
    assert (answer.status_code, 'class="problem"' in answer.text) == (200, True)
