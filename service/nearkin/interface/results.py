"""How a job's result reads, wherever the job ran."""

import html
from abc import ABC, abstractmethod
from collections.abc import Iterator
from io import BytesIO
from typing import IO, TYPE_CHECKING

from nearkin.interface.encoding import Fields, Json, Settings
from nearkin.interface.errors import NearkinError
from nearkin.interface.saving import PathName, format_of, replacing
from nearkin.interface.tables import Table

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa


class Result(ABC):
    """A job's tables and its report. It reads as its table `rows` does, which has a row for each document."""

    type: str
    params: Json
    """The parameters, with every default filled in."""
    summary: Json
    warnings: list[str]

    @abstractmethod
    def table(self, name: str = "rows", *, fields: Fields | None = None, filter: Settings | None = None) -> Table:
        """Gives one of the tables.

        `fields` adds the documents' own: some names, or "*". `filter` takes only the rows that pass, by the table's
        own columns, as in `{"cluster": 3}`.
        """

    @abstractmethod
    def write_report(self, file: IO[bytes], breakdown: str | None = None) -> None:
        """Writes the report as HTML."""

    def __iter__(self) -> Iterator[Json]:
        return iter(self.table())

    def to_list(self) -> list[Json]:
        return self.table().to_list()

    def to_arrow(self) -> "pa.Table":
        return self.table().to_arrow()

    def to_pandas(self) -> "pd.DataFrame":
        return self.table().to_pandas()

    def to_polars(self) -> "pl.DataFrame":
        return self.table().to_polars()

    def save(self, path: PathName, *, breakdown: str | None = None) -> None:
        """Saves the rows as csv, xlsx, ndjson, parquet, arrow or npz, or the report as html, by the extension."""
        if format_of(path) == "html":
            with replacing(path) as file:
                self.write_report(file, breakdown)
        elif breakdown is None:
            self.table().save(path)
        else:
            raise NearkinError("invalid_parameter", "`breakdown` is for the report. Save that as .html.")

    def _repr_html_(self) -> str | None:
        """Shows the report in a notebook. Its frame has no origin, so the charts' script cannot reach the page."""
        self.write_report(page := BytesIO())
        return (
            '<iframe title="Nearkin report" sandbox="allow-scripts" style="width: 100%; height: 640px; border: 0" '
            f'srcdoc="{html.escape(page.getvalue().decode())}"></iframe>'
        )
