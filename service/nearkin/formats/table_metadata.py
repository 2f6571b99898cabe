"""Shares a table's metadata among its columns, and puts it together for whichever of them go out.

pandas notes there which integers are nullable and which column is the index. A note about a column that has since got
another name or type would make the file unreadable.
"""

import json
from collections.abc import Mapping
from typing import Any

import msgspec
import pyarrow as pa

Metadata = dict[bytes, bytes]

_PANDAS = b"pandas"
_NOTE = b"nearkin:pandas"
_NAMES = b"nearkin:names"


class _PandasNotes(msgspec.Struct):
    columns: list[dict[str, Any]]


def shares(schema: pa.Schema) -> list[Metadata]:
    """Gives each column pandas' note on it, and the first column all the rest."""
    whole = {key: value for key, value in (schema.metadata or {}).items() if key not in (_NOTE, _NAMES)}
    try:
        notes = msgspec.json.decode(whole.get(_PANDAS, b""), type=_PandasNotes).columns
    except (ValueError, msgspec.DecodeError):
        notes = []
    by_name = {str(note.get("field_name")): note for note in notes}
    own = [{_NOTE: json.dumps(by_name[name]).encode()} if name in by_name else {} for name in schema.names]
    if whole and own:
        own[0] |= whole | {_NAMES: json.dumps(schema.names).encode()}
    return own


def assembled(columns: Mapping[str, Metadata]) -> Metadata | None:
    """Takes each column's share by the name that it goes out under. One that changed its type has no share."""
    first = next(iter(columns.values()), {})
    notes = {name: json.loads(share[_NOTE]) for name, share in columns.items() if _NOTE in share}
    is_whole = json.loads(first.get(_NAMES, b"null")) == list(columns)
    if is_whole and (not notes or len(notes) == len(columns)):
        return {key: value for key, value in first.items() if key not in (_NOTE, _NAMES)}
    renamed = [note | {"name": name, "field_name": name} for name, note in notes.items()]
    pandas = {"index_columns": [], "column_indexes": [], "columns": renamed}
    return {_PANDAS: json.dumps(pandas).encode()} if notes else None
