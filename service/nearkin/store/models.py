"""Saved models. A job saves one as it ends: see `lua/job_finish.lua`."""

from dataclasses import dataclass
from typing import Any

import msgspec
import pyarrow as pa

from nearkin.schema.errors import Code, Problem, shown
from nearkin.store.blobs import BlobRef, read_tables
from nearkin.store.connection import Store, key
from nearkin.store.records import as_json, moment


@dataclass(frozen=True)
class ModelRecord:
    name: str
    fields: dict[str, str]

    @property
    def about(self) -> dict[str, Any]:
        return msgspec.json.decode(self.fields["about"], type=dict[str, Any])

    @property
    def ref(self) -> BlobRef:
        """A new one each time that a model is saved under this name."""
        return msgspec.json.decode(self.fields["part"], type=BlobRef)

    def described(self) -> dict[str, Any]:
        return {
            "name": self.name,
            **self.about,
            "job": self.fields["job"],
            "created_at": moment(self.fields["created_at"]),
        }

    def content(self, store: Store) -> pa.Table:
        return read_tables(store, [self.ref])[0]


def no_model(name: str) -> Problem:
    return Problem(Code.NOT_FOUND, f"There is no model {shown(name)}. GET /v1/models lists them.")


def name_taken(name: str) -> Problem:
    return Problem(Code.CONFLICT, f"`model`: {shown(name)} is taken. Choose another name, or add `overwrite: true`.")


class Models:
    def __init__(self, store: Store) -> None:
        self._store = store

    def find(self, name: str) -> ModelRecord | None:
        fields = self._store.run("model_read", name=name).get("model")
        return ModelRecord(name, fields) if fields else None

    def get(self, name: str) -> ModelRecord:
        record = self.find(name)
        if record is None:
            raise no_model(name)
        return record

    def all(self) -> list[ModelRecord]:
        names: Any = self._store.redis.zrange(key("models"), 0, -1)
        return [record for name in names if (record := self.find(name.decode()))]

    def change(self, record: ModelRecord, about: dict[str, Any]) -> bool:
        """False, and nothing changes, if the model is no longer as `record` has it."""
        return bool(
            self._store.run("model_change", name=record.name, was=record.fields, about=as_json(about))["changed"]
        )

    def delete(self, name: str) -> None:
        if not self._store.run("model_delete", name=name)["found"]:
            raise no_model(name)
