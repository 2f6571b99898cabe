"""Reads records that may have the headings of either list that a matcher was fitted on."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.analyses.match.fields import ComparedField, canonical_columns
from nearkin.documents.field_columns import ABSENT
from nearkin.documents.fields import key_for
from nearkin.documents.table import Documents
from nearkin.engine.json.members import NULL


def headings(fields: list[ComparedField], is_reference: bool) -> list[str]:
    return list(dict.fromkeys(name for field in fields for name in (field.other if is_reference else field.own)))


def has_reference_headings(names: list[str], fields: list[ComparedField], is_reference: bool) -> bool:
    """Says which side's headings some records have more of. `is_reference` is the answer if it is neither."""
    lead = sum(sign for name, sign in _telling_headings(fields) if key_for(name, names))
    return lead > 0 if lead else is_reference


def columns_of_either_side(documents: Documents, fields: list[ComparedField], is_reference: bool) -> list[pa.Array]:
    """Is `canonical_columns` with the side told for each record, since `check` adds one side's to the other's."""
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
    """Gives those that only one side has, with 1 for the reference and -1 for the job's own."""
    other, own = headings(fields, True), headings(fields, False)
    only_other = [(name, 1) for name in other if name not in own and not key_for(name, own)]
    return only_other + [(name, -1) for name in own if name not in other and not key_for(name, other)]
