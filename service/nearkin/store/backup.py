"""Copies a running store into a zip file, and that into an empty store.

Each collection, model and job is copied whole, as it stood at one moment. Blobs that they share are copied once.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any
from zipfile import ZipFile

import msgspec

from nearkin.documents.table import Documents
from nearkin.schema.errors import Code, Problem
from nearkin.store.batches import Snapshot, decode_batches
from nearkin.store.blobs import STAGING_SECONDS, BlobGoneError, new_id, rereading
from nearkin.store.collections import Collections
from nearkin.store.connection import Store, key
from nearkin.store.models import Models

FORMAT = 1
KINDS = ("collection", "model", "job")


class Entry(msgspec.Struct):
    kind: str
    name: str
    record: dict[str, Any]
    blobs: dict[str, list[str]]
    """Each blob's fields."""


class Manifest(msgspec.Struct):
    format: int
    entries: list[Entry]


def back_up(store: Store, file: IO[bytes]) -> list[Entry]:
    store.run("memory_read")  # refuses a newer format
    with ZipFile(file, "w") as archive:
        entries = list(_copy_entries(store, archive))
        archive.writestr("manifest.json", msgspec.json.encode(Manifest(FORMAT, entries)))
    return entries


def restore(store: Store, file: IO[bytes]) -> list[Entry]:
    with ZipFile(file) as archive:
        manifest = archive.read("manifest.json")
        if msgspec.json.decode(manifest)["format"] != FORMAT:
            raise Problem(Code.UNSUPPORTED_FORMAT, "The backup was made by a newer Nearkin. Upgrade Nearkin.")
        entries = msgspec.json.decode(manifest, type=Manifest).entries
        if damaged := archive.testzip():
            raise Problem(Code.INVALID_FILE, f"The backup is damaged at {damaged}. Nothing was restored.")
        if store.redis.exists(*(key(f"{kind}s") for kind in KINDS)):
            raise Problem(Code.CONFLICT, "The store has jobs, collections or models. Restore into an empty one.")
        store.require_room(sum(member.file_size for member in archive.infolist()))
        for entry in entries:
            _restore_entry(store, archive, entry)
    return entries


def _copy_entries(store: Store, archive: ZipFile) -> Iterator[Entry]:
    copied: dict[str, list[str]] = {}

    def entry(kind: str, name: str, record: dict[str, Any], blobs: list[str]) -> Entry:
        for blob in blobs:
            if blob not in copied:
                copied[blob] = _copy_blob(store, archive, blob)
        return Entry(kind, name, record, {blob: copied[blob] for blob in blobs})

    def model_entry(name: str) -> Entry:
        model = models.get(name)
        return entry("model", name, model.fields, [model.ref.blob])

    collections, models = Collections(store), Models(store)
    for name in collections.names():
        with _unless_deleted(), collections.pinned(name) as state:
            yield entry("collection", name, state.record, [batch.blob for batch in state.snapshot.batches])
    for model in models.all():
        with _unless_deleted():
            yield rereading(partial(model_entry, model.name))
    job_ids: Any = store.redis.zrange(key("jobs"), 0, -1)
    for job_id in map(bytes.decode, job_ids):
        read = store.run("job_read", ids=[job_id], whole=True, with_blobs=True)
        if isinstance(record := read["jobs"][job_id], dict):
            with _unless_deleted():
                yield entry("job", job_id, record, list(read["blobs"]))


def _copy_blob(store: Store, archive: ZipFile, blob: str) -> list[str]:
    names: Any = store.redis.hkeys(key("blob", blob))
    if not names:
        raise BlobGoneError
    fields = sorted({name.decode() for name in names} - {"holders"})
    for field in fields:
        content: Any = store.redis.hget(key("blob", blob), field)
        if content is None:
            raise BlobGoneError
        archive.writestr(f"{blob}/{field}", content)
    return fields


@contextmanager
def _unless_deleted() -> Iterator[None]:
    try:
        yield
    except BlobGoneError:
        pass
    except Problem as problem:
        if problem.code is not Code.NOT_FOUND:
            raise


def _restore_entry(store: Store, archive: ZipFile, entry: Entry) -> None:
    for blob, fields in entry.blobs.items():
        if not store.redis.hexists(key("blob", blob), "holders"):
            for field in fields:
                _stage_fields(store, key("blob", blob), {field: archive.read(f"{blob}/{field}")})
    record, batches = dict(entry.record), None
    if entry.kind == "collection":
        # A new uuid, so that no index on disk from before the backup is taken for this collection's.
        batches, record["uuid"] = decode_batches(record.pop("batches")), new_id()
        del record["documents"]
        for piece in map(Documents, Snapshot(store, batches).pieces()):
            if sequences := dict(zip(piece.id_keys().to_pylist(), piece.sequences().tolist(), strict=True)):
                _stage_fields(store, key("ids", record["uuid"]), sequences)
    store.run("restore", kind=entry.kind, name=entry.name, record=record, batches=batches)


def _stage_fields(store: Store, name: str, fields: dict[Any, Any]) -> None:
    pipeline = store.redis.pipeline()
    pipeline.hset(name, mapping=fields)
    pipeline.expire(name, STAGING_SECONDS)
    pipeline.execute()
