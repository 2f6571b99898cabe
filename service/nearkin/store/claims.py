"""Jobs as a worker sees them: claim one under a lease, renew that, and publish only while it holds."""

from dataclasses import dataclass
from typing import Any

import msgspec
import pyarrow as pa

from nearkin import __version__
from nearkin.documents.partitions import ResultRows, whole_table
from nearkin.schema.errors import Problem
from nearkin.schema.jobs import JobParameters
from nearkin.store.blobs import BlobRef, Draft, drafting
from nearkin.store.connection import Store, key, milliseconds
from nearkin.store.jobs import PATIENCE_SECONDS, parameters_of
from nearkin.store.models import name_taken
from nearkin.store.packing import StoredResult
from nearkin.store.records import Record, as_json, new_id
from nearkin.store.tables import draft_table


class ClaimEndedError(Exception):
    """The job was canceled, deleted or given to another worker, or has ended without this one."""


@dataclass
class Claim:
    """The right to drive a job or, when `helping`, to take partitions of one that another worker drives."""

    store: Store
    job_id: str
    token: str
    record: Record
    helping: bool
    worker: str

    @classmethod
    def take(cls, store: Store, job_id: str, worker: str, *, helping: bool) -> "Claim | None":
        claim = cls(store, job_id, new_id(), {}, helping, worker)
        claim.record = claim.run("job_claim", release=__version__).get("job", {})
        return claim if claim.record else None

    def parameters(self) -> JobParameters:
        return parameters_of(self.record)

    def renew(self, progress: float) -> bool:
        return bool(self.run("job_renew", progress=progress)["held"])

    def succeed(
        self,
        tables: dict[str, ResultRows],
        fields: dict[str, Any],
        model: tuple[dict[str, Any], pa.Table] | None,
    ) -> None:
        """Publishes the tables, the record's new fields and the model (its `about` and its content) at once."""
        with drafting(self.store) as draft:
            refs = {name: self._refs(draft, table) for name, table in tables.items()}
            saved, name = None, self.parameters().saves_model()
            if name and model:
                (part,) = draft.add_tables([model[1]], is_large=True)
                saved = {**name._asdict(), "about": as_json(model[0]), "part": part}
            draft.flush()
            fields = {field: as_json(value) for field, value in (fields | {"tables": refs, "progress": 1}).items()}
            answer = self.run("job_finish", status="succeeded", fields=fields, model=saved)
            draft.is_held = answer.get("held", False)
            if "taken" in answer and name:
                raise name_taken(name.name)

    def fail(self, problem: Problem) -> None:
        self.run("job_finish", status="failed", fields={"error": as_json(problem.body())})

    def give_back(self, *, counts: bool) -> bool:
        """Puts the job back in its queue, unless this attempt counts and was its last. A helper only leaves it."""
        attempts: Any = self.store.redis.hget(key("job", self.job_id), "attempts")
        if counts and not self.helping and int(attempts or 0) >= self.store.settings.job_attempts:
            return False
        self.run("job_give_back", patience=milliseconds(PATIENCE_SECONDS), counts=counts)
        return True

    def run(self, script: str, *payloads: bytes, **arguments: Any) -> dict[str, Any]:
        own: dict[str, Any] = {"id": self.job_id, "token": self.token, "helping": self.helping, "worker": self.worker}
        lease = milliseconds(self.store.settings.lease_seconds)
        return self.store.run(script, *payloads, lease=lease, **own, **arguments)

    def _refs(self, draft: Draft, table: ResultRows) -> list[BlobRef]:
        """The partitions that workers have stored are published as they are."""
        if isinstance(table, pa.Table) or not any(isinstance(partition, StoredResult) for partition in table):
            return draft_table(draft, whole_table(table))
        return [
            ref
            for partition in table
            for ref in (
                msgspec.convert(partition.addresses, list[BlobRef])
                if isinstance(partition, StoredResult)
                else draft_table(draft, partition.get())
            )
        ]
