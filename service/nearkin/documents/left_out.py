"""The fields that a comparison leaves out, which may still show that two documents are different."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain, starmap
from typing import Any

import pyarrow as pa

from nearkin.documents.fields import Document, as_text, key_for, texts_of
from nearkin.documents.table import Documents
from nearkin.engine.verification.chunks import BLANK_FIELD, FIELD_SEPARATOR
from nearkin.formats.json_text import TEXT, whole
from nearkin.schema.documents import IdField, TextField

_LITTLE_TEXT = 60
"""Characters."""
_PUNCTUATION = re.compile(r"(?:[\s,.;:!?'\"()\[\]]|(?<=\w)[-–](?=\w))+")
"""Not the signs of -5 and A+."""


def verified_texts(documents: Documents, fields: list[TextField], id_field: IdField | None) -> pa.Array:
    """Gives `texts_to_verify` as a column."""
    if len(fields) == 1:
        return documents.texts(fields)
    return whole(pa.chunked_array([texts_to_verify(some, fields, id_field) for some in documents.decoded()], TEXT))


def texts_to_verify(documents: list[Document], fields: list[TextField], id_field: IdField | None) -> list[str]:
    """Joins each document's text fields.

    Where blanks leave too little to know a row by, as when only the city of "name, city" is filled in, its other
    fields follow. Two such rows are then one only if those agree too.
    """
    texts = texts_of(documents, fields)
    if len(fields) == 1:
        return texts
    used, joined = [id_field or "id", *(field.name for field in fields)], []
    for place, document in enumerate(documents):
        own = texts[place * len(fields) : (place + 1) * len(fields)]
        if _is_too_little(own):
            own += [as_text(value) for _, value in sorted(_others(document, used).items())]
        joined.append(FIELD_SEPARATOR.join(text if text.strip() else BLANK_FIELD for text in own))
    return joined


def disagreements(pairs: Iterable[tuple[Document, Document]], used: list[str]) -> Counter[str]:
    """Counts, for each field that is not `used`, the pairs whose first has a value that the second does not."""
    return Counter(chain.from_iterable(starmap(disagreeing_fields(used), pairs)))


def disagreeing_fields(used: list[str]) -> Callable[[Document, Document], list[str]]:
    """Gives a function that lists those fields for one pair."""
    is_used = cache(lambda name: key_for(name, used) is not None)

    def compare(ours: Document, theirs: Document) -> list[str]:
        if not (isinstance(ours, dict) and isinstance(theirs, dict)):
            return []
        return [name for name in ours if name in theirs and not is_used(name) and _disagree(ours[name], theirs[name])]

    return compare


def _is_too_little(texts: list[str]) -> bool:
    """The first field is most often the name, and one of several words is enough by itself."""
    if sum(map(len, texts)) > _LITTLE_TEXT or all(text.strip() for text in texts):
        return False
    return len(texts[0].split()) < 2


def _others(document: Document, used: list[str]) -> dict[str, Any]:
    return (
        {name: value for name, value in document.items() if not key_for(name, used)}
        if isinstance(document, dict)
        else {}
    )


def _disagree(ours: Any, theirs: Any) -> bool:
    if ours == theirs:
        return False
    if type(ours) is type(theirs) is int:
        return True
    ours = _without_punctuation(ours)
    return bool(ours) and ours != _without_punctuation(theirs)


def _without_punctuation(value: Any) -> str:
    text = as_text(value).casefold()
    return text if text.isalnum() else _PUNCTUATION.sub(" ", text).strip()
