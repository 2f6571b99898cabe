"""Jobs as the API sees them: submit, read, wait, list, cancel, delete."""

import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec

from nearkin import logs
from nearkin.documents.intake import Intake, KeptIntake
from nearkin.documents.results import Results
from nearkin.schema.errors import Code, Problem, shown
from nearkin.schema.job_types import parse_job
from nearkin.schema.jobs import Job, JobList, JobListQuery, JobParameters
from nearkin.store.batches import Batch, Snapshot, decode_batches, draft_intake
from nearkin.store.blobs import BlobGoneError, BlobRef, drafting
from nearkin.store.collections import State
from nearkin.store.connection import Idempotency, Store, key, milliseconds
from nearkin.store.endings import Endings
from nearkin.store.queue import LANES, celery_app, send_job
from nearkin.store.records import Record, as_json, moment, new_id
from nearkin.store.tables import StoredTable

PATIENCE_SECONDS = 3
"""How long a job may wait in its queue before the sweeper checks that its message is still there."""
RECHECK_SECONDS = 5
"""A request that waits for a job reads its record this often, in case the news of its end was lost."""

SMALL_BYTES = 256 << 10
"""Up to this size of its documents, a job takes a fraction of a second, and goes in the lane for small jobs."""


@dataclass(frozen=True)
class Submission:
    parameters: JobParameters
    intake: Intake | KeptIntake | None
    """None for a job on a collection, or on an earlier job's documents."""
    against_fields: list[str] | None = None
    seen: Sequence[State] = ()
    """The collections as they were when the parameters were checked against them."""
    against_intake: Intake | KeptIntake | None = None
    """The other side of `against`, if that was uploaded. It takes the place of any collection."""
    from_job: str | None = None
    """The earlier job whose own documents this one reads."""


def parameters_of(record: Record) -> JobParameters:
    parameters = msgspec.json.decode(record["params"])
    if parameters["type"] == "duplicates":
        parameters.setdefault("verify", False)  # a job that was stored without it was accepted for the plain threshold
    return parse_job(parameters)


def inputs_of(store: Store, job_id: str, record: Record) -> tuple[Snapshot, Snapshot | None, list[str] | None]:
    """The job's own documents, those that it is matched against, and the text fields of those."""

    def relist(side: str) -> list[Batch]:
        batches: Any = store.redis.hget(key("job", job_id), side)
        if batches is None:
            raise BlobGoneError
        return decode_batches(batches)

    own, against = (
        Snapshot(store, decode_batches(record.get(side, "[]")), partial(relist, side))
        for side in ("batches", "against")
    )
    return own, against if against.batches else None, msgspec.json.decode(record["against_fields"])


class Jobs:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._celery = celery_app(store.settings)
        self._endings, self._reading = Endings(store), threading.Lock()

    def submit(self, submission: Submission, idempotency: Idempotency | None) -> str:
        """The record comes first, and then the message."""
        store, job_id, parameters, intake = self._store, new_id(), submission.parameters, submission.intake
        fields = {
            "type": parameters.type,
            "params": parameters.model_dump_json(),
            "warnings": as_json(parameters.warnings()),
            "ttl": milliseconds(store.settings.job_ttl_seconds),
            "request_id": logs.request_id.get() or "",
            **({"has_webhook": 1} if parameters.webhook else {}),
            "against_fields": as_json(submission.against_fields),
        }
        with drafting(store, is_new_work=True) as draft:
            if intake is None:
                store.require_room(0)
            drafted = {
                side: as_json(draft_intake(draft, sent))
                for side, sent in (("batches", intake), ("against", submission.against_intake))
                if sent is not None
            }
            draft.flush()
            answer = store.run(
                "job_submit",
                id=job_id,
                fields=fields,
                drafted=drafted,
                from_job=submission.from_job,
                collection=None if submission.from_job else parameters.collection,
                against=parameters.matches_against() if submission.against_intake is None else None,
                text_fields={state.name: state.record.get("text_fields") for state in submission.seen},
                model=parameters.reads_model(),
                most_queued=store.settings.max_queued_jobs,
                lanes=LANES,
                small=SMALL_BYTES // parameters.effort(),
                patience=milliseconds(PATIENCE_SECONDS),
                idempotency=idempotency,
            )
            if answer["id"] == job_id:
                draft.is_held = True
                send_job(self._celery, job_id, answer["queue"])
        return str(answer["id"])

    def get(self, job_id: str) -> Job:
        return _job(job_id, self._record(job_id))

    def wait(self, job_id: str, seconds: float) -> Job:
        deadline = time.monotonic() + seconds
        with self._endings.watching(job_id) as may_have_ended:
            while True:
                may_have_ended.clear()
                # Hundreds may wake at once. They read one by one, unless Redis is slow.
                is_mine = self._reading.acquire(timeout=1)
                try:
                    job = self.get(job_id)
                finally:
                    if is_mine:
                        self._reading.release()
                if job.has_ended or (left := deadline - time.monotonic()) <= 0:
                    return job
                may_have_ended.wait(min(left, RECHECK_SECONDS))

    def results(self, job_id: str) -> Results:
        record = self._record(job_id, whole=True)
        if record["status"] != "succeeded":
            advice = {"failed": "See its `error`.", "canceled": "Submit it again."}
            waiting = "Ask again when it has succeeded; `Prefer: wait=60` on the job waits for that."
            raise Problem(
                Code.NOT_READY,
                f"The job's status is {record['status']}. {advice.get(record['status'], waiting)}",
            )
        refs = msgspec.json.decode(record["tables"], type=dict[str, list[BlobRef]])
        tables = {name: StoredTable(self._store, own) for name, own in refs.items()}
        summary, warnings = (msgspec.json.decode(record[field]) for field in ("summary", "warnings"))
        inputs = inputs_of(self._store, job_id, record)
        return Results(parameters_of(record), summary, warnings, tables, *inputs, moment(record["finished_at"]))

    def source(self, job_id: str) -> tuple[JobParameters, Snapshot]:
        """Gives the parameters and the own documents of a job in any status, for another job to run on."""
        record = self._record(job_id, whole=True)
        return parameters_of(record), inputs_of(self._store, job_id, record)[0]

    def page(self, query: JobListQuery) -> JobList:
        jobs: list[Job] = []
        last_number = 0
        for number, job in self._newest_first(query.cursor):
            if query.status in (None, job.status) and query.type in (None, job.type):
                if len(jobs) == query.limit:
                    return JobList(jobs=jobs, next_cursor=str(last_number))
                jobs.append(job)
                last_number = number
        return JobList(jobs=jobs, next_cursor=None)

    def cancel(self, job_id: str) -> Job:
        self._store.run("job_cancel", id=job_id)
        return self.get(job_id)

    def delete(self, job_id: str) -> None:
        self._record(job_id)
        self._store.run("job_delete", id=job_id)

    def _record(self, job_id: str, *, whole: bool = False) -> Record:
        record: Record | str = self._store.run("job_read", ids=[job_id], whole=whole)["jobs"][job_id]
        if record == "expired":
            raise Problem(Code.EXPIRED, f"The job {shown(job_id)} has expired, with its results. Submit it again.")
        if isinstance(record, str):
            raise Problem(Code.NOT_FOUND, f"There is no job {shown(job_id)}. GET /v1/jobs lists them.")
        return record

    def _newest_first(self, before: str | None) -> Iterator[tuple[int, Job]]:
        while True:
            highest = f"({before}" if before else "+inf"
            numbered: Any = self._store.redis.zrevrangebyscore(key("jobs"), highest, "-inf", 0, 128, withscores=True)
            if not numbered:
                return
            records = self._store.run("job_read", ids=[job_id.decode() for job_id, _ in numbered])["jobs"]
            for job_id, number in numbered:
                before = str(int(number))
                if isinstance(record := records[job_id.decode()], dict):
                    yield int(number), _job(job_id.decode(), record)


def _job(job_id: str, record: Record) -> Job:
    values: dict[str, Any] = {name: record[name] for name in ("type", "status")}
    for name in ("params", "summary", "warnings", "error"):
        values[name] = msgspec.json.decode(record.get(name, "null"))
    for name in ("created_at", "started_at", "finished_at", "expires_at"):
        values[name] = moment(record[name]) if name in record else None
    return Job(id=job_id, progress=round(float(record.get("progress", 0)), 3), **values)
