"""A job on the service: waiting for it, and reading its results."""

import time
from math import inf
from typing import IO, Self

from nearkin.client.connection import Connection, decoded
from nearkin.client.tables import RemoteTable
from nearkin.interface.encoding import Fields, Json, Settings, segment
from nearkin.interface.errors import NearkinError
from nearkin.interface.progress import Watcher, watcher_for
from nearkin.interface.results import Result
from nearkin.interface.tables import Table

_POLL_SECONDS = 25.0  # below the time for which proxies let a request stay silent
_WATCHED_POLL_SECONDS = 0.25


class Job(Result):
    """Its attributes are as last seen. Whatever reads results first waits for the job to end."""

    def __init__(self, connection: Connection, info: Json, fields: Fields | None = None) -> None:
        self._connection = connection
        self._fields = fields
        self._path = f"/v1/jobs/{segment(info['id'])}"
        self._take(info)

    def _take(self, info: Json) -> Self:
        self.info = info
        self.id: str = info["id"]
        self.type = info["type"]
        self.status: str = info["status"]
        self.progress: float = info["progress"]
        self.params = info["params"]
        self.summary = info["summary"] or {}
        self.warnings = info["warnings"]
        return self

    def __repr__(self) -> str:
        return f"<Job {self.id}: {self.type}, {self.status}>"

    def refresh(self) -> Self:
        return self._take(self._connection.call("GET", self._path))

    def wait(self, timeout: float | None = None, *, progress: bool | Watcher = False) -> Self:
        """Raises unless the job succeeds. After a `timeout`, in seconds, the job goes on."""
        deadline = time.monotonic() + (inf if timeout is None else timeout)
        with watcher_for(progress, self.type) as watch:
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

    def table(self, name: str = "rows", *, fields: Fields | None = None, filter: Settings | None = None) -> Table:
        self.wait()
        return RemoteTable(self._connection, f"{self._path}/results/{segment(name)}", fields or self._fields, filter)

    def write_report(self, file: IO[bytes], breakdown: str | None = None) -> None:
        self.wait()
        self._connection.download(f"{self._path}/report", {"breakdown": breakdown}, file)

    def _repr_html_(self) -> str | None:
        return super()._repr_html_() if self.status == "succeeded" else None

    def _has_ended(self) -> bool:
        return self.status not in ("queued", "running")

    def _poll(self, seconds: float) -> None:
        started, headers = time.monotonic(), {"Prefer": f"wait={seconds:.2f}"}
        self._take(self._connection.exchange("GET", self._path, decoded, {}, headers=headers))
        if not self._has_ended():  # a service with too many requests waiting answers at once
            time.sleep(max(0, min(seconds, 1) - (time.monotonic() - started)))
