"""Fills in what a job's documents and its counterpart decide, and refuses a job that cannot succeed on them."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import pyarrow as pa

from nearkin.documents.fields import MISSING, Document, field_values
from nearkin.documents.intake import Intake, take_in
from nearkin.documents.named_fields import NamedFields
from nearkin.documents.parsing import first_documents
from nearkin.documents.table import Documents
from nearkin.documents.text_column import fits_fields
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
        usual_id = None if job.id_field else counterpart.id_field
        if usual_id and field_values(first_documents(records)[:1], usual_id) != [MISSING]:
            job = job.model_copy(update={"id_field": usual_id})
    intake = take_in(records, job, FieldChoice(text_fields=counterpart.text_fields if counterpart else None))
    _check_size(job, len(intake.ids))
    return job.model_copy(update={"text_fields": intake.text_fields}), intake


def prepare_on_collection(
    job: JobParameters, collection: Collection, pieces: Pieces, counterpart: Counterpart | None
) -> JobParameters:
    """What neither the job nor its counterpart brings is the collection's."""
    if job.id_field not in (None, collection.id_field or "id"):
        raise Problem(Code.INVALID_PARAMETER, "`id_field`: A collection's documents have their ids. Leave it out.")
    _check_size(job, collection.documents)
    # The collection's own choice stands, even where no document has one of those fields yet.
    chosen = None if job.text_fields == collection.text_fields else job.text_fields
    require_fields(job.model_copy(update={"id_field": None, "text_fields": chosen}), pieces)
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
    named = NamedFields(choice)
    for documents in _chunks(pieces) if named.unseen else ():
        named.look_in(documents)
        if not named.unseen:
            break
    named.require_all()


def _chunks(pieces: Pieces) -> Iterator[list[Document]]:
    return (documents for piece in pieces() for documents in Documents(piece).decoded() if documents)


def _with_vectorizer_of(counterpart: Counterpart, job: JobParameters) -> JobParameters:
    if "vectorizer" in job.model_fields_set and job.vectorizer != counterpart.vectorizer:
        source = "model" if job.reads_model() else "against"
        raise Problem(Code.INVALID_PARAMETER, f"`vectorizer`: `{source}` brings its own. Leave it out.")
    return job.model_copy(update={"vectorizer": counterpart.vectorizer})


def _check_size(job: JobParameters, documents: int) -> None:
    if not documents:
        source = "collection" if job.collection else "documents"
        raise Problem(Code.INVALID_PARAMETER, f"`{source}`: There are no documents. A job needs at least one.")
    job.check_size(documents, limits())
