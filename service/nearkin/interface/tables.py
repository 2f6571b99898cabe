"""How a table reads, wherever its rows are."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import IO, TYPE_CHECKING

from nearkin.interface.encoding import Json
from nearkin.interface.saving import PathName, format_of, replacing

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa


class Table(ABC):
    """A job's table, or a collection's documents. Rows come as the API's JSON, and frames with the CSV's columns."""

    @abstractmethod
    def __iter__(self) -> Iterator[Json]:
        """Holds one page of rows in memory at a time."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def head(self, rows: int = 10) -> list[Json]: ...

    @abstractmethod
    def to_arrow(self) -> "pa.Table": ...

    @abstractmethod
    def write(self, file: IO[bytes], format: str) -> None:
        """Writes the whole table. `file` must be seekable, since a download that breaks off starts again."""

    def to_list(self) -> list[Json]:
        return list(iter(self))

    def to_pandas(self) -> "pd.DataFrame":
        from nearkin.interface.frames import as_pandas

        return as_pandas(self.to_arrow())

    def to_polars(self) -> "pl.DataFrame":
        from nearkin.interface.frames import as_polars

        return as_polars(self.to_arrow())

    def save(self, path: PathName) -> None:
        """Saves it as csv, xlsx, ndjson, parquet, arrow or npz, by the extension, and whole or not at all."""
        format = format_of(path)
        with replacing(path) as file:
            self.write(file, format)
