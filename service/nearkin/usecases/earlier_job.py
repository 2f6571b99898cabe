"""The documents that `from_job` stands for."""

from collections.abc import Iterable
from typing import Any

import pyarrow as pa

from nearkin.documents.fields import key_for
from nearkin.documents.survey import Survey
from nearkin.documents.table import Documents
from nearkin.formats.records import Records, chunks_in
from nearkin.schema.collections import Collection
from nearkin.schema.documents import TextField
from nearkin.schema.jobs import JobParameters
from nearkin.schema.vectorizer import Vectorizer
from nearkin.usecases.catalog import EarlierJob, StoredDocuments


def documents_of(earlier: EarlierJob, job: JobParameters) -> tuple[JobParameters, StoredDocuments | Survey]:
    """Shares the documents, as those of a collection, unless they must be taken in anew to get other ids."""
    before = earlier.parameters
    # The field that the new job learns, or groups by, must not be a part of its text.
    not_text = list(job.other_fields().values())
    inherited = [each for each in before.text_fields or [] if not key_for(TextField.parse(each).name, not_text)]
    id_field = before.id_field if job.id_field is None else job.id_field
    text_fields = job.text_fields or (None if job.reads_model() else inherited or None)  # a model brings its own
    job = job.model_copy(update={"id_field": id_field, "text_fields": text_fields})
    if id_field != before.id_field or not (text_fields or inherited):
        return job, Survey(records_in(earlier.pieces()))
    settings: dict[str, Any] = {"id_field": id_field, "text_fields": inherited, "vectorizer": Vectorizer()}
    return job, StoredDocuments(Collection.model_construct(documents=earlier.documents, **settings), earlier.pieces)


def records_in(pieces: Iterable[pa.Table]) -> Records:
    """Gives stored documents as if they had just been read."""
    rows = Documents.concat(pieces).table["document"]
    return Records(rows, chunks_in(rows), "documents[{}]".format)
