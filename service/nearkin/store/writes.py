"""Writes to a collection's documents. Each is one script, and so all or nothing."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from redis import RedisError

from nearkin.documents.intake import Intake
from nearkin.schema.errors import Code, Problem
from nearkin.store.batches import stage_documents
from nearkin.store.blobs import new_id, staging
from nearkin.store.collections import no_collection
from nearkin.store.connection import Idempotency, Store, milliseconds
from nearkin.store.records import as_json

LONGEST_LEASE_SECONDS = 60
Answer = TypeVar("Answer")


class OvertakenError(Exception):
    """Another write came between the reading and the writing."""


@dataclass(frozen=True)
class Writer:
    """Where a write has an `expected` sequence, it happens only if the collection is still at that."""

    store: Store
    name: str
    idempotency: Idempotency | None = None
    lease: str | None = None

    def write(self, intake: Intake, id_field: str | bool | None, **options: Any) -> dict[str, Any]:
        """`options` are those of `lua/documents_write.lua`."""
        chosen = {"id_field": id_field, "text_fields": intake.text_fields}
        settings = {field: as_json(value) for field, value in chosen.items() if value is not None}
        with staging(self.store) as stage:
            batches = stage_documents(self.store, stage, intake, with_ids=True)
            answer = self._run("documents_write", uuid=new_id(), batches=batches, settings=settings, **options)
            stage.is_held = "repeated" not in answer
        return answer

    def remove(self, ids: list[str], expected: int | None = None) -> dict[str, Any]:
        answer = self._run("documents_delete", ids=ids, blob=new_id(), expected=expected)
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

    def _run(self, script: str, **arguments: Any) -> dict[str, Any]:
        deadline, pause = time.monotonic() + LONGEST_LEASE_SECONDS + 5, 0.001
        slow = len(arguments.get("batches", ())) > 1 or len(arguments.get("ids", ())) > 10_000
        while time.monotonic() < deadline:
            answer = self.store.run(
                script, slow=slow, name=self.name, lease=self.lease, idempotency=self.idempotency, **arguments
            )
            if "overtaken" in answer:
                raise OvertakenError
            if "leased" not in answer:
                return answer
            time.sleep(pause := min(1.5 * pause, 0.02))
        raise Problem(Code.UNAVAILABLE, "Other writes kept this collection busy. Nothing was stored. Try again.")
