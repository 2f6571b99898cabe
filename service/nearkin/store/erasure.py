"""Takes what was deleted out of every file, within NEARKIN_ERASE_SECONDS.

A deletion only lists a document as dead, and marks its collection. A quarter of that time later, one pass rewrites
each batch that has a dead row, however many deletions came meanwhile. Likewise, a quarter later, Redis rewrites its
append-only file. `Storage.collect` deletes the files that nothing holds, and `live/files.py` the stale indexes.
"""

import hashlib
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec
from redis import ResponseError

from nearkin.schema.errors import Code, Problem
from nearkin.store.batches import Batch, Snapshot, decode_batches
from nearkin.store.blobs import BlobGoneError, Draft, drafting
from nearkin.store.clients import is_forbidden, read_info
from nearkin.store.collections import Collections, State
from nearkin.store.connection import Store, key, milliseconds
from nearkin.store.disks import require_disk_room
from nearkin.store.jobs import inputs_of
from nearkin.store.merging import by_blob, rewritten, swap_batches
from nearkin.store.records import as_json

LONGEST_GRACE_SECONDS = 10
FEWEST_TO_FORGET = 10_000
_ROUNDS = 20


def erase_due(store: Store) -> None:
    """Safe in any number of processes at once. An erasure that breaks off is taken up again."""
    delay = milliseconds(store.settings.erase_seconds / 4)
    while task := store.run("erasure_take", delay=delay, lifetime=store.renewals.lifetime).get("task"):
        kind, _, name = task.partition(":")
        with store.renewals.keeping("erasures", [task]):
            _ERASERS[kind](store, name)
        store.run("erasure_finish", task=task)


def collect_files(store: Store) -> None:
    """Of all the workers, one lists the storage in each period of grace."""
    grace = milliseconds(min(store.settings.erase_seconds / 10, LONGEST_GRACE_SECONDS))
    if store.storage.url and store.run("storage_turn", lifetime=grace)["is_mine"]:
        store.storage.collect(grace)


def _erase_in_collection(store: Store, name: str) -> None:
    _erase_quotations(store, name)
    collections = Collections(store)
    if (first := collections.find_state(name)) is None:
        return
    # Where a merge comes between, only that range is looked at again. Later deletions have their own turn.
    pending = [(0, first.sequence)]
    for _ in range(_ROUNDS):
        state = collections.find_state(name)
        if state is None or state.record["uuid"] != first.record["uuid"]:
            return
        with suppress(BlobGoneError):
            if not pending:
                _forget_the_dead(state, first.sequence)
                return
            pending = _rewrite_ranges(state, pending)
    raise Problem(Code.CONFLICT, "A collection kept changing while its deleted documents were erased.")


def _rewrite_ranges(state: State, ranges: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Gives the ranges of sequences that another process changed first."""
    missed = []
    for batches in reversed(list(by_blob(state.snapshot.batches))):
        first, last = batches[0].first, batches[-1].last
        if _may_hold_dead_text(state.snapshot, batches) and any(first <= high and low <= last for low, high in ranges):
            with suppress(BlobGoneError), drafting(state.store) as draft:
                if swap_batches(state, batches, _without_the_dead(draft, state.snapshot, batches)):
                    continue
            missed.append((first, last))
    return missed


def _may_hold_dead_text(snapshot: Snapshot, batches: list[Batch]) -> bool:
    """A batch of store format 1, which has no checksum, may be padded with the first 63 bytes of the next rows."""
    return any(
        snapshot.living_rows(batch) < batch.rows
        or batch.spells_categories
        or (batch.rows and batch.checksum is None and len(snapshot.dead_between(batch.last + 1, batch.last + 63)))
        for batch in batches
    )


def _without_the_dead(draft: Draft, snapshot: Snapshot, batches: list[Batch]) -> list[Batch]:
    """Rewrites the batches of one blob, one for one. A collection and its jobs go on sharing the outcome."""
    redis, dead = snapshot.store.redis, snapshot.dead_between(batches[0].first, batches[-1].last)
    memo = key("rewritten", hashlib.sha256(as_json(batches).encode() + dead.tobytes()).hexdigest())
    earlier: Any = redis.get(memo)
    new = decode_batches(earlier or "[]")
    if not (new and all(redis.hexists(key("blob", batch.blob), "holders") for batch in new)):
        new = rewritten(draft, snapshot, [[batch] for batch in batches], conceal_categories=True)
        redis.set(memo, as_json(new), px=milliseconds(max(snapshot.store.settings.erase_seconds, 60)))
    return new


def _forget_the_dead(state: State, erased: int) -> None:
    """Drops the lists of the dead up to a sequence, whose rows are gone.

    A lookup index that is behind needs those lists to catch up, so they stay until it would be rebuilt in any case.
    """
    old = Snapshot(state.store, [batch for batch in state.snapshot.batches if batch.last <= erased])
    are_many = sum(batch.dead for batch in old.batches) > max(FEWEST_TO_FORGET, state.collection.documents // 4)
    if are_many and old.count() == sum(batch.rows for batch in old.batches):  # or a dead row would come back
        new = [
            msgspec.structs.replace(batch, dead=0, unlisted=batch.unlisted + len(old.dead_in(batch)))
            for batch in old.batches
            if batch.rows
        ]
        swap_batches(state, old.batches, new, horizon=old.batches[-1].last)


def _erase_quotations(store: Store, name: str) -> None:
    """The answer that is kept for a repeated `check` quotes documents in its conflicts."""
    requests: Any = store.redis.zrange(key("quotations", name), 0, -1)
    for request in map(bytes.decode, requests):
        if stored := store.redis.hget(key("idempotency", request), "answer"):
            answer = msgspec.json.decode(stored)
            rows = msgspec.json.decode(answer["note"])
            for conflict in chain.from_iterable(row.get("conflicts") or [] for row in rows):
                conflict.update(a_text="", b_text="")
            store.run("answer_change", request=request, answer=as_json(answer | {"note": as_json(rows)}))
        store.redis.zrem(key("quotations", name), request)


def _erase_in_job(store: Store, job_id: str) -> None:
    """A job on a collection takes hold of whole batches, with any rows that were dead already."""
    record = store.run("job_read", ids=[job_id], whole=True)["jobs"][job_id]
    if not isinstance(record, dict):
        return
    with suppress(BlobGoneError):  # the job was deleted
        for side, snapshot in zip(("batches", "against"), inputs_of(store, job_id, record)[:2], strict=True):
            if snapshot and len(snapshot.dead):
                with drafting(store) as draft:
                    new: list[Batch] = []
                    for batches in by_blob(snapshot.batches):
                        is_stale = _may_hold_dead_text(snapshot, batches)
                        new += _without_the_dead(draft, snapshot, batches) if is_stale else batches
                    store.run("job_swap", id=job_id, side=side, old=record[side], new=as_json(new))


def _rewrite_append_only_file(store: Store, _: str) -> None:
    """A rewrite that is under way began too early to count."""

    def at_rest() -> dict[str, Any]:
        while True:
            facts = read_info(store.redis, "persistence") | read_info(store.redis, "server")
            if not (facts.get("aof_rewrite_in_progress") or facts.get("aof_rewrite_scheduled")):
                return facts
            time.sleep(0.05)

    try:
        if not (before := at_rest()).get("aof_enabled"):
            return
        if (url := urlsplit(store.settings.redis_url or "")).scheme == "unix":
            # `nearkin serve` has its socket beside that file, and a rewrite that filled the disk would stop Redis.
            require_disk_room(Path(url.path).parent, read_info(store.redis, "memory")["used_memory"])
        store.redis.bgrewriteaof()
    except ResponseError as error:
        if not is_forbidden(error):
            raise
        return  # `requirements.risks` has said so at the start
    if (after := at_rest())["aof_last_bgrewrite_status"] != "ok" or after.get("run_id") != before.get("run_id"):
        raise Problem(Code.UNAVAILABLE, "Redis did not finish rewriting its append-only file. See its log.")


_ERASERS: dict[str, Callable[[Store, str], None]] = {
    "collection": _erase_in_collection,
    "job": _erase_in_job,
    "redis": _rewrite_append_only_file,
}
