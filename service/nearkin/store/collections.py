"""Collections: their settings, and writes and reads of their documents."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import msgspec
import numpy as np
import pyarrow as pa
from redis import RedisError

from nearkin.documents.intake import Intake
from nearkin.documents.table import SCHEMA, Documents
from nearkin.schema.collections import Collection, CollectionSettings
from nearkin.schema.errors import Code, Problem, shown
from nearkin.store.batches import Batch, Snapshot, decode_batches, stage_documents
from nearkin.store.blobs import BlobGoneError, new_id, staging
from nearkin.store.connection import Idempotency, Store, key, milliseconds
from nearkin.store.jobs import as_json, moment

LONGEST_DOWNLOAD_SECONDS = 6 * 3600
Read = TypeVar("Read")


def no_collection(name: str) -> Problem:
    return Problem(Code.NOT_FOUND, f"There is no collection {shown(name)}. GET /v1/collections lists them.")


def no_document(name: str, document_id: str) -> Problem:
    return Problem(Code.NOT_FOUND, f"The collection {shown(name)} has no document {shown(document_id)}.")


def despite_merges(read: Callable[[], Read]) -> Read:
    """A merge may replace a batch between the listing and the reading. Then the new list is read."""
    while True:
        with suppress(BlobGoneError):
            return read()


class Collections:
    def __init__(self, store: Store) -> None:
        self._store = store

    def put(self, name: str, settings: CollectionSettings) -> bool:
        """Whether that created it."""
        given = {
            field: as_json(value) for field, value in settings.model_dump(include=settings.model_fields_set).items()
        }
        return bool(self._store.run("collection_put", name=name, uuid=new_id(), settings=given)["created"])

    def find(self, name: str) -> Collection | None:
        record = self._store.run("collection_read", name=name).get("collection")
        return _collection(name, record) if record else None

    def get(self, name: str) -> Collection:
        return _collection(name, self._record(name))

    def all(self) -> list[Collection]:
        names: Any = self._store.redis.zrange(key("collections"), 0, -1)
        return [collection for name in names if (collection := self.find(name.decode()))]

    def delete(self, name: str) -> None:
        if not self._store.run("collection_delete", name=name)["found"]:
            raise no_collection(name)

    def write(self, name: str, intake: Intake, id_field: str | None, **options: Any) -> dict[str, Any]:
        """`options` are those of `lua/documents_write.lua`."""
        chosen = {"id_field": id_field, "text_fields": intake.text_fields}
        settings = {field: as_json(value) for field, value in chosen.items() if value is not None}
        with staging(self._store) as stage:
            batches = stage_documents(self._store, stage, intake, with_ids=True)
            return self._store.run(
                "documents_write",
                slow=len(batches) > 1,
                name=name,
                uuid=new_id(),
                batches=batches,
                settings=settings,
                **options,
            )

    def remove(self, name: str, ids: list[str], idempotency: Idempotency | None = None) -> dict[str, Any]:
        answer = self._store.run(
            "documents_delete", slow=True, name=name, ids=ids, blob=new_id(), idempotency=idempotency
        )
        if not answer:
            raise no_collection(name)
        return answer

    def document(self, name: str, document_id: str) -> Documents:
        def read() -> Documents:
            found = self._store.run("document_find", name=name, id=document_id)
            if "batch" not in found:
                raise no_document(name, document_id) if found["has_collection"] else no_collection(name)
            batch = msgspec.json.decode(found["batch"], type=Batch)
            return Snapshot(self._store, [batch]).fetch(np.array([found["sequence"]]))

        return despite_merges(read)

    def page(self, name: str, after: int, limit: int) -> Documents:
        """The first documents whose sequence is above `after`."""

        def read() -> Documents:
            pieces, size = [SCHEMA.empty_table()], 0
            for piece in Snapshot(self._store, decode_batches(self._record(name, after)["batches"])).pieces():
                pieces.append(piece.filter(piece["sequence"].to_numpy() > after))
                size += len(pieces[-1])
                if size >= limit:
                    break
            return Documents(pa.concat_tables(pieces)[:limit])

        return despite_merges(read)

    @contextmanager
    def pinned(self, name: str) -> Iterator[Snapshot]:
        """The collection as it stands, whatever is written meanwhile."""
        held = self._store.run(
            "batches_pin", name=name, token=new_id(), lifetime=milliseconds(LONGEST_DOWNLOAD_SECONDS)
        )
        if not held:
            raise no_collection(name)
        try:
            yield Snapshot(self._store, decode_batches(held["batches"]))
        finally:
            with suppress(RedisError):  # the sweeper lets go of it in the end
                self._store.run("batches_unpin", pin=held["pin"])

    def _record(self, name: str, after: int | None = None) -> dict[str, Any]:
        record: dict[str, Any] | None = self._store.run("collection_read", name=name, after=after).get("collection")
        if record is None:
            raise no_collection(name)
        return record


def _collection(name: str, record: dict[str, Any]) -> Collection:
    settings = {
        field: msgspec.json.decode(record[field]) for field in CollectionSettings.model_fields if field in record
    }
    times = {field: moment(record[field]) for field in ("created_at", "updated_at")}
    return Collection(name=name, documents=record["documents"], **dict(CollectionSettings(**settings)), **times)
