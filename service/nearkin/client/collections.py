"""A collection on the service: its documents, and immediate lookups."""

from collections.abc import Iterable
from typing import Literal, Self, Unpack

from nearkin.client.connection import Connection
from nearkin.client.tables import RemoteTable
from nearkin.interface.bodies import Body, Documents
from nearkin.interface.encoding import Fields, Id, Json, Settings, given, segment
from nearkin.interface.options import LookupOptions, ReadingOptions, SimilarOptions
from nearkin.interface.tables import Table


class Collection:
    """Only a name: `add` or `configure` creates the collection."""

    def __init__(self, connection: Connection, name: str) -> None:
        self.name = name
        self._connection = connection
        self._path = f"/v1/collections/{segment(name)}"

    def __repr__(self) -> str:
        return f"<Collection {self.name}>"

    def info(self) -> Json:
        """Its settings, and `documents`: how many it holds."""
        return dict(self._connection.call("GET", self._path))

    def configure(
        self,
        *,
        vectorizer: Settings | None = None,
        text_fields: Fields | None = None,
        id_field: str | Literal[False] | None = None,
        public_fields: Fields | None = None,
    ) -> Self:
        """Creates the collection, or changes these settings. It keeps its documents.

        `public_fields` are those that a site key may see. An empty list leaves it the ids alone.
        """
        settings = {"vectorizer": vectorizer, "text_fields": text_fields, "id_field": id_field}
        self._connection.call("PUT", self._path, given({**settings, "public_fields": public_fields}))
        return self

    def delete(self) -> None:
        """Removes the whole collection."""
        self._connection.call("DELETE", self._path)

    def add(self, documents: Documents | Body, *, replace_all: bool = False, **options: Unpack[ReadingOptions]) -> Json:
        """Adds or replaces by id, all or nothing. Gives `added`, `replaced`, `documents` and any generated `ids`."""
        parameters = {"replace_all": replace_all, **options}
        return dict(self._connection.upload(f"{self._path}/documents", parameters, file=documents))

    def documents(self, *, fields: Fields | None = None) -> Table:
        return RemoteTable(self._connection, f"{self._path}/documents", fields)

    def get(self, id: Id) -> Json:
        document: Json = self._connection.call("GET", f"{self._path}/documents/{segment(id)}")
        return document

    def update(self, id: Id, changes: Settings) -> Json:
        """Changes some fields. None removes one."""
        return dict(self._connection.call("PATCH", f"{self._path}/documents/{segment(id)}", changes))

    def remove(self, ids: Id | Iterable[Id] | None = None, *, filter: Settings | None = None) -> int:
        """Removes documents, and gives how many there were."""
        listed = None if ids is None else [ids] if isinstance(ids, str) or not isinstance(ids, Iterable) else list(ids)
        removal = given({"ids": listed, "filter": filter})
        return int(self._connection.call("POST", f"{self._path}/documents/delete", removal)["deleted"])

    def similar(
        self, text: str | None = None, *, id: Id | None = None, **options: Unpack[SimilarOptions]
    ) -> list[Json]:
        """The documents most like a text, like the one with this `id`, or `like` some examples. Best first."""
        return self._look_up("similar", {"text": text, "id": id, **options})

    def similar_each(self, queries: Iterable[str | Settings], **options: Unpack[SimilarOptions]) -> list[list[Json]]:
        """Many lookups in one request. A query is a text, or a dict of what `similar` takes."""
        asked = [given({**options, **({"text": query} if isinstance(query, str) else query)}) for query in queries]
        return [answer["results"] for answer in self._connection.call("POST", f"{self._path}/similar", asked)]

    def search(self, query: str, **options: Unpack[LookupOptions]) -> list[Json]:
        """By keywords, ranked by BM25."""
        return self._look_up("search", {"query": query, **options})

    def check(
        self,
        documents: Documents | Body,
        *,
        threshold: float | None = None,
        within: Fields | None = None,
        add: bool = False,
        verify: bool | None = None,
        k: int | None = None,
        matcher: str | None = None,
        min_probability: float | None = None,
        **options: Unpack[ReadingOptions],
    ) -> list[Json]:
        """For each document, `{id, duplicate_of, score}`. With `add`, those that are new are stored.

        A row has `conflicts` if close documents differ from it in a fact, and with `k` the closest as `similar`.
        With a `matcher` that a match job saved, that decides, and a row has `probability` and `evidence`.
        """
        parameters = {"threshold": threshold, "within": within, "add": add, "verify": verify, "k": k, **options}
        parameters |= {"matcher": matcher, "min_probability": min_probability}
        return list(self._connection.upload(f"{self._path}/check", parameters, file=documents)["rows"])

    def _look_up(self, route: str, query: Settings) -> list[Json]:
        return list(self._connection.call("POST", f"{self._path}/{route}", given(query))["results"])
