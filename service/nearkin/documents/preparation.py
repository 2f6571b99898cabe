"""Fills in what a job's documents and its counterpart decide, and refuses a job that cannot succeed on them."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa

from nearkin.documents.fields import MISSING, Document, decode_document, field_values
from nearkin.documents.intake import Intake, take_in
from nearkin.documents.table import Documents
from nearkin.documents.text_column import field_names, fits_fields, listed
from nearkin.formats.records import Records
from nearkin.schema.collections import Collection
from nearkin.schema.documents import FieldChoice
from nearkin.schema.errors import Code, Problem
from nearkin.schema.jobs import JobParameters
from nearkin.schema.vectorizer import Vectorizer
from nearkin.settings import limits

Pieces = Callable[[], Iterable[pa.Table]]
"""Reads a collection from its start, and only as far as it is followed."""


class Counterpart(NamedTuple):
    """What a job's documents will meet: a saved model, or the documents that they are matched against."""

    vectorizer: Vectorizer
    text_fields: list[str] | None
    id_field: str | None = None

    @classmethod
    def of_model(cls, about: dict[str, Any]) -> "Counterpart":
        return cls(Vectorizer.model_validate(about["vectorizer"]), about["text_fields"], about["id_field"])


def prepare(
    job: JobParameters, records: Records, counterpart: Counterpart | None = None
) -> tuple[JobParameters, Intake]:
    """Unless the job names its own fields, it takes the counterpart's where the documents have them."""
    if counterpart:
        job = _with_vectorizer_of(counterpart, job)
        if not job.id_field and counterpart.id_field and _first_has(records, counterpart.id_field):
            job = job.model_copy(update={"id_field": counterpart.id_field})
    intake = take_in(records, job, usual_fields=counterpart.text_fields if counterpart else None)
    _check_size(job, len(intake.ids))
    return job.model_copy(update={"text_fields": intake.text_fields}), intake


def prepare_on_collection(
    job: JobParameters, collection: Collection, pieces: Pieces, counterpart: Counterpart | None
) -> JobParameters:
    """What neither the job nor its counterpart brings is the collection's."""
    if job.id_field not in (None, collection.id_field or "id"):
        raise Problem(Code.INVALID_PARAMETER, "`id_field`: A collection's documents have their ids. Leave it out.")
    _check_size(job, collection.documents)
    require_fields(job.model_copy(update={"id_field": None}), pieces)
    if counterpart:
        job = _with_vectorizer_of(counterpart, job)
    settings: dict[str, Any] = {"id_field": collection.id_field}
    if "vectorizer" not in job.model_fields_set:
        settings["vectorizer"] = collection.vectorizer
    if not job.text_fields:
        usual = counterpart.text_fields if counterpart and job.reads_model() else None
        fits = usual and fits_fields(next(_chunks(pieces), []), usual)
        settings["text_fields"] = usual if fits else collection.text_fields
    return job.model_copy(update=settings)


def require_fields(choice: FieldChoice, pieces: Pieces) -> None:
    """Of stored documents, what `take_in` asks of an upload: that some have each field that is named."""
    unseen: set[str] = set(choice.field_names())
    names: list[str] = []
    for documents in _chunks(pieces) if unseen else ():
        unseen = {name for name in unseen if field_values(documents, name).count(MISSING) == len(documents)}
        if not unseen:
            return
        names = names or field_names(documents)
    if unseen:
        option = {field: option for option, field in choice.other_fields().items()}.get(min(unseen), "text_fields")
        detail = f"`{option}`: No document has {listed(sorted(unseen))}. Their fields are {listed(names)}."
        raise Problem(Code.INVALID_PARAMETER, detail)


def _chunks(pieces: Pieces) -> Iterator[list[Document]]:
    return (documents for piece in pieces() for documents in Documents(piece).decoded() if documents)


def _with_vectorizer_of(counterpart: Counterpart, job: JobParameters) -> JobParameters:
    if "vectorizer" in job.model_fields_set and job.vectorizer != counterpart.vectorizer:
        source = "model" if job.reads_model() else "against"
        raise Problem(Code.INVALID_PARAMETER, f"`vectorizer`: `{source}` brings its own. Leave it out.")
    return job.model_copy(update={"vectorizer": counterpart.vectorizer})


def _first_has(records: Records, name: str) -> bool:
    with suppress(IndexError, msgspec.DecodeError, UnicodeError, RecursionError):  # `take_in` says what is wrong
        return field_values([decode_document(records.rows[0])], name) != [MISSING]
    return False


def _check_size(job: JobParameters, documents: int) -> None:
    if not documents:
        source = "collection" if job.collection else "documents"
        raise Problem(Code.INVALID_PARAMETER, f"`{source}`: There are no documents. A job needs at least one.")
    job.check_size(documents, limits())
