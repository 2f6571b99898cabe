"""Chooses the fields that hold the text, when the sender has not named them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from statistics import fmean
from typing import Any

import regex

from nearkin.documents.fields import Document, as_text, key_for
from nearkin.documents.headings import Role, role_of
from nearkin.schema.documents import ALL_TEXT, MOST_TEXT_FIELDS, TextField
from nearkin.schema.errors import Code, Problem, shown

_SAMPLE = 500
_PROSE_WORDS = 6
_LETTER = regex.compile(r"\p{L}")
# Without spaces, three characters count as a word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=Complex_Context}"
_WORD = regex.compile(rf"[{_UNSPACED}]{{1,3}}|\S*\p{{L}}\S*")
_MONTHS = "january february march april may june july august september sept october november december"
_MONTH = rf"(?:{'|'.join(f'{month}|{month[:3]}' for month in _MONTHS.split())})\.?"
_NOT_WORDS = regex.compile(
    rf"""
      \P{{L}}*                                                     # a number
    | [A-Za-z] | (?i:true|false|null|nan|n/a)
    | (?:(?:[a-z]+://|www\.)\S++\s*)+                              # links
    | (?=[!-~]+$) (?: .*[0-9_@/\\].* | .*[a-z]\.[a-z]{{2}}.* | [A-Z]+(?:[-.:][A-Z]+)+ )  # a code, address or path
    | (?:[A-Z]{{2,4}}\ )? \P{{L}}*\d\P{{L}}* (?:[\p{{L}}--[{_UNSPACED}]]{{1,4}}\.?)?     # an amount or a reference
    | [\d\s./:+年月日時时分秒년월일円元-]+
    | (?:\p{{L}}{{2,10}}\.?,?\ )?                                  # a date: its weekday, its day, and its time
      (?: \d{{1,2}}(?:st|nd|rd|th|\.)?\ (?:de\ |of\ )?\p{{L}}{{3,10}}\.?,?\ (?:de\ )?\d{{4}}
        | (?i:{_MONTH})\ +\d{{1,4}}(?:st|nd|rd|th)?
        | \d{{1,4}}[-./](?:\d{{1,2}}|(?i:{_MONTH}))[-./]\d{{1,4}} )
      (?: [\d\s,.:+()-] | [A-Z]{{1,4}}+ | at | [ap]m )*
    """,
    regex.VERBOSE | regex.VERSION1,
)


def field_names(documents: Sequence[Document]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(each for each in documents if isinstance(each, dict))))


def listed(names: list[str]) -> str:
    return ", ".join([*map(shown, names[:40]), *["…"] * (len(names) > 40)]) or "none"


def choose_text_fields(documents: Sequence[Document], not_text: list[str]) -> list[str]:
    """The field named text, or else every column of free text or names."""
    names = field_names(documents)
    named = key_for("text", names)
    if named or str in map(type, documents) or not any(isinstance(document, dict) for document in documents):
        return [named or "text"]
    columns = _sampled_columns([documents], not_text)
    chosen = _free_text(columns) or _last_resort(columns, is_alone=len(names) == 1)
    if not chosen:
        detail = "No field is named text, and none stands out as free text. Choose with `text_fields`."
        raise Problem(Code.AMBIGUOUS_FIELDS, f"{detail} The fields are {listed(names)}.")
    return _spellings(chosen)


def free_text_lengths(documents: Sequence[Document]) -> dict[str, float]:
    """The columns of free text or names, each with its mean number of words."""
    columns = _sampled_columns([documents], [])
    return {name: _mean_words(columns[name]) for name in _free_text(columns)}


def with_all_text(spellings: list[str], chunks: Iterable[Sequence[Document]], not_text: list[str]) -> list[str]:
    """Puts every other column of words in the place of `*`: categories and lists of tags too."""
    if ALL_TEXT not in spellings:
        return spellings
    place = spellings.index(ALL_TEXT)
    before, after = spellings[:place], spellings[place + 1 :]
    named = [TextField.parse(spelling).name for spelling in before + after]
    columns = _sampled_columns(chunks, not_text + named, with_lists=True)
    # The first field is the one that a string stands for.
    found = sorted(_worded(columns) or _last_resort(columns, is_alone=True), key=lambda name: name != "text")
    if not found and not named:
        raise Problem(Code.AMBIGUOUS_FIELDS, f"`text_fields`: {shown(ALL_TEXT)} finds no column of text. Name one.")
    return before + _spellings(found, len(named)) + after


def _spellings(names: list[str], named: int = 0) -> list[str]:
    if len(names) + named > MOST_TEXT_FIELDS:
        detail = f"More than {MOST_TEXT_FIELDS:,} fields hold text. Choose with `text_fields`."
        raise Problem(Code.AMBIGUOUS_FIELDS, detail)
    return [TextField.spelling_of(name) for name in names]


def _sampled_columns(
    chunks: Iterable[Sequence[Document]], not_text: list[str], with_lists: bool = False
) -> dict[str, list[str]]:
    """Some of the values that are not blank, of each column that can be a text field."""
    columns: dict[str, list[str]] = defaultdict(list)
    unfit, taken = set[str](), {name.strip().casefold() for name in not_text}
    for documents in chunks:
        for name, values in _columns_of(documents).items():
            kinds = set(map(type, values))
            if dict in kinds or (list in kinds and not with_lists and str not in kinds):
                unfit.add(name)
            elif len(columns[name]) < _SAMPLE:
                filled = [value for value in values if value]
                texts = (as_text(value)[:500].strip() for value in filled[:: len(filled) // _SAMPLE + 1])
                columns[name] += filter(None, texts)
    return {
        name: texts
        for name, texts in columns.items()
        if 0 < len(name) < 999 and name not in unfit and name.strip().casefold() not in taken
        if any(map(_LETTER.search, texts))
    }


def _columns_of(documents: Sequence[Document]) -> dict[str, list[Any]]:
    columns = defaultdict(list)
    for document in documents:
        for name, value in document.items() if isinstance(document, dict) else [("text", document)]:
            columns[name].append(value)
    return columns


def _worded(columns: dict[str, list[str]]) -> dict[str, list[str]]:
    """Without the columns of ids, codes, numbers, dates and links."""
    worded = {}
    for name, texts in columns.items():
        words = [text for text in texts if not _NOT_WORDS.fullmatch(text)]
        role, is_prose = role_of(name), bool(words) and _mean_words(words) >= _PROSE_WORDS
        # A column of comments may be mostly "n/a", and one of titles mostly model numbers.
        least_share = 0 if role in (Role.TITLE, Role.BODY) else 0.2 if is_prose else 0.5
        if len(words) > least_share * len(texts) and (is_prose or role is not Role.KEY):
            worded[name] = words
    return worded


def _free_text(columns: dict[str, list[str]]) -> list[str]:
    worded = _worded(columns)
    # Rows may repeat, and that must not make categories of all their columns.
    distinct_rows = max((len(set(texts)) for texts in worded.values()), default=0)
    return [name for name, texts in worded.items() if not _is_category(name, texts, distinct_rows)]


def _is_category(name: str, texts: list[str], distinct_rows: int) -> bool:
    """Whether it has a few values over and over. The longer they are, the fewer they must be."""
    role, distinct, words = role_of(name), len(set(texts)), _mean_words(texts)
    variety = distinct / min(len(texts), distinct_rows)
    if role is Role.CATEGORY:
        return words < _PROSE_WORDS or variety <= 0.5
    if role in (Role.TITLE, Role.BODY):
        return words < _PROSE_WORDS and variety <= 0.1
    if words >= _PROSE_WORDS:
        return variety <= 0.1
    if words < 1.5 and distinct <= 30:
        return distinct < 4 or distinct <= 0.6 * len(texts)
    return variety <= (0.5 if distinct <= 30 and words < 2.5 else 0.2)


def _last_resort(columns: dict[str, list[str]], is_alone: bool) -> list[str]:
    """The only column with letters, unless it has one-word categories, as when the one with the text is missing."""
    if len(columns) != 1:
        return []
    (texts,) = columns.values()
    return list(columns) if is_alone or len(set(texts)) > 0.8 * len(texts) or _mean_words(texts) >= 1.5 else []


def _mean_words(texts: list[str]) -> float:
    return fmean(len(_WORD.findall(text)) for text in texts)
