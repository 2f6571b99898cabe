"""Catches a mistyped name in `compare` when the job is submitted, so that nobody waits for it to fail."""

from collections.abc import Iterable, Sequence
from itertools import chain, islice

from nearkin.documents.compared import compared_columns
from nearkin.documents.fields import Document, as_object
from nearkin.documents.named_fields import paths_in
from nearkin.documents.preparation import StoredDocuments, chunks_of
from nearkin.documents.survey import Survey
from nearkin.documents.table import Documents
from nearkin.documents.text_column import field_names
from nearkin.schema.errors import Problem


def require_compared(compare: list[str], own: Survey | StoredDocuments, other: Survey | StoredDocuments | None) -> None:
    """Reads past each side's first piece only for a name that is not in it."""

    def check(is_whole: bool) -> None:
        compared_columns(compare, _names(own, is_whole), None if other is None else _names(other, is_whole))

    try:
        check(is_whole=False)
    except Problem:
        check(is_whole=True)


def _names(side: Survey | StoredDocuments, is_whole: bool) -> list[str]:
    samples: Iterable[Sequence[Document]]
    if isinstance(side, Survey):
        samples = [side.sample() if is_whole else side.guess(Survey.sample)]
    else:
        samples = map(Documents.sample, islice(chunks_of(side.pieces), None if is_whole else 1))
    names: dict[str, None] = {}
    for sample in samples:
        objects = [as_object(document, "text") for document in sample]
        names |= dict.fromkeys(chain(field_names(objects), paths_in(objects)))
    return list(names)
