"""A model that a `train`, a `cluster` or a `match` job saved on the service."""

from collections.abc import Mapping, Sequence
from typing import Unpack

from nearkin.client.connection import Connection
from nearkin.interface.bodies import Documents
from nearkin.interface.encoding import Json, given, segment
from nearkin.interface.options import ReadingOptions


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
        return list(self._connection.upload(f"{self._path}/predict", parameters, file=documents)["rows"])

    def update(self, *, merge: Sequence[Sequence[int]] | None = None, rename: Mapping[int, str] | None = None) -> Json:
        """Changes a clustering. Each group in `merge` becomes its first cluster, and `rename` gives new labels."""
        changes = given({"merge": merge, "rename": rename and {str(number): label for number, label in rename.items()}})
        return dict(self._connection.call("PATCH", self._path, changes, repeatable=False))

    def delete(self) -> None:
        self._connection.call("DELETE", self._path)
