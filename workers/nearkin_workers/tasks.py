"""Runs one job, from its claim to its published result."""

import logging
import time

import msgspec
from redis import RedisError

from nearkin.analyses.base import Inputs
from nearkin.analyses.model import Model
from nearkin.analyses.registry import analyse
from nearkin.engine.team import Team
from nearkin.schema.errors import Code, Problem
from nearkin.store.blobs import BlobGoneError
from nearkin.store.claims import Claim
from nearkin.store.connection import Store, is_out_of_memory, store_full
from nearkin.store.jobs import snapshots_of
from nearkin.store.models import ModelRecord
from nearkin_workers.lease import Lease, LeaseLostError

log = logging.getLogger(__name__)


def run_job(store: Store, job_id: str, threads: int) -> None:
    """If Redis stays away, this raises, the lease lapses, and the sweeper sends the job again."""
    claim = Claim.take(store, job_id)
    if claim is None:
        return
    started = time.monotonic()
    with Lease(claim) as lease:
        try:
            team = Team(threads, lease.report)
            result = analyse(_inputs(claim), claim.parameters(), team)
            fields = {"params": result.job.model_dump(), "summary": result.summary, "warnings": result.warnings}
            claim.succeed(
                result.tables, fields, (result.model.about, result.model.content) if result.model else None, team
            )
            log.info("Job %s took %.3f s", job_id, time.monotonic() - started)
        except (LeaseLostError, BlobGoneError):
            log.info("Job %s is no longer this worker's", job_id)
        except Problem as problem:
            claim.fail(problem)
        except RedisError as error:
            if not is_out_of_memory(error):
                raise
            claim.fail(store_full())
        except MemoryError:
            claim.fail(
                Problem(Code.OUT_OF_MEMORY, "The worker ran out of memory. Give it more, or make the job smaller.")
            )
        except Exception:
            log.exception("Job %s failed", job_id)
            claim.fail(Problem(Code.INTERNAL, "This is a fault in Nearkin. The worker's log has the details."))


def _inputs(claim: Claim) -> Inputs:
    own, against = snapshots_of(claim.store, claim.record)
    model = None
    if "model" in claim.record:
        record = ModelRecord("", msgspec.json.decode(claim.record["model"]))
        model = Model(record.about, record.content(claim.store))
    fields = msgspec.json.decode(claim.record["against_fields"])
    return Inputs(own.documents(), against.documents() if against.batches else None, fields, model)
