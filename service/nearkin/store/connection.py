"""The connection to Redis, and the Lua scripts that make each change atomic."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

import msgspec
from redis import Connection
from redis.backoff import ConstantBackoff, NoBackoff
from redis.commands.core import Script
from redis.exceptions import (
    BusyLoadingError,
    ConnectionError,
    OutOfMemoryError,
    RedisError,
    ResponseError,
    TimeoutError,
)
from redis.retry import Retry

from nearkin.schema.errors import Code, Problem
from nearkin.settings import Settings
from nearkin.store.clients import read_info, redis_client
from nearkin.store.renewals import Renewals
from nearkin.store.storage import Storage

UPGRADE_PATIENCE_SECONDS = 5

_packed = lru_cache(1024)(Connection().pack_command)
"""Spells a command in Redis's protocol. A collection's lookups all send the same one."""

_REFUSALS = {
    "format": (
        Code.UNAVAILABLE,
        "The store was written by a newer Nearkin, and is left untouched. Upgrade Nearkin.",
    ),
    "idempotency": (
        Code.IDEMPOTENCY_MISMATCH,
        "This `Idempotency-Key` was first sent with another request. Use a new key for a new request.",
    ),
    "changed": (
        Code.CONFLICT,
        "The collection or the model changed during this request. Nothing was stored. Send it again.",
    ),
    "job": (Code.NOT_FOUND, "`from_job`: That job was deleted, or expired, during this request."),
    "queue": (Code.QUEUE_FULL, "The limit on unfinished jobs (NEARKIN_MAX_QUEUED_JOBS) is reached. Try again later."),
    "undrafted": (Code.UNAVAILABLE, "Redis lost part of the data before it was complete. Send it again."),
}


def key(*parts: str) -> str:
    """`lua/common.lua` lists the keys."""
    return ":".join(("nearkin", *parts))


@dataclass(frozen=True)
class Idempotency:
    key: str
    fingerprint: str


@cache
def _source(name: str) -> str:
    folder = files("nearkin.store") / "lua"
    flags, script = (folder / f"{name}.lua").read_text("utf-8").split("\n", 1)
    return "\n".join((flags, (folder / "common.lua").read_text("utf-8"), script))


class _WaitingOutScripts(Retry):
    """Also tries again while Redis answers BUSY, for which redis-py has no class of error."""

    def call_with_retry(self, do: Callable[[], Any], *others: Any, **named: Any) -> Any:
        def attempt() -> Any:
            try:
                return do()
            except ResponseError as error:
                raise (BusyLoadingError(str(error)) if "BUSY " in str(error) else error) from None

        return super().call_with_retry(attempt, *others, **named)


class Store:
    def __init__(self, settings: Settings, *, persistent: bool = False) -> None:
        """A `persistent` store waits for a Redis that is away, as a worker should. The API answers 503."""
        self.settings, self.is_persistent = settings, persistent
        retry = Retry(NoBackoff(), 0)
        if persistent:
            retry = _WaitingOutScripts(ConstantBackoff(0.25), 240, (ConnectionError, TimeoutError, BusyLoadingError))
        self.redis, self._patient = (redis_client(settings, retry, socket_timeout) for socket_timeout in (4, 120))
        self._scripts: dict[str, Script] = {}
        self._spare_connections: list[Any] = []
        self._upgrading = threading.RLock()
        self.storage = Storage(settings.storage_url, self.run)
        self.renewals = Renewals(self.run, milliseconds(max(settings.lease_seconds, settings.erase_seconds / 5)))

    def run(self, script: str, *payloads: bytes, slow: bool = False, **arguments: Any) -> dict[str, Any]:
        """An argument that is None is left out. `payloads` are for bytes. A `slow` script may take seconds."""
        if script not in self._scripts:
            self._scripts[script] = self.redis.register_script(_source(script))
        encoded = msgspec.json.encode({name: value for name, value in arguments.items() if value is not None})
        while True:
            reply = self._scripts[script](args=[encoded, *payloads], client=self._patient if slow else self.redis)
            answer: dict[str, Any] = msgspec.json.decode(reply)
            if "refusal" not in answer:
                return answer
            if answer["refusal"] != "outdated":
                raise Problem(*_REFUSALS[answer["refusal"]])
            self._upgrade(answer.get("collection"))

    def _upgrade(self, collection: str | None) -> None:
        from nearkin.store.migration import upgrade  # it is built on this module

        if not self._upgrading.acquire(timeout=-1 if self.is_persistent else UPGRADE_PATIENCE_SECONDS):
            raise Problem(Code.UNAVAILABLE, "The store is being upgraded. Try again shortly.")
        try:
            upgrade(self, collection)
        finally:
            self._upgrading.release()

    def read_directly(self, *command: str) -> Any:
        """Sends one read on a spare connection. redis-py's pool and retries would take three times as long."""
        try:
            connection = self._spare_connections.pop()
        except IndexError:
            connection = self.redis.connection_pool.make_connection()
        try:
            if not connection.is_connected:
                connection.connect()  # only this asks the sentinels, where sending would try localhost
            connection.send_packed_command(_packed(*command), check_health=False)
            return connection.read_response()
        except ConnectionError:  # it may only have been closed while it was idle, and connects again next time
            return self.redis.execute_command(*command)
        finally:
            self._spare_connections.append(connection)

    def first_answer(self, idempotency: Idempotency | None) -> dict[str, Any]:
        return self.run("replay", idempotency=idempotency) if idempotency else {}

    def require_room(self, size: int) -> None:
        """New work is refused well before `maxmemory`, so that accepted work has room for its results."""
        self.run("format_check")
        memory = read_info(self.redis, "memory")
        if (most := memory.get("maxmemory")) and memory["used_memory"] + size > self.settings.max_store_share * most:
            raise store_full()
        self.storage.require_room(size)

    def close(self) -> None:
        self.renewals.close()
        self.redis.close()
        self._patient.close()
        for connection in self._spare_connections:
            connection.disconnect()


def is_out_of_memory(error: RedisError) -> bool:
    # Inside a transaction, redis-py passes on the server's words but not always their class.
    return isinstance(error, OutOfMemoryError) or "'maxmemory'" in str(error)


def store_full() -> Problem:
    return Problem(Code.STORE_FULL, "Redis is short of memory. Delete jobs or collections, or raise its `maxmemory`.")


def milliseconds(seconds: float) -> int:
    return max(1, round(seconds * 1000))
