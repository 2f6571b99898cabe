"""Runs one job, or a share of one, from its claim to its published result."""

import logging
import time

import msgspec
from redis import RedisError

from nearkin import logs
from nearkin.analyses.base import Inputs
from nearkin.analyses.model import Model
from nearkin.analyses.run import analyse
from nearkin.documents.partitions import in_partitions, whole_table
from nearkin.engine.stages import Stages
from nearkin.engine.team import Team
from nearkin.schema.errors import Code, Problem
from nearkin.store.blobs import BlobGoneError
from nearkin.store.claims import Claim, ClaimEndedError
from nearkin.store.connection import Store, is_out_of_memory, store_full
from nearkin.store.jobs import inputs_of
from nearkin.store.models import ModelRecord
from nearkin.store.storage import StorageError
from nearkin_workers.lease import Lease

log = logging.getLogger(__name__)


def run_job(store: Store, worker: str, threads: int, job_id: str, helping: bool = False) -> None:
    """A helper runs the same analysis, and so comes to the same parts.

    If Redis stays away, this raises, the lease lapses, and the sweeper sends the job again.
    """
    logs.job_id.set(job_id)
    claim = Claim.take(store, job_id, worker, helping=helping)
    if claim is None:
        return
    logs.request_id.set(claim.record.get("request_id"))
    started = time.monotonic()
    with Lease(claim) as lease:
        outcome = _attempt(claim, Team(threads, lease.report))
    facts = {"type": claim.record["type"], "outcome": outcome, "seconds": round(time.monotonic() - started, 3)}
    log.info("Job", extra=facts)


def _attempt(claim: Claim, team: Team) -> str:
    try:
        claim.store.storage.check()
        result = analyse(_inputs(claim, team), claim.parameters(), Stages(team))
        fields = {"params": result.job.model_dump(), "summary": result.summary, "warnings": result.warnings}
        claim.succeed(
            {name: whole_table(table) for name, table in result.tables.items()},
            fields,
            (result.model.about, result.model.content) if result.model else None,
        )
        return "done"
    except (ClaimEndedError, BlobGoneError):
        return "left"
    except StorageError as error:
        log.error("The storage failed", extra={"reason": error.detail})
        # One that is away or wrong is no fault of the job. One that answers and still refuses may never do better.
        if claim.give_back(counts=claim.store.storage.is_reachable()):
            return "left"
        problem: Problem = error
    except Problem as error:
        if error.code is Code.UNAVAILABLE:
            raise
        problem = error
    except RedisError as error:
        if not is_out_of_memory(error):
            raise
        problem = store_full()
    except MemoryError:
        problem = Problem(Code.OUT_OF_MEMORY, "The worker ran out of memory. Give it more, or make the job smaller.")
    except Exception:
        log.exception("The job failed")
        problem = Problem(Code.INTERNAL, "This is a fault in Nearkin. The worker's log has the details.")
    claim.fail(problem)
    return problem.code.name.lower()


def _inputs(claim: Claim, team: Team) -> Inputs:
    own, against, against_fields = inputs_of(claim.store, claim.job_id, claim.record)
    model = None
    if "model" in claim.record:
        record = ModelRecord("", msgspec.json.decode(claim.record["model"]))
        model = Model(record.about, record.content(claim.store))
    return Inputs(
        in_partitions(own.documents(team)),
        in_partitions(against.documents(team)) if against else (),
        against_fields,
        model,
    )
