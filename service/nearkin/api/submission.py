"""Reads a request for a job: its parameters, and its documents or the collection that has them."""

from nearkin.api.service import service
from nearkin.api.uploads import Sent
from nearkin.documents.preparation import Counterpart, prepare, prepare_on_collection
from nearkin.schema.errors import Code, Problem
from nearkin.schema.job_types import parse_job
from nearkin.schema.jobs import JobParameters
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

    counterpart = _counterpart(job)
    against_fields = counterpart.text_fields if counterpart and job.matches_against() else None
    if read_records:
        return Submission(*prepare(job, read_records(), counterpart), against_fields)
    assert job.collection
    with current.collections.pinned(job.collection) as state:
        job = prepare_on_collection(job, state.collection, state.snapshot.pieces, counterpart)
    return Submission(job, None, against_fields)


def _counterpart(job: JobParameters) -> Counterpart | None:
    if against := job.matches_against():
        collection = service().collections.get(against)
        if not collection.documents:
            raise Problem(Code.INVALID_PARAMETER, "`against`: That collection has no documents.")
        return Counterpart(collection.vectorizer, collection.text_fields)
    model = job.reads_model()
    return Counterpart.of_model(service().models.get(model).about) if model else None
