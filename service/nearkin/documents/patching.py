"""Changes some fields of a stored document."""

from typing import Any

import msgspec

from nearkin.documents.fields import as_object, field_values, key_for
from nearkin.documents.intake import Intake, check_texts
from nearkin.documents.parsing import first_documents, is_too_deep
from nearkin.documents.table import Documents
from nearkin.formats.records import Records
from nearkin.schema.collections import Collection
from nearkin.schema.documents import TextField
from nearkin.schema.errors import Code, Problem
from nearkin.settings import limits


def patched(stored: Documents, changes: dict[str, Any], collection: Collection) -> Intake:
    if is_too_deep([changes]):
        raise Problem(Code.INVALID_DOCUMENT, f"The patch is nested more than {limits().max_nesting} levels deep.")
    before = next(stored.decoded())[0]
    after = _merged(
        before, {key_for(name, as_object(before, "text")) or name: change for name, change in changes.items()}
    )
    old_id, new_id = field_values([before, after], collection.id_field or "id")
    if str(old_id) != str(new_id):
        raise Problem(Code.INVALID_DOCUMENT, "A document's id cannot change. Add it anew, and delete the old one.")
    records = Records([msgspec.json.encode(after)], lambda _: "The patched document")
    first_documents(records)  # for the limits that every document is held to
    for field in TextField.parse_all(collection.text_fields):
        check_texts(records, 0, field_values([changes], field.name), field.name)
    return Intake([msgspec.json.decode(stored.table["id"][0].as_py())], records.rows, None, set())


def _merged(value: Any, changes: Any) -> Any:
    """A JSON merge patch (RFC 7386)."""
    if not isinstance(changes, dict):
        return changes
    merged = dict(value) if isinstance(value, dict) else {}
    for name, change in changes.items():
        merged[name] = _merged(merged.get(name), change)
        if change is None:
            del merged[name]
    return merged
