"""A job on the service: waiting for it, and reading its results."""

import time
from collections.abc import Iterator
from contextlib import nullcontext
from math import inf
from typing import IO, TYPE_CHECKING, Self

from nearkin.client.connection import Connection, decoded
from nearkin.client.encoding import Json, segment
from nearkin.client.errors import NearkinError
from nearkin.client.progress import Watcher, progress_bar
from nearkin.client.saving import PathName, format_of, replacing
from nearkin.client.tables import Fields, Table

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

_POLL_SECONDS = 25.0  # below the time for which proxies let a request stay silent
_WATCHED_POLL_SECONDS = 0.25


class Job:
    """Its attributes are as last seen. Whatever reads results first waits for the job to end."""

    def __init__(self, connection: Connection, info: Json, fields: Fields | None = None) -> None:
        self._connection = connection
        self._fields = fields
        self._path = f"/v1/jobs/{segment(info['id'])}"
        self._take(info)

    def _take(self, info: Json) -> Self:
        self.info = info
        self.id: str = info["id"]
        self.type: str = info["type"]
        self.status: str = info["status"]
        self.progress: float = info["progress"]
        self.params: Json = info["params"]
        self.summary: Json = info["summary"] or {}
        self.warnings: list[str] = info["warnings"]
        return self

    def __repr__(self) -> str:
        return f"<Job {self.id}: {self.type}, {self.status}>"

    def refresh(self) -> Self:
        return self._take(self._connection.call("GET", self._path))

    def wait(self, timeout: float | None = None, *, progress: bool | Watcher = False) -> Self:
        """Raises unless the job succeeds. After a `timeout`, in seconds, the job goes on."""
        deadline = time.monotonic() + (inf if timeout is None else timeout)
        with progress_bar(self.type) if progress is True else nullcontext(progress or None) as watch:
            poll_seconds = _WATCHED_POLL_SECONDS if watch else min(_POLL_SECONDS, self._connection.timeout / 2)
            while not self._has_ended():
                self._poll(max(0, min(poll_seconds, deadline - time.monotonic())))
                if watch:
                    watch(self.progress)
                if not self._has_ended() and time.monotonic() >= deadline:
                    raise NearkinError("timeout", f"Job {self.id} is still {self.status} after {timeout} seconds.")
        if error := self.info["error"]:
            raise NearkinError(error["code"], error["detail"], error["status"])
        if self.status != "succeeded":
            raise NearkinError("canceled", f"Job {self.id} was canceled.")
        return self

    def cancel(self) -> Self:
        return self._take(self._connection.call("POST", f"{self._path}/cancel"))

    def delete(self) -> None:
        self._connection.call("DELETE", self._path)

    def table(self, name: str = "rows", *, fields: Fields | None = None) -> Table:
        """`rows` has one for each document. `fields` adds the documents' own: some names, or "*"."""
        self.wait()
        return Table(self._connection, f"{self._path}/results/{segment(name)}", fields or self._fields)

    def __iter__(self) -> Iterator[Json]:
        return iter(self.table())

    def to_list(self) -> list[Json]:
        return self.table().to_list()

    def to_pandas(self) -> "pd.DataFrame":
        return self.table().to_pandas()

    def to_polars(self) -> "pl.DataFrame":
        return self.table().to_polars()

    def save(self, path: PathName, *, breakdown: str | None = None) -> None:
        """By the extension: the rows as csv, xlsx, ndjson or npz, or the report as html."""
        if format_of(path) == "html":
            with replacing(path) as file:
                self.write_report(file, breakdown)
        elif breakdown is None:
            self.table().save(path)
        else:
            raise NearkinError("invalid_parameter", "`breakdown` is for the report. Save that as .html.")

    def write_report(self, file: IO[bytes], breakdown: str | None = None) -> None:
        self.wait()
        self._connection.download(f"{self._path}/report", {"breakdown": breakdown}, file)

    def _has_ended(self) -> bool:
        return self.status not in ("queued", "running")

    def _poll(self, seconds: float) -> None:
        started, headers = time.monotonic(), {"Prefer": f"wait={seconds:.2f}"}
        self._take(self._connection.exchange("GET", self._path, decoded, {}, headers=headers))
        if not self._has_ended():  # a service with too many requests waiting answers at once
            time.sleep(max(0, min(seconds, 1) - (time.monotonic() - started)))
