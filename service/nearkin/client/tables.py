"""Rows that stay on the service until they are read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Any

import httpx

from nearkin.client.connection import Connection, decoded
from nearkin.client.encoding import Json
from nearkin.client.saving import PathName, format_of, replacing
from nearkin.schema.tables import DOCUMENT_COLUMNS

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

Fields = str | Sequence[str]

_FIRST_PAGE_ROWS = 1000
_PAGE_BYTES = 16 << 20
_LARGEST_PAGE_ROWS = 100_000


@dataclass(frozen=True)
class Table:
    """A job's table, or a collection's documents. Iterating holds one page in memory at a time."""

    _connection: Connection
    _path: str
    _fields: Fields | None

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

    def to_list(self) -> list[Json]:
        return list(iter(self))

    def to_pandas(self) -> "pd.DataFrame":
        import pandas as pd

        def series(values: list[Any]) -> Any:
            # Left to itself, pandas makes floats of integer ids as soon as one is missing.
            kinds = set(map(type, values))
            if kinds == {int, type(None)}:
                return pd.Series(values, dtype="Int64" if _fit_64_bits(values) else object)
            return pd.Series(values, dtype="boolean") if kinds == {bool, type(None)} else pd.Series(values)

        return pd.DataFrame({name: series(values) for name, values in self._columns().items()})

    def to_polars(self) -> "pl.DataFrame":
        """Terms with their weights become a list of `{key, value}`, as a struct would need a field for each term."""
        import polars as pl

        columns = self._columns()
        if any(isinstance(terms, dict) for terms in columns.get("terms", [])):
            columns["terms"] = [
                [{"key": term, "value": weight} for term, weight in (terms or {}).items()] for terms in columns["terms"]
            ]
        rows = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
        return pl.DataFrame(rows, infer_schema_length=None, strict=False)

    def save(self, path: PathName) -> None:
        """As csv, xlsx, ndjson or npz, by the extension."""
        format = format_of(path)
        with replacing(path) as file:
            self.write(file, format)

    def write(self, file: IO[bytes], format: str) -> None:
        """`file` must be seekable: a download that breaks off starts again."""
        self._connection.download(self._path, {"format": format, "fields": self._fields}, file)

    def _page(self, limit: int, cursor: str | None = None) -> tuple[Json, int]:
        def read(response: httpx.Response) -> tuple[Json, int]:
            return decoded(response), len(response.content)

        query = {"limit": limit, "cursor": cursor, "fields": self._fields}
        return self._connection.exchange("GET", self._path, read, query)

    def _columns(self) -> dict[str, list[Any]]:
        rows = [row if isinstance(row, dict) else {"text": row} for row in self]
        return flat_columns(rows, spread=self._fields is not None)


def flat_columns(rows: list[Json], *, spread: bool = True) -> dict[str, list[Any]]:
    """With `spread`, the documents' own fields become columns. One whose name is taken gets a prefix."""
    names = dict.fromkeys(key for row in rows for key in row)
    columns: dict[str, list[Any]] = {name: [row.get(name) for row in rows] for name in names}
    for name, prefix in DOCUMENT_COLUMNS.items():
        if spread and name in columns and all(isinstance(value, dict) for value in columns[name]):
            for field, values in flat_columns(columns.pop(name), spread=False).items():
                if prefix + field not in columns:
                    columns[prefix + field] = values
                elif field != "id" or values != columns["id"]:
                    columns[f"document.{field}"] = values
    return columns


def _fit_64_bits(values: list[int | None]) -> bool:
    return all(abs(value) < 2**63 for value in values if value)
