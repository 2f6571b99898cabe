"""Takes structs, lists and maps apart and builds them again. Arrow's own casts miss many of these types."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def children_of(nested: pa.Array) -> list[pa.Array]:
    """Gives the fields of structs, or else the items of all lists or maps as one array."""
    if pa.types.is_struct(nested.type):
        return [nested.field(position) for position in range(nested.type.num_fields)]
    if pa.types.is_fixed_size_list(nested.type):
        size = nested.type.list_size
        return [nested.values.slice(nested.offset * size, len(nested) * size)]
    return [_lists(nested).flatten()]


def with_children(nested: pa.Array, children: list[pa.Array], kind: pa.DataType) -> pa.Array:
    """Builds an array of the type `kind` that has the lengths and the nulls of `nested`."""
    buffers = [pa.concat_arrays([nested.is_valid()]).buffers()[1] if nested.null_count else None]
    if not pa.types.is_struct(kind) and not pa.types.is_fixed_size_list(kind):
        lengths = pc.list_value_length(_lists(nested)).fill_null(0).to_numpy()
        width = np.int64 if isinstance(kind, pa.LargeListType | pa.LargeListViewType) else np.int32
        buffers.append(pa.py_buffer(np.concatenate(([0], np.cumsum(lengths))).astype(width)))
        if isinstance(kind, pa.ListViewType | pa.LargeListViewType):
            buffers.append(pa.py_buffer(lengths.astype(width)))
    return pa.Array.from_buffers(kind, len(nested), buffers, children=children)


def child_types(kind: pa.DataType) -> list[pa.DataType]:
    return [kind.field(position).type for position in range(kind.num_fields)]


def has_part(kind: pa.DataType, test: Callable[[pa.DataType], bool]) -> bool:
    """Tells whether the type, or one inside it, passes the test."""
    return test(kind) or any(has_part(child, test) for child in child_types(kind))


def lacks_required(values: pa.Array, kind: pa.DataType) -> bool:
    """Tells whether a nested value is null where `kind`, a type of the same shape, allows none."""
    if not kind.num_fields or not values.type.num_fields:
        return False
    children = values.drop_null().flatten() if pa.types.is_struct(kind) else [_lists(values).flatten()]
    return any(
        (child.null_count and not kind.field(position).nullable) or lacks_required(child, kind.field(position).type)
        for position, child in enumerate(children)
    )


def _lists(nested: pa.Array) -> pa.Array:
    return nested.cast(pa.list_(nested.type.field(0))) if pa.types.is_map(nested.type) else nested
