"""Rows that stay on the service until they are read."""

from collections.abc import Iterator
from io import BytesIO
from typing import IO, TYPE_CHECKING

import httpx

from nearkin.client.connection import Connection, decoded
from nearkin.interface.encoding import Fields, Json, Settings
from nearkin.interface.tables import Table

if TYPE_CHECKING:
    import pyarrow as pa

_FIRST_PAGE_ROWS = 1000
_PAGE_BYTES = 16 << 20
_LARGEST_PAGE_ROWS = 100_000


class RemoteTable(Table):
    def __init__(
        self, connection: Connection, path: str, fields: Fields | None, filter: Settings | None = None
    ) -> None:
        self._connection = connection
        self._path = path
        self._query = {"fields": fields, "filter": filter}

    def __iter__(self) -> Iterator[Json]:
        limit, cursor = _FIRST_PAGE_ROWS, None
        while True:
            page, size = self._page(limit, cursor)
            yield from page["rows"]
            if (cursor := page["next_cursor"]) is None:
                return
            limit = max(1, min(limit * _PAGE_BYTES // size, _LARGEST_PAGE_ROWS))

    def __len__(self) -> int:
        return int(self._page(1)[0]["total"])

    def __repr__(self) -> str:
        return f"<Table {self._path}>"

    def head(self, rows: int = 10) -> list[Json]:
        return list(self._page(rows)[0]["rows"])

    def to_arrow(self) -> "pa.Table":
        import pyarrow as pa

        self.write(file := BytesIO(), "arrow")
        return pa.ipc.open_file(file.getvalue()).read_all()

    def write(self, file: IO[bytes], format: str) -> None:
        self._connection.download(self._path, {"format": format, **self._query}, file)

    def _page(self, limit: int, cursor: str | None = None) -> tuple[Json, int]:
        def read(response: httpx.Response) -> tuple[Json, int]:
            return decoded(response), len(response.content)

        return self._connection.exchange("GET", self._path, read, {"limit": limit, "cursor": cursor, **self._query})
