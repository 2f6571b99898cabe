"""A shared job's stages in the store: their plans, the partitions that wait, and the results of those that are done."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import msgspec
import pyarrow as pa

from nearkin.schema.errors import Code, Problem
from nearkin.store.blobs import BlobRef, Draft, discard, drafting, read_contents, wait_for_room
from nearkin.store.claims import Claim, ClaimEndedError
from nearkin.store.connection import key, milliseconds
from nearkin.store.packing import Addressed, Leaf, Packer
from nearkin.store.tables import draft_table

FILED_BYTES = 64 << 10
"""Partial results of more than this go to the storage, if there is one."""
WAIT_SECONDS = 0.25


class DamagedPartialError(Exception):
    """A crash or a failover has cost a partial result."""


class Turn(msgspec.Struct):
    """What a worker learns of the job's current stage when it asks for work."""

    stage: str
    waiting: int
    taken: int
    workers: int
    change: str
    """Names the latest change of stage, for `wait`."""
    partition: int | None = None
    leave: bool = False


class StageBoard:
    def __init__(self, claim: Claim, find: Callable[..., Addressed]) -> None:
        self._claim, self._store, self._packer = claim, claim.store, Packer(self._read, find)
        self._partials = key("job-partials", claim.job_id)

    def close(self) -> None:
        self._packer.close()

    def has_partials(self) -> bool:
        return bool(self._store.redis.exists(self._partials))

    def require_room(self, size: int) -> None:
        (self._store.storage if self._store.storage.url else self._store).require_room(size)

    def open(self, stage: str, plan: object, partitions: Sequence[int]) -> list[str]:
        """Offers these partitions to every worker, and gives the workers that have not heard of the job."""
        with self._packed(plan) as (packed, draft, blobs):
            answer = self._run("stage_open", packed, stage=stage, partitions=list(partitions), blobs=blobs)
            draft.is_held = True
        return list(answer["invited"])

    def plan(self, stage: str) -> Any:
        return self._unpacked([stage])[0]

    def look(self) -> Turn:
        """Is for a worker that has no partition in hand."""
        return msgspec.convert(self._run("stage_take"), Turn)

    def take(self, stage: str, thread: int) -> Turn:
        return msgspec.convert(self._run("stage_take", stage=stage, thread=thread), Turn)

    def hand_in(self, stage: str, thread: int, partition: int, result: object) -> Turn:
        """Also takes the next."""
        with self._packed(result) as (packed, draft, blobs):
            answer = self._run("stage_take", packed, stage=stage, thread=thread, done=partition, blobs=blobs)
            draft.is_held = "held" in answer
        return msgspec.convert(answer, Turn)

    def wait(self, turn: Turn) -> None:
        """Returns at the next change of stage, and now and then besides, since a lease may have lapsed."""
        self._store.redis.xread({key("job-changed", self._claim.job_id): turn.change}, block=milliseconds(WAIT_SECONDS))

    def is_done(self, stage: str, partitions: Sequence[int]) -> bool:
        return None not in self._fields([f"{stage} {number}" for number in partitions])

    def results(self, stage: str, partitions: Sequence[int]) -> list[Any]:
        return self._unpacked([f"{stage} {number}" for number in partitions])

    def clear(self) -> None:
        with self.deleting_files():
            self._run("stages_clear")

    @contextmanager
    def deleting_files(self) -> Iterator[None]:
        """Deletes the files that the body frees. They may be gigabytes, and the usual collection takes minutes."""
        blobs: Any = self._store.redis.smembers(key("job-blobs", self._claim.job_id))
        yield
        names = [blob.decode() for blob in blobs]
        discard(self._store, names, set(names) if self._store.storage.url else set())

    @contextmanager
    def _packed(self, value: object) -> Iterator[tuple[bytes, Draft, list[BlobRef]]]:
        refs: list[BlobRef] = []

        def store(leaves: list[Leaf]) -> None:
            arrays = [leaf for leaf in leaves if isinstance(leaf.content, pa.Buffer)]
            size = sum(len(leaf.content or b"") for leaf in arrays)
            if leaves:
                wait_for_room(lambda: self.require_room(size), self._store.settings.lease_seconds)
            refs.extend(draft.add_transient([leaf.content for leaf in arrays], is_large=size > FILED_BYTES))
            for leaf, ref in zip(arrays, refs, strict=True):
                leaf.address = ref
            for leaf in leaves:
                if isinstance(leaf.content, pa.Table):
                    leaf.address = draft_table(draft, leaf.content, FILED_BYTES)
                    refs.extend(leaf.address)
            draft.flush()

        with drafting(self._store) as draft:
            yield self._packer.pack(value, store), draft, refs

    def _read(self, address: Any) -> bytes | pa.Buffer:
        try:
            return read_contents(self._store, [msgspec.convert(address, BlobRef)])[0]
        except Problem as problem:
            raise (DamagedPartialError(problem.detail) if problem.code is Code.INTERNAL else problem) from None

    def _fields(self, names: list[str]) -> list[Any]:
        found: Any = self._store.redis.hmget(self._partials, names) if names else []
        return list(found)

    def _unpacked(self, names: list[str]) -> list[Any]:
        if None in (packed := self._fields(names)):  # the job has ended, or a failover has lost them
            self._run("stage_take")
            raise DamagedPartialError("A partial result is missing.")
        return list(map(self._packer.unpack, packed))

    def _run(self, script: str, *payloads: bytes, **arguments: Any) -> dict[str, Any]:
        if "lost" in (answer := self._claim.run(script, *payloads, **arguments)):
            raise ClaimEndedError
        return answer
