"""Routes that submit and manage jobs."""

import re
from functools import reduce
from operator import or_
from typing import Annotated

from flask import Response, request
from pydantic import Field, create_model

from nearkin import logs
from nearkin.api.responses import json_response, no_content
from nearkin.api.routing import route
from nearkin.api.service import service
from nearkin.api.submission import submit
from nearkin.api.uploads import DOCUMENTS, receiving
from nearkin.schema.documents import AgainstFileOptions, FileOptions
from nearkin.schema.job_types import JOB_TYPES
from nearkin.schema.jobs import Job, JobList, JobListQuery

_WAIT = re.compile(r"(?:^|,)\s*wait\s*=\s*\"?([0-9]+(?:\.[0-9]+)?)", re.IGNORECASE)
_REQUESTS = [
    create_model(f"{job.__name__}Request", __base__=job, __doc__=job.__doc__, documents=DOCUMENTS)
    for job in JOB_TYPES.values()
]


@route(
    "POST",
    "/v1/jobs",
    body=Annotated[reduce(or_, _REQUESTS), Field(discriminator="type")],
    file_options=[*JOB_TYPES.values(), FileOptions, AgainstFileOptions],
    headers=["Prefer", "Idempotency-Key"],
    answers={200: Job, 202: Job},
)
def submit_job() -> Response:
    """Submit a job.

    The body is JSON with `documents`, `collection` or `from_job`. It may instead be a file, with the parameters in
    the query string, or a form with `file`. In a form, `against` and `answers` may be files too. The answer is 202,
    or 200 if `Prefer: wait` saw the job end.
    """
    with receiving(takes_against=True) as sent:
        job_id = submit(sent)
    logs.job_id.set(job_id)
    response = _job_response(job_id, unfinished_status=202)
    response.headers["Location"] = f"/v1/jobs/{job_id}"
    return response


@route("GET", "/v1/jobs", query=JobListQuery, answers={200: JobList})
def list_jobs(query: JobListQuery) -> Response:
    """List jobs, newest first."""
    return json_response(service().jobs.page(query))


@route("GET", "/v1/jobs/<id>", headers=["Prefer"], answers={200: Job})
def get_job(id: str) -> Response:
    """Read a job's status, progress and summary."""
    return _job_response(id, unfinished_status=200)


@route("POST", "/v1/jobs/<id>/cancel", answers={200: Job})
def cancel_job(id: str) -> Response:
    """Stop a job. One that has ended stays as it is."""
    return json_response(service().jobs.cancel(id))


@route("DELETE", "/v1/jobs/<id>", answers={204: None})
def delete_job(id: str) -> Response:
    """Remove a job with its documents and results, and stop it if it runs."""
    service().jobs.delete(id)
    return no_content()


def _job_response(job_id: str, unfinished_status: int) -> Response:
    """When too many requests wait already, the answer comes at once, and the client asks again."""
    current, asked = service(), _WAIT.search(request.headers.get("Prefer", ""))
    if asked and current.long_polls.acquire(blocking=False):
        try:
            job = current.jobs.wait(job_id, min(float(asked[1]), current.settings.max_wait_seconds))
        finally:
            current.long_polls.release()
    else:
        job = current.jobs.get(job_id)
    # Without `Prefer: wait` a client expects 202, however quick the job was.
    response = json_response(job, 200 if job.has_ended and asked else unfinished_status)
    if not job.has_ended or response.status_code == 202:
        response.headers["Retry-After"] = "1"
    return response
