"""Runs one job, or a share of one, from its claim to its published result."""

import logging
import time
from contextlib import ExitStack, closing, suppress
from functools import partial
from typing import Any

import msgspec
from redis import RedisError

from nearkin import logs
from nearkin.analyses.base import Inputs
from nearkin.analyses.model import Model
from nearkin.analyses.run import Finished, analyse
from nearkin.engine.stages import Stages
from nearkin.engine.team import Team
from nearkin.schema.errors import Code, Problem
from nearkin.store.blobs import WAIT_FOR_ROOM_SECONDS, BlobGoneError, wait_for_room
from nearkin.store.claims import Claim, ClaimEndedError
from nearkin.store.connection import Store, is_out_of_memory, store_full
from nearkin.store.inputs import StoredInputs
from nearkin.store.models import ModelRecord
from nearkin.store.packing import Addressed
from nearkin.store.stages import DamagedPartialError, StageBoard
from nearkin.store.storage import StorageError
from nearkin_workers.lease import Lease
from nearkin_workers.scheduling import SharingScheduler, help_with_stages

log = logging.getLogger(__name__)


def run_job(store: Store, worker: str, threads: int, job_id: str, helping: bool = False) -> None:
    """Drives the job, or helps with it. If Redis stays away, this raises, and the lease lapses."""
    logs.job_id.set(job_id)
    claim = Claim.take(store, job_id, worker, helping=helping)
    if claim is None:
        return
    logs.request_id.set(claim.record.get("request_id"))
    started = time.monotonic()
    # Tidying up may take seconds, so it follows the lease, which ends a process that outlasts its job.
    with ExitStack() as tidying, Lease(claim) as lease:
        outcome = _attempt(claim, Team(threads, lease.report), tidying)
    facts = {"type": claim.record["type"], "outcome": outcome, "seconds": round(time.monotonic() - started, 3)}
    log.info("Job", extra=facts)


def _attempt(claim: Claim, team: Team, tidying: ExitStack) -> str:
    try:
        claim.store.storage.check()
        inputs = StoredInputs(claim)
        board = tidying.enter_context(closing(StageBoard(claim, partial(_find, claim, inputs))))
        if claim.helping:
            _help(claim, board, team)
            return "helped"
        _drive(claim, inputs, board, team, tidying)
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


def _help(claim: Claim, board: StageBoard, team: Team) -> None:
    try:
        with suppress(ClaimEndedError):
            help_with_stages(board, team)
        claim.give_back(counts=False)
    except Exception as error:
        if not _spoils_sharing(error):
            raise
        claim.give_back(counts=True)  # the driver will meet the same, and knows what to do


def _drive(claim: Claim, stored: StoredInputs, board: StageBoard, team: Team, tidying: ExitStack) -> None:
    inputs = Inputs(
        stored.own, stored.against, stored.against_fields, _model(claim) if "model" in claim.record else None
    )
    scheduler = SharingScheduler(claim, stored, board)
    try:
        result = analyse(inputs, claim.parameters(), Stages(team, scheduler))
        patience: float = WAIT_FOR_ROOM_SECONDS
        if scheduler.is_sharing:
            tidying.enter_context(board.deleting_files())
            patience = claim.store.settings.lease_seconds  # the partial results may be what fills the store
        _publish(claim, result, team, patience)
        return
    except Exception as error:
        if not (scheduler.is_sharing and _spoils_sharing(error)):
            raise
        log.warning("The job starts over in this worker alone", extra={"reason": getattr(error, "detail", str(error))})
    board.clear()
    _publish(claim, analyse(inputs, claim.parameters(), Stages(team)), team, WAIT_FOR_ROOM_SECONDS)


def _find(claim: Claim, inputs: StoredInputs, *address: Any) -> Addressed:
    return _model(claim) if address == ("model",) else inputs.find(*address)


def _model(claim: Claim) -> Addressed:
    """Each worker reads the job's model for itself."""

    def read(team: Team) -> Model:
        record = ModelRecord("", msgspec.json.decode(claim.record["model"]))
        return Model(record.about, record.content(claim.store))

    return Addressed(["model"], read)


def _spoils_sharing(error: Exception) -> bool:
    """A job may yet succeed without its partial results, if they are damaged or there is no room for them."""
    if isinstance(error, RedisError):
        return is_out_of_memory(error)
    return isinstance(error, DamagedPartialError) or (isinstance(error, Problem) and error.code is Code.STORE_FULL)


def _publish(claim: Claim, result: Finished, team: Team, patience_seconds: float) -> None:
    fields = {"params": result.job.model_dump(), "summary": result.summary, "warnings": result.warnings}

    def attempt() -> None:
        team.report(1)
        claim.succeed(result.tables, fields, (result.model.about, result.model.content) if result.model else None)

    with team.in_charge():
        wait_for_room(attempt, patience_seconds)
