"""The user's verbs."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal, Self, Unpack

from nearkin.client.bodies import Body, Documents
from nearkin.client.collections import Collection
from nearkin.client.connection import Connection
from nearkin.client.encoding import Json, given, segment
from nearkin.client.errors import NearkinError
from nearkin.client.jobs import Job
from nearkin.client.models import Model
from nearkin.client.options import (
    ClusterOptions,
    DuplicatesOptions,
    JobOptions,
    NeighborsOptions,
    PredictOptions,
    Settings,
    TrainOptions,
)
from nearkin.client.progress import Watcher
from nearkin.client.tables import Fields, Table

__all__ = ["Client", "Collection", "Job", "Model", "NearkinError", "Table"]

DEFAULT_URL = "http://127.0.0.1:8000"

Source = Documents | Collection | None
"""What a job runs on. With None, `collection` names it."""


class Client:
    """Talks to a running service. Threads may share one.

    `url` and `key` default to NEARKIN_URL and NEARKIN_API_KEY. `timeout` is how long one request may stay silent,
    and `retry_seconds` how long a failing one is tried again. Neither limits how long a job may take.
    """

    def __init__(
        self, url: str | None = None, key: str | None = None, *, timeout: float = 300, retry_seconds: float = 60
    ) -> None:
        url, key = url or os.environ.get("NEARKIN_URL") or DEFAULT_URL, key or os.environ.get("NEARKIN_API_KEY")
        self._connection = Connection(url, key, timeout, retry_seconds)

    def __repr__(self) -> str:
        return f"<Client {self._connection.url}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def vectorize(
        self, documents: Source = None, *, top_terms: int | None = None, **options: Unpack[JobOptions]
    ) -> Job:
        """Rows of `{id, terms}`, and the table `vocabulary`."""
        return self.run("vectorize", documents, top_terms=top_terms, **options)

    def neighbors(self, documents: Source = None, *, k: int | None = None, **options: Unpack[NeighborsOptions]) -> Job:
        """Rows of `{id, neighbors}`: each document's `k` most similar, 10 by default."""
        return self.run("neighbors", documents, k=k, **options)

    def duplicates(
        self, documents: Source = None, *, threshold: float | None = None, **options: Unpack[DuplicatesOptions]
    ) -> Job:
        """Rows of `{id, duplicate_of, score, identical}`, and `kept`, `groups`, `members`, `pairs` and `conflicts`."""
        return self.run("duplicates", documents, threshold=threshold, **options)

    def cluster(
        self, documents: Source = None, *, k: int | Literal["auto"] | None = None, **options: Unpack[ClusterOptions]
    ) -> Job:
        """Rows of `{id, cluster, label, score}`, and the table `clusters`."""
        return self.run("cluster", documents, k=k, **options)

    def train(self, documents: Source = None, *, target: str, **options: Unpack[TrainOptions]) -> Job:
        """Learns the field `target` from the text. `summary["metrics"]` says how well, and `model` saves it."""
        return self.run("train", documents, target=target, **options)

    def predict(self, documents: Source = None, *, model: str, **options: Unpack[PredictOptions]) -> Job:
        """Rows of `{id, prediction}`, from a saved model."""
        return self.run("predict", documents, model=model, **options)

    def run(
        self,
        type: str,
        documents: Source | Body = None,
        *,
        fields: Fields | None = None,
        wait: bool = True,
        progress: bool | Watcher = False,
        **parameters: Any,
    ) -> Job:
        """A job of any type. With `wait=False` it is only submitted. Ctrl-C while it waits cancels the job."""
        if isinstance(documents, Collection):
            parameters["collection"], documents = documents.name, None
        parameters = given({"type": type, **parameters})
        if documents is None:
            info = self._connection.call("POST", "/v1/jobs", parameters)
        else:
            info = self._connection.upload("/v1/jobs", documents, parameters)
        job = Job(self._connection, info, fields)
        try:
            return job.wait(progress=progress) if wait else job
        except KeyboardInterrupt:
            with suppress(NearkinError):
                Job(self._connection.impatient(), info).cancel()
            raise

    def job(self, id: str) -> Job:
        return Job(self._connection, self._connection.call("GET", f"/v1/jobs/{segment(id)}"))

    def jobs(self, *, status: str | None = None, type: str | None = None) -> Iterator[Job]:
        """Newest first."""
        cursor = None
        while True:
            page = self._connection.call("GET", "/v1/jobs", status=status, type=type, cursor=cursor)
            yield from (Job(self._connection, info) for info in page["jobs"])
            if (cursor := page["next_cursor"]) is None:
                return

    def collection(self, name: str) -> Collection:
        return Collection(self._connection, name)

    def collections(self) -> list[Json]:
        return list(self._connection.call("GET", "/v1/collections")["collections"])

    def model(self, name: str) -> Model:
        return Model(self._connection, name)

    def models(self) -> list[Json]:
        return list(self._connection.call("GET", "/v1/models")["models"])

    def analyze(self, text: str, vectorizer: Settings | None = None) -> list[str]:
        """A text's terms, in order."""
        asked = given({"text": text, "vectorizer": vectorizer})
        return list(self._connection.call("POST", "/v1/analyze", asked)["terms"])
