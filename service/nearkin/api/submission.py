"""Reads a request for a job, and stores the job."""

from functools import partial

from nearkin.api.catalog import StoreCatalog
from nearkin.api.service import service
from nearkin.api.uploads import Sent, workspace
from nearkin.schema.errors import Problem
from nearkin.schema.job_types import parse_job
from nearkin.schema.webhooks import require_allowed
from nearkin.store.batches import draft_piece
from nearkin.store.blobs import drafting
from nearkin.store.jobs import Submission
from nearkin.usecases.preparing import JobRequest, prepare_job


def submit(sent: Sent) -> str:
    """Gives the job's id. A repeated request gets that of its first job, even if it could not be taken now."""
    try:
        return _submit(sent)
    except Problem:
        if first := service().store.first_answer(sent.idempotency()):
            return str(first["id"])
        raise


def _submit(sent: Sent) -> str:
    current, (own, against) = service(), sent.job_parts()
    job, read_documents = own.parameters_and_documents(parse_job)
    if job.webhook:
        require_allowed(job.webhook, current.settings.webhook_hosts)
    with drafting(current.store, is_new_work=True) as draft:
        with StoreCatalog(current) as catalog:
            request = JobRequest(job, read_documents, against, partial(draft_piece, draft), workspace())
            prepared = prepare_job(request, catalog)
        from_job = job.from_job if prepared.intake is None else None
        submission = Submission(
            prepared.job, prepared.intake, prepared.against_fields, catalog.seen, prepared.against_intake, from_job
        )
        return current.jobs.submit(submission, sent.idempotency())
