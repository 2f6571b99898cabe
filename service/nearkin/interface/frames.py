"""Data frames as Arrow tables, and back. Neither way makes a Python object for each row."""

from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import IO, TYPE_CHECKING, Any

import msgspec
import pyarrow as pa

from nearkin.interface.errors import NearkinError

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl


def table_of(frame: Any) -> pa.Table:
    """Takes a pandas, polars or Arrow table."""
    try:
        if hasattr(frame, "iloc"):
            return _from_pandas(frame)
        if hasattr(frame, "collect"):
            raise NearkinError("invalid_document", "The data frame is lazy. Give `frame.collect()`.")
        table = frame.to_arrow() if hasattr(frame, "to_arrow") else pa.table(frame)
        table.validate(full=True)
        return table
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise NearkinError("invalid_document", f"The data frame cannot be read: {error}") from None


def write_frame(frame: Any, file: IO[bytes]) -> None:
    """Writes an Arrow stream with no compression, which both ends handle four times as fast as Parquet."""
    table = table_of(frame)
    with pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table)


def texts_of(documents: Any) -> pa.ChunkedArray | None:
    """Gives a list or a column as Arrow strings, or None if it holds anything but texts and missing values."""
    if isinstance(documents, list | tuple):
        if not {str, type(None)}.issuperset(map(type, documents)):  # Arrow would take bytes for text
            return None
    elif not hasattr(documents, "dtype") and not isinstance(documents, pa.Array | pa.ChunkedArray):
        return None
    with suppress(pa.ArrowException, TypeError, ValueError, OverflowError):
        column = documents.to_arrow() if hasattr(documents, "to_arrow") else documents
        if not isinstance(column, pa.Array | pa.ChunkedArray):
            column = pa.array(column, from_pandas=True)
        if column.type in (pa.string(), pa.large_string(), pa.string_view()):
            return pa.chunked_array(column if isinstance(column, pa.ChunkedArray) else [column]).cast(pa.large_string())
    return None


def _from_pandas(frame: Any) -> pa.Table:
    """Counts an index as a column if it has a name. The metadata has the dtypes, in the form that pandas reads."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(named) if named else frame
    columns = []
    for name, values in frame.items():
        try:
            columns.append(_column(values))
        except (pa.ArrowException, TypeError, ValueError) as error:
            raise NearkinError("invalid_document", f"The column {name!r} cannot be read: {error}") from None
    table = pa.table([array for array, _ in columns], names=list(map(str, frame.columns)))
    if len(set(table.column_names)) < table.num_columns:
        return table  # its reader refuses it
    empty = type(frame)({name: values.iloc[:0] for name, (_, values) in zip(table.column_names, columns, strict=True)})
    return table.replace_schema_metadata(pa.Table.from_pandas(empty, table.schema, False).schema.metadata)


def _column(values: Any) -> tuple[pa.Array, Any]:
    """Gives a series as Arrow, and as Arrow took it."""
    if not _would_be_changed(values):
        with suppress(pa.ArrowException, OverflowError):  # mixed types, as in a text column that holds the number 42
            # Arrow would share a numeric column's memory, in which the caller may change values later.
            return pa.array(values.copy(), from_pandas=True), values
    texts = values.astype(object).map(str, na_action="ignore")
    return pa.array(texts, from_pandas=True), texts.astype(object)


def _would_be_changed(values: Any) -> bool:
    """Arrow would make a date of a time or a number that follows a date, and objects of the ranges of `pd.cut`."""
    import pandas as pd

    if isinstance(getattr(values.dtype, "categories", values).dtype, pd.IntervalDtype):
        return True
    if values.dtype != object or pd.api.types.infer_dtype(values) == "string":
        return False
    kinds = {datetime if kind is pd.Timestamp else kind for kind in set(map(type, values.dropna()))}
    return len(kinds) > 1 and not kinds.isdisjoint((date, datetime, time, timedelta))


def as_pandas(table: pa.Table) -> "pd.DataFrame":
    import pandas as pd

    dtypes = {
        each["field_name"]: each["numpy_type"] for each in (table.schema.pandas_metadata or {}).get("columns", [])
    }
    columns = zip(table.column_names, table.columns, strict=True)
    return pd.DataFrame({name: _series(column, dtypes.get(name)) for name, column in columns})


def _series(column: pa.ChunkedArray, dtype_name: str | None) -> Any:
    """`dtype_name` is the column's dtype in the frame that it came from, if it came from one."""
    import pandas as pd

    kind = column.type
    if isinstance(kind, pa.JsonType):
        return pd.Series([text and msgspec.json.decode(text) for text in column.to_pylist()], dtype=object)
    if dtype_name and dtype_name.endswith("[pyarrow]"):
        return column.to_pandas(types_mapper=pd.ArrowDtype)
    if pa.types.is_map(kind):
        return column.to_pandas(maps_as_pydicts="lossy")
    if dtype_name == "object" or pa.types.is_nested(kind):
        return pd.Series(column.to_pylist(), dtype=object)
    with suppress(TypeError):
        if dtype_name and hasattr(dtype := pd.api.types.pandas_dtype(dtype_name), "__from_arrow__"):
            return pd.Series(dtype.__from_arrow__(column))
    # Left to itself, pandas makes floats of integer ids as soon as one is missing.
    if column.null_count and (pa.types.is_integer(kind) or pa.types.is_boolean(kind)):
        nullable = pd.array(pa.array([], kind).to_numpy(zero_copy_only=False)).dtype
        return column.to_pandas(types_mapper=lambda _: nullable)
    return column.to_pandas()


def as_polars(table: pa.Table) -> "pl.DataFrame":
    """Gives `terms` as lists of `{key, value}` and JSON as strings, which every release of polars can work with."""
    import polars as pl

    for place, (name, kind) in enumerate(zip(table.column_names, table.schema.types, strict=True)):
        if isinstance(kind, pa.JsonType):
            table = table.set_column(place, name, table[place].cast(kind.storage_type))
        elif name == "terms" and pa.types.is_map(kind):
            entries = pa.large_list(pa.struct({"key": kind.key_type, "value": kind.item_type}))
            table = table.set_column(place, name, table[place].cast(entries))
    return pl.DataFrame(table)
