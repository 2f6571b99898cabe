"""A data frame as Parquet, which keeps its types and is written without a Python object for each row."""

from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from nearkin.client.errors import NearkinError


def write_parquet(frame: Any, file: IO[bytes]) -> None:
    try:
        pq.write_table(_from_pandas(frame) if hasattr(frame, "iloc") else pa.table(frame), file)
    except (pa.ArrowException, TypeError, ValueError) as error:
        raise NearkinError("invalid_document", f"The data frame cannot be sent: {error}") from None


def _from_pandas(frame: Any) -> pa.Table:
    """An index is a column if it has a name."""
    if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(named)
    return pa.table([_column(values) for _, values in frame.items()], names=list(map(str, frame.columns)))


def _column(values: Any) -> pa.Array:
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):  # mixed types, as in a text column that holds the number 42
        return pa.array(values.map(str, na_action="ignore"), from_pandas=True)
