"""Copies a running store into a zip file, and that into an empty store, whatever storage each of them has.

Each collection, model and job is copied whole, as it stood at one moment. Tables that they share are copied once.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import groupby
from typing import IO, Any
from zipfile import ZipFile

import msgspec

from nearkin.formats.overlap import in_order
from nearkin.schema.errors import Code, Problem
from nearkin.store.batches import Batch, Snapshot, decode_batches
from nearkin.store.blobs import BlobRef, Draft, decode, drafting, encode, read_fields, read_tables, rereading
from nearkin.store.collections import Collections
from nearkin.store.connection import Store, key
from nearkin.store.ids import IdIndex, entries_in
from nearkin.store.merging import FILED_BYTES
from nearkin.store.models import Models
from nearkin.store.records import as_json, new_id

FORMAT = 2
KINDS = ("collection", "model", "job")
_DERIVED = ("documents", "epoch", "horizon", "last_death", "recent_ids", "runs", "stamp", "unanswered")

Refs = list[Any]
"""Batches, or other references to blobs."""


class Entry(msgspec.Struct):
    kind: str
    name: str
    record: dict[str, Any]


class Manifest(msgspec.Struct):
    format: int
    entries: list[Entry]


def back_up(store: Store, file: IO[bytes]) -> list[Entry]:
    store.run("format_check")
    with ZipFile(file, "w") as archive:
        entries = list(_copy_entries(store, archive))
        archive.writestr("manifest.json", msgspec.json.encode(Manifest(FORMAT, entries)))
    return entries


def restore(store: Store, file: IO[bytes]) -> list[Entry]:
    with ZipFile(file) as archive:
        manifest = archive.read("manifest.json")
        if msgspec.json.decode(manifest)["format"] not in (1, FORMAT):
            raise Problem(Code.UNSUPPORTED_FORMAT, "The backup was made by a newer Nearkin. Upgrade Nearkin.")
        entries = msgspec.json.decode(manifest, type=Manifest).entries
        if damaged := archive.testzip():
            raise Problem(Code.INVALID_FILE, f"The backup is damaged at {damaged}. Nothing was restored.")
        if store.redis.exists(*(key(f"{kind}s") for kind in KINDS)):
            raise Problem(Code.CONFLICT, "The store has jobs, collections or models. Restore into an empty one.")
        store.storage.check()
        size = sum(member.file_size for member in archive.infolist())
        (store.storage if store.storage.url else store).require_room(size)
        restored: dict[str, BlobRef] = {}
        for entry in entries:
            _restore_entry(store, archive, entry, restored)
    return entries


def _with_refs(record: dict[str, Any], change: Callable[[Refs], Refs]) -> dict[str, Any]:
    """Gives a record in which `change` has replaced each list of references."""
    sides = filter(record.__contains__, ["batches", "against"])
    fields: dict[str, Any] = {side: change(decode_batches(record[side])) for side in sides}
    if "tables" in record:
        tables = msgspec.json.decode(record["tables"], type=dict[str, list[BlobRef]])
        fields["tables"] = {name: change(refs) for name, refs in tables.items()}
    if "part" in record:
        (fields["part"],) = change([msgspec.json.decode(record["part"], type=BlobRef)])
    if "model" in record:
        fields["model"] = _with_refs(msgspec.json.decode(record["model"]), change)
    return record | {field: as_json(value) for field, value in fields.items()}


def _folder_of(ref: BlobRef) -> str:
    """The archive's folder for one table. It has the content in the files 0, 1, ..., and a batch's `dead`."""
    return f"{ref.blob}/at-{ref.start}" if ref.is_filed else ref.blob


def _has_table(ref: BlobRef) -> bool:
    return ref.chunks > 0 or ref.is_filed


def _copy_entries(store: Store, archive: ZipFile) -> Iterator[Entry]:
    copied: set[str] = set()

    def add(name: str, content: Any) -> None:
        archive.writestr(name, content)
        copied.add(name)

    def copy(refs: Refs) -> Refs:
        new = [ref for ref in refs if _has_table(ref) and f"{_folder_of(ref)}/0" not in copied]
        for ref, content in zip(new, in_order(lambda ref: encode(*read_tables(store, [ref])), new), strict=True):
            add(f"{_folder_of(ref)}/0", memoryview(content))
        for ref in refs:
            if isinstance(ref, Batch) and ref.dead and (name := f"{_folder_of(ref)}/dead") not in copied:
                add(name, *read_fields(store, [(ref, ref.dead_field)]))
        return [msgspec.structs.replace(ref, chunks=int(_has_table(ref))) for ref in refs]

    def model_entries(name: str) -> list[Entry]:
        model = models.find(name)
        return [Entry("model", name, _with_refs(model.fields, copy))] if model else []

    def job_entries(job_id: str) -> list[Entry]:
        record = store.run("job_read", ids=[job_id], whole=True)["jobs"][job_id]
        return [Entry("job", job_id, _with_refs(record, copy))] if isinstance(record, dict) else []

    collections, models = Collections(store), Models(store)
    for name in collections.names():
        with _unless_deleted(), collections.pinned(name) as state:
            yield Entry("collection", name, _with_refs(state.record, copy))
    for model in models.all():
        yield from rereading(partial(model_entries, model.name))
    job_ids: Any = store.redis.zrange(key("jobs"), 0, -1)
    for job_id in map(bytes.decode, job_ids):
        yield from rereading(partial(job_entries, job_id))


@contextmanager
def _unless_deleted() -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        if problem.code is not Code.NOT_FOUND:
            raise


def _restore_entry(store: Store, archive: ZipFile, entry: Entry, restored: dict[str, BlobRef]) -> None:
    """`restored` has the new place of each table that an earlier entry brought."""
    with drafting(store) as draft:

        def moved(refs: Refs) -> Refs:
            for _, group in groupby(refs, lambda ref: ref.blob):
                own = list(group)
                places = [restored.get(_folder_of(ref)) for ref in own]
                if not all(place and store.redis.exists(key("blob", place.blob)) for place in places):
                    restored.update(zip(map(_folder_of, own), _draft_blob(draft, archive, own), strict=True))
            return [_at(restored[_folder_of(ref)], ref) for ref in refs]

        record, batches, runs = _with_refs(entry.record, moved), None, None
        draft.flush()
        if entry.kind == "collection":
            batches = decode_batches(record.pop("batches"))
            entries = entries_in(Snapshot(store, batches).pieces())
            runs = IdIndex(store, {}).drafted_with(draft, entries)
            draft.flush()
            # A new uuid, so that no index on disk from before the backup is taken for this collection's.
            record = {field: value for field, value in record.items() if field not in _DERIVED}
            record |= {"uuid": new_id(), "documents": len(entries)}
        store.run("restore", slow=True, kind=entry.kind, name=entry.name, record=record, batches=batches, runs=runs)


def _draft_blob(draft: Draft, archive: ZipFile, refs: Refs) -> list[BlobRef]:
    def read(ref: BlobRef, field: object) -> bytes:
        return archive.read(f"{_folder_of(ref)}/{field}")

    if _has_table(refs[0]):
        tables = [decode(b"".join(read(ref, chunk) for chunk in range(ref.chunks))) for ref in refs]
        places = draft.add_tables(tables, is_large=sum(table.nbytes for table in tables) >= FILED_BYTES)
    else:
        places = [draft.add_chunks([], 0)]
    for ref, place in zip(refs, places, strict=True):
        if isinstance(ref, Batch) and f"{_folder_of(ref)}/dead" in archive.NameToInfo:
            draft.add_fields(place.blob, {_at(place, ref).dead_field: read(ref, "dead")})
    return places


def _at(place: BlobRef, ref: Any) -> Any:
    return msgspec.structs.replace(ref, **msgspec.structs.asdict(place))
