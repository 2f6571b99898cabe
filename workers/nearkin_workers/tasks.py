"""Runs one job, from its claim to its published result."""

import logging
import time

from redis import RedisError

from nearkin.analyses.registry import analyse
from nearkin.engine.team import Team
from nearkin.schema.errors import Code, Problem
from nearkin.store.blobs import BlobGoneError
from nearkin.store.claims import Claim
from nearkin.store.connection import Store, is_out_of_memory, store_full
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
            result = analyse(claim.snapshot().documents(), claim.parameters(), team)
            claim.succeed(result.tables, result.summary, result.warnings, team)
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
