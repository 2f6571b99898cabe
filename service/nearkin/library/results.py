"""A result that is held in this process."""

from collections.abc import Iterator
from typing import IO

import pyarrow as pa

from nearkin.documents.results import Results
from nearkin.formats.json_text import decoded
from nearkin.formats.writing import arrow_table, json_rows
from nearkin.interface.encoding import Fields, Json, Settings, as_query
from nearkin.interface.errors import public_errors
from nearkin.interface.results import Result
from nearkin.interface.tables import Table
from nearkin.schema.errors import Code, Problem
from nearkin.schema.jobs import MAIN_TABLE, ResultsQuery


def table_query(fields: Fields | None, filter: Settings | None = None, format: str | None = None) -> ResultsQuery:
    return ResultsQuery.parse(as_query({"fields": fields, "filter": filter, "format": format}), typed=False)


class HeldResult(Result):
    def __init__(self, results: Results, fields: Fields | None) -> None:
        self.results = results
        self.type = results.job.type
        self.params = results.job.model_dump(mode="json")
        self.summary = results.summary
        self.warnings = results.warnings
        self._fields = fields

    def __repr__(self) -> str:
        return f"<Result of {self.type}: {', '.join(self.results.tables)}>"

    @public_errors()
    def table(self, name: str = MAIN_TABLE, *, fields: Fields | None = None, filter: Settings | None = None) -> Table:
        self.results.rows(name)  # refuses an unknown name
        return HeldTable(self.results, name, table_query(fields or self._fields, filter))

    @public_errors()
    def write_report(self, file: IO[bytes], breakdown: str | None = None) -> None:
        from nearkin.reports.render import render_report

        file.write(render_report(self.results, breakdown).encode())


class HeldTable(Table):
    def __init__(self, results: Results, name: str, query: ResultsQuery) -> None:
        self._results = results
        self._name = name
        self._fields, self._filter = query.fields, query.filter

    def __iter__(self) -> Iterator[Json]:
        return self._rows(None)

    @public_errors()
    def __len__(self) -> int:
        return self._results.count(self._name, self._filter)

    def __repr__(self) -> str:
        return f"<Table {self._name}>"

    @public_errors()
    def head(self, rows: int = 10) -> list[Json]:
        return list(self._rows(ResultsQuery.parse({"limit": rows}, typed=False).limit))

    @public_errors()
    def to_arrow(self) -> pa.Table:
        return arrow_table(self._results.typed_pages(self._name, self._fields, self._filter))

    @public_errors()
    def write(self, file: IO[bytes], format: str) -> None:
        known = table_query(None, format=format).format
        if known == "json":
            raise Problem(Code.INVALID_PARAMETER, "`format`: json comes in pages. For a file, use ndjson.")
        file.writelines(self._results.file(self._name, self._fields, known, self._filter))

    def _rows(self, stop: int | None) -> Iterator[Json]:
        with public_errors():
            for page in self._results.pages(self._name, self._fields, stop=stop, filter=self._filter):
                yield from decoded(json_rows(page))
