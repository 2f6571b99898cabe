"""Arrow tables as immutable, compressed values in Redis."""

import secrets
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import pyarrow as pa
from redis import RedisError

from nearkin.store.connection import Store, is_out_of_memory, key

CHUNK_BYTES = (1 << 20) - 256
"""A larger value stalls Redis's other clients, and exactly 1 MiB would spill into the allocator's next size."""
STAGING_SECONDS = 3600
WAIT_FOR_ROOM_SECONDS = 120
_PIPELINE_BYTES = 8 << 20
_COMPRESSED = pa.ipc.IpcWriteOptions(compression=pa.Codec("zstd", 1), use_threads=False)

Read = TypeVar("Read")


class BlobGoneError(Exception):
    """Its last holder let go of it after the reader had learnt its id."""


@dataclass(frozen=True, kw_only=True)
class BlobRef:
    """All that it takes to read a blob."""

    blob: str
    chunks: int
    rows: int


def rereading(read: Callable[[], Read]) -> Read:
    """A merge or an overwrite may free a blob after `read` has learnt its id. Then `read` starts over."""
    for _ in range(100):
        with suppress(BlobGoneError):
            return read()
    return read()


def new_id() -> str:
    return secrets.token_hex(12)


def encode(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=_COMPRESSED if table.nbytes > 4096 else None) as writer:
        writer.write_table(table)
    return sink.getvalue()


class Stage:
    """Writes blobs aside. They vanish unless a script takes hold of them, so nothing is ever half stored."""

    def __init__(self, store: Store) -> None:
        self.blobs: list[str] = []
        self.is_held = False
        """Set this once a script has taken them all, to save asking."""
        self._store = store
        self._unsent: list[tuple[str, str, Any]] = []
        self._unsent_bytes = 0

    def add(self, content: pa.Buffer, rows: int, extras: Mapping[str, bytes] = {}) -> BlobRef:
        blob, view = new_id(), memoryview(content).cast("B")
        self.blobs.append(blob)
        fields = {str(at // CHUNK_BYTES): view[at : at + CHUNK_BYTES] for at in range(0, len(view), CHUNK_BYTES)}
        for field, value in (*extras.items(), *fields.items()):
            self._unsent.append((key("blob", blob), field, value))
            self._unsent_bytes += len(value)
            if self._unsent_bytes > _PIPELINE_BYTES:
                self.flush()
        return BlobRef(blob=blob, chunks=len(fields), rows=rows)

    def flush(self) -> None:
        """A worker waits a while for a full Redis to have room, rather than throw a finished result away."""
        deadline = time.monotonic() + self._store.is_persistent * WAIT_FOR_ROOM_SECONDS
        while self._unsent:
            pipeline = self._store.redis.pipeline(transaction=True)
            for name, field, value in self._unsent:
                pipeline.hset(name, field, value)
                pipeline.expire(name, STAGING_SECONDS)
            try:
                pipeline.execute()
                self._unsent, self._unsent_bytes = [], 0
            except RedisError as error:
                if not is_out_of_memory(error) or time.monotonic() >= deadline:
                    raise
                time.sleep(0.5)


@contextmanager
def staging(store: Store) -> Iterator[Stage]:
    stage = Stage(store)
    try:
        yield stage
    finally:
        if stage.blobs and not stage.is_held:
            with suppress(RedisError):  # they expire in any case
                store.run("blob_discard", blobs=stage.blobs)


def read_contents(store: Store, refs: Sequence[BlobRef]) -> list[bytes]:
    pipeline = store.redis.pipeline(transaction=False)
    for ref in refs:
        for chunk in range(ref.chunks):
            pipeline.hget(key("blob", ref.blob), str(chunk))
    chunks = pipeline.execute()
    if None in chunks:
        raise BlobGoneError
    remaining = iter(chunks)
    return [b"".join([next(remaining) for _ in range(ref.chunks)]) for ref in refs]


def read_tables(store: Store, refs: Sequence[BlobRef]) -> list[pa.Table]:
    options = pa.ipc.IpcReadOptions(use_threads=False)
    return [pa.ipc.open_stream(content, options=options).read_all() for content in read_contents(store, refs)]
