"""Changes some fields of a stored document."""

from typing import Any

import msgspec
import numpy as np
import pyarrow as pa

from nearkin.documents.fields import as_object, decode_verbatim, field_values, key_for, opened
from nearkin.documents.intake import Intake
from nearkin.documents.table import Documents
from nearkin.documents.text_checks import checked_kinds
from nearkin.formats.edited_rows import edited_row
from nearkin.formats.json_text import whole
from nearkin.formats.records import Records
from nearkin.schema.collections import Collection
from nearkin.schema.documents import TextField
from nearkin.schema.errors import Code, Problem

_NULL = msgspec.Raw(b"null")


def patched(stored: Documents, patch: dict[str, msgspec.Raw], collection: Collection) -> Intake:
    """Values that are not patched keep every byte: JSON stays text throughout, and a table's row keeps its types."""
    changes = _one_document(patch, "The patch")
    before = as_object(decode_verbatim(stored.json()[0].as_py()), "text")
    merged = _merged(before, {key_for(name, before) or name: change for name, change in patch.items()})
    after = stored.with_rows(_one_document(merged, "The patched document").rows)
    if not stored.is_json and merged:
        row = edited_row(whole(stored.table["document"]), after.json())
        after = stored.with_rows(pa.chunked_array([row]))
    if collection.id_field is not False:
        old_id, new_id = (
            field_values(next(each.decoded()), collection.id_field or "id")[0] for each in (stored, after)
        )
        if str(old_id) != str(new_id):
            raise Problem(Code.INVALID_DOCUMENT, "A document's id cannot change. Add it anew, and delete the old one.")
    for field in TextField.parse_all(collection.text_fields):
        checked_kinds(changes, Documents.numbered(changes), field.name)
    return Intake(after, None, np.zeros(1, np.bool_)).only([0])


def _one_document(members: Any, place: str) -> Records:
    """Holds it to the limits of every document."""
    return Records.of_json([msgspec.json.encode(members).translate(None, b"\r\n")], lambda _: place)


def _merged(value: Any, patch: Any) -> Any:
    """A JSON merge patch (RFC 7386)."""
    if not isinstance(changes := opened(patch), dict):
        return patch
    merged = dict(members) if isinstance(members := opened(value), dict) else {}
    for name, change in changes.items():
        merged[name] = _merged(merged.get(name), change)
        if change == _NULL:
            del merged[name]
    return merged
