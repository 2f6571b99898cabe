"""Jobs as a worker sees them: claim one under a lease, renew that, and publish only while it holds."""

from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from nearkin.engine.team import Team
from nearkin.schema.errors import Code, Problem
from nearkin.schema.jobs import JobParameters
from nearkin.store.blobs import encode, staging
from nearkin.store.connection import Store, milliseconds
from nearkin.store.jobs import PATIENCE_SECONDS, Record, as_json, parameters_of
from nearkin.store.models import name_taken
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

    def renew(self, progress: float) -> bool:
        """False once the job was canceled, deleted or given to another worker."""
        lease = milliseconds(self.store.settings.lease_seconds)
        return bool(self._run("job_renew", lease=lease, progress=progress)["held"])

    def succeed(
        self,
        tables: dict[str, pa.Table],
        fields: dict[str, Any],
        model: tuple[dict[str, Any], pa.Table] | None,
        team: Team,
    ) -> None:
        """Publishes the tables, the record's new fields and the model (its `about` and its content) at once."""
        with staging(self.store) as stage:
            parts = {name: stage_table(stage, table, team) for name, table in tables.items()}
            saved, name = None, self.parameters().saves_model()
            if name and model:
                saved = {**name._asdict(), "about": as_json(model[0]), "part": stage.add(encode(model[1]), 1)}
            stage.flush()
            fields = {field: as_json(value) for field, value in (fields | {"tables": parts, "progress": 1}).items()}
            if self._run("job_finish", status="succeeded", fields=fields, model=saved).get("taken") and name:
                raise name_taken(name.name)

    def fail(self, problem: Problem) -> None:
        self._run("job_finish", status="failed", fields={"error": as_json(problem.body())})

    def _run(self, script: str, **arguments: Any) -> dict[str, Any]:
        return self.store.run(script, id=self.job_id, token=int(self.record["token"]), **arguments)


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
