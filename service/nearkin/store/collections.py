"""Collections: their settings, and reads of their documents."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from redis import RedisError

from nearkin.documents.table import Documents
from nearkin.schema.collections import Collection, CollectionSettings
from nearkin.schema.errors import Code, Problem, shown
from nearkin.store.batches import Batch, Snapshot, decode_batches
from nearkin.store.blobs import new_id, rereading
from nearkin.store.connection import Store, key, milliseconds
from nearkin.store.records import as_json, moment

LONGEST_DOWNLOAD_SECONDS = 6 * 3600
_IDENTITY = ("uuid", "epoch", "vectorizer", "text_fields")

Identity = tuple[bytes | None, ...]
"""While this stays the same, writes only add to a collection's history, and an index can follow them."""


@dataclass(frozen=True)
class State:
    """A collection at one moment."""

    store: Store
    name: str
    record: dict[str, Any]

    @property
    def sequence(self) -> int:
        return int(self.record["sequence"])

    @property
    def identity(self) -> Identity:
        return tuple(self.record[field].encode() if field in self.record else None for field in _IDENTITY)

    @cached_property
    def snapshot(self) -> Snapshot:
        return Snapshot(self.store, decode_batches(self.record["batches"]))

    @cached_property
    def collection(self) -> Collection:
        record = self.record
        stored = {
            field: msgspec.json.decode(record[field]) for field in CollectionSettings.model_fields if field in record
        }
        times = {field: moment(record[field]) for field in ("created_at", "updated_at")}
        return Collection(name=self.name, documents=record["documents"], **dict(CollectionSettings(**stored)), **times)


def no_collection(name: str) -> Problem:
    return Problem(Code.NOT_FOUND, f"There is no collection {shown(name)}. GET /v1/collections lists them.")


def no_document(name: str, document_id: str) -> Problem:
    return Problem(Code.NOT_FOUND, f"The collection {shown(name)} has no document {shown(document_id)}.")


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
        return State(self._store, name, record).collection if record else None

    def get(self, name: str) -> Collection:
        return self.state(name, after=None).collection

    def state(self, name: str, after: int | None = 0) -> State:
        """Its snapshot has the batches that end after that sequence."""
        return self._state(name, self._store.run("collection_read", name=name, after=after))

    def version(self, name: str) -> tuple[Identity, int]:
        """Every lookup asks for this, so it is one plain command."""
        sequence, *identity = self._store.read_directly("HMGET", key("collection", name), "sequence", *_IDENTITY)
        if sequence is None:
            raise no_collection(name)
        return tuple(identity), int(sequence)

    def field_settings(self, name: str) -> CollectionSettings:
        """Reads the settings that name fields. Every lookup with a site key asks, so it is one plain command."""
        fields = ("id_field", "text_fields", "public_fields")
        uuid, *values = self._store.read_directly("HMGET", key("collection", name), "uuid", *fields)
        if uuid is None:
            raise no_collection(name)
        stored = {field: msgspec.json.decode(value) for field, value in zip(fields, values, strict=True) if value}
        return CollectionSettings(**stored)

    def names(self) -> list[str]:
        names: Any = self._store.redis.zrange(key("collections"), 0, -1)
        return [name.decode() for name in names]

    def all(self) -> list[Collection]:
        return [collection for name in self.names() if (collection := self.find(name))]

    def delete(self, name: str) -> None:
        if not self._store.run("collection_delete", name=name)["found"]:
            raise no_collection(name)

    def document(self, name: str, document_id: str) -> Documents:
        def read() -> Documents:
            found = self._store.run("document_find", name=name, id=document_id)
            if "batch" not in found:
                raise no_document(name, document_id) if found["has_collection"] else no_collection(name)
            batch = msgspec.json.decode(found["batch"], type=Batch)
            return Snapshot(self._store, [batch]).fetch(np.array([found["sequence"]]))

        return rereading(read)

    def page(self, name: str, after: int, limit: int) -> Documents:
        """The first documents whose sequence is above `after`."""

        def read() -> Documents:
            pieces, size = [], 0
            for piece in self.state(name, after).snapshot.pieces():
                pieces.append(piece.filter(piece["sequence"].to_numpy() > after))
                size += len(pieces[-1])
                if size >= limit:
                    break
            return Documents(Documents.concat(pieces).table[:limit])

        return rereading(read)

    @contextmanager
    def pinned(self, name: str) -> Iterator[State]:
        """Its batches stay readable, whatever is written or merged meanwhile."""
        held = self._store.run(
            "batches_pin", name=name, token=new_id(), lifetime=milliseconds(LONGEST_DOWNLOAD_SECONDS)
        )
        state = self._state(name, held)
        try:
            yield state
        finally:
            with suppress(RedisError):  # the sweeper lets go of it in the end
                self._store.run("batches_unpin", pin=held["pin"])

    def _state(self, name: str, answer: dict[str, Any]) -> State:
        if "collection" not in answer:
            raise no_collection(name)
        return State(self._store, name, answer["collection"])
