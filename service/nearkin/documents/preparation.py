"""Fills in what a job's documents and its counterpart decide, and refuses a job that cannot succeed on them."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain, islice
from typing import Any, NamedTuple

import pyarrow as pa

from nearkin.documents.fields import Document
from nearkin.documents.intake import Intake, KeptIntake, take_in_pieces
from nearkin.documents.named_fields import has_field, require_named
from nearkin.documents.piece_check import Keep
from nearkin.documents.survey import Survey
from nearkin.documents.table import Documents
from nearkin.documents.text_column import field_names, with_all_text
from nearkin.documents.usual_fields import UsualFields
from nearkin.schema.collections import Collection
from nearkin.schema.documents import FieldChoice
from nearkin.schema.errors import Code, Problem
from nearkin.schema.jobs import JobParameters, TextJob
from nearkin.schema.vectorizer import Vectorizer
from nearkin.settings import limits

FIRST_DOCUMENTS = 1000

Pieces = Callable[[], Iterable[pa.Table]]
"""Reads a collection from its start, and only as far as it is followed."""


class StoredDocuments(NamedTuple):
    collection: Collection
    pieces: Pieces
    sampled_pieces: Pieces
    """However many there are, these are few."""


class Counterpart(NamedTuple):
    """What a job's documents will meet: a saved model, or the documents that they are matched against."""

    vectorizer: Vectorizer
    text_fields: list[str] | None
    id_field: str | bool | None = None
    known: Callable[[], list[str]] = list
    """Gives the names of the fields that those documents have."""

    @classmethod
    def of_model(cls, about: dict[str, Any]) -> "Counterpart":
        return cls(Vectorizer.model_validate(about["vectorizer"]), about["text_fields"], about["id_field"])


def prepare(
    job: JobParameters, upload: Survey, counterpart: Counterpart | None = None, keep: Keep | None = None
) -> tuple[JobParameters, Intake | KeptIntake]:
    """Unless the job names its own fields, it takes the counterpart's where the documents have them."""
    if counterpart and isinstance(job, TextJob):
        job = _with_vectorizer_of(counterpart, job)
        usual_id = counterpart.id_field if job.id_field is None else None
        if isinstance(usual_id, str) and upload.some(lambda documents: has_field(documents, usual_id)):
            job = job.model_copy(update={"id_field": usual_id})
        usual = FieldChoice(text_fields=counterpart.text_fields)
        intake = take_in_pieces(upload, keep, job, usual, known=counterpart.known)
    else:
        intake = take_in_pieces(upload, keep, job)
    _check_size(job, len(intake))
    return job.model_copy(update={"text_fields": intake.text_fields}), intake


def prepare_on_collection(
    job: JobParameters, stored: StoredDocuments, counterpart: Counterpart | None
) -> JobParameters:
    """What neither the job nor its counterpart brings is the collection's."""
    collection, pieces, _ = stored
    if job.id_field not in (None, "id" if collection.id_field is None else collection.id_field):
        raise Problem(Code.INVALID_PARAMETER, "`id_field`: A collection's documents have their ids. Leave it out.")
    _check_size(job, collection.documents)
    text_fields = settle_fields(job, stored)
    if not isinstance(job, TextJob):
        return job.model_copy(update={"id_field": collection.id_field})
    if counterpart:
        job = _with_vectorizer_of(counterpart, job)
    if not text_fields and counterpart and counterpart.text_fields and job.reads_model():
        fits = UsualFields(counterpart.text_fields).fit(_first(pieces), [collection.id_field or "id"])
        text_fields = counterpart.text_fields if fits else None
    settings: dict[str, Any] = {"id_field": collection.id_field, "text_fields": text_fields or collection.text_fields}
    if "vectorizer" not in job.model_fields_set:
        settings["vectorizer"] = collection.vectorizer
    return job.model_copy(update=settings)


def settle_fields(choice: FieldChoice, stored: StoredDocuments) -> list[str] | None:
    """Checks the fields that a request names in a collection, and gives its `text_fields` with `*` resolved."""
    collection, pieces, sampled_pieces = stored
    if choice.has_weights():
        choice = choice.among(known_fields(pieces)())
    # The collection's own choice stands, even where no document has one of those fields yet.
    chosen = None if choice.text_fields == collection.text_fields else choice.text_fields
    require_fields(choice.model_copy(update={"id_field": None, "text_fields": chosen}), pieces)
    not_text = [collection.id_field or "id", *choice.other_fields().values()]
    samples = map(Documents.sample, chunks_of(sampled_pieces))
    return choice.text_fields and with_all_text(choice.text_fields, samples, not_text)


def require_fields(choice: FieldChoice, pieces: Pieces) -> None:
    """Of stored documents, what `take_in` asks of an upload: that some have each field that is named."""
    require_named(choice.named_fields(), chunks_of(pieces))


def known_fields(pieces: Pieces) -> Callable[[], list[str]]:
    """The names in a collection's first documents, which are read only if they are asked for."""
    return cache(lambda: field_names(_first(pieces)))


def chunks_of(pieces: Pieces) -> Iterator[Documents]:
    yield from map(Documents, filter(len, pieces()))


def _first(pieces: Pieces) -> list[Document]:
    """A collection that was written one document at a time has as many pieces."""
    firsts = (Documents(each.table[:FIRST_DOCUMENTS]).decoded() for each in chunks_of(pieces))
    return list(islice(chain.from_iterable(chain.from_iterable(firsts)), FIRST_DOCUMENTS))


def _with_vectorizer_of(counterpart: Counterpart, job: TextJob) -> TextJob:
    if "vectorizer" in job.model_fields_set and job.vectorizer != counterpart.vectorizer:
        source = "model" if job.reads_model() else "against"
        raise Problem(Code.INVALID_PARAMETER, f"`vectorizer`: `{source}` brings its own. Leave it out.")
    return job.model_copy(update={"vectorizer": counterpart.vectorizer})


def _check_size(job: JobParameters, documents: int) -> None:
    if not documents:
        source = "collection" if job.collection else "documents"
        raise Problem(Code.INVALID_PARAMETER, f"`{source}`: There are no documents. A job needs at least one.")
    job.check_size(documents, limits())
