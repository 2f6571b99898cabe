"""What the topic mixture sees of a document: its terms' frequencies, with the forms of a word pooled."""

from typing import Any, NamedTuple

import numpy as np

from nearkin.engine.arrays import Array, Matrix, as_scipy, from_scipy, single_precision
from nearkin.engine.selection import DROPPED


class Features(NamedTuple):
    of_term: Array  # int32 (terms)
    scales: Array  # float32 (terms): what a term's weight is multiplied by

    @classmethod
    def of(cls, idf: Array, stems: Array | None = None, emphasis: Array | float = 1.0) -> "Features":
        """Most of the idf is taken out again, since the mixture weighs a feature by its rarity itself."""
        scales = emphasis * np.where(idf > 0, idf, np.inf) ** -0.8
        return cls((np.arange(len(idf)) if stems is None else stems).astype(np.int32), scales.astype(np.float32))

    @property
    def width(self) -> int:
        return int(self.of_term.max()) + 1

    def pool(self, vectors: Any) -> Any:
        """Turns sparse (rows, terms) into sparse (rows, features)."""
        terms = len(self.of_term)
        pooling = as_scipy(Matrix(np.arange(terms + 1), self.of_term, self.scales), self.width)
        return as_scipy(single_precision(from_scipy(vectors)), terms) @ pooling


def balanced(rows: Any) -> Any:
    """Scales sparse rows in place, so that a long document counts for only a little more than a short one."""
    sizes = np.diff(rows.indptr)
    lengths = np.sqrt(as_scipy(Matrix(rows.indptr, rows.indices, rows.data**2), rows.shape[1]).sum(axis=1))
    rows.data *= np.repeat((sizes**0.15 / np.maximum(lengths, 1e-20)).astype(np.float32), sizes)
    return rows


def commonest_shared(frequencies: Array, most: int) -> Array:
    """Finds the columns that several rows have, the commonest first."""
    shared = np.flatnonzero(frequencies > 1)
    return shared[np.argsort(-frequencies[shared], kind="stable")[:most]]


def numbering_in(columns: Array, width: int) -> Array:
    """Numbers these columns in their order, and drops the others."""
    numbering = np.full(width, DROPPED, np.int32)
    numbering[columns] = np.arange(len(columns))
    return numbering
