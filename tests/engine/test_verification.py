import difflib
import random

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nearkin.engine.team import ALONE, Team
from nearkin.engine.verification.review import MOST_CONFLICTS, review_pairs
from nearkin.engine.verification.wording import read_wording
from nearkin.schema.vectorizer import Vectorizer
from tests.local_jobs import run
from tests.oracle import zipf_texts

ARTICLE = "\n\n".join(
    [
        "Harbour bridge to reopen after repairs",
        "The harbour bridge will reopen to traffic in the spring, the city council said, after repairs that took 14 "
        "months and cost £8.2m. Engineers replaced 320 steel cables and strengthened both towers, which inspectors "
        "had found to be badly corroded.",
        "About 45,000 vehicles crossed the bridge each day before it closed. Since then drivers have had to take a "
        "long detour through the old town, where shopkeepers say that the queues have cut their takings by 12%. The "
        "council is running a free ferry for people on foot, and it has carried 900 passengers on a typical morning.",
        "A spokeswoman said that the repairs had been harder than expected because the original drawings were lost in"
        " a flood. She thanked residents for their patience, and promised that the bridge would be inspected more "
        "often in future. The contract, number HB-2291, was signed on 2024-03-04, and each new cable is 40 mm thick. "
        "Cyclists will get a lane of their own on the seaward side, which campaigners have wanted for many years. "
        "Tolls are expected to stay as they were before the closure.",
    ]
)
FORM = (
    "Name of the product\nDesk lamp\nWhat went wrong?\n{}\nHave you read the manual?\nYes\nMay we call you back?\nYes"
)
FOOTER = (
    "{}\n\nThis message is confidential and meant for the addressee alone. If it reached you by mistake, please tell "
    "the sender and destroy every copy. Opinions are those of the author, and the firm accepts no liability for them."
)
LETTER = "Dear {0}, thank you for your order. " + " ".join(ARTICLE.split()[7:]) + " We hope to see you again, {0}."


def verdict(a, b, threshold=0.9, **options):
    """Gives None if the two agree, whatever they score."""
    wording = read_wording(pa.array([a, b], pa.large_string()), Vectorizer.parse(options), ALONE)
    review = review_pairs(wording, np.array([0]), np.array([1]), threshold, ALONE)
    return None if review.agrees[0] else tuple(column[0].as_py() for column in review.details.values())


def changed(text, old, new):
    assert old in text
    return text, text.replace(old, new, 1)


CONFLICTS = [
    ("Give 2 ml twice a day", "Give 20 ml twice a day", "number", "2", "20"),
    ("Give 1.5 ml", "Give 15 ml", "number", "1.5", "15"),
    ("Give 1/2 tablet", "Give 1.2 tablet", "number", "1/2", "1.2"),
    ("The balance is -100 today", "The balance is 100 today", "number", "-100", "100"),
    ("Two pillows in a set", "Four pillows in a set", "number", "Two", "Four"),
    ("Closed on Monday for stocktaking", "Closed on Friday for stocktaking", "number", "Monday", "Friday"),
    ("Filter for model KX-210B", "Filter for model KX-210C", "number", "KX-210B", "KX-210C"),
    ("The Long Voyage", "The Long Voyage 2", "number", "", "2"),
    ("每天服用五毫克", "每天服用十毫克", "number", "五", "十"),
    ("الجرعة ٥ ملغ يوميا", "الجرعة ٥٠ ملغ يوميا", "number", "٥", "٥٠"),
    (*changed(ARTICLE, "HB-2291", "HB-2292"), "number", "HB-2291", "HB-2292"),
    (*changed(ARTICLE, "2024-03-04", "2024-03-05"), "number", "2024-03-04", "2024-03-05"),
    (*changed(ARTICLE, "40 mm", "60 mm"), "number", "40", "60"),
    (f"Invoice number: 1204\n{ARTICLE}", f"Invoice number: 1205\n{ARTICLE}", "number", "1204", "1205"),
    ("The key works", "The key never works", "negation", "", "never"),
    ("It does start", "It doesn’t start", "negation", "does", "doesn’t"),
    ("Coffee with sugar", "Coffee without sugar", "negation", "with", "without"),
    ("Suitable for children", "Not suitable for children", "negation", "", "Not"),
    ("The water is safe to drink", "The water is unsafe to drink", "negation", "safe", "unsafe"),
    ("Das Paket ist angekommen", "Das Paket ist nicht angekommen", "negation", "", "nicht"),
    ("Le colis est arrivé", "Le colis n'est pas arrivé", "negation", "", "pas"),
    ("El envío ha llegado", "El envío no ha llegado", "negation", "", "no"),
    ("Посылка пришла вовремя", "Посылка не пришла вовремя", "negation", "", "не"),
    ("Kargo bugün geldi", "Kargo bugün gelmedi", "negation", "geldi", "gelmedi"),
    ("الخدمة تعمل اليوم", "الخدمة لا تعمل اليوم", "negation", "", "لا"),
    ("पार्सल आज आया", "पार्सल आज नहीं आया", "negation", "", "नहीं"),
    ("这个产品含坚果", "这个产品不含坚果", "negation", "", "不"),
    ("この商品は返品できます", "この商品は返品できません", "negation", "す", "せん"),
    ("สินค้านี้มีถั่ว", "สินค้านี้ไม่มีถั่ว", "negation", "", "ไม่"),
    ("오늘 배송이 됩니다", "오늘 배송이 안 됩니다", "negation", "", "안"),
    (*changed(ARTICLE, "will reopen", "will not reopen"), "negation", "", "not"),
    (*changed(ARTICLE, "than expected", "than unexpected"), "negation", "expected", "unexpected"),
    ("Unit 3, 12 Quay Road", "Unit 12, 3 Quay Road", "order", "3, 12", "12, 3"),
    ("Flights from Oslo to Lima", "Flights from Lima to Oslo", "order", "Oslo to Lima", "Lima to Oslo"),
    ("Due 2026-01-02", "Due 2026-02-01", "order", "2026-01-02", "2026-02-01"),
    ("从北京到上海的火车", "从上海到北京的火车", "order", "北京到上海", "上海到北京"),
    (
        *changed(ARTICLE, "cables and strengthened both towers", "towers and strengthened both cables"),
        "order",
        "cables and strengthened both towers",
        "towers and strengthened both cables",
    ),
    (FORM.format("It hums"), FORM.format("It flickers"), "content", "hums", "flickers"),
    (FORM.format("It hums"), FORM.format("It hums when it is dimmed"), "content", "", "when it is dimmed"),
    (FORM.format(""), FORM.format("The cable is frayed"), "content", "", "The cable is frayed"),
    (
        FOOTER.format("Please reset my password"),
        FOOTER.format("Please cancel my order"),
        "content",
        "reset my password",
        "cancel my order",
    ),
    (
        f"My parcel is late\n\n{ARTICLE}",
        f"My invoice is wrong\n\n{ARTICLE}",
        "content",
        "parcel is late",
        "invoice is wrong",
    ),
    (LETTER.format("customer"), LETTER.format("supplier"), "content", "customer", "supplier"),
    (*changed(ARTICLE, "before it closed", "after it closed"), "content", "before", "after"),
    ("Tablet case for Slate 11", "Tablet case for Slate 11 Pro", "content", "", "Pro"),
    ("Vitamin A drops", "Vitamin D drops", "content", "A", "D"),
    ("Stop if the level is < 5", "Stop if the level is > 5", "content", "<", ">"),
    ("Costs $5 a month", "Costs €5 a month", "content", "$5", "€5"),
    ("Sodium nitrate, pure", "Sodium nitrite, pure", "content", "nitrate", "nitrite"),
    ("Chewing gum with sugar", "Chewing gum with sugar-free", "content", "", "sugar-free"),
    ("Test result: +", "Test result: -", "content", "+", "-"),
    ("total = price * count", "total = price / count", "content", "*", "/"),
    ("Letter for Mark Johnson", "Letter for Mark Johnston", "content", "Johnson", "Johnston"),
    (*changed(FOOTER.format("You had the hepatitis A vaccine"), " A ", " B "), "content", "A", "B"),
    (*changed(FOOTER.format("We start at 8 am sharp"), " am", " pm"), "content", "am", "pm"),
    (*changed(FOOTER.format("The balance is $50"), "$", "€"), "content", "$50", "€50"),
    (*changed(FOOTER.format("The balance is $50"), "$", "-$"), "number", "", "-$50"),
    (*changed(FOOTER.format("[ ] fever\n[ ] cough"), "[ ]", "[x]"), "content", "", "[x]"),
    (f"{ARTICLE} The toll is £2.", f"{ARTICLE} The toll is £3.", "number", "£2", "£3"),
    (
        f"{ARTICLE} The council pays for repairs.",
        f"{ARTICLE} The bridge pays for repairs.",
        "content",
        "council",
        "bridge",
    ),
    ("Great service 👍", "Great service 👎", "content", "👍", "👎"),
    (
        "See https://shop.example/help",
        "See https://shop.example/help/returns",
        "content",
        "",
        "https://shop.example/help/returns",
    ),
]
HARMLESS = [
    ("Noise at work: a five-year study", "NOISE AT WORK - A FIVE YEAR STUDY."),
    ("The lift is broken", "RE: The lift is broken"),
    ("FW: The lift is broken", "Re: the lift is broken"),
    ("The lift is broken", "[Ticket 48] The lift is broken"),
    ("The lift is broken", "Fwd: The lift is broken\nPlease do not reply to this message."),
    ("The lift is broken", "The lift is broken Sent from my phone"),
    ("The lift is broken. The stairs are fine.", "The lift is broken. The alarm did not ring. The stairs are fine."),
    ("Pre-school children's well-being", "RE: Preschool childrens wellbeing"),
    ("A crème brûlée torch", "The creme brulee torch"),
    ("Smith, D. and Lee, T. H. in Mind & Brain", "Smith, D. and Lee, T. H. in Mind and Brain"),
    ("It doesn't start", "It does not start"),
    ("Take 50mg of the 1,000 in stock", "Take 50 mg of the 1000 in stock"),
    ("We sold 1,250,000 of them", "We sold 1250000 of them"),
    ("We organise the colour charts", "We organize the color chart"),
    ("Please recieve the parcel", "Please receive the parcel"),
    ("<p>Fish &amp; <b>chips</b></p>", "Fish & chips"),
    ("Line one is here\nand line two", "> Line one is here\n> and line two"),
    ("北京今天下雨，气温很低。", "转发：北京今天下雨 气温很低"),
    ("ガラスのコップ", "ｶﾞﾗｽのｺｯﾌﾟ"),
    (FORM.format("It hums"), FORM.format("it hums!") + "\nSent from my phone"),
    (ARTICLE, ARTICLE.replace("14 months", "15 months").replace("£8.2m", "£8.6m").replace("45,000", "47,500")),
    changed(ARTICLE, "to reopen after repairs", "ready for traffic"),
    (ARTICLE, ARTICLE + "\n\nUpdate: the council has not yet named a day, and 3 lanes may stay shut."),
]


@pytest.mark.parametrize(("a", "b", "reason", "a_text", "b_text"), CONFLICTS, ids=lambda value: value[:20])
def test_a_contradiction_is_a_conflict_with_its_words(a, b, reason, a_text, b_text):
    assert verdict(a, b) == (reason, a_text, b_text)
    assert verdict(b, a) == (reason, b_text, a_text)


@pytest.mark.parametrize(("a", "b"), HARMLESS, ids=lambda text: text[:20])
def test_a_harmless_edit_is_none(a, b):
    assert (verdict(a, b), verdict(b, a)) == (None, None)


def test_many_versions_of_an_article_are_a_template():
    versions = [ARTICLE.replace("320", str(cables)) for cables in (320, 330, 340, 350)]
    assert run("duplicates", [*versions[:3], versions[2].upper()]).summary["kept"] == 1
    result = run("duplicates", [*versions, "RE: " + versions[2]])
    assert [row["duplicate_of"] for row in result.rows] == [None, None, None, None, 2]
    assert {conflict["reason"] for conflict in result.conflicts} == {"number"}


def test_a_value_in_another_field_is_a_conflict():
    documents = [{"payee": "Harbour Lettings", "debit": "500", "credit": ""}]
    documents.append({"payee": "Harbour Lettings", "debit": "", "credit": "500"})
    assert run("duplicates", documents, text_fields=["payee", "debit", "credit"]).conflicts[0]["reason"] == "order"


def test_a_verdict_does_not_depend_on_the_next_text():
    pair = ["今日は天気がいい", "今日は天気がいいな"]
    for following in ("いつも晴れ", "きょうも晴れ"):
        assert run("duplicates", [*pair, following, following], threshold=0.8).rows[1]["duplicate_of"] == 0


def test_progress_is_reported_in_numbers_that_json_takes():
    shares, wording = [], read_wording(pa.array(["a b", "a c"], pa.large_string()), Vectorizer(), ALONE)
    review_pairs(wording, np.array([0]), np.array([1]), 0.9, Team(1, shares.append))
    assert set(map(type, shares)) == {float}


def test_many_updated_figures_are_another_report():
    figures = {"14 ": "17 ", "8.2": "9.9", "320": "410", "45,000": "60,000", "12%": "30%", "900": "150"}
    other = ARTICLE
    for old, new in figures.items():
        other = other.replace(old, new)
    assert verdict(ARTICLE, other)[0] == "number"


@pytest.mark.parametrize(
    ("a", "b", "options"),
    [
        ("ticket 41 is open", "ticket 42 is open", {"strip": ["numbers"]}),
        ("a red sofa in New York", "a red couch in NYC", {"synonyms": [["sofa", "couch"], ["nyc", "new york"]]}),
        ("the parcel was delayed", "the parcel was delaying", {"stem": True}),
    ],
)
def test_what_the_vectorizer_is_told_to_overlook_is_no_difference(a, b, options):
    assert verdict(a, b) is not None
    assert verdict(a, b, **options) is None


@pytest.mark.parametrize("options", [{"stop_words": "english"}, {"analyzer": "char_wb", "ngram_range": [3, 3]}])
def test_a_negation_counts_whatever_the_terms_are(options):
    texts = ["The kitchen is open to visitors on weekdays", "The kitchen is not open to visitors on weekdays"]
    result = run("duplicates", texts, vectorizer=options, threshold=0.8)
    assert [(each["reason"], each["b_text"]) for each in result.conflicts] == [("negation", "not")]
    assert result.summary["kept"] == 2


words = st.lists(
    st.sampled_from(["oak", "elm", "ash", "fir", "yew", "7", "12", "not", "林", "森", "\n", "."]), max_size=25
)


@settings(max_examples=300)
@given(words, words)
def test_quotes_come_from_their_texts_and_a_text_agrees_with_itself(left, right):
    a, b = " ".join(left), " ".join(right)
    assert verdict(a, a.upper().replace(" .", "!")) is None
    if found := verdict(a, b):
        assert found[1] in a
        assert found[2] in b
        assert found[1] or found[2]


def test_an_edit_in_a_long_text_is_found_where_difflib_finds_it():
    chance = random.Random(0)
    for text in zipf_texts(40, 300):
        ours = text.split()
        place = chance.randrange(len(ours))
        theirs = [*ours[:place], "x9", *ours[place + 1 :], "\nand a new line"]
        _, start, stop, *_ = next(
            edit
            for edit in difflib.SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes()
            if edit[0] != "equal"
        )
        assert verdict(text, " ".join(theirs))[1] == " ".join(ours[start:stop])


def test_each_close_pair_is_either_a_pair_or_a_conflict_with_the_same_score():
    texts = [text.replace("w1 ", "not ") for text in zipf_texts(1500, 8, vocabulary=300)]
    texts += [" ".join(reversed(text.split())) for text in texts[:100]]
    plain, verified = (run("duplicates", texts, threshold=0.8, verify=verify) for verify in (False, True))
    assert verified.conflicts
    assert plain.conflicts == []
    both = [{key: each[key] for key in ("a", "b", "score")} for each in verified.pairs + verified.conflicts]
    assert sorted(both, key=lambda pair: (-pair["score"], pair["b"], pair["a"])) == plain.pairs

    agreeing, kept = {(pair["a"], pair["b"]): pair["score"] for pair in verified.pairs}, []
    for row in verified.rows:
        first = texts.index(texts[row["id"]])
        scores = {other: agreeing.get((other, first), 0) + (other == first) for other in kept}
        best = max(kept, key=scores.get, default=None)
        if first == row["id"] or first in kept:
            assert row["duplicate_of"] == (best if kept and scores[best] else None)
        kept += [row["id"]] * (row["duplicate_of"] is None)


@pytest.mark.parametrize("max_pairs", [0, 10**6])
@pytest.mark.parametrize("count", [300, 9000])
def test_all_fillings_of_a_form_stay_and_their_own_copies_do_not(count, max_pairs):
    form = " ".join(ARTICLE.split()[:90]) + "\nRoom {} of block {} has fault {}"
    texts = [form.format(number % 20, f"b{number // 20 % 15}", f"f{number // 300}") for number in range(count)]
    again = range(5, count, count // 40)
    copies = [edit(texts[row]) for row in again for edit in (str.upper, "Fwd: {}\nThank you all".format)]
    result = run("duplicates", texts + copies, threshold=0.5, max_pairs=max_pairs, vectorizer={"idf": "none"})
    assert [row["duplicate_of"] for row in result.rows] == [None] * count + [row for row in again for _ in range(2)]
    later = np.bincount([conflict["b"] for conflict in result.conflicts])
    assert later[1:count].min() >= 1
    assert later.max() <= MOST_CONFLICTS
    assert result.summary["conflicts"] == len(result.conflicts)


def test_a_copy_is_found_behind_any_number_of_reorderings():
    chance = random.Random(0)
    texts = list({" ".join(chance.sample("1 2 3 4 5 6".split(), 6)) for _ in range(200)})  # noqa: SIM905
    rows = run("duplicates", [*texts, texts[-1] + "!"]).rows
    assert [row["duplicate_of"] for row in rows] == [None] * len(texts) + [len(texts) - 1]


def test_the_sklearn_preset_is_the_plain_threshold_unless_asked():
    texts = ["dog bites man", "man bites dog"]
    assert run("duplicates", texts, vectorizer={"preset": "sklearn"}).summary["kept"] == 1
    assert run("duplicates", texts, vectorizer={"preset": "sklearn"}, verify=True).summary["kept"] == 2


def test_a_short_field_that_differs_is_not_outweighed_by_a_long_one():
    documents = [{"name": f"Harbour bridge {kind}", "about": ARTICLE} for kind in ("poster", "jigsaw", "poster")]
    result = run("duplicates", documents, text_fields=["name", "about"])
    assert [row["duplicate_of"] for row in result.rows] == [None, None, 0]


def test_rows_with_blanks_are_one_only_if_the_rest_agrees():
    rows = [
        ("", "New Harbour", "a@example.com"),
        ("", "New Harbour", "b@example.com"),
        ("", "New Harbour", "b@example.com"),
    ]
    rows += [("Corner Bakery", "", "c@example.com"), ("Corner Bakery", "", "d@example.com")]
    documents = [dict(zip(("name", "city", "email"), row, strict=True)) for row in rows]
    result = run("duplicates", documents, text_fields=["name", "city"])
    assert [row["duplicate_of"] for row in result.rows] == [None, None, 1, None, 3]
    assert (result.conflicts[0]["a_text"], result.conflicts[0]["b_text"]) == ("a@example.com", "b@example.com")
    assert [(pair["a"], pair["b"]) for pair in result.pairs] == [(1, 2), (3, 4)]


def test_the_job_says_when_duplicates_disagree_in_other_fields():
    papers = [("Editorial", "Lake survey team", 2019), ("Editorial", "River trust", 2021), ("Editorial", "", 2021)]
    papers += [("Tides of the bay", "Lake survey team", 2020), ("Tides of the Bay", "LAKE SURVEY TEAM.", "2020")]
    documents = [
        {"id": f"p{n}", "title": title, "author": by, "year": year} for n, (title, by, year) in enumerate(papers)
    ]
    result = run("duplicates", documents, text_fields=["title"])
    assert result.summary["disagreements"] == {"year": 2, "author": 1}
    assert "'year' (2), 'author' (1)" in result.warnings[0]
    assert run("duplicates", documents[3:], text_fields=["title"]).warnings == []
    signs = [{"text": "Ward 4", "blood": "A+", "balance": -5}, {"text": "Ward 4", "blood": "A-", "balance": 5}]
    assert run("duplicates", signs).summary["disagreements"] == {"blood": 1, "balance": 1}


@pytest.mark.parametrize("type", ["duplicates", "neighbors"])
def test_rows_that_lack_a_within_field_are_counted(type):
    documents = [{"text": "late parcel", "shop": shop} for shop in ("a", "a", None, "")] + [{"text": "late parcel"}]
    result = run(type, documents, within=["shop"])
    assert result.summary["uncompared"] == 3
    assert "3 of the documents lack 'shop'" in result.warnings[0]


def test_members_lists_each_group_with_its_kept_document_first():
    result = run("duplicates", ["oak lamp", "red chair", "Red chair!", "wool rug", "Oak lamp", "red chair"])
    assert [tuple(row.values()) for row in result.members] == [
        (0, 1, True, None),
        (0, 2, False, 1),
        (0, 5, False, 1),
        (1, 0, True, None),
        (1, 4, False, 1),
    ]
