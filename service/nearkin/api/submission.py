"""Reads a request for a job, and stores the job."""

from nearkin.api.catalog import StoreCatalog
from nearkin.api.service import service
from nearkin.api.uploads import Sent
from nearkin.schema.job_types import parse_job
from nearkin.schema.webhooks import require_allowed
from nearkin.store.jobs import Submission
from nearkin.usecases.preparing import JobRequest, prepare_job


def submit(sent: Sent) -> str:
    """Gives the job's id. A repeated request gets that of its first job."""
    current, idempotency = service(), sent.idempotency
    if first := current.store.first_answer(idempotency):
        return str(first["id"])
    against = sent.other_side()
    job, read_documents = sent.parameters_and_documents(parse_job)
    if job.webhook:
        require_allowed(job.webhook, current.settings.webhook_hosts)
    with StoreCatalog(current) as catalog:
        prepared = prepare_job(JobRequest(job, read_documents, against), catalog)
    from_job = job.from_job if prepared.intake is None else None
    submission = Submission(
        prepared.job, prepared.intake, prepared.against_fields, catalog.seen, prepared.against_intake, from_job
    )
    return current.jobs.submit(submission, idempotency)
