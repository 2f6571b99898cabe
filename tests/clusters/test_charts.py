from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from jinja2 import ChoiceLoader, DictLoader

from nearkin.reports import charts, page
from nearkin.schema.job_types import parse_job
from tests.browser import browsing

MARKUP = "</script><img src=x onerror=alert(1)> $$x^2$$ \\(y\\) @x <b>"


@pytest.fixture
def render(monkeypatch):
    template = '{% extends "base.html" %}{% block content %}{% for c in all %}<section>{{ c }}</section>{% endfor %}'
    loaders = [DictLoader({"test.html": template + "{% endblock %}"}), page._TEMPLATES.loader]
    monkeypatch.setattr(page._TEMPLATES, "loader", ChoiceLoader(loaders))
    job = parse_job({"type": "neighbors"})
    source = SimpleNamespace(job=job, summary={}, warnings=[MARKUP], finished_at=datetime.now(UTC))
    return lambda *all: page.render_page(source, "test.html", MARKUP, {"documents": 12345, "none": None}, all=all)


def test_a_page_without_charts_has_no_script(render):
    text = render(charts.word_cloud({"fox": 1}))
    assert "<script" not in text
    assert "12,345" in text


def test_every_chart_draws_and_text_stays_text(render, tmp_path):
    text = render(
        charts.scatter([0], [0], {"text": [MARKUP * 4]}, captions=[(0, 0, MARKUP)]),
        charts.scatter([0, 1], [0, 2], {}, (MARKUP, "y"), diagonal=True),
        charts.bars(["$$x$$", MARKUP, MARKUP], [3, -2, 1], MARKUP),
        charts.histogram([1, 2, 2, float("nan")], "score"),
        charts.line([2, 3, 4], [1, 3, 2], "k", "fit", chosen=3),
        charts.heat_map([MARKUP, "北京"], ["$$x$$", "b"], [[1, 0], [2, 5]], "row", MARKUP),
        charts.word_cloud({"<b>x</b>": 2, "किताब": 1}),
    )
    (tmp_path / "page.html").write_text(text)
    with browsing("file:") as browser:
        browser.goto((tmp_path / "page.html").as_uri())
        browser.locator(".chart").nth(5).locator("canvas").first.wait_for()
        box = browser.locator(".chart").first.bounding_box()
        for down in range(0, 40, 3):  # the toolbar pushes the point below the middle
            browser.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2 + down)
            browser.wait_for_timeout(30)
            if browser.locator(".bk-tooltip-row-value").count():
                break
        browser.locator(".bk-tooltip-row-value", has_text=MARKUP).wait_for(timeout=5000)
        assert browser.locator("h1").inner_text() == MARKUP
        assert browser.locator("img, b").count() == 0
