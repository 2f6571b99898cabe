"""Blobs: immutable bytes, most often Arrow tables. They are kept in Redis or, if large, in the storage."""

import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import groupby
from typing import Any, TypeVar

import msgspec
import numpy as np
import pyarrow as pa
from redis import RedisError

from nearkin.engine.arrays import offsets_of
from nearkin.engine.team import row_ranges
from nearkin.formats.overlap import in_order
from nearkin.schema.errors import Code, Problem
from nearkin.store.connection import Store, is_out_of_memory, key
from nearkin.store.records import new_id

CHUNK_BYTES = (1 << 20) - 256
"""A larger value stalls Redis's other clients, and exactly 1 MiB would spill into the allocator's next size."""
FILE_BYTES = 8 << 20
"""Tables share a file up to this size. Each file costs a sync or a request, and is written anew to erase one row."""
WAIT_FOR_ROOM_SECONDS = 120
_PIPELINE_BYTES = 8 << 20
_SYNCED_BYTES = 1 << 19
"""Redis answers nobody while it syncs a write, so a large one is sent in steps of about this size."""
_WRITERS = 6
"""They mostly wait for the disk or the network."""
_COMPRESSED = pa.ipc.IpcWriteOptions(compression=pa.Codec("zstd", 1), use_threads=False)

Read = TypeVar("Read")
Item = TypeVar("Item")


class BlobGoneError(Exception):
    """Its last holder let go of it after the reader had learnt its id."""


class BlobRef(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """All that it takes to read one table, or other content, of a blob."""

    blob: str
    rows: int
    chunks: int
    """How many fields of the blob's hash in Redis hold the content."""
    start: int | None = None
    """Where the content begins in the blob's file, if it is in the storage."""
    size: int | None = None
    checksum: int | None = None
    """The content's CRC-32. Store format 1 had neither that nor the size."""

    @property
    def is_filed(self) -> bool:
        return self.start is not None


def rereading(read: Callable[[], Read]) -> Read:
    """A merge or an overwrite may free a blob after `read` has learnt its id. Then `read` starts over."""
    for _ in range(100):
        with suppress(BlobGoneError):
            return read()
    return read()


def encode(table: pa.Table, *, compress: bool = True) -> pa.Buffer:
    # Arrow pads a slice with the bytes that follow it, which are another row's text. A copy has no such bytes.
    columns = [pa.concat_arrays(column.chunks) if len(column) else column for column in table.columns]
    copy, sink = pa.table(columns, schema=table.schema), pa.BufferOutputStream()
    options = _COMPRESSED if compress and copy.get_total_buffer_size() > 4096 else None
    with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
        writer.write_table(copy)
    return sink.getvalue()


def decode(content: bytes | pa.Buffer) -> pa.Table:
    return pa.ipc.open_stream(content, options=pa.ipc.IpcReadOptions(use_threads=False)).read_all()


class Draft:
    """Writes blobs aside. They vanish unless a script takes hold of them, so nothing is ever half stored."""

    def __init__(self, store: Store, is_new_work: bool) -> None:
        self.blobs: list[str] = []
        self.filed: set[str] = set()
        self.is_held = False
        """Set this once a script has taken them all, to save asking."""
        self._store, self._is_new_work = store, is_new_work
        self._unsent: list[tuple[str, dict[Any, Any]]] = []
        self._unsent_bytes = 0

    def branch(self) -> "Draft":
        """Gives a draft for another thread, which must flush it. Its blobs are renewed and discarded with these."""
        branch = Draft(self._store, self._is_new_work)
        branch.blobs, branch.filed = self.blobs, self.filed
        return branch

    def add_tables(self, tables: Sequence[pa.Table], *, is_large: bool) -> list[BlobRef]:
        """Large ones go to the storage, if there is one. A local disk is quicker without compression."""
        if not (is_large and self._has_storage()):
            contents = list(in_order(encode, tables))
            if self._is_new_work:
                self._store.require_room(sum(map(len, contents)))
            return [self._add_to_redis(content, len(table)) for content, table in zip(contents, tables, strict=True)]
        edges, compress = offsets_of(np.array([table.nbytes for table in tables])), self._store.storage.is_remote
        if self._is_new_work:
            self._store.require_room(0)  # in Redis, for its record
        self._store.storage.require_room(int(edges[-1]))
        shares = [tables[start:stop] for start, stop in row_ranges(edges, FILE_BYTES)]
        return self._add_files(shares, lambda table: (encode(table, compress=compress), len(table)))

    def add_transient(self, contents: Sequence[pa.Buffer], *, is_large: bool) -> list[BlobRef]:
        """Adds what can be computed again. No sync waits for its file, so a machine's crash may damage it."""
        if is_large and self._has_storage():
            shares = [
                contents[start:stop]
                for start, stop in row_ranges(offsets_of(np.array(list(map(len, contents)))), 8 * FILE_BYTES)
            ]
            return self._add_files(shares, lambda content: (content, 0), is_durable=False)
        return [self._add_to_redis(content, 0) for content in contents]

    def add_chunks(self, chunks: Sequence[memoryview | bytes], rows: int) -> BlobRef:
        """Adds a blob to Redis whose chunks are read one by one."""
        blob, step = self._new_blob(), max(1, len(chunks) * CHUNK_BYTES // max(sum(map(len, chunks)), 1))
        for start in range(0, len(chunks), step):
            self.add_fields(blob, dict(enumerate(chunks[start : start + step], start)))
        return BlobRef(blob=blob, rows=rows, chunks=len(chunks))

    def add_fields(self, blob: str, fields: dict[Any, Any]) -> None:
        """Adds to a blob's hash, which is in Redis wherever its content is."""
        self._unsent.append((key("blob", blob), fields))
        self._unsent_bytes += sum(map(len, fields.values()))
        if self._unsent_bytes > _SYNCED_BYTES:
            self.flush()

    def take_chunk(self) -> bytes:
        """Gives the content if all that is drafted is one chunk, for a script to store. Otherwise it flushes.

        That saves a small write one of its two waits for Redis's disk.
        """
        if len(self.blobs) == 1 and [list(fields) for _, fields in self._unsent] == [[0]]:
            return bytes(self._unsent.pop()[1][0])
        self.flush()
        return b""

    def flush(self) -> None:
        """A worker waits a while for a full Redis to have room, rather than throw a finished result away."""
        deadline = time.monotonic() + self._store.is_persistent * WAIT_FOR_ROOM_SECONDS
        while self._unsent:
            pipeline = self._store.redis.pipeline(transaction=True)
            for name, fields in self._unsent:
                pipeline.hset(name, mapping=fields)
                pipeline.pexpire(name, self._store.renewals.lifetime)
            try:
                pipeline.execute()
                self._unsent, self._unsent_bytes = [], 0
            except RedisError as error:
                if not is_out_of_memory(error) or time.monotonic() >= deadline:
                    raise
                time.sleep(0.5)

    def _add_to_redis(self, content: pa.Buffer, rows: int) -> BlobRef:
        view = memoryview(content).cast("B")
        ref = self.add_chunks([view[at : at + CHUNK_BYTES] for at in range(0, len(view), CHUNK_BYTES)], rows)
        return msgspec.structs.replace(ref, size=len(view), checksum=zlib.crc32(view))

    def _add_files(
        self,
        shares: Sequence[Sequence[Item]],
        content_of: Callable[[Item], tuple[pa.Buffer, int]],
        is_durable: bool = True,
    ) -> list[BlobRef]:
        refs: dict[str, list[BlobRef]] = {self._new_blob(): [] for _ in shares}
        for blob in refs:
            self.add_fields(blob, {"filed": "1"})
        self.flush()  # first, since a file that has no key is garbage
        self.filed.update(refs)

        def contents(blob: str, share: Sequence[Item]) -> Iterator[pa.Buffer]:
            start = 0
            for content, rows in map(content_of, share):
                size, checksum = len(content), zlib.crc32(content)
                refs[blob].append(BlobRef(blob=blob, rows=rows, chunks=0, start=start, size=size, checksum=checksum))
                start += size
                yield content

        with self._store.storage.files() as files, ThreadPoolExecutor(_WRITERS) as pool:
            list(pool.map(lambda blob, share: files.write(blob, contents(blob, share), is_durable), refs, shares))
            if is_durable:
                files.sync()
        return [ref for own in refs.values() for ref in own]

    def _new_blob(self) -> str:
        self.blobs.append(blob := new_id())
        return blob

    def _has_storage(self) -> bool:
        self._store.storage.check()
        return self._store.storage.url is not None


@contextmanager
def drafting(store: Store, *, is_new_work: bool = False) -> Iterator[Draft]:
    """New work is refused while there is still room for the results of accepted work."""
    draft = Draft(store, is_new_work)
    try:
        with store.renewals.keeping("blobs", draft.blobs):
            yield draft
    finally:
        if not draft.is_held:
            discard(store, draft.blobs, draft.filed)


def discard(store: Store, blobs: list[str], filed: set[str]) -> None:
    """Frees those that nothing holds, and deletes their files."""
    with suppress(RedisError, Problem):  # they expire, and are collected, in any case
        for blob in filed.intersection(store.run("blob_discard", blobs=blobs)["discarded"] if blobs else ()):
            with store.storage.files() as files:
                files.delete(blob)


def wait_for_room(write: Callable[[], object], seconds: float) -> None:
    """Tries again while the store is full."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            write()
            return
        except Problem as problem:
            if problem.code is not Code.STORE_FULL or time.monotonic() >= deadline:
                raise
        time.sleep(0.5)


def read_contents(store: Store, refs: Sequence[BlobRef]) -> list[bytes | pa.Buffer]:
    in_redis = iter(_read_from_redis(store, [ref for ref in refs if not ref.is_filed]))
    in_files = iter(_read_from_files(store, [ref for ref in refs if ref.is_filed]))
    contents = [next(in_files if ref.is_filed else in_redis) for ref in refs]
    for ref, content in zip(refs, contents, strict=True):
        if ref.checksum is not None and (len(content), zlib.crc32(content)) != (ref.size, ref.checksum):
            raise _damaged(store, ref, "is damaged")
    return contents


def read_tables(store: Store, refs: Sequence[BlobRef]) -> list[pa.Table]:
    return list(map(decode, read_contents(store, refs)))


def read_fields(store: Store, fields: Sequence[tuple[BlobRef, str | int]]) -> list[bytes]:
    """Reads fields of blobs' hashes."""
    pipeline = store.redis.pipeline(transaction=False)
    for blob, own in groupby(fields, lambda field: field[0].blob):
        pipeline.hmget(key("blob", blob), [name for _, name in own])
    values: list[Any] = [value for some in pipeline.execute() for value in some]
    if None in values:
        raise _missing(store, fields[values.index(None)][0])
    return values


def _read_from_redis(store: Store, refs: Sequence[BlobRef]) -> list[bytes]:
    fields = [(ref, chunk) for ref in refs for chunk in range(ref.chunks)]
    steps = range(0, len(fields), _PIPELINE_BYTES // CHUNK_BYTES)
    chunks = (chunk for at in steps for chunk in read_fields(store, fields[at : at + steps.step]))
    return [b"".join([next(chunks) for _ in range(ref.chunks)]) for ref in refs]


def _read_from_files(store: Store, refs: Sequence[BlobRef]) -> Iterator[pa.Buffer]:
    """Neighbours in a file are read together."""
    for blob, group in groupby(refs, lambda ref: ref.blob):
        own = list(group)
        spans = [(ref.start or 0, (ref.start or 0) + (ref.size or 0)) for ref in own]
        first, end = min(spans)[0], max(spans)[1]
        if (content := store.storage.read(blob, first, end - first)) is None:
            raise _missing(store, own[0])
        yield from (content[start - first : stop - first] for start, stop in spans)


def _missing(store: Store, ref: BlobRef) -> Exception:
    is_held = store.redis.hexists(key("blob", ref.blob), "holders")
    return _damaged(store, ref, "is missing, in whole or in part") if is_held else BlobGoneError()


def _damaged(store: Store, ref: BlobRef, state: str) -> Problem:
    place = store.storage.url if ref.is_filed else "Redis"
    detail = f"The blob {ref.blob} in {place} {state}. Restore a backup, or delete what holds it and send that again."
    return Problem(Code.INTERNAL, detail)
