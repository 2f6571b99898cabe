"""A model that a `train` or a `cluster` job saved on the service."""

from typing import Any, Unpack

from nearkin.client.bodies import Documents
from nearkin.client.connection import Connection
from nearkin.client.encoding import Json, segment
from nearkin.client.options import ReadingOptions


class Model:
    def __init__(self, connection: Connection, name: str) -> None:
        self.name = name
        self._connection = connection
        self._path = f"/v1/models/{segment(name)}"

    def __repr__(self) -> str:
        return f"<Model {self.name}>"

    def info(self) -> Json:
        return dict(self._connection.call("GET", self._path))

    def predict(
        self, documents: Documents, *, top_classes: int | None = None, **options: Unpack[ReadingOptions]
    ) -> list[Json]:
        """Answers at once. `Client.predict` runs a job, for any number of documents."""
        parameters = {"top_classes": top_classes, **options}
        return list(self._connection.upload(f"{self._path}/predict", documents, parameters)["rows"])

    def update(self, **changes: Any) -> Json:
        """Renames or merges a clustering's clusters."""
        return dict(self._connection.call("PATCH", self._path, changes, repeatable=False))

    def delete(self) -> None:
        self._connection.call("DELETE", self._path)
