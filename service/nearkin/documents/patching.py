"""Changes some fields of a stored document."""

from typing import Any

import msgspec

from nearkin.documents.fields import as_object, field_values, key_for, opened
from nearkin.documents.intake import Intake, check_texts
from nearkin.documents.parsing import first_documents, is_too_deep
from nearkin.documents.table import Documents
from nearkin.formats.reading import decode_json
from nearkin.formats.records import Records
from nearkin.schema.collections import Collection
from nearkin.schema.documents import TextField
from nearkin.schema.errors import Code, Problem
from nearkin.settings import limits

_NULL = msgspec.Raw(b"null")


def patched(stored: Documents, patch: dict[str, msgspec.Raw], collection: Collection) -> Intake:
    """Values stay JSON text throughout, so that those which are not patched keep every byte."""
    changes = decode_json(msgspec.json.encode(patch), dict[str, Any])
    if is_too_deep([changes]):
        raise Problem(Code.INVALID_DOCUMENT, f"The patch is nested more than {limits().max_nesting} levels deep.")
    before = as_object(next(stored.verbatim())[0], "text")
    merged = _merged(before, {key_for(name, before) or name: change for name, change in patch.items()})
    records = Records([msgspec.json.encode(merged).translate(None, b"\r\n")], lambda _: "The patched document")
    (after,) = first_documents(records)  # this holds it to the limits of every document
    old_id, new_id = field_values([next(stored.decoded())[0], after], collection.id_field or "id")
    if str(old_id) != str(new_id):
        raise Problem(Code.INVALID_DOCUMENT, "A document's id cannot change. Add it anew, and delete the old one.")
    for field in TextField.parse_all(collection.text_fields):
        check_texts(records, 0, field_values([changes], field.name), field.name)
    return Intake([msgspec.json.decode(stored.table["id"][0].as_py())], records.rows, None, set())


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
