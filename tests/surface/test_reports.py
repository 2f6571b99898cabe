from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

from nearkin import NearkinError
from nearkin.reports.passages import Text, differences, passage
from nearkin.reports.render import render_report
from nearkin.settings import Settings
from nearkin.store.connection import Store
from nearkin.store.jobs import Jobs
from tests.surface.tools import HOSTILE


@pytest.fixture
def report(tmp_path):
    def read(job):
        job.save(tmp_path / "report.html")
        return LexborHTMLParser((tmp_path / "report.html").read_text())

    return read


def texts(page, selector):
    return [node.text() for node in page.css(selector)]


def test_duplicates_mark_the_words_that_differ(client, report):
    documents = ["red oak desk lamp, large", "北京今天下雨了", "red oak desk lamp, small", "北京明天下雨了", "hen"]
    page = report(client.duplicates(documents, threshold=0.5))
    assert [texts(group, "mark") for group in page.css(".group")] == [["large", "small"], ["今", "明"]]


def test_a_difference_deep_in_a_long_text_is_shown(client, report):
    words = [f"w{number}" for number in range(900)]
    page = report(client.duplicates([" ".join(words), " ".join(words).replace("w700", "changed")]))
    assert texts(page, "mark") == ["w700", "changed"]
    assert len(page.css_first(".passage").text()) < 400


def test_neighbours_show_their_shared_terms_rarest_first(client, report):
    documents = ["the harbour strikes end", "The Harbour strike", "the harbour", "the fox", "the hen"]
    match = report(client.neighbors(documents, vectorizer={"stem": True})).css_first(".entry ol > li")
    assert texts(match, ".terms li") == ["strike", "harbour", "the"]
    assert texts(match, "mark") == ["The Harbour strike"]


@pytest.mark.parametrize("job_type", ["duplicates", "neighbors"])
def test_the_other_collections_text_is_shown(client, report, name, job_type):
    theirs = [{"id": 1, "title": "blue hen"}, {"id": 0, "title": "RED FOX", "text": "a note, which is not matched"}]
    client.collection(name).add(theirs, text_fields="title")
    page = report(client.run(job_type, ["red fox"], against=name))
    assert sorted(texts(page, ".passage")) == ["RED FOX", "red fox"]


def test_a_job_type_without_a_report_of_its_own_shows_its_summary_and_rows(client, shared_redis):
    job = client.duplicates([HOSTILE, HOSTILE, None])
    with closing(Store(Settings(redis_url=shared_redis))) as store:
        results = Jobs(store).results(job.id)
        unknown = replace(results, job=results.job.model_copy(update={"type": "outliers"}))
        page = LexborHTMLParser(render_report(unknown, None))
    assert dict(zip(texts(page, "dt"), texts(page, "dd"), strict=True))["kept"] == "2"
    assert texts(page.css("tr")[2], "td") == [f"1 {HOSTILE}", "0", "1", "yes"]


def test_only_a_clustering_is_broken_down(client, tmp_path):
    with pytest.raises(NearkinError, match="breakdown"):
        client.neighbors([{"text": "fox", "team": "a"}]).save(tmp_path / "report.html", breakdown="team")


@pytest.mark.parametrize("job_type", ["duplicates", "neighbors", "vectorize"])
def test_odd_jobs_have_a_report(client, report, job_type):
    for documents, vectorizer in [
        (["alone"], {}),
        (["same", "same", None, "!"], {"preset": "textbook"}),
        (["a b c", "a b c", "a d", ""], {"lsa": 2}),
        (["abc d", "abc d", "x" * 20_000], {"analyzer": "char_wb", "ngram_range": [2, 3]}),
    ]:
        assert (
            f"{len(documents)} document"
            in report(client.run(job_type, documents, vectorizer=vectorizer)).css_first("h1").text()
        )


@pytest.mark.parametrize("job_type", ["duplicates", "neighbors", "vectorize"])
def test_a_report_does_not_grow_with_the_job(client, report, job_type):
    page = report(client.run(job_type, [f"ticket {number // 2} of w{number // 20}" for number in range(8000)]))
    assert len(page.css_first("main").html) < 300_000


@given(*[st.lists(st.sampled_from(["a ", "b ", "c "]), max_size=30)] * 2)
def test_what_is_left_unmarked_is_the_same_on_both_sides(left, right):
    sides = Text("l", left), Text("r", right)
    shown = [passage(text, marks, 100).pieces for text, marks in zip(sides, differences(*sides), strict=True)]
    assert ["".join(text for text, _ in pieces) for pieces in shown] == ["".join(left), "".join(right)]
    plain = ["".join(text for text, is_marked in pieces if not is_marked).split() for pieces in shown]
    assert plain[0] == plain[1]
