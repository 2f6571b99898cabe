"""Reads records that may have the headings of either list that a matcher was fitted on."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.analyses.match.fields import ComparedField, canonical_columns
from nearkin.analyses.match.fields.reading import BARE_TEXT
from nearkin.documents.field_columns import ABSENT
from nearkin.documents.fields import key_for, near_spelling
from nearkin.documents.table import Documents
from nearkin.documents.text_column import listed
from nearkin.engine.json.members import NULL
from nearkin.schema.errors import Code, Problem, shown


def _headings(fields: list[ComparedField], is_reference: bool) -> list[str]:
    return list(dict.fromkeys(name for field in fields for name in (field.other if is_reference else field.own)))


def has_reference_headings(
    names: list[str], fields: list[ComparedField], is_reference: bool, *, may_lack: bool = False
) -> bool:
    """Says whether records have the reference's headings. `is_reference` is the answer where that cannot be told.

    It refuses records that lack a column. JSON objects `may_lack` some, unless another key looks like a slip for one.
    """
    lead = sum(sign for name, sign in _telling_headings(fields) if _is_among(name, names))
    if not lead and not may_lack:  # one side's headings may all be among the other's
        lead = sum(sign for sign in (1, -1) if all(_is_among(name, names) for name in _headings(fields, sign > 0)))
    is_reference = lead > 0 if lead else is_reference
    wanted = _headings(fields, is_reference)
    if not names and len(wanted) == 1:  # a bare text is the one field
        return is_reference
    missing = [name for name in wanted if not _is_among(name, names)]
    known = [*wanted, *_headings(fields, not is_reference)]
    for name in missing:
        slip = near_spelling(name, [other for other in names if not key_for(other, known)], closeness=0.8)
        if slip or not may_lack or missing == wanted:
            detail = f"`matcher`: It compares {shown(name)}, which the records lack. They have {listed(names)}."
            advice = f"Rename {shown(slip)} if it is that field. Or else add it" if slip else "Rename a field or add it"
            raise Problem(Code.INVALID_PARAMETER, f"{detail} {advice}, even if it is blank.")
    return is_reference


def compared_headings(documents: Documents, fields: list[ComparedField]) -> list[str]:
    """Gives the columns that the matcher reads of the records of a `check`, and refuses records that lack one."""
    is_reference = has_reference_headings(documents.names(), fields, is_reference=False, may_lack=documents.is_json)
    return _headings(fields, is_reference)


def _is_among(name: str, names: list[str]) -> bool:
    """A dotted name may be a member of a field, and documents with no names at all are bare texts."""
    return any(key_for(each, names or [BARE_TEXT]) for each in (name, name.partition(".")[0]))


def columns_of_either_side(documents: Documents, fields: list[ComparedField], is_reference: bool) -> list[pa.Array]:
    """Gives the `canonical_columns`. Each record tells its own side, since `check` adds one side's to the other's."""
    leads = np.zeros(len(documents), np.int64)
    for name, sign in _telling_headings(fields):
        kinds = documents.kinds(name)
        leads += sign * ((kinds != ABSENT) & (kinds != NULL))
    sides = np.where(leads == 0, is_reference, leads > 0)
    if sides.all() or not sides.any():
        return canonical_columns(documents, fields, bool(sides.all()))
    both = zip(canonical_columns(documents, fields, True), canonical_columns(documents, fields, False), strict=True)
    return [pc.if_else(sides, other, own) for other, own in both]


def _telling_headings(fields: list[ComparedField]) -> list[tuple[str, int]]:
    """Gives the headings that only one side has, with 1 for the reference and -1 for the job's own."""
    other, own = _headings(fields, True), _headings(fields, False)
    only_other = [(name, 1) for name in other if name not in own and not key_for(name, own)]
    return only_other + [(name, -1) for name in own if name not in other and not key_for(name, other)]
