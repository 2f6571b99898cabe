"""The way into a running service."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Self

from nearkin.client.collections import Collection
from nearkin.client.connection import Connection
from nearkin.client.jobs import Job
from nearkin.client.models import Model
from nearkin.interface.answers import answers_of
from nearkin.interface.bodies import Body
from nearkin.interface.encoding import Fields, Json, Settings, given, segment
from nearkin.interface.errors import NearkinError
from nearkin.interface.options import Source
from nearkin.interface.progress import Watcher
from nearkin.interface.results import Result
from nearkin.interface.verbs import Verbs

DEFAULT_URL = "http://127.0.0.1:8000"


class Client(Verbs[Job]):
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
        """Runs a job of any type. With `wait=False` it is only submitted. Ctrl-C while it waits cancels the job."""
        files = given({"file": documents, "against": parameters.pop("against", None)})
        if isinstance(documents, Collection):
            parameters["collection"] = files.pop("file").name
        if (name := self._collection_name(files.get("against"))) is not None:
            parameters["against"] = name
            del files["against"]
        if isinstance(earlier := parameters.get("from_job"), Result):
            if not isinstance(earlier, Job):
                raise NearkinError("invalid_parameter", "`from_job`: That job did not run on a service.")
            parameters["from_job"] = earlier.id
        parameters = given({"type": type, **parameters})
        if "answers" in parameters:
            parameters["answers"] = answers_of(parameters["answers"])
        if files:
            info = self._connection.upload("/v1/jobs", parameters, **files)
        else:
            info = self._connection.call("POST", "/v1/jobs", parameters)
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

    def _collection_name(self, against: object) -> str | None:
        """Takes a string for a path only if there is such a file or folder, and no such collection."""
        if isinstance(against, Collection):
            return against.name
        if not isinstance(against, str) or os.sep in against:
            return None
        is_file = os.path.exists(against) and all(each["name"] != against for each in self.collections())  # noqa: PTH110
        return None if is_file else against
