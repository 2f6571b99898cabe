"""Reads Parquet. Values keep their types as far as JSON has them."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from nearkin.formats.header import column_names
from nearkin.formats.records import Records
from nearkin.formats.upload import Upload, check_unpacked_size
from nearkin.schema.errors import Code, Problem

_BYTES_PER_VALUE = 4


def read_parquet(upload: Upload, max_unpacked_bytes: int) -> Records:
    try:
        return _read(upload, max_unpacked_bytes)
    except (pa.ArrowException, OSError, OverflowError, KeyError, TypeError, ValueError) as error:
        raise Problem(
            Code.INVALID_FILE, f"The Parquet file cannot be read ({str(error)[:200]}). Write it again."
        ) from None


def _read(upload: Upload, max_unpacked_bytes: int) -> Records:
    metadata = pq.read_metadata(pa.BufferReader(upload.content))
    # A repeated string is stored once. Reading it so shows its full size before that is spent.
    strings = [column.path for column in metadata.schema if column.physical_type == "BYTE_ARRAY"]
    file = pq.ParquetFile(pa.BufferReader(upload.content), metadata=metadata, read_dictionary=strings)
    _check_stored_size(file, max_unpacked_bytes)
    names = column_names(dict(enumerate(file.schema_arrow.names, 1)), upload.wanted_columns)
    table = pa.concat_tables([file.schema_arrow.empty_table(), *_row_groups(file, max_unpacked_bytes)])
    return Records.of_table(table.rename_columns(names), lambda index: f"row {index + 1}")


def _row_groups(file: pq.ParquetFile, max_unpacked_bytes: int) -> Iterator[pa.Table]:
    size = 0
    for index in range(file.num_row_groups):
        table = file.read_row_group(index, use_threads=False)
        table.validate(full=True)
        size += sum(_expanded_size(chunk) for column in table.columns for chunk in column.chunks)
        check_unpacked_size(size, max_unpacked_bytes)
        yield table


def _check_stored_size(file: pq.ParquetFile, max_unpacked_bytes: int) -> None:
    groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
    check_unpacked_size(sum(group.total_byte_size for group in groups), max_unpacked_bytes)
    check_unpacked_size(sum(group.num_rows * group.num_columns for group in groups), max_unpacked_bytes)
    # Damage to a column's metadata is an exception here. In `group.column`, it ends the process.
    file.scan_contents()
    values = sum(group.column(index).num_values for group in groups for index in range(group.num_columns))
    check_unpacked_size(values * _BYTES_PER_VALUE, max_unpacked_bytes)


def _expanded_size(values: pa.Array) -> int:
    if pa.types.is_dictionary(values.type):
        return pc.sum(pc.binary_length(values.dictionary).take(values.indices)).as_py() or 0
    if pa.types.is_struct(values.type):
        return sum(map(_expanded_size, values.flatten()))
    return _expanded_size(values.values) if pa.types.is_nested(values.type) else int(values.nbytes)
