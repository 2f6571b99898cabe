import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nearkin.engine.text.folding import Folding
from nearkin.engine.text.strings import Strings, Tokens
from nearkin.engine.text.vocabulary import UNKNOWN, Vocabulary
from tests.local_jobs import run, similarity, terms


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("Pixel 7 case", "Pixel 8 case"),
        ("C++ developer", "C# developer"),
        ("C developer", "C# developer"),
        ("blood group A+", "blood group A-"),
        ("balance -100", "balance 100"),
        ("balance (−100)", "balance (100)"),
        ("balance -$100", "balance $100"),
        ("version 3.5", "version 5.3"),
        ("dose 0.5 mg", "dose 5.0 mg"),
        ("dose .5 mg", "dose 5 mg"),
        ("costs $5", "costs €5"),
        ("save 50%", "save 50"),
        ("age > 65", "age < 65"),
        ("great 👍", "great 👎"),
        ("made in 🇩🇪", "made in 🇪🇩"),
        ("10² m", "102 m"),
        ("1½ cups", "11/2 cups"),
        ("1/2 inch", "2/1 inch"),
        ("won 3:1", "won 1:3"),
        ("great :)", "great :-("),
        ("blood type O-", "blood type O"),
        ("a != b", "a == b"),
        ("not happy", "happy"),
        ("vitamin a", "vitamin d"),
        ("ข้าว", "ขาว"),
        ("con má", "con ma"),
        ("con mà", "con má"),
        ("bàn học", "bán học"),
        ("das ist schön", "das ist schon"),
        ("feliz año", "feliz ano"),
        ("мой дом", "мои дом"),
        ("がき", "かき"),
        ("Look https://t.co/Ab3dE", "Look https://t.co/zz9Qx"),
        (
            "Look at what my cat did this morning https://imgur.com/Ab3dE",
            "Look at what my cat did this morning https://imgur.com/zz9Qx",
        ),
        ("https://a.example/b?utm_source=x&id=1", "https://a.example/b?utm_source=x&id=2"),
    ],
)
def test_what_changes_the_meaning_changes_the_score(left, right):
    assert similarity(left, right) < 1


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("café", unicodedata.normalize("NFD", "café")),
        ("Việt", "Vie\u0302\u0323t"),
        ("한국어", unicodedata.normalize("NFD", "한국어")),
        ("STRASSE", "Straße"),
        ("ＡＢＣ", "abc"),
        ("ﬁnal", "final"),
        ("ｶﾞｲﾄﾞ", "ガイド"),
        ("ΟΔΟΣ", "οδος"),
        ("5 m² of ½", "5 m2 of 1/2"),
        ("ещё", "ЕЩЕ"),
        ("İSTANBUL", "istanbul"),
        ("co\u00adoperate", "cooperate"),
        ("Acme™ glue", "Acme glue"),
        ("it’s", "it's"),
        ("love ❤️", "love ❤"),
        ("كَتَبَ الوَلَدُ", "كتب الولد"),
        ("مـــرحبا", "مرحبا"),
        ("שָׁלוֹם", "שלום"),
        ("dog bites man", "man bites dog"),
        ("Growth of <i>E. coli</i> in H<sub>2</sub>O", "Growth of E. coli in H2O"),
        ("<style>p {color: red}</style><script>go()</script><p class='x'>Rye bread</p>", "Rye bread"),
        ("one<br>two", "one two"),
        ("Salt &amp; pepper&nbsp;mill &#233;&#xE9; &amp;lt;", "Salt & pepper mill éé <"),
        ("Crêpes in Zürich, Łódź and São Paulo", "Crepes in Zurich, Lodz and Sao Paulo"),
        ("Αθήνα", "ΑΘΗΝΑ"),
        ("моло́ко", "молоко"),
        ("Co-operative e-mail for pre‐school non-members", "Cooperative email for preschool nonmembers"),
        ("a ten-year, well-known Wi-Fi follow-up", "a ten year, well known wi fi follow up"),
        ("non-invasive anti-inflammatory", "non invasive anti inflammatory"),
        ("WH-1000XM4 and IL-6", "WH1000XM4 and IL6"),
        ("O'Neill's users’ guide doesn't", "ONeills users guide doesnt"),
        ("l'homme d'affaires", "l homme d affaires"),
        (
            "See https://a.example/b?id=7&utm_source=x&amp;fbclid=Zq#top",
            "See https://a.example/b?utm_medium=y&id=7&top",
        ),
        (
            "The pool opens again this weekend https://t.co/Ab3dE",
            "The pool opens again this weekend https://t.co/zz9Qx",
        ),
        ("배송이 늦어요", "배송은 늦습니다"),
    ],
)
def test_other_spellings_of_the_same_score_1(left, right):
    assert similarity(left, right) == 1


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("किताब कमल कमला", ["किताब", "कमल", "कमला"]),
        ("தமிழ் மொழி", ["தமிழ்", "மொழி"]),
        ("fire system bill", ["fire", "system", "bill"]),
        ("COVID-19, pages 10-20, -3.5", ["covid19", "pages", "10", "20", "-3.5"]),
        ("C++11, C#. a+b _x_ snake_case end.", ["c++", "11", "c#", "a", "b", "x", "snake_case", "end"]),
        ("新iPhone手机", ["新", "iphone", "手", "手机", "机"]),
        ("ดี", ["ดี"]),
        (
            "if a<b and c>d use List<String> or a <div>",
            ["if", "a", "b", "and", "c", "d", "use", "list", "string", "or", "a", "div"],
        ),
        ("<p>Ask <ann@example.com> about `<b>x</b>`</p>", ["ask", "ann", "example", "com", "about", "b", "x", "b"]),
        ("<script>go()</script>", ["script", "go", "script"]),
        ("a.cgi?x&copy=1 &nosuch;", ["a", "cgi", "x", "copy", "1", "nosuch"]),
        ("点击'OK'東京's", ["点", "点击", "击", "ok", "東", "東京", "京", "s"]),
        ("<p>10<sup>3</sup> cells<!-- x --></p>", ["10", "3", "cells"]),
        ("non posso", ["non", "posso"]),
        ("무료배송입니다", ["무", "무료", "료배", "배송"]),
        ("... --- !!! @#$%^&*() «» 。", []),
    ],
)
def test_default_terms(text, expected):
    assert terms(text) == expected


@pytest.mark.parametrize(
    "documents",
    [
        ["北京今天下雨", "北京明天下雨", "股票市场上涨"],
        ["東京でコーヒーを飲む", "コーヒーが好きです", "株価が上昇した"],
        ["วันนี้ฝนตกหนัก", "พรุ่งนี้ฝนตก", "ตลาดหุ้นขึ้น"],
        ["ខ្ញុំចូលចិត្តកាហ្វេ", "កាហ្វេឆ្ងាញ់", "ថ្ងៃនេះភ្លៀង"],
        ["ຂ້ອຍມັກກາເຟ", "ກາເຟແຊບ", "ມື້ນີ້ຝົນຕົກ"],
        ["ကော်ဖီကြိုက်တယ်", "ကော်ဖီကောင်း", "မိုးရွာနေသည်"],
        ["harbour strike ends", "harbour strike begins", "plum jam"],
        ["to be", "not to", "or"],
    ],
)
def test_the_first_two_are_each_others_neighbour(documents):
    rows = run("neighbors", documents, k=1).rows
    assert [row["neighbors"][0]["id"] for row in rows[:2]] == [1, 0]


@pytest.mark.parametrize("text", ["The 3 features were great!! 😀", "a great feature"])
def test_lemmas_with_stop_words_and_without_numbers_and_emoji(text):
    found = terms(text, language="en", lemmatize=True, stop_words="english", strip=["numbers", "emoji"])
    assert sorted(found) == ["feature", "great"]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("Running runs", {"stem": True}, ["run", "run"]),
        ("Die Häuser", {"stem": True, "stop_words": "de"}, ["haus"]),
        ("Häuser", {"lemmatize": True, "language": "de"}, ["haus"]),
        ("willing", {"stem": True, "stop_words": "english"}, ["will"]),
        (
            "I don't know the New York of York",
            {"stop_words": ["Don't", "new york", "THE"]},
            ["i", "know", "of", "york"],
        ),
        ("a TV, a telly", {"synonyms": [["television", "tv", "telly"]]}, ["a", "television", "a", "television"]),
        ("cars", {"synonyms": {"car": "auto"}, "stem": True}, ["auto"]),
        ("NYC is New York", {"synonyms": {"New York": ["nyc"]}}, ["new york", "is", "new york"]),
        ("big big apple", {"synonyms": [["large", "big"], ["nyc", "big apple"]]}, ["large", "nyc"]),
        ("the red of fox", {"stop_words": "english", "ngram_range": [1, 2]}, ["red", "fox", "red fox"]),
        ("<p>H<b>i</b></p><p>R&amp;D</p><script>x()</script>", {"strip": ["html"]}, ["hi", "r", "d"]),
        ("see https://a.example/b?c=1 or www.d.example/e下", {"strip": ["urls"]}, ["see", "or", "下"]),
        ("mp3 for $4.50, -3 or 20% ٣", {"strip": ["numbers"]}, ["mp3", "for", "or"]),
        ("a 12 b", {"strip": ["numbers"], "analyzer": "char", "ngram_range": [3, 3]}, ["a b"]),
        ("a👍🏽b 🇩🇪", {"strip": ["emoji"]}, ["a", "b"]),
        ("Crème किताब् がき", {"strip_accents": "unicode"}, ["creme", "किताब्", "がき"]),
        ("Apple", {"lowercase": False}, ["Apple"]),
    ],
)
def test_options(text, options, expected):
    assert terms(text, **options) == expected


def test_a_long_text_is_also_found_by_the_owner_in_a_possessive():
    assert terms("the miller's " + "wheel " * 30)[1:3] == ["miller", "millers"]
    assert terms("café's's " + "wheel " * 30)[:3] == ["cafe", "cafes", "s"]


@settings(max_examples=500)
@given(st.lists(st.sampled_from([*"éaso'’- 1北かก한", "non", "&amp;", "<b>", "</b>"]), max_size=80).map("".join))
def test_terms_are_whole_characters_of_the_text(text):
    assert all(term and "\0" not in term for term in terms(text))


@pytest.mark.parametrize("opening", ["<div>", "<b>x", "<code x=1><p>", '<a "', "<script>", "<!--", "```"])
def test_markup_may_nest_without_end(opening):
    assert terms("<p>start</p>" + opening * 200_000)[0] == "start"


@pytest.mark.parametrize(
    "texts",
    [
        [
            "It was in the kiln for a day, and the glaze is a deep blue.",
            "Which glaze suits porcelain?",
            "It was a long wait, and the bus was late. We were in the rain for an hour, and it is a wonder that the "
            "driver was in a good mood at the end of it.",
        ],
        [
            "Die Glasur ist auf der Vase und in dem Ofen blau geworden.",
            "Welche Glasur verträgt Porzellan?",
            "Der Bus ist spät, und die Leute stehen in dem Regen. Auf der Straße ist es kalt, und die Kinder sind in "
            "der Schule, die auf dem Berg ist.",
        ],
    ],
)
def test_function_words_do_not_make_the_long_text_a_neighbour(texts):
    assert run("neighbors", texts, k=1).rows[0]["neighbors"][0]["id"] == 1
    assert run("neighbors", texts, k=1, vectorizer={"idf": "smooth"}).rows[0]["neighbors"][0]["id"] == 2


def test_only_the_corpuss_own_languages_have_function_words():
    rows = run("vectorize", ["they die in the war", "the war of a century"]).vocabulary
    idf = {row["term"]: row["idf"] for row in rows}
    assert idf["die"] == idf["century"] > idf["war"] == 1 > idf["they"] == idf["the"]


def test_the_options_of_a_plain_vectorizer_leave_every_spelling_apart():
    assert terms("<b>Café</b> e-mail's", strip=[], strip_accents=None) == ["b", "café", "b", "e", "mail", "s"]


TRICKY = "1²её\u0308aAeEiIİ\u0301\u0323\u0307\u0316\u200d\u0345ßΣᄀ\u1161\u11a8ㄱㅏㄳかｶﾞ\u3099ொक़\u093c्ำุ่\u064eأا\u0654ﷺ "


@settings(max_examples=1500)
@given(st.lists(st.text(TRICKY, max_size=6) | st.text(), max_size=4), st.booleans(), st.sampled_from([None, "unicode"]))
def test_the_table_folds_as_the_functions_that_define_it(texts, lowercase, strip_accents):
    folding = Folding(False, lowercase, strip_accents, False)
    assert folding(Strings.of(texts).piece()).decoded() == [folding.fold(text) for text in texts]


@given(st.lists(st.text("ab\x00é", min_size=1, max_size=30)), st.integers(0, 3000))
def test_distinct_terms_are_never_merged(words, fillers):
    words = [*words, *(f"a long common beginning {number}" for number in range(fillers)), *words]
    vocabulary, expected = Vocabulary(), {word: number for number, word in enumerate(dict.fromkeys(words))}
    assert vocabulary.add(Tokens.whole(Strings.of(words).piece())).tolist() == [expected[word] for word in words]
    assert vocabulary.terms().decoded() == list(expected)
    assert vocabulary.find(Tokens.whole(Strings.of(["unseen"]).piece())).tolist() == [UNKNOWN]


@given(st.lists(st.text("ab1 .,-+#:/_!=$(é٣", max_size=12), max_size=12), st.sampled_from(["default", "sklearn"]))
def test_terms_do_not_depend_on_where_in_a_long_text_they_stand(parts, preset):
    options = {"preset": preset, "strip": []}
    expected = [term for part in parts for term in terms(part, **options)]
    assert terms("  ".join(parts), **options) == expected
