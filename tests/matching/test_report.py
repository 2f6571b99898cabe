"""The report of a match job, and the warning with which `duplicates` points to that job."""

import io
import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from selectolax.lexbor import LexborHTMLParser

import nearkin
from nearkin.reports.match_cards import PairCard, PairRow
from nearkin.reports.match_values import marked
from tests.browser import browsing
from tests.local_jobs import run
from tests.matching.test_saved_matchers import AGAIN, KNOWN, PAIRING, STRANGERS, people, renamed
from tests.surface.tools import HOSTILE

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def html_of(result):
    result.write_report(page := io.BytesIO())
    return page.getvalue().decode()


def report(result):
    return LexborHTMLParser(html_of(result))


def texts(page, selector):
    return [" ".join(node.text().split()) for node in page.css(selector)]


def pairs_in(page, selector):
    return [tuple(texts(card, "thead .id")) for card in page.css(f"{selector} .pair")]


def marks(left, right):
    return [[text for text, is_marked in side.pieces if is_marked] for side in marked(left, right)]


@pytest.fixture(scope="module")
def linked():
    return nearkin.match(AGAIN + STRANGERS, against=list(map(renamed, KNOWN)), compare=PAIRING)


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        ("Doe, JOSÉ", "jose doe", [[], []]),
        ("Brightway BW-350H", "brightway bw350h deck", [[], ["deck"]]),
        ("(555) 010-2030", "5550102030", [[], []]),
        ("1.5 m cable", "15 m cable", [["1.5"], ["15"]]),
        ("pack of 100", "pack of 1000", [["100"], ["1000"]]),
        ("1995.0", "1995", [[], []]),
        ("north-east mill", "mill", [["north-east"], []]),
        ("北京书店", "南京书店", [["北"], ["南"]]),
        ("same " * 9000 + "red", "same " * 9000 + "blue", [["red"], ["blue"]]),
    ],
    ids=range(9),
)
def test_only_differences_that_count_are_marked(left, right, expected):
    assert marks(left, right) == expected


@given(*[st.lists(st.sampled_from(["oak", "elm", "fir", "Oak", "ash"]), min_size=1, max_size=8)] * 2)
def test_the_marked_words_are_those_that_the_other_value_lacks(left, right):
    shown = marked(" ".join(left), " ".join(right))[0]
    assert "".join(text for text, _ in shown.pieces) == " ".join(left)
    lacking = [word for word in left if word.lower() not in map(str.lower, right)]
    assert " ".join(marks(" ".join(left), " ".join(right))[0]).split() == lacking


def test_two_lists_show_what_the_tables_say(linked):
    page, pairs = report(linked), {(row["a"], row["b"]): row for row in linked.table("pairs")}
    assert texts(page, "h1") == ["Matches for 60 of 100 records"]
    assert sorted(texts(page, "#columns th[scope=row]")) == sorted(each.replace("=", " with ") for each in PAIRING)
    assert pairs_in(page, "#barely") == list(pairs)[::-1][:10]
    assert len(set(pairs_in(page, "#examples")) & pairs.keys() - set(pairs_in(page, "#barely"))) == 8
    assert sum(map(int, texts(page, ".spread .above"))) >= len(pairs)

    records = {each["id"]: each for each in AGAIN + KNOWN}
    for card in page.css("#barely .pair"):
        ids = tuple(texts(card, "thead .id"))
        for row in card.css("tbody tr:not(.unexplained)"):
            field = row.css_first("th").text()
            bits, drawn = pairs[ids]["evidence"][field], row.css_first(".evidence")
            assert texts(row, ".passage") == [records[id][field] for id in ids]
            assert drawn.attributes["title"] == f"{bits:+.1f} bits"
            assert abs(bits) < 0.3 or drawn.text().strip().endswith("for" if bits > 0 else "against")


def test_both_sides_show_their_unmatched_records(linked):
    ours, theirs = report(linked).css(".unmatched")
    assert texts(ours, ".id") == [each["id"] for each in STRANGERS[:10]]
    assert texts(theirs, ".id") == [each["id"] for each in KNOWN[60:70]]
    assert KNOWN[60]["email"] in theirs.text()


def test_the_calls_that_did_not_match_are_the_nearest_of_the_others():
    lodgers = [each | {"street": host["street"]} for each, host in zip(STRANGERS, KNOWN[60:], strict=False)]
    linked = nearkin.match(AGAIN + lodgers, against=list(map(renamed, KNOWN)), compare=PAIRING)
    accepted = {(row["a"], row["b"]) for row in linked.table("pairs")}
    others = [row for row in linked.table("review") if (row["a"], row["b"]) not in accepted]
    nearest = [(row["a"], row["b"]) for row in sorted(others, key=lambda row: abs(row["probability"] - 0.5))]
    shown = pairs_in(report(linked), "#missed")
    assert shown[0] == nearest[0]
    assert shown == [pair for pair in nearest if pair in shown]
    assert len({id for pair in shown for id in pair}) == 20


def test_the_bars_of_a_close_call_add_up_to_its_odds():
    rows = [PairRow(0, marked("a", "b"), 6.0), PairRow(1, marked("a", "b"), -1.0)]
    assert PairCard(("a", "b"), 0.8, False, rows, [0.5]).unexplained == pytest.approx(2 - 5.5)
    assert PairCard(("a", "b"), 1.0, True, rows, []).unexplained is None
    assert PairCard(("a", "b"), 1 / 1025, False, rows, [0.5]).unexplained == pytest.approx(-10 - 5.5)


def test_an_entity_shows_its_members_and_the_merged_record(api):
    whole = KNOWN[0]
    records = [whole | {"phone": None}, *KNOWN[1:], *AGAIN, *(whole | {"id": f"copy{number}"} for number in range(3))]
    job = api.run("match", records)
    page = LexborHTMLParser(api.get(f"/v1/jobs/{job['id']}/report").text)
    card = page.css_first(".entity")
    assert texts(page, "h1") == ["63 duplicates in 213 records"]
    assert texts(card, ".tag") == ["5 records"]
    assert texts(card, "thead .id") == ["p0", "again0", "copy0"]
    assert texts(card, ".merged .passage") == [whole[field] for field in ("name", "street", "email", "phone")]
    assert texts(card, "tr:has(small) th") == ["phone"]
    assert texts(card, "mark") == [AGAIN[0]["name"].split()[0]]
    assert texts(page, ".unmatched .id")[0] == "p60"


def test_another_spelling_and_a_blank_are_not_marked():
    ours = [each | {"born": f"19{50 + number}-03-25"} for number, each in enumerate(KNOWN[:30])]
    theirs = [each | {"born": f"25 March 19{50 + number}"} for number, each in enumerate(KNOWN[:30])]
    theirs = [each | {"street": ["n/a", "", each["street"]][min(number % 4, 2)]} for number, each in enumerate(theirs)]
    page = report(nearkin.match(ours, against=theirs))
    assert "25 March" in page.css_first(".pair").text()
    assert texts(page, "#examples .pair mark, #barely .pair mark") == []


def test_an_answered_pair_says_so():
    result = nearkin.match(KNOWN[:30] + AGAIN[:3], answers=[{"a": "again1", "b": "p1", "match": True}])
    cards = report(result).css("#barely .pair")
    assert [texts(card, "thead .id") for card in cards if "your answer" in card.text()] == [["p1", "again1"]]


@pytest.mark.parametrize(
    ("documents", "against", "title"),
    [
        (["alone"], None, "No duplicates in 1 record"),
        (KNOWN[:40], None, "No duplicates in 40 records"),
        (STRANGERS, KNOWN, "No matches for 40 records"),
        ([each["name"] for each in KNOWN[:40] + KNOWN[:1]] + [None], None, "1 duplicate in 42 records"),
        (KNOWN[:30], KNOWN[:30], "Matches for 30 of 30 records"),
    ],
    ids=range(5),
)
def test_odd_jobs_have_a_report(documents, against, title):
    assert texts(report(nearkin.match(documents, against=against)), "h1") == [title]


def test_many_long_fields_make_a_small_page():
    chance, words = random.Random(0), [each["name"] for each in people(2000, 3)]
    records = [{f"field{field}": " ".join(chance.choices(words, k=8)) for field in range(64)} for _ in range(24)]
    records = [record | {"field0": record["field0"] * 100} for record in records]
    page = report(nearkin.match(records * 2))
    assert Counter(len(card.css("tbody tr:not(.unexplained)")) for card in page.css(".pair, .entity")).keys() == {12}
    assert "And 52 other columns" in page.css_first(".pair").text()
    assert len(page.html) < 500_000


def test_a_phone_shows_all_of_it_as_text_and_a_keyboard_opens_the_rest(tmp_path):
    arabic, heading = "مكتبة النور للكتب القديمة", HOSTILE + "w" * 80
    records = [each | {"id": HOSTILE + each["id"], heading: f"{arabic} {each['name']}"} for each in KNOWN + AGAIN]
    records = [each | {"street": each["street"] + HOSTILE + "w" * 200} for each in records]
    nearkin.match(records, compare=["name", "street", "email", heading]).save(tmp_path / "report.html")
    with browsing("file:", viewport={"width": 390, "height": 800}) as page:
        page.goto((tmp_path / "report.html").as_uri())
        assert page.locator(".entity:visible").count() == 2
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        assert page.locator(".entity:visible").count() == 10
        assert page.locator("img, script").count() == 0
        assert page.get_by_text(arabic).first.evaluate("node => getComputedStyle(node).direction") == "rtl"
        rights = "nodes => nodes.flatMap(node => [...node.getClientRects()].map(box => box.right))"
        assert max(page.locator("main *").evaluate_all(rights)) <= 390


def points_to_match(documents):
    return any("`match`" in warning for warning in run("duplicates", documents).warnings)


def test_duplicates_points_to_match_for_records():
    products = [
        {"name": f"{each['name']} lamp {each['street']} with a white shade", "brand": other["name"], "price": number}
        for number, (each, other) in enumerate(zip(KNOWN, STRANGERS, strict=False))
    ]
    assert points_to_match(KNOWN)
    assert points_to_match([{key: each[key] for key in ("name", "email", "phone")} for each in KNOWN])
    assert points_to_match(products)
    assert not points_to_match(KNOWN[:5])


@pytest.mark.parametrize(
    ("heading", "wording"),
    [
        ("subject", "{} lost"),
        ("title", "Where is my {}?"),
        ("title", "The parcel for {} was left outside in the rain"),
        ("Beitrag", "Das Paket für {} lag drei Tage im Regen vor der Tür"),
    ],
)
def test_duplicates_is_silent_on_messages_with_metadata(heading, wording):
    tickets = [
        {heading: wording.format(each["street"]), "customer": each["name"], "email": each["email"]} for each in KNOWN
    ]
    assert not points_to_match(tickets)
