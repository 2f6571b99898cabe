"""Writes result tables as files to download."""

from collections.abc import Iterator
from typing import Literal

import pyarrow as pa

from nearkin.formats.arrow_writer import write_arrow, write_parquet
from nearkin.formats.csv_writer import write_csv
from nearkin.formats.flat_table import FlatTable, Pages
from nearkin.formats.json_text import concatenate, joined, json_texts
from nearkin.formats.overlap import in_order
from nearkin.formats.typed_table import TypedTable

__all__ = ["OUTPUT_MEDIA_TYPES", "Pages", "arrow_table", "json_rows", "write_table"]

OUTPUT_MEDIA_TYPES = {
    "ndjson": "application/x-ndjson",
    "csv": "text/csv; charset=utf-8",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "parquet": "application/vnd.apache.parquet",
    "arrow": "application/vnd.apache.arrow.file",
    "npz": "application/octet-stream",
}


def json_rows(batch: pa.RecordBatch) -> pa.Array:
    """Each row's JSON text. Where `document` is the only column, a row is that document itself."""
    return json_texts(batch["document"] if batch.schema.names == ["document"] else batch.to_struct_array())


def arrow_table(pages: Pages) -> pa.Table:
    """Gives the table that `format=arrow` and `format=parquet` write."""
    table = TypedTable(pages)
    return pa.Table.from_batches(table.batches(), table.schema)


def write_table(
    format: Literal["ndjson", "csv", "xlsx", "parquet", "arrow"], pages: Pages, is_uniform: bool = False
) -> Iterator[bytes]:
    """Gives the file in pieces. A problem is raised by this call, while an error can still be the answer.

    `is_uniform` says that all pages with rows have one schema, which may spare a pass over them.
    """
    if format == "ndjson":
        return in_order(lambda batch: joined(concatenate(json_rows(batch), "\n"), ""), pages())
    if format == "csv":
        return write_csv(FlatTable.survey(pages, is_uniform=is_uniform))
    if format == "arrow":
        return write_arrow(pages, is_uniform)
    if format == "parquet":
        return write_parquet(pages, is_uniform)
    from nearkin.formats.xlsx_writer import write_xlsx

    return iter([write_xlsx(FlatTable.survey(pages))])
