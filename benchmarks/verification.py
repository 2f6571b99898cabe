"""python -m benchmarks.verification planted|paraphrases|retained FILE...: what `verify` keeps and what it merges.

`planted` edits a corpus's texts, `paraphrases` reads a CSV file of `text_a,text_b,label` such as PAWS, and `retained`
counts how many of a corpus's duplicates by the plain threshold are still found.
"""

import csv
import io
import random
import re
import sys
from collections.abc import Callable
from itertools import pairwise

import regex

from benchmarks.harness import Corpus
from tests.local_jobs import run

TEXTS, SEED = 500, 0
ARTICLE_WORDS, SHORT_WORDS = 200, 100
Edit = Callable[[str, random.Random], str | None]
"""Gives None for a text that it does not apply to."""

ANY_NUMBER = r"(?<![#\d])\d+"
FIGURE = r"(?<=[ $£€])\d{1,4}(?=(?:[.,]\d+)?(?:m|bn|%)?[.,]?\s)"
"""One that stands alone. Another digit in MP3 or in a date is a contradiction, in an article too."""
NEGATABLE = {
    r"\b(is|are|was|were|will|can|has|have|should) (?!not|no|never)": r"\1 not ",
    r"\b(ist|sind|wird|werden|kann|war) (?!nicht|kein)": r"\1 nicht ",
    r"(?<!не) (был[аои]?|может|могут|является|стал[аои]?) ": r" не \1 ",
    r"(?<!لا) (يمكن|يكون|تكون|يوجد) ": r" لا \1 ",
    r"(?<!नहीं) (है|हैं|था|थे)\b": r" नहीं \1",
    r"(?<!不)([是会能])": r"不\1",
    r"ます": "ません",
    r"(?<!ไม่)(ได้|มี|สามารถ)": r"ไม่\1",
}
FORM = """Thank you for writing to us. Please answer each question as fully as you can.
Have you searched the help pages? Yes
Which plan are you on? Standard
What happened?
{}
May we contact you about this? Yes
We aim to reply within two working days. Our office is closed on public holidays."""
FOOTER = """{}

This message and any attachments are confidential and intended solely for the addressee. If you have received it in
error, please notify the sender immediately and delete every copy. Unauthorised use, disclosure or distribution is
prohibited. Opinions expressed are those of the author, and the company accepts no liability for damage caused by
viruses."""
LINES = ["Sent from my phone", "Please do not reply to this message.", "Read more on page 12.", "Thanks in advance!"]


def _words(text: str) -> int:
    return max(len(text.split()), len(regex.findall(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]", text)) // 3)


def _one_of(pattern: str, text: str, chance: random.Random, replace: Callable, most: int = 1) -> str | None:
    found = list(regex.finditer(pattern, text))
    for match in sorted(chance.sample(found, min(most, len(found))), key=lambda match: -match.start()):
        text = text[: match.start()] + replace(match) + text[match.end() :]
    return text if found else None


def _other_number(text: str, chance: random.Random, pattern: str, most: int = 1) -> str | None:
    return _one_of(pattern, text, chance, lambda match: str(int(match[0]) + chance.randint(1, 9)), most)


def _negated(text: str, chance: random.Random) -> str | None:
    for pattern, negation in NEGATABLE.items():
        if regex.search(pattern, text):
            return _one_of(pattern, text, chance, lambda match: match.expand(negation))  # noqa: B023
    return None


def _swapped(text: str, chance: random.Random) -> str | None:
    found = list(regex.finditer(r"\p{Han}{2}|\p{Thai}{6}|[\p{L}\p{M}--\p{Han}]{5,20}", text, regex.VERSION1))
    if len({match[0].casefold()[:4] for match in found}) < 2:
        return None
    first = chance.choice(found)
    second = chance.choice([match for match in found if match[0].casefold()[:4] != first[0].casefold()[:4]])
    first, second = sorted([first, second], key=lambda match: match.start())
    return text[: first.start()] + second[0] + text[first.end() : second.start()] + first[0] + text[second.end() :]


CONTRADICTIONS: dict[str, Edit] = {
    "number": lambda text, chance: _other_number(text, chance, ANY_NUMBER) if _words(text) < SHORT_WORDS else None,
    "negation": _negated,
    "swap": _swapped,
}
HARMLESS: dict[str, Edit] = {
    "case": lambda text, _: regex.sub(r"&\w+;|\p{L}", lambda own: own[0] if own[0][1:] else own[0].upper(), text),
    "punctuation": lambda text, _: regex.sub(r"(?<!\d)[,.!?\"“”«»，。、।،](?=\s|$)|[，。、]", "", text),
    "prefix": lambda text, chance: chance.choice(["RE: ", "Fwd: ", "[External] ", "UPDATE: "]) + text,
    "line": lambda text, chance: f"{text}\n{chance.choice(LINES)}",
    "figures": lambda text, chance: _other_number(text, chance, FIGURE, 3) if _words(text) >= ARTICLE_WORDS else None,
}


def merged(pairs: list[tuple[str, str]], **options) -> list[bool]:
    """Compares each text within its pair."""
    documents = [{"text": text, "pair": number} for number, pair in enumerate(pairs) for text in pair]
    return [row["score"] is not None for row in run("duplicates", documents, within=["pair"], **options).rows[1::2]]


def planted(corpus: Corpus) -> str:
    """Counts only the pairs that the score nominates, since the others are kept whatever `verify` would say."""
    chance = random.Random(SEED)
    texts = chance.sample([text for text in corpus.column("text") if text and _words(text) >= 5], TEXTS)
    starts = [re.sub(r"\s+", " ", text)[:40] for text in texts]
    cases = {
        name: [(text, edited) for text in texts if (edited := edit(text, chance))]
        for name, edit in (CONTRADICTIONS | HARMLESS).items()
    }
    for name, frame in {"form": FORM, "footer": FOOTER}.items():
        cases[name] = [(frame.format(a), frame.format(b)) for a, b in pairwise(starts) if a != b]
    lines = []
    for name, pairs in cases.items():
        # With an idf, a frame that every document has would count for too little to nominate anything.
        options = {"threshold": 0.8, "vectorizer": {"idf": "none"}} if name in ("form", "footer") else {}
        outcomes = zip(merged(pairs, **options), merged(pairs, verify=False, **options), strict=True) if pairs else []
        if right := [own == (name in HARMLESS) for own, is_nominated in outcomes if is_nominated]:
            lines.append(f"{name} {sum(right)}/{len(right)}")
    return f"right: {', '.join(lines)}"


def paraphrases(corpus: Corpus) -> str:
    rows = list(csv.DictReader(io.StringIO(b"".join(corpus.lines()).decode())))
    pairs = [(row["text_a"], row["text_b"]) for row in rows if row["label"] == "0"]
    shares = (sum(merged(pairs, verify=verify)) / len(pairs) for verify in (True, False))
    return "of the pairs that mean different things, merged: {:.1%}, and {:.1%} by the score alone".format(*shares)


def retained(corpus: Corpus) -> str:
    """Leaves out identical texts. The plain threshold here has no help with spelling either."""
    texts, plain = corpus.column("text"), {"strip": [], "strip_accents": None, "idf": "smooth"}
    close = [
        row["id"] for row in run("duplicates", texts, verify=False, vectorizer=plain).rows if row["identical"] is False
    ]
    rows = run("duplicates", texts).rows
    return f"{sum(rows[id]['score'] is not None for id in close)} of {len(close)} near-duplicates are still found"


if __name__ == "__main__":
    measure = {"planted": planted, "paraphrases": paraphrases, "retained": retained}[sys.argv[1]]
    for each in map(Corpus.parse, sys.argv[2:]):
        print(f"{each.name}, {measure(each)}", flush=True)
