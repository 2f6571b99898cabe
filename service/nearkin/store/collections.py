"""Collections: their settings, and reads of their documents."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
from redis import RedisError

from nearkin.documents.fingerprints import fingerprints_of
from nearkin.documents.table import Documents
from nearkin.schema.collections import Collection, CollectionSettings
from nearkin.schema.errors import Code, Problem, shown
from nearkin.store.batches import Batch, Snapshot, decode_batches
from nearkin.store.blobs import rereading
from nearkin.store.connection import Store, key
from nearkin.store.records import as_json, moment, new_id

_SETTINGS = tuple(CollectionSettings.model_fields)


class Identity(NamedTuple):
    """While this stays the same, writes only add to a collection's history, and an index can follow them."""

    uuid: bytes | None
    vectorizer: bytes | None
    text_fields: bytes | None
    id_field: bytes | None

    def has_settings_of(self, other: "Identity") -> bool:
        return self[1:] == other[1:]


class Unanswered(msgspec.Struct, frozen=True):
    """A large write that is stored, but whose sender has not been told so. Lookups need not see it yet."""

    first: int
    last: int
    stamp_before: str
    stamp: str

    @classmethod
    def of(cls, text: str | bytes | None) -> "Unanswered | None":
        return msgspec.json.decode(text, type=cls) if text else None


class Version(NamedTuple):
    identity: Identity
    stamp: str
    unanswered: Unanswered | None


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
    def stamp(self) -> str:
        """Names the last write. A sequence would not, since Redis may lose writes and then use theirs again."""
        return str(self.record["stamp"])

    @property
    def horizon(self) -> int:
        """Up to this sequence, the batches no longer list what they replaced or deleted."""
        return int(self.record.get("horizon", 0))

    @property
    def last_death(self) -> int:
        """The sequence of the last write that replaced or deleted a document."""
        return int(self.record.get("last_death", 0))

    @property
    def identity(self) -> Identity:
        return Identity(*(self.record[field].encode() if field in self.record else None for field in Identity._fields))

    @property
    def unanswered(self) -> Unanswered | None:
        return Unanswered.of(self.record.get("unanswered"))

    @cached_property
    def snapshot(self) -> Snapshot:
        return Snapshot(self.store, decode_batches(self.record["batches"]))

    @cached_property
    def collection(self) -> Collection:
        record = self.record
        times = {field: moment(record[field]) for field in ("created_at", "updated_at")}
        settings = _settings_in(*map(record.get, _SETTINGS))
        return Collection(name=self.name, documents=record["documents"], **dict(settings), **times)


@lru_cache(256)
def _settings_in(*stored: str | bytes | None) -> CollectionSettings:
    """Takes each field's JSON. Checking them anew would be a good part of a small request."""
    given = zip(_SETTINGS, stored, strict=True)
    return CollectionSettings(**{field: msgspec.json.decode(value) for field, value in given if value})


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
        state = self.find_state(name, after=None)
        return state.collection if state else None

    def get(self, name: str) -> Collection:
        return self.state(name, after=None).collection

    def find_state(self, name: str, after: int | None = 0) -> State | None:
        record = self._store.run("collection_read", name=name, after=after).get("collection")
        return State(self._store, name, record) if record else None

    def state(self, name: str, after: int | None = 0) -> State:
        """Its snapshot has the batches that end after that sequence."""
        return self._state(name, self._store.run("collection_read", name=name, after=after))

    def state_since(self, name: str, stamp: str, sequence: int) -> State | None:
        """Gives the writes after the one that had this stamp and sequence, or None if they cannot be told."""
        answer = self._store.run("collection_read", name=name, after=sequence, stamp=stamp)
        state = self._state(name, answer)
        return state if answer["remembers"] and state.horizon <= sequence else None

    def version(self, name: str) -> Version:
        """Every lookup asks for this, so it is one plain command."""
        fields = ("stamp", "unanswered", *Identity._fields)
        stamp, unanswered, *identity = self._store.read_directly("HMGET", key("collection", name), *fields)
        if stamp is None:  # there is no such collection, or it has yet to be upgraded
            state = self.state(name, after=None)
            return Version(state.identity, state.stamp, state.unanswered)
        return Version(Identity(*identity), stamp.decode(), Unanswered.of(unanswered))

    def unanswered(self, name: str) -> Unanswered | None:
        return Unanswered.of(self._store.read_directly("HGET", key("collection", name), "unanswered"))

    def mark_answered(self, name: str, write: Unanswered) -> None:
        self._store.run("write_answer", name=name, stamp=write.stamp)

    def settings(self, name: str) -> CollectionSettings:
        """Small requests ask for these, so it is one plain command."""
        uuid, *stored = self._store.read_directly("HMGET", key("collection", name), "uuid", *_SETTINGS)
        if uuid is None:
            raise no_collection(name)
        return _settings_in(*stored)

    def names(self) -> list[str]:
        names: Any = self._store.redis.zrange(key("collections"), 0, -1)
        return [name.decode() for name in names]

    def all(self) -> list[Collection]:
        return [collection for name in self.names() if (collection := self.find(name))]

    def delete(self, name: str) -> None:
        if not self._store.run("collection_delete", name=name)["found"]:
            raise no_collection(name)

    def document(self, name: str, document_id: str) -> Documents:
        fingerprint = fingerprints_of(pa.array([document_id], pa.large_string())).tobytes()

        def read() -> Documents:
            found = self._store.run("document_find", fingerprint, name=name)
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
        pin, lifetime = new_id(), self._store.renewals.lifetime
        state = self._state(name, self._store.run("batches_pin", name=name, pin=pin, lifetime=lifetime))
        try:
            with self._store.renewals.keeping("pins", [pin]):
                yield state
        finally:
            with suppress(RedisError):  # the sweeper lets go of it in the end
                self._store.run("batches_unpin", pin=pin)

    def _state(self, name: str, answer: dict[str, Any]) -> State:
        if "collection" not in answer:
            raise no_collection(name)
        return State(self._store, name, answer["collection"])
