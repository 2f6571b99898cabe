"""Writes to a collection's documents. Each is one script, and so all or nothing."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from redis import RedisError

from nearkin.documents.fingerprints import distinct_places, fingerprints_of
from nearkin.documents.intake import Intake, KeptIntake
from nearkin.engine.arrays import Array
from nearkin.schema.errors import Code, Problem
from nearkin.store.batches import Batch, draft_deaths, draft_intake
from nearkin.store.blobs import BlobGoneError, Draft, drafting
from nearkin.store.collections import no_collection
from nearkin.store.connection import Idempotency, Store, milliseconds
from nearkin.store.ids import FEW_IDS, IdIndex, entries_of
from nearkin.store.records import as_json, new_id

LONGEST_LEASE_SECONDS = 60
Answer = TypeVar("Answer")
Drafted = Future[list[Batch]]


class OvertakenError(Exception):
    """Another write came between the reading and the writing."""


@dataclass(frozen=True)
class Writer:
    """Where a write has an `expected` sequence, it happens only if the collection is still at that."""

    store: Store
    name: str
    idempotency: Idempotency | None = None
    lease: str | None = None
    answers_late: bool = False
    """Lookups may then pass over a write of more than FEW_IDS documents, until `LiveIndexes.absorb` is called."""

    def write(
        self, intake: Intake | KeptIntake, id_field: str | bool | None, has_room: bool = False, **options: Any
    ) -> dict[str, Any]:
        """`options` are those of `lua/documents_write.lua`. With `has_room`, the caller has made sure of that."""
        chosen = {"id_field": id_field, "text_fields": intake.text_fields}
        settings = {field: as_json(value) for field, value in chosen.items() if value is not None}
        arguments = options | {"settings": settings, "uuid": new_id(), "token": new_id()}
        arguments["answers_late"] = self.answers_late and len(intake) > FEW_IDS
        with drafting(self.store, is_new_work=not has_room) as draft:
            if isinstance(intake, Intake) and len(intake) <= FEW_IDS:
                batches, ids = draft_intake(draft, intake), intake.fingerprints
                answer = self._run("documents_write", ids.tobytes(), draft.take_chunk(), batches=batches, **arguments)
            else:
                with ThreadPoolExecutor(1) as aside:  # the ids are looked up while the disk is waited for
                    drafted = aside.submit(_flushed, draft, intake)
                    answer = self._change_many(intake.fingerprints, drafted, arguments)
            draft.is_held = not answer.keys() & {"repeated", "repetitions"}
        return answer

    def remove(self, keys: pa.Array, expected: int | None = None) -> dict[str, Any]:
        """Takes ids as plain strings."""
        ids = fingerprints_of(keys)
        arguments: dict[str, Any] = {"blob": new_id(), "token": new_id(), "expected": expected}
        if len(ids) <= FEW_IDS:
            answer = self._run("documents_delete", ids.tobytes(), **arguments)
        else:
            answer = self._change_many(ids.take(distinct_places(ids)), None, arguments)
        if not answer:
            raise no_collection(self.name)
        return answer

    def undisturbed(self, read_and_write: Callable[["Writer"], Answer]) -> Answer:
        """Tries without a lock. If that is overtaken, other writers wait while it tries again.

        The expected sequence is the fence: a lease that has run out can delay a write, but never make it wrong.
        """
        started = time.monotonic()
        with suppress(OvertakenError):
            return read_and_write(self)
        for _ in range(5):
            seconds = min(2 + 3 * (time.monotonic() - started), LONGEST_LEASE_SECONDS)
            leased = replace(self, lease=new_id())
            leased._run("write_lease", lifetime=milliseconds(seconds))
            try:
                with suppress(OvertakenError):
                    return read_and_write(leased)
            finally:
                with suppress(RedisError):
                    self.store.run("write_lease", name=self.name, lease=leased.lease)
        raise Problem(Code.CONFLICT, "The collection kept changing. Nothing was stored. Send fewer documents at once.")

    def _change_many(self, ids: Array, drafted: Drafted | None, arguments: dict[str, Any]) -> dict[str, Any]:
        """Writes the drafted batches, which have these ids, or with none deletes these ids.

        A script looks up a few ids by itself. Many would keep Redis busy, so they are looked up here.
        """
        if arguments.get("expected") is not None:  # the caller tries again
            return self._look_up_and_change(ids, drafted, arguments)
        return self.undisturbed(lambda writer: writer._look_up_and_change(ids, drafted, arguments))

    def _look_up_and_change(self, ids: Array, drafted: Drafted | None, arguments: dict[str, Any]) -> dict[str, Any]:
        record = self.store.run("collection_read", name=self.name).get("collection", {})
        starts_anew = bool(record and arguments.get("replace_all"))
        first = int(record.get("sequence", 0)) + (2 if starts_anew else 1)  # dropping the old documents takes one
        index = IdIndex(self.store, {} if starts_anew else record)
        with drafting(self.store) as draft:
            try:
                earlier = index.sequences_of(ids)
                newest = (ids, np.arange(first, first + len(ids))) if drafted else (ids[earlier > 0], 0)
                runs = index.drafted_with(draft, entries_of(*newest))
            except BlobGoneError:
                raise OvertakenError from None
            deaths = draft_deaths(draft, np.sort(earlier[earlier > 0]))
            draft.flush()
            seen = {"stamp": record.get("stamp", ""), "runs": record.get("runs", "")}
            arguments = arguments | {"looked_up": {"seen": seen, "runs": runs, "deaths": deaths}, "slow": True}
            if drafted:
                return self._run("documents_write", batches=drafted.result(), **arguments)
            return self._run("documents_delete", **arguments)

    def _run(self, script: str, *payloads: bytes, **arguments: Any) -> dict[str, Any]:
        deadline, pause = time.monotonic() + LONGEST_LEASE_SECONDS + 5, 0.001
        while time.monotonic() < deadline:
            answer = self.store.run(
                script, *payloads, name=self.name, lease=self.lease, idempotency=self.idempotency, **arguments
            )
            if "overtaken" in answer:
                raise OvertakenError
            if "leased" not in answer:
                return answer
            time.sleep(pause := min(1.5 * pause, 0.02))
        raise Problem(Code.UNAVAILABLE, "Other writes kept this collection busy. Nothing was stored. Try again.")


def _flushed(draft: Draft, intake: Intake | KeptIntake) -> list[Batch]:
    batches = draft_intake(draft, intake)
    draft.flush()
    return batches
