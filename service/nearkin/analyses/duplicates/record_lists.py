"""Tells a list of records from a list of texts, since `match` finds far more of the duplicates among records."""

from collections.abc import Callable
from itertools import chain

import numpy as np
import regex

from nearkin.analyses.base import Context
from nearkin.analyses.sides import Loaded
from nearkin.documents.fields import as_text, field_values, key_for
from nearkin.documents.headings import Role, role_of
from nearkin.documents.text_column import field_names, free_text_lengths
from nearkin.schema.similarity import DuplicatesJob

ADVICE = (
    "These look like records, such as customers, products or citations. `duplicates` finds only those that are "
    "spelt almost alike. A `match` job weighs each column by itself, and needs no threshold."
)
_FEWEST_ROWS, _MOST_ROWS, _MOST_FIELDS, _CHARACTERS = 20, 60, 30, 200
_WORDS_OF_A_NAME, _WORDS_OF_A_TITLE = 6, 20
_SPEECH = regex.compile(r"[?!？！؟。]|\p{Ll}{4}\. \p{Lu}\p{Ll}+ \p{Ll}|\b(?:I|[Mm]y|[Ww]e|[Yy]ou)\b \p{Ll}")
"""A question, an exclamation, a second sentence or a speaker, none of which a name or a title often has."""
_CONTACT = regex.compile(r"\S+@\S+\.\w+|(?!\d{4}-\d\d-\d\d)(?:\+|\(?\d{2,4}[ )/-])[\d ()/-]{7,}")
"""An email address or a phone number."""
_MESSAGE_HEADING = regex.compile(r"(?i)text|subject|body|message|comment|review|content|question|headline|summary")


def suggest_match(context: Context, job: DuplicatesJob) -> None:
    """Warns if the first documents are records. In doubt it is silent, and a few rows are always in doubt."""
    if len(context.own) >= _FEWEST_ROWS and not any(_is_message(field.name) for field in context.own.text_fields):
        first = context.own.take(np.arange(min(_MOST_ROWS, len(context.own))))
        if _are_records(first, job.id_name):
            context.warnings.append(ADVICE)


def _is_message(heading: str) -> bool:
    return bool(_MESSAGE_HEADING.search(heading))


def _are_records(loaded: Loaded, id_name: str) -> bool:
    """Records have two columns that tell them apart, and nobody speaks in their text."""
    texts = [[text[:_CHARACTERS] for text in column.to_pylist()] for column in loaded.text_columns()]
    if any(_share(_SPEECH.search, column) > 0.15 for column in texts):
        return False
    documents = list(chain.from_iterable(loaded.documents.decoded()))
    names = [name for name in field_names(documents)[:_MOST_FIELDS] if not key_for(name, [id_name])]
    columns = {name: [as_text(value)[:_CHARACTERS] for value in field_values(documents, name)] for name in names}
    varied = {name: values for name, values in columns.items() if len(set(values)) > len(documents) / 3}
    words = free_text_lengths([dict(zip(varied, row, strict=True)) for row in zip(*varied.values(), strict=True)])
    if len(names) < 3 or not words:
        return False
    if max(words.values()) <= _WORDS_OF_A_NAME:
        contacts = [name for name, values in varied.items() if _share(_CONTACT.fullmatch, values) > 0.5]
        return len({*words, *contacts}) >= 2
    # Longer texts must belong to a product or a paper. A title with a customer or a user beside it is a ticket.
    has_title = any(role_of(name) is Role.TITLE and length <= _WORDS_OF_A_TITLE for name, length in words.items())
    return has_title and sum(role_of(name) is not Role.PERSON or "author" in name.lower() for name in words) >= 2


def _share(test: Callable[[str], object], values: list[str]) -> float:
    filled = list(filter(None, values))
    return sum(bool(test(value)) for value in filled) / max(len(filled), 1)
