"""Fills in what a job's documents decide, and refuses a job that cannot succeed on them."""

from nearkin.documents.intake import Intake, take_in
from nearkin.formats.records import Records
from nearkin.schema.errors import Code, Problem
from nearkin.schema.jobs import JobParameters
from nearkin.settings import limits


def prepare(
    job: JobParameters, records: Records, usual_fields: list[str] | None = None
) -> tuple[JobParameters, Intake]:
    """`usual_fields` are the text fields of the model or the collection that the documents will meet."""
    intake = take_in(records, job, usual_fields=usual_fields)
    check_size(job, len(intake.ids))
    return job.model_copy(update={"text_fields": intake.text_fields}), intake


def check_size(job: JobParameters, documents: int) -> None:
    if not documents:
        source = "collection" if job.collection else "documents"
        raise Problem(Code.INVALID_PARAMETER, f"`{source}`: There are no documents. A job needs at least one.")
    job.check_size(documents, limits())
