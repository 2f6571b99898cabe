"""Jobs as a worker sees them: claim one under a lease, renew that, and publish only while it holds."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from nearkin.engine.team import Team
from nearkin.schema.errors import Code, Problem
from nearkin.schema.jobs import JobParameters
from nearkin.store.batches import Snapshot, decode_batches
from nearkin.store.blobs import staging
from nearkin.store.connection import Store, milliseconds
from nearkin.store.jobs import PATIENCE_SECONDS, Record, as_json, parameters_of
from nearkin.store.tables import stage_table

ATTEMPTS = 3


@dataclass(frozen=True)
class Claim:
    store: Store
    job_id: str
    record: Record

    @classmethod
    def take(cls, store: Store, job_id: str) -> "Claim | None":
        record = store.run("job_claim", id=job_id, lease=milliseconds(store.settings.lease_seconds)).get("job")
        return cls(store, job_id, record) if record else None

    def parameters(self) -> JobParameters:
        return parameters_of(self.record)

    def snapshot(self) -> Snapshot:
        return Snapshot(self.store, decode_batches(self.record["batches"]))

    def renew(self, progress: float) -> bool:
        """False once the job was canceled, deleted or given to another worker."""
        return self._run("job_renew", lease=milliseconds(self.store.settings.lease_seconds), progress=progress)

    def succeed(self, tables: dict[str, pa.Table], summary: dict[str, Any], warnings: list[str], team: Team) -> None:
        with staging(self.store) as stage:
            parts = {name: stage_table(stage, table, team) for name, table in tables.items()}
            stage.flush()
            fields = {"tables": as_json(parts), "summary": as_json(summary), "warnings": as_json(warnings)}
            self._run("job_finish", status="succeeded", fields=fields | {"progress": 1})

    def fail(self, problem: Problem) -> None:
        self._run("job_finish", status="failed", fields={"error": as_json(problem.body())})

    def _run(self, script: str, **arguments: Any) -> bool:
        return bool(self.store.run(script, id=self.job_id, token=int(self.record["token"]), **arguments)["held"])


def sweep(store: Store) -> dict[str, str]:
    """Expires old jobs, and takes back those whose lease has lapsed. Gives the queue of each job to send again."""
    lost = Problem(
        Code.WORKER_LOST,
        f"{ATTEMPTS} workers in a row died or stalled on this job. Most often they ran out of memory: see their logs.",
    )
    times = {"lease": milliseconds(store.settings.lease_seconds), "patience": milliseconds(PATIENCE_SECONDS)}
    return dict(store.run("sweep", slow=False, attempts=ATTEMPTS, lost_error=as_json(lost.body()), **times)["resend"])


def announce_worker(store: Store, seconds: float) -> None:
    store.run("worker_announce", lifetime=milliseconds(seconds))


def has_worker(store: Store) -> bool:
    return bool(store.run("worker_present")["present"])
