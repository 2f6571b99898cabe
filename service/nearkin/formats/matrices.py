"""A vectorize job's rows as the CSR matrix that `scipy.sparse.load_npz` opens."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any
from zipfile import ZipFile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nearkin.formats.outbox import Outbox
from nearkin.formats.overlap import grouped, in_order

Column = Callable[[], Iterable[pa.Array]]
"""Gives a column's pieces, from the start each time that it is called."""
Pieces = Iterable[NDArray[Any]]


def term_matrix(maps: Column, vocabulary: Column) -> Iterator[bytes]:
    """Column j is the vocabulary's row j."""
    known = pa.concat_arrays(vocabulary())

    def numbered(some: pa.ChunkedArray) -> tuple[NDArray[Any], ...]:
        rows = some.cast(pa.large_list(pa.struct([some.type.key_field, some.type.item_field])))
        (terms, weights), sizes = pc.list_flatten(rows).flatten(), pc.list_value_length(rows).to_numpy()
        columns = pc.index_in(terms, known).to_numpy()
        # Sorted within each row, which some of scipy's and scikit-learn's functions count on.
        order = np.argsort(np.repeat(np.arange(len(rows)) * len(known), sizes) + columns)
        return sizes, columns[order], weights.to_numpy()[order]

    # Each lookup hashes the whole vocabulary again, so it should have a good deal more than that to look up.
    groups = map(pa.chunked_array, grouped(maps(), 4 * known.nbytes + (4 << 20)))
    sizes, columns, weights = zip(*in_order(numbered, groups), strict=True)
    return _npz(np.concatenate(sizes), len(known), columns, weights)


def dense_matrix(vectors: Column, rows: int) -> Iterator[bytes]:
    width = len(next(iter(vectors()))[0])
    columns = (np.tile(np.arange(width, dtype=np.int32), min(4096, rows - start)) for start in range(0, rows, 4096))
    return _npz(np.full(rows, width), width, columns, (piece.flatten().to_numpy() for piece in vectors()))


def _npz(sizes: NDArray[Any], width: int, columns: Pieces, weights: Pieces) -> Iterator[bytes]:
    """Weights hardly compress, so they are stored. `np.savez` would need all of them in memory, twice."""
    entries, outbox = int(sizes.sum()), Outbox()
    offsets = np.concatenate([[0], np.cumsum(sizes)]).astype(np.int32 if entries < 2**31 else np.int64)
    with ZipFile(outbox, "w") as archive:
        for name, array in {
            "format": np.array(b"csr"),
            "shape": np.array([len(sizes), width]),
            "indptr": offsets,
        }.items():
            with archive.open(f"{name}.npy", "w") as file:
                np.lib.format.write_array(file, array)
        for name, kind, pieces in (("indices", "<i4", columns), ("data", "<f8", weights)):
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                np.lib.format.write_array_header_1_0(file, {"descr": kind, "fortran_order": False, "shape": (entries,)})
                for piece in pieces:
                    file.write(piece.astype(kind, copy=False).tobytes())
                    yield outbox.emptied()
    yield outbox.emptied()
