"""A vectorize job's rows as a matrix that `scipy.sparse.load_npz` opens."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nearkin.formats.writing import write_npz


def term_matrix(maps: pa.ChunkedArray, vocabulary: pa.ChunkedArray) -> Iterator[bytes]:
    """Column j is the vocabulary's row j."""
    rows = maps.cast(pa.large_list(pa.struct([maps.type.key_field, maps.type.item_field])))
    terms, weights = pc.list_flatten(rows).flatten()
    offsets = np.concatenate([[0], np.cumsum(pc.list_value_length(rows).to_numpy())])
    columns = pc.index_in(terms, vocabulary.combine_chunks()).to_numpy()
    # Sorted within each row, which some of scipy's and scikit-learn's functions count on.
    order = np.argsort(np.repeat(np.arange(len(rows)) * len(vocabulary), np.diff(offsets)) + columns)
    offsets = offsets.astype(np.int32 if offsets[-1] < 2**31 else np.int64)
    return write_npz(offsets, columns[order], weights.to_numpy()[order], (len(rows), len(vocabulary)))


def dense_matrix(vectors: pa.ChunkedArray) -> Iterator[bytes]:
    rows, width = len(vectors), len(vectors[0])
    columns = np.tile(np.arange(width, dtype=np.int32), rows)
    return write_npz(np.arange(rows + 1) * width, columns, pc.list_flatten(vectors).to_numpy(), (rows, width))
