"""Merges the records of an entity into its first one. Only that one's blank fields change."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.documents.columns import are_blank
from nearkin.documents.fields import key_for
from nearkin.documents.objects import as_objects
from nearkin.documents.table import Documents
from nearkin.engine.arrays import Array, offsets_of
from nearkin.engine.json.quoting import json_objects
from nearkin.formats.columns import ERROR_VALUES
from nearkin.formats.json_fields import JsonFields
from nearkin.formats.json_text import TEXT, encoded, json_texts, whole
from nearkin.formats.records import RAW_JSON


def merged(every: Documents, owners: Array, id_field: str) -> Documents:
    """Fills each blank from the earliest of the others that has a value. No record gets another's id.

    `every` has the first record of each entity, and then the others. `owners` has the entity of each of those.
    """
    count, shared = len(every) - len(owners), np.unique(owners)
    rows, entities = np.concatenate([shared, np.arange(count, len(every))]), np.concatenate([shared, owners])
    merge = _merged_objects if every.is_json else _merged_rows
    column = merge(every, count, rows, entities, id_field)
    return Documents(every.table[:count]).with_rows(pa.chunked_array([column]))


def _merged_rows(every: Documents, count: int, rows: Array, entities: Array, id_field: str) -> pa.Array:
    """The first `count` documents are kept. `rows` are those in entities of several, and `entities` has each one's."""
    structs = whole(every.table["document"])
    columns, id_key = [], key_for(id_field, structs.type.names)
    for name, column in zip(structs.type.names, structs.flatten(), strict=True):
        sources = np.arange(count)
        if name != id_key:
            has_value = ~_lack_values(json_texts(column.take(rows)))
            filled, earliest = np.unique(entities[has_value], return_index=True)
            sources[filled] = rows[has_value][earliest]
        columns.append(column.take(sources))
    return pa.StructArray.from_arrays(columns, fields=list(structs.type))


def _merged_objects(every: Documents, count: int, rows: Array, entities: Array, id_field: str) -> pa.Array:
    """Takes what `_merged_rows` does. A member that is absent is blank too, and comes after the record's own."""
    texts = every.json()
    objects = JsonFields(as_objects(texts.take(rows), "text"))
    owners, keys, values = objects.every_member()
    is_id = np.array([key_for(id_field, [name]) is not None for name in objects.names], np.bool_)
    is_own, is_blank = rows[owners] < count, _lack_values(values)
    members = np.flatnonzero(is_own | ~(is_blank | is_id[keys]))
    slots = entities[owners[members]] * len(objects.names) + keys[members]
    places = members[np.unique(slots, return_index=True)[1]]
    by_worth = np.argsort(is_blank[members], kind="stable")
    sources = members[by_worth][np.unique(slots[by_worth], return_index=True)[1]]

    # An object that gains nothing keeps every byte.
    is_changed, homes = np.zeros(count, np.bool_), entities[owners[places]]
    is_changed[homes[~is_own[sources]]] = True
    order = np.lexsort((places, homes))
    order = order[is_changed[homes[order]]]
    names = pa.array(objects.names, TEXT).take(keys[places[order]])
    sizes = np.bincount(homes[order], minlength=count)[is_changed]
    changed = json_objects(names, values.take(sources[order]), offsets_of(sizes))
    return pc.replace_with_mask(texts[:count], pa.array(is_changed), changed).view(RAW_JSON)


def _lack_values(texts: pa.Array) -> Array:
    """Takes JSON texts. A spreadsheet's error, such as #N/A, is no value either."""
    lacking: Array = are_blank(texts) | np.asarray(pc.is_in(texts, encoded(sorted(ERROR_VALUES))))
    return lacking
