import pyarrow as pa
import pytest

from nearkin.engine.clusters.language import detect_language
from tests.clusters.corpora import COMPLAINT_TEXTS, COMPLAINTS
from tests.local_jobs import run


def labels(texts, k, **parameters):
    return [cluster["label"] for cluster in run("cluster", texts, k=k, **parameters).clusters]


@pytest.mark.parametrize(
    "vectorizer",
    [{}, {"stem": True}, {"stop_words": "english"}, {"ngram_range": [1, 2]}, {"lsa": 3}, {"preset": "sklearn"}],
    ids=str,
)
def test_labels_are_phrases_as_the_documents_spell_them(vectorizer):
    assert [label.lower() for label in labels(COMPLAINT_TEXTS, 3, vectorizer=vectorizer)] == list(COMPLAINTS)


@pytest.mark.parametrize(
    ("phrases", "frames"),
    [
        (["快递延误", "忘记密码"], ["今天{}了", "又是{}", "{}怎么办", "关于{}问题"]),
        (["パスワード変更", "配送遅延"], ["{}について", "昨日の{}です", "また{}が", "今{}を"]),
        (["ส่งของช้า", "ลืมรหัสผ่าน"], ["วันนี้{}มาก", "{}อีกแล้ว", "ทำไม{}", "เขา{}ครับ"]),
        (["задержка доставки", "забыл пароль"], ["опять {}", "{} вчера", "снова {} сегодня", "почему {}"]),
        (["تأخر التوصيل", "كلمة المرور"], ["مشكلة {}", "{} اليوم", "بخصوص {} أمس", "لماذا {}"]),
        (["देर से डिलीवरी", "पासवर्ड भूल"], ["आज {}", "{} हुई", "फिर {} क्यों", "कल {}"]),
        (["C++ compiler", "Node.js 3.5"], ["new {}", "{} crashed", "old {} hangs", "which {}"]),
    ],
)
def test_labels_in_any_script(phrases, frames):
    assert labels([frame.format(phrase) for phrase in phrases for frame in frames], 2) == phrases


def test_a_label_does_not_run_across_punctuation_or_fields():
    documents = [{"title": "Refund", "body": f"Please. Thanks {number}"} for number in range(5)]
    assert labels(documents, 1, text_fields=["title", "body"])[0] in ("Refund", "Thanks", "Please")


def test_examples_are_not_copies_of_each_other():
    texts = ["late parcel"] * 5 + ["late parcel again", "very late parcel"]
    assert sorted(run("cluster", texts, k=1).clusters[0]["examples"]) == [0, 5, 6]


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("The parcel is late and I want my money back", "en"),
        ("Das Paket ist nicht angekommen und ich möchte mein Geld zurück", "de"),
        ("Le colis est en retard et je ne suis pas content", "fr"),
        ("Посылка не пришла, и я хочу вернуть свои деньги", "ru"),
        ("X200 toner cartridge 4711", None),
    ],
)
def test_the_language_is_told_by_its_function_words(text, language):
    assert detect_language(pa.array([text], pa.large_string())) == language
