"""Keeps documents of different groups from matching."""

import pyarrow as pa

from nearkin.engine.arrays import Array
from nearkin.engine.score import Vectors


def kept_apart(vectors: Vectors, groups: Array) -> Vectors:
    """Gives each group terms of its own. Scores within a group stay as they were, and all others become 0."""
    matrix = vectors.matrix
    sizes = matrix.offsets[1:] - matrix.offsets[:-1]
    coded = pa.array(groups.repeat(sizes) * vectors.width + matrix.terms).dictionary_encode()
    terms = coded.indices.to_numpy(zero_copy_only=False, writable=True)
    return Vectors(matrix._replace(terms=terms), vectors.squares, len(coded.dictionary))
