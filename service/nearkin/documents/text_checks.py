"""Refuses a text field's values that are no text."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.documents.field_columns import ABSENT
from nearkin.documents.fields import key_for
from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array
from nearkin.engine.json.members import NULL, OBJECT
from nearkin.engine.json.quoting import QUOTE
from nearkin.formats.binary_values import first_undecodable
from nearkin.formats.json_text import decoded, json_texts
from nearkin.formats.records import Records
from nearkin.schema.errors import shown


def checked_kinds(records: Records, documents: Documents, name: str, is_text: bool = False) -> Array:
    """Gives the kinds of a text field's values, and refuses one that is no text.

    A spreadsheet makes a number of a text such as 42, and a chosen field may be a year or a list of tags.
    """
    kinds, is_lenient = documents.kinds(name, is_text), records.columns is not None or name != "text"
    misfits = np.flatnonzero(kinds == OBJECT if is_lenient else (kinds != QUOTE) & (kinds != NULL) & (kinds != ABSENT))
    if len(misfits):
        (value,) = decoded(json_texts(documents.take(misfits[:1]).column(name)))
        raise records.refusal(int(misfits[0]), f"`{name}` should be a string or null, not {shown(value)}.")
    path = _path_to(name, records.rows.type)
    if path and (row := first_undecodable(pc.struct_field(records.rows, path))) is not None:
        raise records.refusal(row, f"`{name}` has bytes that are not UTF-8. Decode the column before you write it.")
    return kinds


def _path_to(name: str, kind: pa.DataType) -> list[str]:
    """Finds a column, or a member of one, as `field_column` does. The path is empty if there is none."""
    names = kind.names if pa.types.is_struct(kind) else []
    if (key := key_for(name, names)) is not None:
        return [key]
    outer, _, inner = name.partition(".")
    if (key := key_for(outer, names)) is None or not (path := _path_to(inner, kind[key].type)):
        return []
    return [key, *path]
