"""Chooses the field that holds the text, when the sender has not."""

from collections.abc import Sequence
from statistics import fmean

import regex

from nearkin.documents.fields import MISSING, Document, field_values, key_for
from nearkin.schema.documents import TextField
from nearkin.schema.errors import Code, Problem, shown

_LETTER = regex.compile(r"\p{L}")
# Without spaces, three characters count as a word.
_WORD = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=Complex_Context}]{1,3}|\S*\p{L}\S*")
_SAMPLE = 500


def field_names(documents: Sequence[Document]) -> list[str]:
    return list(dict.fromkeys(key for document in documents if isinstance(document, dict) for key in document))


def listed(names: list[str]) -> str:
    return ", ".join([*map(shown, names[:40]), *["…"] * (len(names) > 40)]) or "none"


def choose_text_fields(documents: Sequence[Document], not_text: list[str], usual: list[str] | None) -> list[str]:
    return usual if usual and fits_fields(documents, usual) else [_choose_text_field(documents, not_text)]


def fits_fields(documents: Sequence[Document], usual: list[str]) -> bool:
    """Whether the documents keep their text where a model or a collection does."""
    found = [field_values(documents, name).count(MISSING) < len(documents) for name, _ in TextField.parse_all(usual)]
    return all(found) or (any(found) and not key_for("text", field_names(documents)))


def _choose_text_field(documents: Sequence[Document], not_text: list[str]) -> str:
    """The field named text, or else the only one with free text, or else the only one with names."""
    names = field_names(documents)
    named = key_for("text", names)
    if named or not all(isinstance(document, dict) for document in documents):
        return named or "text"

    taken = {key_for(name, names) for name in not_text}
    sample = documents[:: len(documents) // _SAMPLE + 1]
    columns = {name: _strings(sample, name) for name in names if name not in taken}
    lettered = [name for name, texts in columns.items() if any(map(_LETTER.search, texts))]
    free = [name for name in lettered if _is_free_text(columns[name])]
    chosen = free or [
        name for name in lettered if len(names) == 1 or (len(lettered) == 1 and _has_names(columns[name]))
    ]
    if len(chosen) == 1:
        return chosen[0]
    found = f"{listed(free)} all hold free text" if free else "none stands out as free text"
    raise Problem(
        Code.AMBIGUOUS_FIELDS,
        f"No field is named text, and {found}. Choose with `text_fields`. The fields are {listed(names)}.",
    )


def _strings(documents: Sequence[Document], name: str) -> list[str]:
    return [value[:500] for value in field_values(documents, name) if isinstance(value, str) and value.strip()]


def _has_names(texts: list[str]) -> bool:
    """And not one-word categories, as when the column with the text is missing."""
    return len(set(texts)) > 0.8 * len(texts) or fmean(len(_WORD.findall(text)) for text in texts) >= 1.5


def _is_free_text(texts: list[str]) -> bool:
    """Longer than people's names, and not a few categories over and over."""
    words = fmean(len(_WORD.findall(text)) for text in texts)
    return words >= 6 or (words >= 2.5 and len(set(texts)) > len(texts) / 5)
