"""Reads a request for a job: its parameters, and its documents or the collection that has them."""

from typing import Any

from nearkin.api.service import service
from nearkin.api.uploads import Sent
from nearkin.documents.preparation import check_size, prepare
from nearkin.schema.errors import Code, Problem
from nearkin.schema.job_types import parse_job
from nearkin.schema.jobs import JobParameters
from nearkin.schema.vectorizer import Vectorizer
from nearkin.schema.webhooks import require_allowed
from nearkin.store.jobs import Submission
from nearkin.store.models import name_taken


def read_submission(sent: Sent) -> Submission:
    """The parameters come back with all that the documents, a collection or a model decide filled in."""
    current = service()
    job, read_records = sent.parameters_and_documents(parse_job)
    if (read_records is None) == (job.collection is None):
        raise Problem(Code.INVALID_PARAMETER, "`documents`: Send either these or a `collection`, and not both.")
    if job.webhook:
        require_allowed(job.webhook, current.settings.webhook_hosts)
    if (saved := job.saves_model()) and not saved.overwrite and current.models.find(saved.name):
        raise name_taken(saved.name)

    against_fields, usual_fields = None, None
    if against := job.matches_against():
        collection = current.collections.get(against)
        if not collection.documents:
            raise Problem(Code.INVALID_PARAMETER, "`against`: That collection has no documents.")
        job = _under(job, collection.vectorizer, "against")
        against_fields = usual_fields = collection.text_fields
    if model := job.reads_model():
        about = current.models.get(model).about
        job, usual_fields = _under(job, Vectorizer.model_validate(about["vectorizer"]), "model"), about["text_fields"]

    if read_records is None:
        return Submission(_on_collection(job), None, against_fields)
    job, intake = prepare(job, read_records(), usual_fields)
    return Submission(job, intake, against_fields)


def _under(job: JobParameters, vectorizer: Vectorizer, source: str) -> JobParameters:
    if "vectorizer" in job.model_fields_set and job.vectorizer != vectorizer:
        raise Problem(Code.INVALID_PARAMETER, f"`vectorizer`: `{source}` brings its own. Leave it out.")
    return job.model_copy(update={"vectorizer": vectorizer})


def _on_collection(job: JobParameters) -> JobParameters:
    """A job takes the collection's text fields and vectorizer, unless it brings its own."""
    assert job.collection
    collection = service().collections.get(job.collection)
    if job.id_field not in (None, collection.id_field or "id"):
        raise Problem(Code.INVALID_PARAMETER, "`id_field`: A collection's documents have their ids. Leave it out.")
    check_size(job, collection.documents)
    settings: dict[str, Any] = {
        "id_field": collection.id_field,
        "text_fields": job.text_fields or collection.text_fields,
    }
    if "vectorizer" not in job.model_fields_set:
        settings["vectorizer"] = collection.vectorizer
    return job.model_copy(update=settings)
