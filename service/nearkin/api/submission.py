"""Reads a request for a job: its parameters, and its documents or the collection that has them."""

from collections.abc import Callable
from contextlib import ExitStack

from nearkin.api.service import service
from nearkin.api.uploads import Sent
from nearkin.documents.against import against_collection
from nearkin.documents.preparation import FIRST_DOCUMENTS, Counterpart, known_fields, prepare, prepare_on_collection
from nearkin.schema.errors import Code, Problem
from nearkin.schema.job_types import parse_job
from nearkin.schema.similarity import MatchingJob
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

    with ExitStack() as held:
        counterpart, seen = None, []
        if isinstance(job, MatchingJob) and job.against:
            seen.append(other := held.enter_context(current.collections.pinned(job.against)))
            job, counterpart = against_collection(job, other.collection, other.snapshot.pieces)
        against_fields = counterpart.text_fields if counterpart else None
        if model := job.reads_model():
            counterpart = Counterpart.of_model(current.models.get(model).about)
        if read_records:
            return Submission(*prepare(job, read_records(), counterpart), against_fields, seen)
        assert job.collection
        own = held.enter_context(current.collections.pinned(job.collection))
        job = prepare_on_collection(job, own.collection, own.snapshot.pieces, counterpart)
        return Submission(job, None, against_fields, [*seen, own])


def stored_field_names(name: str) -> Callable[[], list[str]]:
    """For `take_in`: the fields of a collection's first documents, which are read only if they are asked for."""
    collections = service().collections
    return known_fields(lambda: [collections.page(name, 0, FIRST_DOCUMENTS).table])
