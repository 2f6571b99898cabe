"""Jobs as a worker sees them: claim one under a lease, renew that, and publish only while it holds."""

import io
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from nearkin import __version__
from nearkin.engine.team import Piece
from nearkin.schema.errors import Problem
from nearkin.schema.jobs import JobParameters
from nearkin.store.blobs import BlobRef, drafting, read_contents
from nearkin.store.connection import Store, milliseconds
from nearkin.store.jobs import PATIENCE_SECONDS, parameters_of
from nearkin.store.models import name_taken
from nearkin.store.records import Record, as_json, new_id
from nearkin.store.tables import LARGE_RESULT_BYTES, draft_table


class ClaimEndedError(Exception):
    """The job was canceled, deleted or given to another worker, or others will finish it."""


@dataclass
class Claim:
    """Of a whole job or, when `helping`, of a share in one that another worker has claimed."""

    store: Store
    job_id: str
    token: str
    record: Record
    helping: bool
    joined: bool = False
    _received: int = 0
    _asking: threading.Lock = field(default_factory=threading.Lock)

    @classmethod
    def take(cls, store: Store, job_id: str, worker: str, *, helping: bool) -> "Claim | None":
        claim = cls(store, job_id, new_id(), {}, helping)
        claim.record = claim._run("job_claim", worker=worker, release=__version__).get("job", {})
        return claim if claim.record else None

    def parameters(self) -> JobParameters:
        return parameters_of(self.record)

    def renew(self, progress: float) -> bool:
        return bool(self._run("job_renew", progress=progress)["held"])

    def take_part(self, parts: int) -> int | None:
        """Threads ask in turn, so that the count of parts received tells a repeated request from a new one."""
        with self._asking:
            answer = self._share(parts=parts)
            self.joined = True
            self._received += "part" in answer
        return answer.get("part")

    def exchange(self, collect: Callable[[], Piece]) -> list[Piece] | None:
        """Every worker's piece, if this one is the last. None if a dead worker's parts have come back."""
        piece = collect()
        answer = self._share()
        while "wanted" in answer:
            file = io.BytesIO()
            np.savez(file, allow_pickle=False, **piece)
            with drafting(self.store) as draft:
                ref = draft.add_bytes(pa.py_buffer(file.getbuffer()), is_large=file.tell() > LARGE_RESULT_BYTES)
                draft.flush()
                answer = self._share(piece=ref)
        if "more" in answer:
            return None
        contents = read_contents(self.store, msgspec.json.decode(answer["pieces"], type=list[BlobRef]))
        return [piece, *(dict(np.load(io.BytesIO(content), allow_pickle=False)) for content in contents)]

    def succeed(
        self,
        tables: dict[str, pa.Table],
        fields: dict[str, Any],
        model: tuple[dict[str, Any], pa.Table] | None,
    ) -> None:
        """Publishes the tables, the record's new fields and the model (its `about` and its content) at once."""
        with drafting(self.store) as draft:
            refs = {name: draft_table(draft, table) for name, table in tables.items()}
            saved, name = None, self.parameters().saves_model()
            if name and model:
                (part,) = draft.add_tables([model[1]], is_large=True)
                saved = {**name._asdict(), "about": as_json(model[0]), "part": part}
            draft.flush()
            fields = {field: as_json(value) for field, value in (fields | {"tables": refs, "progress": 1}).items()}
            answer = self._run("job_finish", status="succeeded", fields=fields, model=saved)
            draft.is_held = answer.get("held", False)
            if "taken" in answer and name:
                raise name_taken(name.name)

    def fail(self, problem: Problem) -> None:
        self._run("job_finish", status="failed", fields={"error": as_json(problem.body())})

    def give_back(self, *, counts: bool) -> bool:
        """Puts the job back in its queue, unless this attempt counts and was its last."""
        if counts and not self.helping and int(self.record.get("attempts", 0)) + 1 >= self.store.settings.job_attempts:
            return False
        self._run("job_give_back", patience=milliseconds(PATIENCE_SECONDS), counts=counts)
        return True

    def _share(self, **arguments: Any) -> dict[str, Any]:
        answer = self._run("job_parts", received=self._received, **arguments)
        if "lost" in answer:
            raise ClaimEndedError
        return answer

    def _run(self, script: str, **arguments: Any) -> dict[str, Any]:
        own: dict[str, Any] = {"id": self.job_id, "token": self.token, "helping": self.helping, "joined": self.joined}
        return self.store.run(script, lease=milliseconds(self.store.settings.lease_seconds), **own, **arguments)
